"""Losses of a positive mean, whose logarithm is the margin."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from skboost.losses.compiled import CompiledObjective
from skboost.losses.options import check_power
from skboost.runtime.compiling.compile import Array, kernel
from skboost.runtime.numerics.exp import exp, exp_each, log_each

# Positive counts are at least 1, so their loss is never rescaled.
_SMALLEST_UNIT = 0.125


@kernel
def _poisson_gradients(y: Array, margins: Array, pairs: Array, settings: Array) -> None:
    longest_step, factor = settings[0], settings[1]
    growth = exp(longest_step)
    for row in range(len(y)):
        mean = exp(margins[row])
        pairs[2 * row] = (mean - y[row]) * factor
        pairs[2 * row + 1] = mean * growth * factor


@kernel
def _tweedie_gradients(y: Array, margins: Array, pairs: Array, settings: Array) -> None:
    """Write the gradient, and the mean of its two terms as the hessian.

    If the best step for a leaf is s, this takes 2 tanh(s / 2): as good near the optimum, and never
    too far. Newton's step is the same for a power of 1.5, and unbounded for the gamma loss.
    """
    power, factor = settings[0], settings[1]
    for row in range(len(y)):
        expected = exp((2.0 - power) * margins[row])
        observed = y[row] * exp((1.0 - power) * margins[row]) if y[row] > 0 else 0.0
        pairs[2 * row] = (expected - observed) * factor
        pairs[2 * row + 1] = 0.5 * (expected + observed) * factor


class _LogLinkLoss(CompiledObjective):
    """A loss whose hessian is about ``y ** (2 - power)``.

    That of tiny targets would never reach `min_child_weight`. So where the positive ones average
    less than `_SMALLEST_UNIT`, a scale makes up the difference.
    """

    link, predicts_mean = "log", True
    gradient_kernel = _tweedie_gradients

    @property
    def power(self) -> float:
        """The power of the mean to which the variance is proportional."""
        raise NotImplementedError

    def check_targets(self, y: Array) -> None:
        self._require(y >= 0, y, "non-negative")

    def loss(self, y: Array, margins: Array) -> Array:
        # Each term is the integral of exp(rate * margin).
        expected, observed = (
            exp_each(rate * margins) / rate if rate else margins
            for rate in (2 - self.power, 1 - self.power)
        )
        return expected - y * observed

    def scale_terms(self, y: Array, margins: Array) -> Iterator[Array]:
        for target in y:
            yield target
            yield np.sign(target)

    def scales_from(self, means: list[float]) -> list[float]:
        shortfalls = [
            max(_SMALLEST_UNIT * share_positive / mean, 1.0) if mean > 0 else 1.0
            for mean, share_positive in zip(means[::2], means[1::2], strict=True)
        ]
        return exp_each((2 - self.power) * log_each(shortfalls)).tolist()

    def list_settings(self, scale: Any) -> Sequence[float]:
        return self.power, scale


class Poisson(_LogLinkLoss):
    """``count:poisson``: predicts the mean of a count."""

    default_metric, power = "poisson-nloglik", 1.0
    gradient_kernel = _poisson_gradients
    # The hessian is taken at the end of the longest step, so that no shorter one overshoots.
    longest_step = default_max_delta_step = 0.7

    def adapt(self, n_classes: int | None, n_columns: int, max_delta_step: float | None) -> None:
        if max_delta_step is not None:
            self.longest_step = float(max_delta_step)

    def list_settings(self, scale: Any) -> Sequence[float]:
        return self.longest_step, scale


class Gamma(_LogLinkLoss):
    """``reg:gamma``: predicts the mean of a positive amount."""

    default_metric, power = "gamma-deviance", 2.0

    def check_targets(self, y: Array) -> None:
        self._require(y > 0, y, "positive")


class Tweedie(_LogLinkLoss):
    """``reg:tweedie``: predicts the mean of an amount that is often zero.

    Parameters
    ----------
    tweedie_variance_power : float, default=1.5
        From 1 (Poisson) to below 2 (gamma).
    """

    def __init__(self, tweedie_variance_power: float = 1.5) -> None:
        self.tweedie_variance_power = tweedie_variance_power

    @property
    def power(self) -> float:
        return float(self.tweedie_variance_power)

    @property
    def default_metric(self) -> str:
        """The negative log-likelihood at this power."""
        return f"tweedie-nloglik@{self.power}"

    def check_options(self) -> None:
        check_power("tweedie_variance_power", self.tweedie_variance_power)
