"""Losses of a positive mean, whose logarithm is the margin."""

from typing import Any

from skboost.losses.base import Loss
from skboost.losses.links import LOG, Link
from skboost.runtime.compile import Array, kernel
from skboost.runtime.exp import exp


class _LogLinkLoss(Loss):
    @property
    def link(self) -> Link:
        return LOG

    def check_targets(self, y: Array) -> None:
        self._require(y >= 0, y, "non-negative")


class Poisson(_LogLinkLoss):
    """The negative log-likelihood of counts."""

    default_max_delta_step = 0.7

    @property
    def default_metric(self) -> str:
        return "poisson-nloglik"

    @property
    def longest_step(self) -> float:
        """The step at whose end the hessian is taken, so that no shorter one overshoots."""
        return self.default_max_delta_step if self.max_delta_step is None else self.max_delta_step

    def write_output(
        self, y: Array, margins: Array, pairs: Array, output: int, survey: Any
    ) -> None:
        _poisson_gradients(y, margins, pairs, self.longest_step)


class Gamma(_LogLinkLoss):
    """The negative log-likelihood of positive amounts whose spread follows their mean."""

    @property
    def default_metric(self) -> str:
        return "gamma-deviance"

    def check_targets(self, y: Array) -> None:
        self._require(y > 0, y, "positive")

    def write_output(
        self, y: Array, margins: Array, pairs: Array, output: int, survey: Any
    ) -> None:
        _tweedie_gradients(y, margins, pairs, 2.0)


class Tweedie(_LogLinkLoss):
    """The negative log-likelihood of amounts that are often zero."""

    @property
    def default_metric(self) -> str:
        return f"tweedie-nloglik@{self.tweedie_variance_power}"

    def write_output(
        self, y: Array, margins: Array, pairs: Array, output: int, survey: Any
    ) -> None:
        _tweedie_gradients(y, margins, pairs, self.tweedie_variance_power)


@kernel
def _poisson_gradients(y: Array, margins: Array, pairs: Array, longest_step: float) -> None:
    growth = exp(longest_step)
    for row in range(len(y)):
        mean = exp(margins[row])
        pairs[2 * row] = mean - y[row]
        pairs[2 * row + 1] = mean * growth


@kernel
def _tweedie_gradients(y: Array, margins: Array, pairs: Array, power: float) -> None:
    """Write the gradient, and the mean of its two terms as the hessian.

    If the best step for a leaf is s, this takes 2 tanh(s / 2): as good near the optimum, and never
    too far. Newton's step is the same for a power of 1.5, and unbounded for the gamma loss.
    """
    for row in range(len(y)):
        expected = exp((2.0 - power) * margins[row])
        observed = y[row] * exp((1.0 - power) * margins[row]) if y[row] > 0 else 0.0
        pairs[2 * row] = expected - observed
        pairs[2 * row + 1] = 0.5 * (expected + observed)
