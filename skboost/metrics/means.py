"""The terms of the metrics that are a weighted mean over the rows.

Each function takes targets of shape (n_targets, n_rows) and predictions of shape
(n_outputs, n_rows), and returns a term for each output and row, or for each row.
"""

import numpy as np
from scipy.special import gammaln

from skboost.runtime.compiling.compile import Array, kernel, read_only
from skboost.runtime.numerics.exp import exp_each, log, log_each

# One sure and wrong prediction costs much, but not infinity.
_MIN_PROBABILITY = 1e-16
_SMALLEST = np.finfo(np.float64).tiny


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
