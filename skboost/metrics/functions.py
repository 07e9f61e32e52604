"""Metrics given as a function, such as scikit-learn's."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from skboost.metrics.base import Metric, Task
from skboost.runtime.compile import Array
from skboost.runtime.rows import Rows

# scikit-learn's rule is that a function whose name ends in "_score" is to be maximised. These are
# the ones that do not follow it.
_ALSO_MAXIMISED = ("matthews_corrcoef",)
# Prefixes of its functions that take scores, although their second argument is called y_pred.
_ALSO_TAKE_SCORES = ("log_loss", "d2_", "r2_", "explained_", "mean_", "median_", "root_", "max_")


class FunctionMetric(Metric):
    """Calls ``function(y_true, y_pred)``, with ``sample_weight=`` if the rows have weights.

    A classifier passes class codes and probabilities; scikit-learn's functions of labels get the
    predicted codes. Lower is better, unless the function has a true attribute `greater_is_better`
    or its name ends in ``_score``.
    """

    def __init__(self, function: Callable[..., Any], task: Task) -> None:
        if "estimator" in _parameters(function):
            raise ValueError(
                "eval_metric takes a function of (y_true, y_pred), such as "
                f"sklearn.metrics.f1_score, not a scorer like {function!r}."
            )
        inner = function
        while isinstance(inner, functools.partial):
            inner = inner.func
        self.name = getattr(inner, "__name__", type(inner).__name__)
        maximised = self.name.endswith("_score") or self.name in _ALSO_MAXIMISED
        maximised = getattr(inner, "greater_is_better", maximised)
        self.greater_is_better = bool(getattr(function, "greater_is_better", maximised))
        self._function = function
        self._n_classes = task.n_classes
        self._multiclass = task.link.name == "softmax"
        self._from_sklearn = (getattr(inner, "__module__", None) or "").startswith("sklearn.")
        self._parameters = _parameters(function)
        self._takes_labels = (
            self._from_sklearn
            and task.n_classes is not None
            and not self.name.startswith(_ALSO_TAKE_SCORES)
            and not {"y_pred", "y2", "labels_pred"}.isdisjoint(self._parameters)
        )

    def score(self, rows: Rows, predictions: Array) -> float:
        y = rows.y.T.astype(np.float64 if self._n_classes is None else np.int64)
        predictions = self._adapt(predictions)
        y_true, y_pred = (
            array[:, 0] if array.shape[1] == 1 else array for array in (y, predictions)
        )
        if rows.queries is None:
            return self._call(y_true, y_pred, rows.weights)
        return self._score_queries(rows, y_true, y_pred)

    def _adapt(self, predictions: Array) -> Array:
        """Return a copy of the predictions, of the kind that the function takes."""
        if self._takes_labels:
            labels = predictions.argmax(1)[:, None] if self._multiclass else predictions > 0.5
            return labels.astype(np.int64)
        if self._from_sklearn and self._multiclass and self._n_classes == 2:
            return predictions[:, 1:].copy()
        return predictions.copy()

    def _score_queries(self, rows: Rows, y_true: Array, y_pred: Array) -> float:
        """Average the function over the queries that have an order: those of two rows or more."""
        assert rows.queries is not None
        scores, weights = [], []
        for query in np.split(rows.queries.order, rows.queries.bounds[1:-1]):
            if len(query) > 1:
                # These two take a table with a row for each query.
                where = query[None] if self.name in ("ndcg_score", "dcg_score") else query
                scores.append(self._call(y_true[where], y_pred[where], None))
                weights.append(1.0 if rows.weights is None else rows.weights[query].mean())
        if not scores:
            raise ValueError(f"eval_metric {self.name!r} needs a query of at least two rows.")
        return float(np.average(scores, weights=weights))

    def _call(self, y_true: Array, y_pred: Array, weights: Array | None) -> float:
        keywords: dict[str, Any] = {}
        if weights is not None:
            if not any(
                name == "sample_weight" or parameter.kind is parameter.VAR_KEYWORD
                for name, parameter in self._parameters.items()
            ):
                raise ValueError(
                    f"The rows have weights, but eval_metric {self.name!r} takes none. Give it a "
                    "sample_weight parameter."
                )
            keywords["sample_weight"] = weights
        if self._needs_classes():
            keywords["labels"] = np.arange(self._n_classes or 0)
        result = self._function(y_true, y_pred, **keywords)
        if np.ndim(result) != 0 or np.asarray(result).dtype.kind not in "biuf":
            raise ValueError(f"eval_metric {self.name!r} must return one number; got {result!r}.")
        return float(result)

    def _needs_classes(self) -> bool:
        """Say whether scikit-learn must be told the classes, which the scored rows may lack."""
        labels = self._parameters.get("labels")
        takes_scores = self._from_sklearn and self._multiclass and not self._takes_labels
        return takes_scores and labels is not None and labels.default is None


def _parameters(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    try:
        return dict(inspect.signature(function).parameters)
    except ValueError:  # Some compiled functions have no signature.
        return {}
