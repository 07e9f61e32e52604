"""The bases of the built-in metrics, which score the arrays of a fit as they are."""

import copy
import math
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np

from skboost.losses import Loss, make_loss
from skboost.losses.links import average_outputs
from skboost.losses.survival import Survival
from skboost.metrics.eval_metric import EvalMetric, RowMetric
from skboost.runtime.compiling.compile import Array, read_only
from skboost.runtime.numerics.grid import Weighting
from skboost.runtime.numerics.rows import Rows, squeeze

_DOMAINS: dict[str, Callable[[Array], Array]] = {
    "greater than -1": lambda y: y > -1,
    "non-negative": lambda y: y >= 0,
    "positive": lambda y: y > 0,
    "between 0 and 1": lambda y: (y >= 0) & (y <= 1),
}


class CompiledMetric(EvalMetric):
    """A metric with `score_rows`, which a fit calls unless a subclass overrides `score`.

    Attributes
    ----------
    typical_objective : str
        One that it suits. Outside a fit, it is assumed if there is one prediction for each row.
    """

    greater_is_better = False
    typical_objective: ClassVar[str] = "reg:gamma"

    _name: str
    _loss: Loss

    def adapt(self, name: str, loss: Loss) -> None:
        """Take note of a fit's loss, or raise a ValueError. It is called on the fit's own copy."""
        self._name, self._loss = name, loss
        if (remedy := self._find_remedy(loss)) is not None:
            raise ValueError(
                f"eval_metric {name!r} does not suit objective {loss.name!r}. Use {remedy!r}."
            )

    def score(self, y: Array, predictions: Array, weights: Array | None = None) -> float:
        metric, y, predictions = self._read(y, predictions)
        if weights is not None and (weights := np.asarray(weights, float)).shape != y.shape[1:]:
            raise ValueError(f"Expected one weight for each of {len(predictions)} rows.")
        return metric.score_rows(Rows(y, weights, Weighting.of(weights, y.shape[1])), predictions)

    @abstractmethod
    def score_rows(self, rows: Rows, predictions: Array) -> float:
        """Score predictions of shape (n_rows, n_columns)."""

    def _find_remedy(self, loss: Loss) -> Any:
        """Return a metric to use instead, or None if this one suits the loss."""
        # A regressor's one column of times can be scored as any other.
        has_bounds = isinstance(loss.objective, Survival) and loss.n_targets > 1
        return loss.default_metric if has_bounds else None

    def _read(self, y: Array, predictions: Array) -> tuple[Self, Array, Array]:
        """Return an adapted metric, and a user's arrays in the shapes of a fit."""
        y = read_only(np.array(np.transpose(y), np.float64, order="C", ndmin=2))
        predictions = np.asarray(predictions, np.float64).reshape(len(predictions), -1)
        (n_rows, n_columns), metric = predictions.shape, self
        if not hasattr(self, "_loss"):
            loss, metric = make_loss(self.typical_objective), copy.copy(self)
            if n_columns > 1:
                loss = make_loss("multi:softprob", n_classes=n_columns)
            metric.check_options()
            metric.adapt(type(self).__name__, loss)
        if y.shape != (metric._loss.n_targets, n_rows):  # Kernels do not check their indices.
            raise ValueError(f"Expected one target for each of {n_rows} rows.")
        return metric, y, predictions

    def _require(self, holds: Array, y: Array, requirement: str) -> None:
        if not holds.all():
            raise ValueError(
                f"eval_metric {self._name!r} needs y to be {requirement}, but y holds "
                f"{y[~holds][0]:g}. Choose another metric."
            )


class CompiledMean(CompiledMetric, RowMetric):
    """A metric with `compute_terms`, which a fit calls unless a subclass overrides `terms`."""

    is_root: ClassVar[bool] = False
    is_log_loss = False
    # One of the functions in `skboost.metrics.means`, and the key in `_DOMAINS` of its targets.
    _function: Any
    _domain: str | None = None

    def terms(self, y: Array, predictions: Array) -> Array:
        metric, y, predictions = self._read(y, predictions)
        with np.errstate(all="ignore"):
            return average_outputs(metric.compute_terms(y, predictions.T))

    def finish(self, mean: float) -> float:
        return math.sqrt(mean) if self.is_root else mean

    def score_rows(self, rows: Rows, predictions: Array) -> float:
        return self.finish(rows.mean(self.terms(squeeze(rows.y.T), squeeze(predictions))))

    def compute_terms(self, y: Array, predictions: Array) -> Array:
        """Return a term for each output and row. The arrays are as `means` takes them."""
        if self._domain is not None:
            self._require(_DOMAINS[self._domain](y), y, self._domain)
        # The first of a distribution's parameters is its prediction of y.
        is_distribution = self._loss.link.parts and not self.takes_margins
        return self._function(y, predictions[:1] if is_distribution else predictions)
