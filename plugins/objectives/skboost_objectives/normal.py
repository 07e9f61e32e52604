"""A normal distribution for each row: its mean and its spread."""

import math

import numpy as np
from scipy.special import erf

from skboost.metrics import RowMetric
from skboost.objectives import Objective, exp_each, log_each

_LOG_SQRT_2_PI = 0.9189385332046728
# In standard deviations. Further out, a residual's square could overflow.
_FARTHEST = 1e100
# A leaf that fits a few rows closely makes their spread collapse. This leaves Newton's step as it
# is, and has `min_child_weight` and `reg_lambda` count sixteen rows as one.
_ROW_WEIGHT = 1 / 16


class Normal(Objective):
    """``normal``: the negative log-likelihood of a mean and a standard deviation.

    `predict` returns those two columns.
    """

    link = ("identity", "log")
    exact_gradients = False

    def loss(self, y: np.ndarray, margins: np.ndarray) -> np.ndarray:
        return _LOG_SQRT_2_PI + margins[:, 1] + _square_residuals(y, margins) / 2

    def gradients(self, y: np.ndarray, margins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Follow the natural gradient for the mean, so that the unit of y does not matter.

        The spread's hessian is the mean of the expected and the observed one: a step is below 1.
        """
        squares = np.minimum(_square_residuals(y, margins), 1e4)
        gradient = np.array([margins[:, 0] - y, 1 - squares])
        return _ROW_WEIGHT * gradient.T, _ROW_WEIGHT * np.array([np.ones(len(y)), 1 + squares]).T

    def intercept_terms(self, y: np.ndarray) -> np.ndarray:
        return np.column_stack([y, y * y])

    def intercept(self, means: np.ndarray) -> list[float]:
        mean, mean_square = means
        # Below this share, the difference is all rounding.
        variance = max(mean_square - mean * mean, 2.0**-52 * mean_square) or 1.0
        return [mean, float(log_each(variance)) / 2]


class NormalCRPS(RowMetric):
    """``crps``: the continuous ranked probability score of a normal forecast, in the unit of y."""

    greater_is_better = False
    links = (("identity", "log"),)

    def terms(self, y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        residuals, spreads = y - predictions[:, 0], np.maximum(predictions[:, 1], 1e-300)
        z = residuals / spreads
        density = exp_each(-z * z / 2 - _LOG_SQRT_2_PI)
        return residuals * erf(z / math.sqrt(2)) + spreads * (2 * density - 1 / math.sqrt(math.pi))


def _square_residuals(y: np.ndarray, margins: np.ndarray) -> np.ndarray:
    spreads = exp_each(np.maximum(margins[:, 1], -300.0))
    return np.square(np.minimum(np.abs(y - margins[:, 0]), _FARTHEST * spreads) / spreads)
