"""Metrics that are the weighted mean of a term for each row.

Each function takes targets of shape (n_targets, n_rows) and predictions of shape
(n_outputs, n_rows), and returns a term for each output and row, or for each row.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import gammaln

from skboost.losses.base import average_outputs
from skboost.metrics.base import Metric
from skboost.runtime.compiling.compile import Array, kernel, read_only
from skboost.runtime.numerics.exp import exp_each, log, log_each
from skboost.runtime.numerics.rows import Rows

# One sure and wrong prediction costs much, but not infinity.
_MIN_PROBABILITY = 1e-16
_SMALLEST = np.finfo(np.float64).tiny

DOMAINS: dict[str, Callable[[Array], Array]] = {
    "greater than -1": lambda y: y > -1,
    "non-negative": lambda y: y >= 0,
    "positive": lambda y: y > 0,
    "between 0 and 1": lambda y: (y >= 0) & (y <= 1),
}


@dataclass(frozen=True, eq=False)
class MeanMetric(Metric):
    """A metric that partitions can share: it is `finish` of the weighted mean of `terms`.

    Attributes
    ----------
    function : callable
        One of this module's.
    domain : str or None
        The key in `DOMAINS` of the targets that it takes.
    root : bool
        Whether the score is the square root of the mean.
    """

    name: str
    function: Callable[[Array, Array], Array]
    domain: str | None = None
    root: bool = False
    greater_is_better: bool = False
    takes_margins: bool = False
    is_log_loss: bool = False

    row_wise = True

    @property
    def is_root(self) -> bool:
        """Whether the score is the square root of the mean."""
        return self.root

    def weigh_classes(self, class_weights: Array) -> "MeanMetric":
        """Return the metric in which each row also counts by the weight of its class."""
        return replace(self, function=partial(_weigh_terms, self.function, class_weights))

    def terms(self, y: Array, predictions: Array) -> Array:
        """Return each row's term, averaged over its outputs. The shapes are those of `score`."""
        if self.domain is not None:
            self._require(DOMAINS[self.domain](y), y, self.domain)
        # A diverging model scores infinity or NaN, which says more than a warning would.
        with np.errstate(all="ignore"):
            return average_outputs(self.function(y.astype(np.float64, copy=False), predictions.T))

    def finish(self, mean: float) -> float:
        """Turn the weighted mean of the terms into the score."""
        return math.sqrt(mean) if self.root else mean

    def score(self, rows: Rows, predictions: Array) -> float:
        return self.finish(rows.mean(self.terms(rows.y, predictions)))


def _weigh_terms(
    function: Callable[[Array, Array], Array], class_weights: Array, y: Array, predictions: Array
) -> Array:
    return function(y, predictions) * class_weights[y.astype(np.intp)]


def squared_error(y: Array, predictions: Array) -> Array:
    return np.square(predictions - y)


def absolute_error(y: Array, predictions: Array) -> Array:
    return np.abs(predictions - y)


def relative_error(y: Array, predictions: Array) -> Array:
    return np.abs(predictions - y) / np.where(y == 0, np.finfo(np.float64).eps, np.abs(y))


def log_loss(y: Array, probabilities: Array) -> Array:
    return y * _surprise(probabilities) + (1 - y) * _surprise(1 - probabilities)


def binary_log_loss(y: Array, probabilities: Array) -> Array:
    # With y at 0 or 1, this is the probability of the true class, and one logarithm does.
    return _surprise(np.abs((1 - y) - probabilities))


def multiclass_log_loss(y: Array, probabilities: Array) -> Array:
    return _surprise(probabilities[y.astype(np.intp), np.arange(y.shape[1])])


def error_rate(y: Array, probabilities: Array, threshold: float) -> Array:
    return np.abs((probabilities > threshold) - y)


def multiclass_error_rate(y: Array, probabilities: Array) -> Array:
    return (probabilities.argmax(axis=0) != y).astype(np.float64)


def poisson_nloglik(y: Array, means: Array) -> Array:
    return means - y * _log_mean(means) + gammaln(y + 1)


def gamma_nloglik(y: Array, means: Array) -> Array:
    return y / np.maximum(means, _SMALLEST) + _log_mean(means)


def tweedie_nloglik(y: Array, means: Array, power: float) -> Array:
    logs = _log_mean(means)
    if power == 1:
        return means - y * logs
    expected, observed = exp_each((2 - power) * logs), y * exp_each((1 - power) * logs)
    return expected / (2 - power) - observed / (1 - power)


def gamma_deviance(y: Array, means: Array) -> Array:
    ratios = y / np.maximum(means, _SMALLEST)
    return 2 * ((ratios - 1) - log_each(ratios))


def tweedie_deviance(y: Array, means: Array, power: float) -> Array:
    return 2 * (tweedie_nloglik(y, means, power) - tweedie_nloglik(y, y, power))


def _surprise(probabilities: Array) -> Array:
    out = np.empty(probabilities.shape)
    _fill_surprise(read_only(probabilities.ravel()), out.reshape(-1))
    return out


@kernel
def _fill_surprise(probabilities: Array, out: Array) -> None:
    for index in range(len(out)):
        probability = probabilities[index]
        out[index] = -log(_MIN_PROBABILITY if probability < _MIN_PROBABILITY else probability)


def _log_mean(means: Array) -> Array:
    return log_each(np.maximum(means, _SMALLEST))
