"""Losses of a real-valued prediction.

The trees' `min_child_weight` and `reg_lambda` are measured in hessians. So a loss whose hessian
would shrink as the targets grow is multiplied by a number that keeps a typical row's usable.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import numpy as np

from skboost.losses.compiled import CompiledObjective
from skboost.losses.kernels import KernelRows, squared_error_gradients
from skboost.losses.links import average_outputs
from skboost.losses.options import check_levels, check_positive
from skboost.runtime.compiling.compile import Array, inline_kernel, kernel
from skboost.runtime.numerics.exp import exp_each, log, log1p_each, log_each
from skboost.runtime.numerics.grid import sum_on_grids

# The fraction of the typical residual below which the pinball loss's kink is rounded off.
_QUANTILE_SMOOTHING = 0.5
_LEAST_WIDTH = math.ulp(0.0)
_MIN_QUANTILE_HESSIAN = 1 / 16
# The mean target around which squared log error goes over from unscaled to scaled.
_LARGE_TARGET = 32


@kernel
def _squared_log_error_gradients(y: Array, margins: Array, pairs: Array, settings: Array) -> None:
    """Write the gradient times scale², and the slope of its secant to y as the hessian.

    The true hessian turns negative above e times the target. With the secant, a leaf's value is a
    weighted mean of its residuals.
    """
    scale = settings[0]
    for row in range(len(y)):
        target = 1.0 + y[row]
        residual = max(margins[row] - y[row], 1e-6 * min(target, 1.0) - target)
        ratio = max(1.0 + residual / target, 2.0**-52)
        log_slope = log(ratio) / (ratio - 1.0) if ratio != 1.0 else 1.0
        hessian = (scale / target) * (scale / target) * log_slope / ratio
        pairs[2 * row] = hessian * residual
        pairs[2 * row + 1] = hessian


@kernel
def _pseudo_huber_gradients(y: Array, margins: Array, pairs: Array, settings: Array) -> None:
    """Write the gradient times width / slope, and the hessian of reweighted least squares.

    The true hessian falls with the cube of the residual, and Newton's steps then diverge.
    """
    slope, width = settings[0], settings[1]
    for row in range(len(y)):
        residual = margins[row] - y[row]
        pairs[2 * row] = width * (residual / np.sqrt(slope * slope + residual * residual))
        pairs[2 * row + 1] = width / np.sqrt(width * width + residual * residual)


@kernel
def _pinball_gradients(y: Array, margins: Array, pairs: Array, settings: Array) -> None:
    """Write twice the pinball loss's gradient, rounded off near zero. It only chooses splits.

    The hessian makes a `min_child_weight` of 1 ask for enough rows to have one on either side of
    the quantile. Smaller leaves would be refitted to single outliers.
    """
    level, width = settings[0], settings[1]
    hessian = max(level * (1.0 - level), _MIN_QUANTILE_HESSIAN)
    for row in range(len(y)):
        residual = margins[row] - y[row]
        slope = 2.0 * (1.0 - level if residual > 0 else level)
        pairs[2 * row] = slope * (residual / (abs(residual) + width))
        pairs[2 * row + 1] = hessian


@inline_kernel
def _find_width(mean_root: float) -> float:
    return max(_QUANTILE_SMOOTHING * mean_root * mean_root, _LEAST_WIDTH)


@kernel
def _size_kinks(rows: KernelRows, margins: Array) -> None:
    """Do what `clip_targets`, `_Pinball.scale_terms` and `scales_from` do."""
    for output in range(len(margins)):
        y, own, roots = rows.targets[output % len(rows.targets)], margins[output], rows.spare[0]
        limit, low, high = rows.far[output, 0], rows.far[output, 1], rows.far[output, 2]
        for row in range(len(y)):
            clipped = min(max(y[row], own[row] - limit), own[row] + limit)
            roots[row] = np.sqrt(abs(own[row] - (clipped if low <= own[row] <= high else y[row])))
        mean = sum_on_grids(roots, rows.weights, rows.weighting) / rows.weighting.total
        rows.settings[output, 1] = _find_width(mean)


@kernel
def _relative_gradients(y: Array, margins: Array, pairs: Array, settings: Array) -> None:
    """Write the slope of the relative error in the margin's logarithm, rounded off near zero.

    Splits then matter alike at any size of y.
    """
    width = settings[1]
    for row in range(len(y)):
        size = abs(y[row])
        error = (margins[row] - y[row]) / size
        weight = abs(margins[row]) / size if margins[row] != 0 else 1.0
        pairs[2 * row] = weight * (error / (abs(error) + width))
        pairs[2 * row + 1] = 0.25


class SquaredError(CompiledObjective):
    """``reg:squarederror``: predicts the mean."""

    default_metric, hessian_scale, predicts_mean = "rmse", "unit", True
    gradient_kernel = squared_error_gradients

    def loss(self, y: Array, margins: Array) -> Array:
        return np.square(margins - y) / 2


class SquaredLogError(CompiledObjective):
    """``reg:squaredlogerror``: predicts the geometric mean of 1 + y, less 1."""

    default_metric, exact_gradients = "rmsle", False
    gradient_kernel = _squared_log_error_gradients

    def check_targets(self, y: Array) -> None:
        self._require(y > -1, y, "greater than -1")

    def loss(self, y: Array, margins: Array) -> Array:
        return squared_log_error(y, margins) / 2

    def intercept_terms(self, y: Array) -> Array:
        return log1p_each(y)

    def intercept(self, means: Array) -> Array:
        # exp(x) - 1 cancels for small x, where two terms of its series are enough.
        return np.where(np.abs(means) < 1e-5, means * (1 + means / 2), exp_each(means) - 1)

    def scale_terms(self, y: Array, margins: Array) -> Iterator[Array]:
        return iter(y)

    def scales_from(self, means: list[float]) -> list[float]:
        """Return each output's scale: near 1 for small targets, and near their mean for large."""
        return [1 + mean * (mean / (mean + _LARGE_TARGET)) for mean in means]


