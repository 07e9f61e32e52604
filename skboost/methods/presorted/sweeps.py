"""Passes over one node's sorted entries."""

from numba import int64, uint64

from skboost.backend import Array
from skboost.backend.toolkit import (
    Bins,
    Record,
    RowIndex,
    Scan,
    SplitRule,
    Splits,
    any_may_pass,
    bin_goes_left,
    find_bar,
    inline_kernel,
    kernel,
    prefetch,
    search_feature,
    shard_span,
    split_threshold,
)
from skboost.methods.presorted.entries import ROW_BITS, ROW_MASK, SortedTable

PREFETCH_ENTRIES = 24
# With more entries than this, a feature is seldom ruled out by their sums alone.
_FEW_ENTRIES = 24


@inline_kernel
def _find_slot(entries: Array, slot: int) -> int:
    """Return the position of the first entry whose slot is at least `slot`."""
    # It is often near, so look in doubling steps first.
    low, high = 0, 1
    while high < len(entries) and int64(entries[uint64(high)] >> ROW_BITS) < slot:
        low, high = high, 2 * high
    high = min(high, len(entries))
    while low < high:
        middle = (low + high) >> 1
        if int64(entries[middle] >> ROW_BITS) < slot:
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def search_entries(
    rule: SplitRule,
    node: Record,
    features: Array,
    chosen: Array,
    table: SortedTable,
    entries: Array,
    pairs: Array,
    scan: Scan,
    best: Splits,
    index: int,
) -> None:
    """Write to ``best[index]`` the best split of the chosen features that have entries."""
    position, bar = 0, find_bar(rule, node, best.records[index].gain)
    while position < len(entries):
        number = uint64(table.slot_features[entries[uint64(position)] >> ROW_BITS])
        feature, start = features[number], position
        next_slot = feature.first_slot + feature.n_bins + 1
        if not chosen[number]:
            position += _find_slot(entries[uint64(position) :], next_slot)
            continue
        # One side of any split has only rows with entries, and a few such rows gain little.
        ahead = uint64(min(start + _FEW_ENTRIES, len(entries) - 1))
        if int64(entries[ahead] >> ROW_BITS) >= next_slot:
            position, gradient, hessian, magnitude = _sum_entries(entries, start, next_slot, pairs)
            if not any_may_pass(bar, gradient, hessian, magnitude):
                continue
        position, count = _scan_feature(entries, start, feature, pairs, scan)
        if count == 0 or scan.hessian[uint64(count - 1)] < rule.min_child_weight:
            continue
        default_bin = table.default_bins[number]
        count = _add_default_bin(node, feature, default_bin, scan, count)
        if rule.min_child_samples > 1:
            _count_rows(entries[start:position], node, feature, default_bin, pairs, scan, count)
        search_feature(rule, node, feature, scan, count, best, index)
        bar = find_bar(rule, node, best.records[index].gain)


@inline_kernel
def _sum_entries(
    entries: Array, position: int, next_slot: int, pairs: Array
) -> tuple[int, float, float, float]:
    """Return where the entries reach a slot, which they must, and their sums for `any_may_pass`."""
    gradient = hessian = magnitude = 0.0
    while int64(entries[uint64(position)] >> ROW_BITS) < next_slot:
        row = entries[uint64(position)] & ROW_MASK
        gradient, hessian = gradient + pairs[row, 0], hessian + pairs[row, 1]
        magnitude, position = magnitude + abs(pairs[row, 0]), position + 1
    return position, gradient, hessian, magnitude


@inline_kernel
def _scan_feature(
    entries: Array, position: int, feature: Record, pairs: Array, scan: Scan
) -> tuple[int, int]:
    """Sum a feature's entries into a scan. Returns where they end, and the number of bins."""
    first_slot, n_bins, last = feature.first_slot, feature.n_bins, len(entries) - 1
    count, previous, gradient, hessian = 0, -1, 0.0, 0.0
    while position <= last:
        entry = entries[uint64(position)]
        bin_, row = int64(entry >> ROW_BITS) - first_slot, entry & ROW_MASK
        if bin_ > n_bins:
            break
        ahead = entries[uint64(min(position + PREFETCH_ENTRIES, last))] & ROW_MASK
        prefetch(pairs, 2 * int64(ahead))
        position += 1
        if pairs[row, 1] > 0:
            count += bin_ != previous
            previous = bin_
            gradient += pairs[row, 0]
            hessian += pairs[row, 1]
            at = uint64(count - 1)
            scan.bins[at], scan.gradient[at], scan.hessian[at] = bin_, gradient, hessian
    return position, count


