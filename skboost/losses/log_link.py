"""Losses of a positive mean, whose logarithm is the margin."""

from collections.abc import Iterator

import numpy as np

from skboost.losses.base import Loss, average_outputs
from skboost.losses.links import LOG, Link
from skboost.runtime.compiling.compile import Array, kernel
from skboost.runtime.numerics.exp import exp, exp_each, log_each

# Positive counts are at least 1, so their loss is never rescaled.
_SMALLEST_UNIT = 0.125


class _LogLinkLoss(Loss):
    """A loss whose hessian is about ``y ** (2 - power)``.

    That of tiny targets would never reach `min_child_weight`. So where the positive ones average
    less than `_SMALLEST_UNIT`, the summary holds a factor that makes up the difference.
    """

    @property
    def power(self) -> float:
        """The power of the mean to which the variance is proportional."""
        return self.tweedie_variance_power

    @property
    def link(self) -> Link:
        return LOG

    def check_targets(self, y: Array) -> None:
        self._require(y >= 0, y, "non-negative")

    def row_losses(self, y: Array, margins: Array) -> Array:
        # Each term is the integral of exp(rate * margin).
        expected, observed = (
            exp_each(rate * margins) / rate if rate else margins
            for rate in (2 - self.power, 1 - self.power)
        )
        return average_outputs(expected - y * observed)

    def scale_terms(self, y: Array, margins: Array) -> Iterator[Array]:
        for target in y:
            yield target
            yield np.sign(target)

    def summary_from(self, means: list[float]) -> list[float]:
        shortfalls = [
            max(_SMALLEST_UNIT * share_positive / mean, 1.0) if mean > 0 else 1.0
            for mean, share_positive in zip(means[::2], means[1::2], strict=True)
        ]
        return exp_each((2 - self.power) * log_each(shortfalls)).tolist()

    def write_output(
        self, y: Array, margins: Array, pairs: Array, output: int, summary: list[float]
    ) -> None:
        _tweedie_gradients(y, margins, pairs, self.power, summary[output])


class Poisson(_LogLinkLoss):
    """The negative log-likelihood of counts."""

    default_max_delta_step = 0.7
    power = 1.0

    @property
    def default_metric(self) -> str:
        return "poisson-nloglik"

    @property
    def longest_step(self) -> float:
        """The step at whose end the hessian is taken, so that no shorter one overshoots."""
        return self.default_max_delta_step if self.max_delta_step is None else self.max_delta_step

    def write_output(
        self, y: Array, margins: Array, pairs: Array, output: int, summary: list[float]
    ) -> None:
        _poisson_gradients(y, margins, pairs, self.longest_step, summary[output])


class Gamma(_LogLinkLoss):
    """The negative log-likelihood of positive amounts whose spread follows their mean."""

    power = 2.0

    @property
    def default_metric(self) -> str:
        return "gamma-deviance"

    def check_targets(self, y: Array) -> None:
        self._require(y > 0, y, "positive")


class Tweedie(_LogLinkLoss):
    """The negative log-likelihood of amounts that are often zero."""

    @property
    def default_metric(self) -> str:
        return f"tweedie-nloglik@{self.tweedie_variance_power}"


@kernel
def _poisson_gradients(
    y: Array, margins: Array, pairs: Array, longest_step: float, factor: float
) -> None:
    growth = exp(longest_step)
    for row in range(len(y)):
        mean = exp(margins[row])
        pairs[2 * row] = (mean - y[row]) * factor
        pairs[2 * row + 1] = mean * growth * factor


@kernel
def _tweedie_gradients(y: Array, margins: Array, pairs: Array, power: float, factor: float) -> None:
    """Write the gradient, and the mean of its two terms as the hessian.

    If the best step for a leaf is s, this takes 2 tanh(s / 2): as good near the optimum, and never
    too far. Newton's step is the same for a power of 1.5, and unbounded for the gamma loss.
    """
    for row in range(len(y)):
        expected = exp((2.0 - power) * margins[row])
        observed = y[row] * exp((1.0 - power) * margins[row]) if y[row] > 0 else 0.0
        pairs[2 * row] = (expected - observed) * factor
        pairs[2 * row + 1] = 0.5 * (expected + observed) * factor
