"""Quick tests that rule out most cuts: those that cannot gain enough."""

from typing import NamedTuple

import numpy as np

from skboost.backend.splits.rule import SplitRule, leaf_score
from skboost.runtime.compiling.compile import Record, inline_kernel
from skboost.runtime.compiling.vectors import Vector, multiply_add, where

# A share that is far larger than any rounding error.
_MARGIN = 2.0**-24


class Bar(NamedTuple):
    """What a cut of one node must pass to reach a gain.

    Without bounds or `reg_alpha`, a cut scores ``sum_gradient * slope + surplus² * both / (left *
    right)``, and with them less. `left` and `right` are the sides' hessians with the penalty,
    `both` is their sum, and the surplus is a side's gradient beyond `slope` times its hessian.
    """

    slope: float
    least: float
    lightest: float
    penalty: float
    sum_hessian: float


@inline_kernel
def find_bar(rule: SplitRule, node: Record, gain: float) -> Bar:
    """Return the bar for the cuts of a node that gain at least `gain`."""
    gradient, hessian, penalty = node.sum_gradient, node.sum_hessian, rule.reg_lambda
    parent, both = leaf_score(rule, gradient, hessian, node.value), hessian + 2 * penalty
    score = gain + parent - (gain + abs(parent)) * _MARGIN
    slope, inverse = 0.0, 1 / both
    least = -np.inf
    # Within these ranges, no product overflows or underflows.
    if 1e-30 < both < 1e30:
        slope = gradient * inverse
        if 1e-60 < score < 1e60:
            least = (score - gradient * slope) * inverse
    return Bar(slope, least, max(rule.min_child_weight, 2.0**-1022) + penalty, penalty, hessian)


@inline_kernel
def may_pass(bar: Bar, gradient: float, hessian: float) -> bool:
    """Return False if the cut with these sums on one side is not allowed or gains too little."""
    left, right = hessian + bar.penalty, (bar.sum_hessian - hessian) + bar.penalty
    surplus = gradient - bar.slope * left
    is_allowed = (left >= bar.lightest) & (right >= bar.lightest)
    return is_allowed & (surplus * surplus >= bar.least * left * right)


@inline_kernel
def any_may_pass(bar: Bar, gradient: float, hessian: float, magnitude: float) -> bool:
    """Return False if no cut passes that sets apart some of the rows with these sums.

    `magnitude` is the sum of their absolute gradients.
    """
    surplus = (magnitude + abs(gradient)) / 2 + abs(bar.slope) * (hessian + bar.penalty)
    is_too_small = surplus * surplus < bar.least * _find_least_product(bar)
    return (hessian + bar.penalty >= bar.lightest) & (not is_too_small)


@inline_kernel
def _find_least_product(bar: Bar) -> float:
    """Return a floor under ``left * right``, which is least where one side is lightest."""
    return bar.lightest * (bar.sum_hessian + 2 * bar.penalty - bar.lightest) * (1 - _MARGIN)


@inline_kernel
def rate_cuts(bar: Bar, gradient: Vector, hessian: Vector) -> Vector:
    """Return the highest `least` that each cut would pass, or 0 if it is not allowed.

    The sums are those of one side of four cuts. Only `least` differs between the bars of a node, so
    a rating holds for all of them.
    """
    penalty, total = bar.penalty, bar.sum_hessian
    surplus = multiply_add(-bar.slope, hessian + penalty, gradient)
    # This is `left * right`, in fewer instructions.
    product = multiply_add(hessian, total - hessian, penalty * (total + penalty))
    return where(product >= _find_least_product(bar), surplus * surplus / product, 0.0)
