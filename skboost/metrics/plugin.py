"""Users' code as the `Metric` of a fit."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from skboost.losses import Loss, find_link
from skboost.metrics.base import Metric
from skboost.metrics.eval_metric import EvalMetric, RowMetric
from skboost.metrics.means import MeanMetric
from skboost.runtime.compiling.compile import Array
from skboost.runtime.numerics.rows import Rows


class CallingMetric(Metric):
    """Hands copies of the rows to users' code: all at once, or for a ranker query by query."""

    def __init__(self, name: str, loss: Loss) -> None:
        self.name, self._loss = name, loss

    def score(self, rows: Rows, predictions: Array) -> float:
        y, predictions = self._loss.present_targets(rows.y), self._adapt(predictions)
        counts = np.ones(len(y), bool) if rows.weights is None else rows.weights > 0
        if rows.queries is None:
            weights = None if rows.weights is None else rows.weights[counts]
            return self._check(
                self._call(_squeeze(y[counts]), _squeeze(predictions[counts]), weights)
            )
        scores, query_weights = [], []
        for query in np.split(rows.queries.order, rows.queries.bounds[1:-1]):
            if len(query := query[counts[query]]) > 1:
                result = self._call_query(_squeeze(y[query]), _squeeze(predictions[query]))
                scores.append(self._check(result))
                query_weights.append(1.0 if rows.weights is None else rows.weights[query].mean())
        if not scores:
            raise ValueError(f"eval_metric {self.name!r} needs a query of at least two rows.")
        return float(np.average(scores, weights=query_weights))

    @abstractmethod
    def _call(self, y: Array, predictions: Array, weights: Array | None) -> Any: ...

    def _call_query(self, y: Array, predictions: Array) -> Any:
        return self._call(y, predictions, None)

    def _adapt(self, predictions: Array) -> Array:
        """Return the predictions in the form that the code takes."""
        return predictions

    def _check(self, result: Any) -> float:
        if np.ndim(result) != 0 or np.asarray(result).dtype.kind not in "biuf":
            raise ValueError(f"eval_metric {self.name!r} must return one number; got {result!r}.")
        return float(result)


class _WholeMetric(CallingMetric):
    def __init__(self, metric: EvalMetric, name: str, loss: Loss) -> None:
        super().__init__(name, loss)
        self._metric = metric
        self.greater_is_better, self.takes_margins = metric.greater_is_better, metric.takes_margins

    def _call(self, y: Array, predictions: Array, weights: Array | None) -> Any:
        return self._metric.score(y, predictions, np.ones(len(y)) if weights is None else weights)


@dataclass(frozen=True, eq=False, kw_only=True)
class _MeanOfTerms(MeanMetric):
    finish_mean: Callable[[float], float]

    def finish(self, mean: float) -> float:
        return float(self.finish_mean(mean))


def bind_plugin(metric: EvalMetric, name: str, loss: Loss) -> Metric:
    """Return a metric that is written with arrays, or raise if it does not suit the loss."""
    if not isinstance(getattr(metric, "greater_is_better", None), bool | np.bool_):
        raise ValueError(
            f"eval_metric {name!r} states no direction. Set greater_is_better to True or False in "
            f"the class {type(metric).__name__}."
        )
    links = None if metric.links is None else [find_link(link).name for link in metric.links]
    if links is not None and loss.link.name not in links:
        raise ValueError(
            f"eval_metric {name!r} does not suit objective {loss.name!r}, whose link is "
            f"{loss.link.name!r}. It takes {' or '.join(map(repr, links))}."
        )
    if not isinstance(metric, RowMetric):
        return _WholeMetric(metric, name, loss)
    return _MeanOfTerms(
        name,
        partial(_call_terms, metric, name, loss),
        greater_is_better=metric.greater_is_better,
        takes_margins=metric.takes_margins,
        finish_mean=metric.finish,
    )


def _call_terms(metric: RowMetric, name: str, loss: Loss, y: Array, predictions: Array) -> Array:
    terms = metric.terms(_squeeze(loss.present_targets(y)), _squeeze(predictions.T.copy()))
    terms = np.asarray(terms, np.float64)
    if terms.ndim not in (1, 2) or len(terms) != y.shape[1]:
        raise ValueError(
            f"eval_metric {name!r} must return a term for each of the {y.shape[1]} rows; got shape "
            f"{terms.shape}."
        )
    return np.atleast_2d(terms.T)


def _squeeze(columns: Array) -> Array:
    return columns[:, 0] if columns.shape[1] == 1 else columns
