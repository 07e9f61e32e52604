"""A metric as one fit uses it."""

import dataclasses
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from skboost.losses import Loss
from skboost.losses.links import average_outputs
from skboost.metrics.compiled import CompiledMean, CompiledMetric
from skboost.metrics.eval_metric import EvalMetric, RowMetric
from skboost.runtime.compiling.compile import Array
from skboost.runtime.numerics.rows import Rows, squeeze
from skboost.runtime.packages.published import is_customised


@dataclass(frozen=True, eq=False)
class Metric:
    """An `EvalMetric`, bound to the loss of a fit. `make_metric` builds one; it holds no rows.

    Attributes
    ----------
    name : str
        Its key in ``evals_result_``.
    definition : EvalMetric
        The fit's own copy.
    loss : Loss
    row_wise : bool
        Whether partitions can be scored apart. Such a metric is a `MeanMetric`.
    """

    name: str
    definition: EvalMetric
    loss: Loss

    row_wise: ClassVar[bool] = False

    @property
    def greater_is_better(self) -> bool:
        """Which way early stopping goes."""
        return self.definition.greater_is_better

    @property
    def takes_margins(self) -> bool:
        """Whether it must be given the margins in place of the predictions."""
        return self.definition.takes_margins

    @property
    def is_root(self) -> bool:
        """Whether the score is the square root of a mean loss."""
        return isinstance(self.definition, CompiledMean) and self.definition.is_root

    @property
    def is_log_loss(self) -> bool:
        """Whether the score is a log loss of labels, or like one."""
        return isinstance(self.definition, CompiledMean) and self.definition.is_log_loss

    def score(self, rows: Rows, predictions: Array) -> float:
        """Score predictions of shape (n_rows, n_outputs): probabilities, for a classifier.

        A user's code gets copies of the rows: all at once, or for a ranker query by query.
        """
        definition = self.definition
        if isinstance(definition, CompiledMetric) and not is_customised(definition, "score"):
            return definition.score_rows(rows, predictions)
        y = self.loss.present_targets(rows.y)
        counts = np.ones(len(y), bool) if rows.weights is None else rows.weights > 0
        if rows.queries is None:
            weights = None if rows.weights is None else rows.weights[counts]
            return self._call(y[counts], predictions[counts], weights)
        scores, query_weights = [], []
        for query in np.split(rows.queries.order, rows.queries.bounds[1:-1]):
            if len(query := query[counts[query]]) > 1:
                scores.append(self._call(y[query], predictions[query], None))
                query_weights.append(1.0 if rows.weights is None else rows.weights[query].mean())
        if not scores:
            raise ValueError(f"eval_metric {self.name!r} needs a query of at least two rows.")
        return float(np.average(scores, weights=query_weights))

    def _call(self, y: Array, predictions: Array, weights: Any) -> float:
        if weights is None and not self.definition._takes_none_as_weights:
            weights = np.ones(len(y))
        result = self.definition.score(squeeze(y), squeeze(predictions), weights)
        if np.ndim(result) != 0 or np.asarray(result).dtype.kind not in "biuf":
            raise ValueError(f"eval_metric {self.name!r} must return one number; got {result!r}.")
        return float(result)


@dataclass(frozen=True, eq=False)
class MeanMetric(Metric):
    """A bound `RowMetric`, which partitions can share: `finish` of the weighted mean of `terms`."""

    definition: RowMetric
    class_weights: Array | None = None

    row_wise: ClassVar[bool] = True

    def for_tuning(self, class_weights: Array | None) -> "MeanMetric":
        """Return the metric as pilots need it: with training's class weights, and enough digits."""
        if self.loss.target_scales.scored_range is not None:
            return _ExcessMetric(f"excess {self.name}", self.definition, self.loss)
        if class_weights is None:
            return self
        return dataclasses.replace(self, class_weights=class_weights)

    def terms(self, y: Array, predictions: Array) -> Array:
        """Return each row's term, averaged over its outputs. `y` is a row for each target."""
        # A diverging model scores infinity or NaN, which says more than a warning would.
        with np.errstate(all="ignore"):
            if self._compiled is not None:
                terms = self._compiled.compute_terms(y.astype(float, copy=False), predictions.T)
            else:
                terms = self._call_terms(y, predictions)
            if self.class_weights is not None:
                terms = terms * self.class_weights[y.astype(np.intp)]
            return average_outputs(terms)

    def finish(self, mean: float) -> float:
        """Turn the weighted mean of the terms into the score."""
        return float(self.definition.finish(mean))

    def score(self, rows: Rows, predictions: Array) -> float:
        return self.finish(rows.mean(self.terms(rows.y, predictions)))

    @cached_property
    def _compiled(self) -> CompiledMean | None:
        own = self.definition
        return own if isinstance(own, CompiledMean) and not is_customised(own, "terms") else None

    def _call_terms(self, y: Array, predictions: Array) -> Array:
        given = squeeze(self.loss.present_targets(y)), squeeze(predictions.copy())
        terms = np.asarray(self.definition.terms(*given), np.float64)
        if terms.ndim not in (1, 2) or len(terms) != y.shape[1]:
            raise ValueError(
                f"eval_metric {self.name!r} must return a term for each of the {y.shape[1]} rows; "
                f"got shape {terms.shape}."
            )
        return np.atleast_2d(terms.T)


class _ExcessMetric(MeanMetric):
    """A quantile's loss, less a constant: what a row would cost at the end of the scored range."""

    def terms(self, y: Array, predictions: Array) -> Array:
        assert self.loss.target_scales.scored_range is not None
        low, high = self.loss.target_scales.scored_range
        near = np.clip(y, low, high)
        if low <= predictions.min(initial=low) and predictions.max(initial=high) <= high:
            return super().terms(near, predictions)  # The same, and nothing cancels.
        excess = super().terms(y, predictions) - super().terms(
            y, np.broadcast_to(near.T, predictions.shape)
        )
        is_within = ((low <= predictions) & (predictions <= high)).all(axis=1)
        return np.where(is_within, super().terms(near, predictions), excess)
