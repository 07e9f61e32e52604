"""What a notebook shows of a fitted estimator, under scikit-learn's diagram."""

from collections.abc import Callable, Iterator
from html import escape
from typing import Any

import numpy as np

from skboost.estimators.attributes import FittedAttributes, name_features

_MOST_FEATURES, _MOST_DERIVED = 10, 100
_BAR = '<div style="background:#4c78a8;height:0.8em;width:{:.1f}em"></div>'
_WIDEST_BAR = 12
_PARAGRAPH = '<div style="max-width:24em">{}</div>'


class HTMLViewMixin(FittedAttributes):
    """Adds the rounds, the scores and the leading features to both of IPython's protocols."""

    @property
    def _repr_html_(self) -> Callable[[], str]:
        # It is absent, as scikit-learn's is, under set_config(display="text").
        draw_diagram = super()._repr_html_
        return lambda: draw_diagram() + self._summarize_fit()

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        bundle = super()._repr_mimebundle_(**options)
        if "text/html" in bundle:
            bundle["text/html"] += self._summarize_fit()
        return bundle

    def _summarize_fit(self) -> str:
        if not self.__sklearn_is_fitted__():
            return ""
        fitted = self._snapshot()
        return _make_table("Fit", fitted._list_facts()) + _make_table(
            f"Leading features, by {self.importance_type}", fitted._list_leading_features()
        )

    def _list_facts(self) -> Iterator[tuple[str, ...]]:
        state, n_rounds = self._state, self.n_iter_
        yield "objective", escape(state.objective)
        yield "rounds", f"{n_rounds:,}"
        if "learning_rate" in state.chosen:
            yield "learning rate", f"{self.learning_rate_:.3g}"
        if state.held_out is not None:
            yield "held out", _PARAGRAPH.format(escape(state.held_out))
        if derived := self.derived_columns_:
            more = [f"and {len(derived) - _MOST_DERIVED} more"] * (len(derived) > _MOST_DERIVED)
            yield (
                "derived columns",
                _PARAGRAPH.format(escape("; ".join(derived[:_MOST_DERIVED] + more))),
            )
        for rows, logs in state.evals_result.items():
            for metric, log in logs.items():
                if 0 < n_rounds <= len(log):
                    yield f"{rows} {metric}", f"{log[n_rounds - 1]:.5g}"

    def _list_leading_features(self) -> Iterator[tuple[str, ...]]:
        shares = self.feature_importances_
        leading = np.argsort(-shares, kind="stable")[
            : min(np.count_nonzero(shares), _MOST_FEATURES)
        ]
        for name, share in zip(name_features(self._state, leading), shares[leading], strict=True):
            yield str(name), f"{share:.1%}", _BAR.format(_WIDEST_BAR * share / shares.max())


def _make_table(caption: str, rows: Iterator[tuple[str, ...]]) -> str:
    """Lay out rows of a label, which is text, and cells, which are HTML."""
    body = "".join(
        f"<tr><th>{escape(label)}</th>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>"
        for label, *cells in rows
    )
    style = "display:inline-table;vertical-align:top;margin-right:2em"
    return body and f'<table style="{style}"><caption>{escape(caption)}</caption>{body}</table>'
