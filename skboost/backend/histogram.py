"""Building, combining and reading histograms. `HistogramLayout` describes them."""

from numba import int64, uint64

from skboost.backend.binned_table import BLOCK_COLUMNS, BYTE_STRIDE, BinnedTable, HistogramLayout
from skboost.backend.search import Scan, search_feature
from skboost.backend.split import SplitRule, Splits
from skboost.runtime.compile import Array, Record, inline_kernel, kernel
from skboost.runtime.intrinsics import add_pair, float_bits, prefetch

PREFETCH_ROWS = 24
UNROLL = 4
# Their pairs stay in L2 from one group of features to the next.
SWEEP_ROWS = 8192


@inline_kernel
def block_span(table: BinnedTable, block: int) -> tuple[int, int]:
    """Return where the columns of one block start and stop in a histogram."""
    width, layout = table.blocks.shape[2], table.layout
    n_columns = min((block + 1) * width, len(layout.n_codes))
    return block * width * layout.stride, n_columns * layout.stride


@kernel
def accumulate_block(table: BinnedTable, block: int, rows: Array, pairs: Array, out: Array) -> None:
    """Add the `Gradients.pairs` of `rows` (uint32, ascending) to a histogram's `block_span`."""
    if len(rows) == 0:
        return
    codes, layout = table.blocks[block], table.layout
    n_columns, first_column = len(out) // layout.stride, block * codes.shape[1]
    members = layout.members[
        layout.first_members[first_column] : layout.first_members[first_column + n_columns]
    ]
    start, stop = int64(rows[0]), int64(rows[len(rows) - 1]) + 1
    if layout.stride != BYTE_STRIDE:
        _accumulate_rows(codes, n_columns, layout.stride, rows, pairs, out)
    elif stop - start == len(rows) >= SWEEP_ROWS // 4 and len(members) == n_columns:
        for first in range(start, stop, SWEEP_ROWS):
            last = min(first + SWEEP_ROWS, stop)
            _accumulate_columns(table.by_feature, members, first, pairs[first:last], out)
    else:
        # A constant stride becomes part of each instruction's address.
        _accumulate_rows(codes, n_columns, BYTE_STRIDE, rows, pairs, out)


@inline_kernel
def _accumulate_rows(
    codes: Array, n_columns: int, stride: int, rows: Array, pairs: Array, out: Array
) -> None:
    width, last = codes.shape[1], len(rows) - 1
    n_groups, n_others = n_columns // UNROLL, n_columns % UNROLL
    others = out[n_groups * UNROLL * stride :]
    for index in range(len(rows)):
        # Unsigned indices spare Numba's check for negative ones.
        ahead = int64(rows[uint64(min(index + PREFETCH_ROWS, last))])
        prefetch(codes, ahead * width)
        prefetch(pairs, 2 * ahead)
        row = uint64(rows[uint64(index)])
        gradient, hessian = pairs[row, 0], pairs[row, 1]
        # Constant bounds let the compiler unroll both loops, into four instructions a cell.
        for group in range(BLOCK_COLUMNS // UNROLL):
            if group >= n_groups:
                break
            for lane in range(UNROLL):
                column = group * UNROLL + lane
                code = int64(codes[row, uint64(column)])
                add_pair(out, column * stride + 2 * code, gradient, hessian)
        for lane in range(UNROLL - 1):
            if lane >= n_others:
                break
            code = int64(codes[row, uint64(n_groups * UNROLL + lane)])
            add_pair(others, lane * stride + 2 * code, gradient, hessian)


@inline_kernel
def _accumulate_columns(
    by_feature: Array, members: Array, first_row: int, pairs: Array, out: Array
) -> None:
    """Sum consecutive rows, as the root has, for four features at a time: their sums fit in L1."""
    n_grouped = len(members) - len(members) % 4
    for column in range(0, n_grouped, 4):
        sums = out[column * BYTE_STRIDE :]
        bins = (
            by_feature[members[column].feature, first_row:],
            by_feature[members[column + 1].feature, first_row:],
            by_feature[members[column + 2].feature, first_row:],
            by_feature[members[column + 3].feature, first_row:],
        )
        for row in range(len(pairs)):
            gradient, hessian = pairs[uint64(row), 0], pairs[uint64(row), 1]
            for lane in range(4):
                cell = lane * BYTE_STRIDE + 2 * int64(bins[lane][uint64(row)])
                add_pair(sums, cell, gradient, hessian)
    for column in range(n_grouped, len(members)):
        row_bins = by_feature[members[column].feature, first_row:]
        for row in range(len(pairs)):
            cell = column * BYTE_STRIDE + 2 * int64(row_bins[uint64(row)])
            add_pair(out, cell, pairs[uint64(row), 0], pairs[uint64(row), 1])


@kernel
def add_scaled(source: Array, factor: float, out: Array) -> None:
    """Add `factor` times `source` to `out`. With a factor of 1 or -1, this is exact on sums."""
    for index in range(len(out)):
        out[uint64(index)] += factor * source[uint64(index)]


@kernel
def search_block(
    rule: SplitRule,
    node: Record,
    features: Array,
    chosen: Array,
    layout: HistogramLayout,
    first_column: int,
    sums: Array,
    scan: Scan,
    best: Splits,
    index: int,
) -> None:
    """Write to ``best[index]`` the best split of the `chosen` features, if it beats it.

    `sums` is a node's histogram, or some of its columns from `first_column` on.
    """
    last_column = first_column + len(sums) // layout.stride
    for position in range(layout.first_members[first_column], layout.first_members[last_column]):
        member = layout.members[position]
        if chosen[member.feature]:
            feature, start = (
                features[member.feature],
                (member.column - first_column) * layout.stride,
            )
            column = sums[start : start + 2 * layout.n_codes[member.column]]
            count = read_feature(column, member.step, feature, scan)
            search_feature(rule, node, feature, scan, count, best, index)


@inline_kernel
def read_feature(sums: Array, step: int, feature: Record, scan: Scan) -> int:
    """Fill a scan from the sums of all codes of a feature's column; return its number of bins."""
    count, gradient, hessian = uint64(0), 0.0, 0.0
    is_shared = len(sums) != 2 * (feature.n_bins + feature.has_missing)
    for bin_ in range(int64(feature.n_bins)):
        if is_shared:
            pair = read_bin(sums, step, feature, bin_)
        else:
            pair = sums[uint64(2 * bin_)], sums[uint64(2 * bin_ + 1)]
        gradient += pair[0]
        hessian += pair[1]
        # An empty bin is overwritten by the next, so small nodes have few cuts to score.
        scan.bins[count], scan.gradient[count], scan.hessian[count] = bin_, gradient, hessian
        count += uint64(float_bits(pair[1]) > 0)
    return int64(count)


@inline_kernel
def read_bin(sums: Array, step: int, feature: Record, bin_: int) -> tuple[float, float]:
    """Return the sums of one bin of a feature, from those of all codes of its column."""
    n_codes, n_states = len(sums) // 2, feature.n_bins + feature.has_missing
    if n_codes == n_states:
        return sums[uint64(2 * bin_)], sums[uint64(2 * bin_ + 1)]
    gradient, hessian, first = 0.0, 0.0, bin_ * step
    while first < n_codes:
        for code in range(first, first + step):
            gradient += sums[uint64(2 * code)]
            hessian += sums[uint64(2 * code + 1)]
        first += n_states * step
    return gradient, hessian