@inline_kernel
def _add_default_bin(
    node: Record, feature: Record, default_bin: int, scan: Scan, count: int
) -> int:
    """Insert the bin that holds what the entries lack of the node, and drop the missing bin."""
    gradient = node.sum_gradient - scan.gradient[count - 1]
    hessian = node.sum_hessian - scan.hessian[count - 1]
    count -= scan.bins[count - 1] == feature.n_bins
    if default_bin == feature.n_bins or hessian == 0:
        return count
    position = count
    while position > 0 and scan.bins[position - 1] > default_bin:
        to, at = uint64(position), uint64(position - 1)
        scan.bins[to] = scan.bins[at]
        scan.gradient[to] = scan.gradient[at] + gradient
        scan.hessian[to] = scan.hessian[at] + hessian
        position -= 1
    if position > 0:
        gradient += scan.gradient[position - 1]
        hessian += scan.hessian[position - 1]
    scan.bins[position], scan.gradient[position] = default_bin, gradient
    scan.hessian[position] = hessian
    return count + 1


@kernel
def _count_rows(
    entries: Array,
    node: Record,
    feature: Record,
    default_bin: int,
    pairs: Array,
    scan: Scan,
    count: int,
) -> None:
    for position in range(count):
        scan.n_rows[scan.bins[position]] = 0
    scan.n_rows[feature.n_bins], n_absent = 0, int64(node.n_rows)
    for entry in entries:
        is_sampled = pairs[entry & ROW_MASK, 1] > 0
        scan.n_rows[int64(entry >> ROW_BITS) - feature.first_slot] += is_sampled
        n_absent -= is_sampled
    scan.n_rows[default_bin] = n_absent


@inline_kernel
def _goes_left(bins: Bins, split: Record, left_bins: Array, threshold: float, bin_: int) -> bool:
    feature = bins.features[split.feature]
    if feature.is_exact and feature.n_categories == 0 and split.bin < bin_ < split.next_bin:
        # Only unsampled rows lie between the two bins, on either side of the threshold.
        return bins.edges[feature.first_slot + bin_] <= threshold
    return bin_goes_left(split, left_bins, feature, bin_)


@kernel
def mark_sides(
    table: SortedTable, splits: Splits, node: int, index: RowIndex, entries: Array, out: Array
) -> None:
    """Write 1 to `out` for each of a node's rows that goes left, else 0.

    `entries` are the node's, in the block of its split's feature.
    """
    bins, split, left_bins = table.bins, splits.records[node], splits.left_bins[node]
    feature = bins.features[split.feature]
    threshold = split_threshold(bins, split) if feature.n_categories == 0 else 0.0
    by_default = _goes_left(bins, split, left_bins, threshold, table.default_bins[split.feature])
    for unsampled in range(2):
        for position in range(*shard_span(index, node, 0, unsampled)):
            out[index.order[uint64(position)]] = by_default
    start = _find_slot(entries, feature.first_slot)
    for position in range(start, _find_slot(entries, feature.first_slot + feature.n_bins + 1)):
        entry = entries[uint64(position)]
        bin_ = int64(entry >> ROW_BITS) - feature.first_slot
        out[entry & ROW_MASK] = _goes_left(bins, split, left_bins, threshold, bin_)


@kernel
def partition_entries(source: Array, sides: Array, spare: Array, out: Array) -> int:
    """Write the entries that go left to the front of `out`, which may be `source`, then the rest.

    Both sides stay sorted. Returns the number on the left.
    """
    n_left = n_right = uint64(0)
    for position in range(len(source)):
        entry = source[uint64(position)]
        left = uint64(sides[entry & ROW_MASK])
        out[n_left] = spare[n_right] = entry
        n_left += left
        n_right += uint64(1) - left
    for position in range(n_right):
        out[n_left + uint64(position)] = spare[uint64(position)]
    return len(source) - int(n_right)
