"""A feature's ceiling: the most that `rate_cuts` can give any of its cuts, straight from its sums.

It leaves out every constraint but the least weight of a child, since they only lower a gain.
"""

from numba import int64, uint64

from skboost.backend.splits.bar import Bar, rate_cuts
from skboost.runtime.compiling.compile import Array, Record, inline_kernel
from skboost.runtime.compiling.vectors import (
    Vector,
    join_pairs,
    largest_lane,
    load_pair,
    make_pair,
    unzip_pairs,
    where,
)


@inline_kernel
def rate_thresholds(bar: Bar, feature: Record, sums: Array) -> float:
    """Return the ceiling of a numeric feature."""
    n_bins, zero = int64(feature.n_bins), make_pair(0.0, 0.0)
    # The missing bin is the last, so these cuts send it right.
    ceiling = _rate_from_both_ends(bar, sums, n_bins + feature.has_missing, zero)
    if feature.has_missing and n_bins > 1 and sums[uint64(2 * n_bins + 1)] > 0:
        ceiling = max(ceiling, _rate_from_both_ends(bar, sums, n_bins, load_pair(sums, 2 * n_bins)))
    return ceiling


@inline_kernel
def _rate_from_both_ends(bar: Bar, sums: Array, n_bins: int, extra: Vector) -> float:
    """Rate the cuts between two or more bins, with `extra` sums on their left.

    Either side's sums rate a cut. So each step takes two cuts from the left end and two from the
    right, and no running sum needs another lane's.
    """
    zero = make_pair(0.0, 0.0)
    ends, top = join_pairs(extra, zero), join_pairs(zero, zero)
    for step in range((n_bins + 2) >> 2):
        low, high = 4 * step, 2 * n_bins - 2 - 4 * step
        outer = join_pairs(load_pair(sums, low), load_pair(sums, high))
        inner = join_pairs(load_pair(sums, low + 2), load_pair(sums, high - 2))
        halfway, ends = ends + outer, ends + (outer + inner)
        gradients, hessians = unzip_pairs(halfway, ends)
        ratings = rate_cuts(bar, gradients, hessians)
        top = where(ratings > top, ratings, top)
    return largest_lane(top)


@inline_kernel
def rate_one_cut(bar: Bar, node: Record, left: Vector, present: Vector) -> float:
    """Return the ceiling of a feature with one cut. `present` sums the rows that have a value."""
    missing = make_pair(node.sum_gradient, node.sum_hessian) - present
    # The missing values may go right, go left, or be split from all others.
    gradients, hessians = unzip_pairs(
        join_pairs(left, left + missing), join_pairs(present, present)
    )
    ratings = rate_cuts(bar, gradients, hessians)
    return largest_lane(where(ratings > 0.0, ratings, 0.0))


@inline_kernel
def rate_categories(bar: Bar, node: Record, sums: Array) -> float:
    """Return the ceiling of a categorical feature, without sorting its categories.

    No two sets score more than a leaf for each category would, with a share of the penalty each.
    """
    n_states, score = len(sums) // 2, 0.0
    penalty = bar.penalty / n_states + 2.0**-1022
    for state in range(n_states):
        gradient, hessian = sums[uint64(2 * state)], sums[uint64(2 * state + 1)]
        score += gradient * gradient / (hessian + penalty)
    return (score - node.sum_gradient * bar.slope) / (bar.sum_hessian + 2 * bar.penalty)
