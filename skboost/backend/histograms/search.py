"""Searching a node's histogram for its best split.

A quick pass gives each feature a ceiling. The features are then searched in full from the highest
ceiling down, and most never are, since a split that was found already beats their ceiling.
"""

import numpy as np
from numba import int64, uint64

from skboost.backend.binning.table import HistogramLayout, block_columns
from skboost.backend.growth.frontier import Frontier
from skboost.backend.histograms.ceilings import rate_categories, rate_one_cut, rate_thresholds
from skboost.backend.histograms.reading import (
    complete_default_bin,
    read_counts,
    read_feature,
    read_random_cut,
    unpack_last_member,
)
from skboost.backend.splits.bar import Bar, find_bar
from skboost.backend.splits.rule import SplitRule, Splits
from skboost.backend.splits.search import MOST_CONTENDERS_OF_COLUMN, Scan, search_above
from skboost.runtime.compiling.compile import Array, Record, inline_kernel, kernel
from skboost.runtime.compiling.vectors import make_pair

# A long feature of a small node gets no ceiling: reading only the bins that hold rows is quicker.
_FEW_BINS, _MOST_BINS_PER_ROW = 32, 4


@kernel
def search_histogram(
    frontier: Frontier,
    node: int,
    allowed: Array,
    layout: HistogramLayout,
    block: int,
    histogram: Array,
    scan: Scan,
    best: Splits,
    index: int,
) -> None:
    """Write to ``best[index]`` the best split of a block's `allowed` features, if it beats it.

    The default bins of bundled features are completed in the node's `histogram`.
    """
    rule, record, features = frontier.rule, frontier.nodes[node], frontier.features
    bar, count = find_bar(rule, record, best.records[index].gain), 0
    first, last = block_columns(layout, block)
    for column in range(first, last):
        start = layout.starts[column]
        count = list_contenders(
            bar, frontier, node, allowed, layout, column, histogram, start, scan, count
        )
        if count > (MOST_CONTENDERS_OF_COLUMN if column < last - 1 else 0):
            search_contenders(rule, record, features, layout, histogram, scan, count, best, index)
            bar, count = find_bar(rule, record, best.records[index].gain), 0


@inline_kernel
def list_contenders(
    bar: Bar,
    frontier: Frontier,
    node: int,
    allowed: Array,
    layout: HistogramLayout,
    column: int,
    histogram: Array,
    start: int,
    scan: Scan,
    count: int,
) -> int:
    """Add a column's features that may pass the bar to the `count` contenders; return their number.

    The column's sums begin at `start`. `count` must not exceed `MOST_CONTENDERS_OF_COLUMN`.
    """
    record, packed = frontier.nodes[uint64(node)], histogram[uint64(start) :]
    own, rest = scan.unpacked[0], scan.unpacked[1]
    first, last = layout.first_members[uint64(column)], layout.first_members[uint64(column + 1)]
    # Shared columns are unpacked from their last member down, as far as any is wanted.
    while first < last and not allowed[uint64(layout.members[uint64(first)].feature)]:
        first += 1
    for position in range(last - 1, first - 1, -1):
        member = layout.members[uint64(position)]
        feature = frontier.features[uint64(member.feature)]
        n_states, sums = int64(feature.n_bins + feature.has_missing), packed
        if member.step > 1:
            unpack_last_member(packed, int64(member.step), n_states, own, rest)
            sums, packed = own, rest
        if n_states < 2 or not allowed[uint64(member.feature)]:
            continue
        sums = sums[uint64(2 * member.first_code) :][: uint64(2 * n_states)]
        if member.first_code > 0:
            complete_default_bin(record, int64(member.default_bin), sums)
        ceiling = _find_ceiling(bar, frontier.rule, record, feature, sums, scan)
        contender = scan.contenders[uint64(count)]
        contender.ceiling, contender.position, contender.start = ceiling, position, start
        count += not ceiling < bar.least  # Where sums overflow, a ceiling may be NaN.
    return count


@inline_kernel
def _find_ceiling(
    bar: Bar, rule: SplitRule, node: Record, feature: Record, sums: Array, scan: Scan
) -> float:
    if feature.n_categories > 0:
        return rate_categories(bar, node, sums)
    if rule.extra_trees:
        if read_random_cut(sums, node, feature, scan) == 0:
            return 0.0
        left = make_pair(scan.gradient[0], scan.hessian[0])
        return rate_one_cut(bar, node, left, make_pair(scan.gradient[1], scan.hessian[1]))
    if 0 < _MOST_BINS_PER_ROW * node.n_rows < feature.n_bins - _FEW_BINS:
        return np.inf
    return rate_thresholds(bar, feature, sums)


@kernel
def search_contenders(
    rule: SplitRule,
    node: Record,
    features: Array,
    layout: HistogramLayout,
    histogram: Array,
    scan: Scan,
    count: int,
    best: Splits,
    index: int,
) -> None:
    """Search the contenders with the highest ceilings, until none is left that passes the bar."""
    bar, contenders = find_bar(rule, node, best.records[index].gain), scan.contenders
    while count > 0:
        top = _find_highest(contenders, count)
        member, start = layout.members[contenders[top].position], contenders[top].start
        feature, size = features[member.feature], 2 * layout.n_codes[member.column]
        if rule.min_child_samples > 1:
            counts = histogram[layout.starts[-1] + start :][:size]
            read_counts(counts, member, feature, scan.n_rows)
        n_bins = _read_member(rule, node, member, feature, histogram[start:][:size], scan)
        least, contenders[top], count = bar.least, contenders[count - 1], count - 1
        bar = search_above(bar, rule, node, feature, scan, n_bins, best, index)
        if bar.least > least:
            count = _drop_beaten(contenders, count, bar.least)


@inline_kernel
def _find_highest(contenders: Array, count: int) -> int:
    top, highest = 0, contenders[0].ceiling
    # In a small node most ceilings are infinite.
    if highest < np.inf:
        for place in range(1, count):
            ceiling = contenders[uint64(place)].ceiling
            top, highest = (place, ceiling) if ceiling > highest else (top, highest)
    return top


@inline_kernel
def _drop_beaten(contenders: Array, count: int, least: float) -> int:
    n_kept = 0
    for place in range(count):
        if not contenders[uint64(place)].ceiling < least:
            contenders[uint64(n_kept)] = contenders[uint64(place)]
            n_kept += 1
    return n_kept


@inline_kernel
def _read_member(
    rule: SplitRule, node: Record, member: Record, feature: Record, sums: Array, scan: Scan
) -> int:
    """Fill a scan from the sums of a feature's column, and return its number of bins."""
    size = 2 * (feature.n_bins + feature.has_missing)
    if member.first_code > 0:
        sums = sums[2 * member.first_code :][:size]
    draws_cut = rule.extra_trees and rule.min_child_samples <= 1 and feature.n_categories == 0
    if draws_cut and len(sums) == size:
        return read_random_cut(sums, node, feature, scan)
    return read_feature(sums, member.step, feature, scan)
