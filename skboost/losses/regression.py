"""Losses of a real-valued prediction.

The trees' `min_child_weight` and `reg_lambda` are measured in hessians. So a loss whose hessian
would shrink as the targets grow is multiplied by a number that keeps a typical row's usable.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from skboost.losses.base import Loss, average_outputs
from skboost.losses.kernels import SQUARED_ERROR, squared_error_gradients
from skboost.runtime.compiling.compile import Array, kernel
from skboost.runtime.numerics.exp import exp_each, log, log1p_each, log_each
from skboost.runtime.numerics.quantile import weighted_quantile
from skboost.runtime.numerics.rows import Rows

# The fraction of the typical residual below which the pinball loss's kink is rounded off.
_QUANTILE_SMOOTHING = 0.5
_MIN_QUANTILE_HESSIAN = 1 / 16
# The mean target around which squared log error goes over from unscaled to scaled.
_LARGE_TARGET = 32


class SquaredError(Loss):
    """Half the squared residual."""

    kernel = SQUARED_ERROR
    hessian_scale = "unit"

    def row_losses(self, y: Array, margins: Array) -> Array:
        return average_outputs(np.square(margins - y) / 2)

    def write_output(
        self, y: Array, margins: Array, pairs: Array, output: int, summary: Any
    ) -> None:
        squared_error_gradients(y, margins, pairs)


class SquaredLogError(Loss):
    """Half the squared difference of log(1 + prediction) and log(1 + y)."""

    @property
    def default_metric(self) -> str:
        return "rmsle"

    def check_targets(self, y: Array) -> None:
        self._require(y > -1, y, "greater than -1")

    def row_losses(self, y: Array, margins: Array) -> Array:
        return average_outputs(squared_log_error(y, margins) / 2)

    def intercept_terms(self, y: Array, class_weights: Array | None) -> Iterator[Array]:
        return map(log1p_each, y)

    def intercept_from(self, means: Array) -> Array:
        # exp(x) - 1 cancels for small x, where two terms of its series are enough.
        return np.where(np.abs(means) < 1e-5, means * (1 + means / 2), exp_each(means) - 1)

    def scale_terms(self, y: Array, margins: Array) -> Iterator[Array]:
        return iter(y)

    def summary_from(self, means: list[float]) -> list[float]:
        """Return each output's scale: near 1 for small targets, and near their mean for large."""
        return [1 + mean * (mean / (mean + _LARGE_TARGET)) for mean in means]

    def write_output(
        self, y: Array, margins: Array, pairs: Array, output: int, summary: list[float]
    ) -> None:
        _squared_log_error_gradients(y, margins, pairs, summary[output])


class PseudoHuber(Loss):
    """Squared error for residuals below `huber_slope`, absolute error far above it."""

    is_robust = True
    summarizes_each_round = True

    @property
    def default_metric(self) -> str:
        return "mphe"

    def row_losses(self, y: Array, margins: Array) -> Array:
        return average_outputs(pseudo_huber(y, margins, self.huber_slope))

    def scale_terms(self, y: Array, margins: Array) -> Iterator[Array]:
        # A geometric mean: if an outlier could set the width, the other rows' steps would diverge.
        for target, margin in zip(y, margins, strict=True):
            yield log_each(1 + np.square((margin - target) / self.huber_slope)) / 2

    def summary_from(self, means: list[float]) -> list[float]:
        """Return each output's width: the typical hypot(huber_slope, residual)."""
        return (self.huber_slope * exp_each(means)).tolist()

    def write_output(
        self, y: Array, margins: Array, pairs: Array, output: int, summary: list[float]
    ) -> None:
        _pseudo_huber_gradients(y, margins, pairs, self.huber_slope, summary[output])


