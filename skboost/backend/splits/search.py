"""Finding the best split of one feature in one node."""

from typing import NamedTuple, Self

import numpy as np
from numba import uint64

from skboost.backend.binning.table import MOST_SHARED_CODES
from skboost.backend.splits.bar import Bar, find_bar, may_pass
from skboost.backend.splits.rule import (
    RELATIVE_NOISE,
    SplitRule,
    Splits,
    beats,
    free_leaf_score,
    leaf_score,
    leaf_value,
)
from skboost.runtime.compiling.compile import Array, Record, inline_kernel, kernel
from skboost.runtime.compiling.intrinsics import float_bits
from skboost.runtime.numerics.random import derive_key, uniform

# Loops over cuts are padded to a multiple of this, since a scalar tail costs as much as the
# vectorised rest.
LANES = 16
# Up to this many categories, ranking them by comparing all pairs vectorises, and beats a sort with
# its mispredicted branches.
MOST_RANKED = 256
# A node's key has a counter for each kind of draw. 0 to 3 are for its children and its features.
CUT_DRAW = 4

# A feature that may pass the bar: the most that a cut of it rates, its place among the layout's
# members, and where the sums of its column start.
_CONTENDER = np.dtype(
    [("ceiling", np.float64), ("position", np.int64), ("start", np.int64)], align=True
)
# A feature that can split has two codes or more.
MOST_CONTENDERS_OF_COLUMN = MOST_SHARED_CODES // 2


class Scan(NamedTuple):
    """One thread's view of one feature in one node: its bins that hold rows, in ascending order.

    Attributes
    ----------
    bins : ndarray of int32
        The bins. The missing bin is not among them: its sums are what the node has left over.
    gradient, hessian : ndarray of float64
        Running sums, up to and including each bin.
    gains : ndarray of float64
        Scratch space.
    n_rows : ndarray of int64
        Only under `min_child_samples`: the rows in each of `bins` and in the missing one, by bin.
    contenders, unpacked : ndarray
        Scratch space of `search_histogram`.
    """

    bins: Array
    gradient: Array
    hessian: Array
    gains: Array
    n_rows: Array
    contenders: Array
    unpacked: Array

    @classmethod
    def allocate(cls, n_bins: int) -> Self:
        """Make room for a feature of `n_bins` bins."""
        size = n_bins + 2 + LANES + MOST_RANKED
        bins, n_rows = np.zeros(size, np.int32), np.zeros(size, np.int64)
        contenders = np.zeros(2 * MOST_CONTENDERS_OF_COLUMN, _CONTENDER)
        unpacked = np.zeros((2, 2 * MOST_SHARED_CODES))
        return cls._make([bins, *np.zeros((3, size)), n_rows, contenders, unpacked])


@kernel
def search_feature(
    rule: SplitRule, node: Record, feature: Record, scan: Scan, count: int, best: Splits, index: int
) -> None:
    """Write the best split of the first `count` bins of `scan` to ``best[index]``, if it beats it.

    Of equal gains the lowest threshold wins, and then the one that sends missing values right.
    """
    bar = find_bar(rule, node, best.records[index].gain)
    search_above(bar, rule, node, feature, scan, count, best, index)


@inline_kernel
def search_above(
    bar: Bar,
    rule: SplitRule,
    node: Record,
    feature: Record,
    scan: Scan,
    count: int,
    best: Splits,
    index: int,
) -> Bar:
    """Do `search_feature`, given the bar that ``best[index]`` sets. Return the bar for the next.

    Most features fail it, and for a short one the call that scores it would cost more than this.
    """
    if count == 0:
        return bar
    last = uint64(count - 1)
    missing = node.sum_gradient - scan.gradient[last], node.sum_hessian - scan.hessian[last]
    if feature.n_categories > 0 or (rule.extra_trees and count > 2):
        count = _choose_cuts(rule, node, feature, scan, count)
    sides = 0
    for side in range(2 if missing[1] > 0 else 1):
        sides |= _may_reach(bar, scan, count, (side * missing[0], side * missing[1])) << side
    if sides == 0:
        return bar
    _keep_best_cut(rule, node, feature, scan, count, missing, sides, best, index)
    return find_bar(rule, node, best.records[index].gain)


