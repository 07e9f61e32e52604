"""Scoring one feature's cuts in one leaf. Unlike `hist`, every leaf must score the same cuts."""

from numba import int64, uint64

from skboost.backend import Array
from skboost.backend.toolkit import (
    Record,
    Scan,
    SplitRule,
    arrange_categories,
    inline_kernel,
    kernel,
    read_bin,
    read_feature,
    score_cuts,
)

NAN = float("nan")


@inline_kernel
def is_one_hot(rule: SplitRule, feature: Record) -> bool:
    """Say whether a cut sends one category left, rather than all up to it."""
    return 0 < feature.n_categories < rule.max_cat_to_onehot


@kernel
def rank_categories(
    rule: SplitRule, sums: Array, step: int, feature: Record, scan: Scan, order: Array
) -> int:
    """Order the bins that hold rows by their leaf values at the root, and return their number."""
    count = read_feature(sums, step, feature, scan)
    arrange_categories(rule, scan, count, is_one_hot(rule, feature))
    for position in range(count):
        order[position] = scan.bins[position]
    return count


@kernel
def read_cuts(
    rule: SplitRule, sums: Array, step: int, feature: Record, order: Array, scan: Scan
) -> tuple[float, float]:
    """Fill a scan with the sums left of each cut of `order`, and return the missing bin's."""
    count, gradient, hessian = len(order), 0.0, 0.0
    if feature.n_categories == 0 and len(sums) == 2 * (count + feature.has_missing):
        # The common case, in which the bins lie in order and need no lookup.
        for cut in range(count):
            gradient += sums[uint64(2 * cut)]
            hessian += sums[uint64(2 * cut + 1)]
            scan.gradient[uint64(cut)], scan.hessian[uint64(cut)] = gradient, hessian
    else:
        carried = 0.0 if is_one_hot(rule, feature) else 1.0
        for cut in range(count):
            pair = read_bin(sums, step, feature, int64(order[uint64(cut)]))
            gradient, hessian = carried * gradient + pair[0], carried * hessian + pair[1]
            scan.gradient[uint64(cut)], scan.hessian[uint64(cut)] = gradient, hessian
        if feature.n_categories > 0 and carried:
            # Too many categories on both sides. NaN fails every test of a child's weight.
            for cut in range(rule.max_cat_threshold, count - 1 - rule.max_cat_threshold):
                scan.hessian[cut] = NAN
    if feature.has_missing:
        return read_bin(sums, step, feature, int64(feature.n_bins))
    return 0.0, 0.0


@kernel
def score_scan(
    rule: SplitRule,
    node: Record,
    feature: Record,
    scan: Scan,
    count: int,
    extra: tuple[float, float],
) -> None:
    """Write each cut's gain to the scan, with `extra` sums on its left; 0 where not allowed."""
    score_cuts(rule, node, feature.monotone, scan, count, extra)