class Quantile(Loss):
    """The pinball loss, for each of several quantiles of one target or one of several targets."""

    is_robust = refits_leaves = True
    row_wise = False
    summarizes_each_round = True

    @property
    def n_outputs(self) -> int:
        return self.n_targets * len(self.quantile_alpha)

    @property
    def default_metric(self) -> str:
        return "quantile"

    @property
    def sorts_outputs(self) -> bool:
        return self.n_outputs > self.n_targets

    def why_unsuitable(self) -> str | None:
        if self.n_targets > 1 and self.sorts_outputs:
            return "takes several quantiles or several columns of y, not both: fit a model for each"
        return super().why_unsuitable()

    def row_losses(self, y: Array, margins: Array) -> Array:
        return average_outputs(pinball(y, margins, self.quantile_alpha))

    def leaf_level(self, output: int) -> float:
        return self.quantile_alpha[output % len(self.quantile_alpha)]

    def estimate_intercept(self, rows: Rows, class_weights: Array | None) -> Array:
        weights = rows.weighting.round_weights(rows.weights)
        return np.array(
            [
                weighted_quantile(rows.y[output % self.n_targets], weights, self.leaf_level(output))
                for output in range(self.n_outputs)
            ]
        )

    def scale_terms(self, y: Array, margins: Array) -> Iterator[Array]:
        # The square of the mean root heeds outliers less than the mean does.
        for output in range(self.n_outputs):
            residuals = margins[output] - y[output % len(y)]
            yield np.sqrt(np.abs(residuals, out=residuals), out=residuals)

    def write_output(
        self, y: Array, margins: Array, pairs: Array, output: int, summary: list[float]
    ) -> None:
        width = max(_QUANTILE_SMOOTHING * summary[output] * summary[output], math.ulp(0.0))
        _pinball_gradients(y, margins, pairs, self.leaf_level(output), width)


class AbsoluteError(Quantile):
    """The absolute residual."""

    @property
    def n_outputs(self) -> int:
        return self.n_targets

    @property
    def default_metric(self) -> str:
        return "mae"

    def row_losses(self, y: Array, margins: Array) -> Array:
        return average_outputs(np.abs(margins - y))

    def leaf_level(self, output: int) -> float:
        return 0.5


def squared_log_error(y: Array, predictions: Array) -> Array:
    return np.square(log1p_each(np.maximum(predictions, 1e-6 - 1)) - log1p_each(y))


def pseudo_huber(y: Array, predictions: Array, slope: float) -> Array:
    # slope² (sqrt(1 + (r / slope)²) - 1), rearranged so that small residuals do not cancel.
    squares = np.square(predictions - y)
    return squares / (np.sqrt(1 + squares / (slope * slope)) + 1)


def pinball(y: Array, predictions: Array, levels: tuple[float, ...]) -> Array:
    residuals = y - predictions
    return residuals * (np.array(levels)[:, None] - (residuals < 0))


@kernel
def _squared_log_error_gradients(y: Array, margins: Array, pairs: Array, scale: float) -> None:
    """Write the gradient times scale², and the slope of its secant to y as the hessian.

    The true hessian turns negative above e times the target. With the secant, a leaf's value is a
    weighted mean of its residuals.
    """
    for row in range(len(y)):
        target = 1.0 + y[row]
        residual = max(margins[row] - y[row], 1e-6 * min(target, 1.0) - target)
        ratio = max(1.0 + residual / target, 2.0**-52)
        log_slope = log(ratio) / (ratio - 1.0) if ratio != 1.0 else 1.0
        hessian = (scale / target) * (scale / target) * log_slope / ratio
        pairs[2 * row] = hessian * residual
        pairs[2 * row + 1] = hessian


@kernel
def _pseudo_huber_gradients(
    y: Array, margins: Array, pairs: Array, slope: float, width: float
) -> None:
    """Write the gradient times width / slope, and the hessian of reweighted least squares.

    The true hessian falls with the cube of the residual, and Newton's steps then diverge.
    """
    for row in range(len(y)):
        residual = margins[row] - y[row]
        pairs[2 * row] = width * (residual / np.sqrt(slope * slope + residual * residual))
        pairs[2 * row + 1] = width / np.sqrt(width * width + residual * residual)


@kernel
def _pinball_gradients(y: Array, margins: Array, pairs: Array, level: float, width: float) -> None:
    """Write twice the pinball loss's gradient, rounded off near zero. It only chooses splits.

    The hessian makes a `min_child_weight` of 1 ask for enough rows to have one on either side of
    the quantile. Smaller leaves would be refitted to single outliers.
    """
    hessian = max(level * (1.0 - level), _MIN_QUANTILE_HESSIAN)
    for row in range(len(y)):
        residual = margins[row] - y[row]
        slope = 2.0 * (1.0 - level if residual > 0 else level)
        pairs[2 * row] = slope * (residual / (abs(residual) + width))
        pairs[2 * row + 1] = hessian