@inline_kernel
def draw_cut(node: Record, feature: Record) -> float:
    """Return the number in [0, 1) that chooses a feature's only cut under `extra_trees`."""
    return uniform(derive_key(node.key, CUT_DRAW), feature.index)


@kernel
def _choose_cuts(rule: SplitRule, node: Record, feature: Record, scan: Scan, count: int) -> int:
    """Rewrite a scan of categories or of `extra_trees`, and return its new length."""
    if feature.n_categories == 0:
        _keep_one_threshold(rule, scan, count, draw_cut(node, feature))
        return 2
    one_hot = feature.n_categories < rule.max_cat_to_onehot
    arrange_categories(rule, scan, count, one_hot)
    if rule.extra_trees and count > 2 and not one_hot:
        _keep_one_set(rule, scan, count, draw_cut(node, feature))
    return count


@kernel
def _keep_best_cut(
    rule: SplitRule,
    node: Record,
    feature: Record,
    scan: Scan,
    count: int,
    missing: tuple[float, float],
    sides: int,
    best: Splits,
    index: int,
) -> None:
    """Score the cuts. Bit 0 of `sides` tries the `missing` sums on the right, bit 1 on the left."""
    split, (missing_gradient, missing_hessian) = best.records[index], missing
    one_hot = 0 < feature.n_categories < rule.max_cat_to_onehot
    gain, cut, missing_go_to_left = 0.0, 0, False
    for side in range(2):
        if not sides >> side & 1:
            continue
        extra = (side * missing_gradient, side * missing_hessian)
        top = score_cuts(rule, node, feature.monotone, scan, count, extra)
        if rule.min_child_samples > 1:
            top = _forbid_small_children(rule, feature, scan, count, one_hot, side)
        if top > 0 and top >= float_bits(max(gain, split.gain)):
            position = 0
            while float_bits(scan.gains[uint64(position)]) != top:
                position += 1
            if scan.gains[position] > gain or position < cut:
                gain, cut, missing_go_to_left = scan.gains[position], position, side == 1
    if not beats(gain, feature.index, split):
        return

    split.gain, split.feature = gain, feature.index
    split.missing_go_to_left = missing_go_to_left
    split.left_gradient = scan.gradient[cut] + missing_go_to_left * missing_gradient
    split.left_hessian = scan.hessian[cut] + missing_go_to_left * missing_hessian
    if feature.n_categories > 0:
        _choose_left_bins(
            node, scan, count, cut if one_hot else 0, cut, split, best.left_bins[index]
        )
    elif cut == count - 1:
        # The split separates missing values from all others, so every bin goes left.
        split.bin, split.next_bin = feature.n_bins - 1, feature.n_bins
    else:
        split.bin, split.next_bin = scan.bins[cut], scan.bins[cut + 1]
    if missing_hessian == 0:
        split.missing_go_to_left = 2 * split.left_hessian >= node.sum_hessian


@inline_kernel
def _keep_one_set(rule: SplitRule, scan: Scan, count: int, draw: float) -> None:
    """Forbid all cuts but a random allowed one, and the last, which sets missing values apart."""
    most = min(rule.max_cat_threshold, count)
    n_allowed = min(2 * most, count - 1)
    kept = int(draw * n_allowed)
    if kept >= most:
        kept += count - 1 - n_allowed
    for cut in range(count - 1):
        if cut != kept:
            scan.hessian[uint64(cut)] = np.nan


@inline_kernel
def _keep_one_threshold(rule: SplitRule, scan: Scan, count: int, draw: float) -> None:
    """Merge the bins into two, on either side of a random bin in the node's range."""
    bins, gradient, hessian, n_rows = scan.bins, scan.gradient, scan.hessian, scan.n_rows
    drawn, n_left = bins[0] + int(draw * (bins[count - 1] - bins[0])), 0
    for position in range(count):
        n_left += bins[uint64(position)] <= drawn
    left, right = bins[n_left - 1], bins[n_left]
    if rule.min_child_samples > 1:
        for bin_ in bins[: n_left - 1]:
            n_rows[left] += n_rows[bin_]
        for bin_ in bins[n_left + 1 : count]:
            n_rows[right] += n_rows[bin_]
    bins[0], gradient[0], hessian[0] = left, gradient[n_left - 1], hessian[n_left - 1]
    bins[1], gradient[1], hessian[1] = right, gradient[count - 1], hessian[count - 1]