class PseudoHuber(CompiledObjective):
    """``reg:pseudohubererror``: predicts a centre that discounts outliers.

    Parameters
    ----------
    huber_slope : float, default=1.0
        The residual at which the loss turns from squared to absolute error.
    """

    default_metric, exact_gradients = "mphe", False
    gradient_kernel = _pseudo_huber_gradients
    is_robust = rescales_each_round = True

    def __init__(self, huber_slope: float = 1.0) -> None:
        self.huber_slope = huber_slope

    def check_options(self) -> None:
        check_positive("huber_slope", self.huber_slope)

    def loss(self, y: Array, margins: Array) -> Array:
        return pseudo_huber(y, margins, float(self.huber_slope))

    def scale_terms(self, y: Array, margins: Array) -> Iterator[Array]:
        # A geometric mean: if an outlier could set the width, the other rows' steps would diverge.
        for target, margin in zip(y, margins, strict=True):
            yield log_each(1 + np.square((margin - target) / float(self.huber_slope))) / 2

    def scales_from(self, means: list[float]) -> list[float]:
        """Return each output's width: the typical hypot(huber_slope, residual)."""
        return (float(self.huber_slope) * exp_each(means)).tolist()

    def list_settings(self, scale: Any) -> Sequence[float]:
        return self.huber_slope, scale


class _Pinball(CompiledObjective):
    """The pinball loss at `leaf_quantiles`, whose kink is rounded off in the gradients."""

    exact_gradients, is_robust, rescales_each_round = False, True, True
    gradient_kernel = _pinball_gradients
    summary_kernel: ClassVar[Any] = _size_kinks

    def scale_terms(self, y: Array, margins: Array) -> Iterator[Array]:
        # The square of the mean root heeds outliers less than the mean does.
        for output, margin in enumerate(margins):
            residuals = margin - y[output % len(y)]
            yield np.sqrt(np.abs(residuals, out=residuals), out=residuals)

    def scales_from(self, means: list[float]) -> list[tuple[float, float]]:
        """Return each output's level, and the width of its kink."""
        widths = map(_find_width, map(float, means))
        return list(zip(itertools.cycle(map(float, self.leaf_quantiles)), widths))


class Quantile(_Pinball):
    """``reg:quantileerror``: predicts quantiles.

    Parameters
    ----------
    quantile_alpha : float or list of float, default=0.5
        The quantile, or several in increasing order.
    """

    default_metric = "quantile"

    def __init__(self, quantile_alpha: float | Sequence[float] = 0.5) -> None:
        self.quantile_alpha = quantile_alpha

    @property
    def leaf_quantiles(self) -> tuple[float, ...]:  # type: ignore[override]
        """The levels in `quantile_alpha`."""
        return tuple(np.ravel(self.quantile_alpha).astype(np.float64).tolist())

    def check_options(self) -> None:
        check_levels("quantile_alpha", self.quantile_alpha)

    def loss(self, y: Array, margins: Array) -> Array:
        return average_outputs(pinball(y, np.transpose(margins), self.leaf_quantiles))


class AbsoluteError(_Pinball):
    """``reg:absoluteerror``: predicts the median."""

    default_metric, leaf_quantiles = "mae", (0.5,)

    def loss(self, y: Array, margins: Array) -> Array:
        return np.abs(margins - y)


class AbsolutePercentageError(_Pinball):
    """``reg:mape``: predicts the median in which each row counts by 1 / |y|."""

    default_metric, leaf_quantiles = "mape", (0.5,)
    gradient_kernel, summary_kernel = _relative_gradients, None

    def check_targets(self, y: Array) -> None:
        self._require(np.abs(y) > 1e-300, y, "other than 0, which has no relative error")

    def loss(self, y: Array, margins: Array) -> Array:
        return np.abs(margins - y) / np.abs(y)

    def quantile_weights(self, y: Array) -> Array:
        return 1 / np.abs(y)

    def scale_terms(self, y: Array, margins: Array) -> Iterator[Array]:
        return (np.sqrt(self.loss(*pair)) for pair in zip(y, margins, strict=True))


def squared_log_error(y: Array, predictions: Array) -> Array:
    return np.square(log1p_each(np.maximum(predictions, 1e-6 - 1)) - log1p_each(y))


def pseudo_huber(y: Array, predictions: Array, slope: float) -> Array:
    # slope² (sqrt(1 + (r / slope)²) - 1), rearranged so that small residuals do not cancel.
    squares = np.square(predictions - y)
    return squares / (np.sqrt(1 + squares / (slope * slope)) + 1)


def pinball(y: Array, predictions: Array, levels: tuple[float, ...]) -> Array:
    residuals = y - predictions
    return residuals * (np.array(levels)[:, None] - (residuals < 0))