@inline_kernel
def _is_free(rule: SplitRule, node: Record, monotone: int) -> bool:
    """Say whether `free_leaf_score` holds for a node's children."""
    unbounded = (node.lower == -np.inf) & (node.upper == np.inf)
    return unbounded & (monotone == 0) & (rule.reg_alpha == 0)


@inline_kernel
def _may_reach(bar: Bar, scan: Scan, count: int, extra: tuple[float, float]) -> bool:
    """Return False if no cut passes the bar, as in most features."""
    # With a constant length, the compiler drops the loop.
    if count <= 2:
        return _count_hopeful(bar, scan, count, 2, extra) > 0
    return _count_hopeful(bar, scan, count, (count + LANES - 1) & -LANES, extra) > 0


@inline_kernel
def _count_hopeful(
    bar: Bar, scan: Scan, count: int, padded: int, extra: tuple[float, float]
) -> int:
    n_hopeful = 0
    for cut in range(padded):
        gradient, hessian = scan.gradient[uint64(cut)], scan.hessian[uint64(cut)]
        n_hopeful += may_pass(bar, gradient + extra[0], hessian + extra[1]) & (cut < count)
    return n_hopeful


@inline_kernel
def score_cuts(
    rule: SplitRule,
    node: Record,
    monotone: int,
    scan: Scan,
    count: int,
    extra: tuple[float, float],
) -> int:
    """Write each cut's gain, with `extra` sums on its left, or 0 where the cut is not allowed.

    Returns the bits of the greatest. There is no branch on the data, so the loop vectorises.
    """
    total_gradient, total_hessian = node.sum_gradient, node.sum_hessian
    lower, upper = node.lower, node.upper
    free = _is_free(rule, node, monotone)
    if free:
        parent = free_leaf_score(rule, total_gradient, total_hessian)
    else:
        parent = leaf_score(rule, total_gradient, total_hessian, node.value)
    lightest = max(rule.min_child_weight, 2.0**-1022)
    smallest_gain = max(rule.gamma, abs(parent) * RELATIVE_NOISE)
    top = 0
    for cut in range((count + LANES - 1) & -LANES):
        left_gradient = scan.gradient[uint64(cut)] + extra[0]
        left_hessian = scan.hessian[uint64(cut)] + extra[1]
        right_gradient, right_hessian = total_gradient - left_gradient, total_hessian - left_hessian
        allowed = (left_hessian >= lightest) & (right_hessian >= lightest) & (cut < count)
        if free:
            score = free_leaf_score(rule, left_gradient, left_hessian)
            score += free_leaf_score(rule, right_gradient, right_hessian)
        else:
            left = leaf_value(rule, left_gradient, left_hessian, lower, upper)
            right = leaf_value(rule, right_gradient, right_hessian, lower, upper)
            score = leaf_score(rule, left_gradient, left_hessian, left)
            score += leaf_score(rule, right_gradient, right_hessian, right)
            allowed &= (left != right) & (monotone * (right - left) >= 0)
        gain = score - parent
        gain = gain if allowed & (gain >= smallest_gain) else 0.0
        scan.gains[uint64(cut)] = gain
        top = max(top, float_bits(gain))
    return top


@kernel
def _forbid_small_children(
    rule: SplitRule, feature: Record, scan: Scan, count: int, one_hot: bool, missing_side: int
) -> int:
    """Clear the gains of cuts that leave a child too few rows; return the greatest's bits."""
    n_total = n_missing = scan.n_rows[feature.n_bins]
    for position in range(count):
        n_total += scan.n_rows[scan.bins[position]]
    top = n_present = 0
    for cut in range(count):
        n_present = (0 if one_hot else n_present) + scan.n_rows[scan.bins[cut]]
        n_left = n_present + missing_side * n_missing
        if min(n_left, n_total - n_left) < rule.min_child_samples:
            scan.gains[cut] = 0.0
        top = max(top, float_bits(scan.gains[cut]))
    return top


@kernel
def arrange_categories(rule: SplitRule, scan: Scan, count: int, one_hot: bool) -> None:
    """Rewrite the scan so that its cuts are the category sets worth trying.

    These are the single categories, or the prefixes in order of leaf value, among which lies the
    best of all sets. A category too light to be a leaf has the value 0, since its few rows would
    put it at either end by chance.
    """
    gradient, hessian = scan.gradient, scan.hessian
    for position in range(count - 1, 0, -1):
        gradient[position] -= gradient[position - 1]
        hessian[position] -= hessian[position - 1]
    if one_hot:
        return
    for position in range(count):
        step = gradient[position] / (hessian[position] + rule.reg_lambda)
        scan.gains[position] = step if hessian[position] >= rule.min_child_weight else 0.0
    if count <= MOST_RANKED:
        _rank_scan(scan, count)
    else:
        _sort_scan(scan, count)
    for position in range(1, count):
        gradient[position] += gradient[position - 1]
        hessian[position] += hessian[position - 1]
    # These cuts have too many categories on both sides. NaN fails every test of a child's weight.
    for position in range(rule.max_cat_threshold, count - 1 - rule.max_cat_threshold):
        hessian[position] = np.nan


@inline_kernel
def _rank_scan(scan: Scan, count: int) -> None:
    """Do what `_sort_scan` does, by counting what precedes each bin."""
    bins, gradient, hessian, keys = scan.bins, scan.gradient, scan.hessian, scan.gains
    for position in range(count):
        at, to = uint64(position), uint64(count + position)
        bins[to], gradient[to], hessian[to] = bins[at], gradient[at], hessian[at]
    for position in range(count, count + LANES):
        keys[uint64(position)] = np.nan
    for position in range(count):
        key, rank = keys[uint64(position)], 0
        for other in range((count + LANES - 1) & -LANES):
            other_key = keys[uint64(other)]
            rank += (other_key < key) | ((other_key == key) & (other < position))
        at, to = uint64(count + position), uint64(rank)
        bins[to], gradient[to], hessian[to] = bins[at], gradient[at], hessian[at]


@inline_kernel
def _sort_scan(scan: Scan, count: int) -> None:
    """Shell-sort the scan by `gains`, and equal ones by bin."""
    bins, gradient, hessian, keys = scan.bins, scan.gradient, scan.hessian, scan.gains
    gap = count
    while gap > 1:
        gap = max(1, gap * 3 // 8) | 1
        for start in range(gap, count):
            to = uint64(start)
            held = bins[to], gradient[to], hessian[to], keys[to]
            while to >= uint64(gap):
                at = to - uint64(gap)
                if keys[at] < held[3] or (keys[at] == held[3] and bins[at] < held[0]):
                    break
                bins[to], keys[to] = bins[at], keys[at]
                gradient[to], hessian[to] = gradient[at], hessian[at]
                to = at
            bins[to], gradient[to], hessian[to], keys[to] = held


@inline_kernel
def _choose_left_bins(
    node: Record, scan: Scan, count: int, first: int, last: int, split: Record, left_bins: Array
) -> None:
    """Send the lighter side left, so that categories with no rows here follow the heavier."""
    mirror = 2 * split.left_hessian > node.sum_hessian
    if mirror:
        split.left_gradient = node.sum_gradient - split.left_gradient
        split.left_hessian = node.sum_hessian - split.left_hessian
        split.missing_go_to_left = 1 - split.missing_go_to_left
    for word in range(len(left_bins)):
        left_bins[word] = 0
    for position in range(count):
        if (first <= position <= last) != mirror:
            bin_ = scan.bins[position]
            left_bins[bin_ >> 6] |= uint64(1) << uint64(bin_ & 63)
