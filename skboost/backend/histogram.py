"""Building, combining and reading histograms. `HistogramLayout` describes them."""

from numba import int64, uint64

from skboost.backend.binned_table import BYTE_STRIDE, BinnedTable, HistogramLayout
from skboost.backend.search import Scan, search_feature
from skboost.backend.split import SplitRule, Splits
from skboost.runtime.compile import Array, Record, inline_kernel, kernel
from skboost.runtime.intrinsics import add_pair, float_bits, load_word, prefetch

PREFETCH_ROWS = 24


@inline_kernel
def block_span(table: BinnedTable, block: int) -> tuple[int, int]:
    """Return where the columns of one block start and stop in a histogram."""
    width, layout = table.blocks.shape[2], table.layout
    n_columns = min((block + 1) * width, len(layout.n_codes))
    return block * width * layout.stride, n_columns * layout.stride


@kernel
def accumulate_block(table: BinnedTable, block: int, rows: Array, pairs: Array, out: Array) -> None:
    """Add the `Gradients.pairs` of `rows` (uint32) to `out`, a histogram's `block_span`."""
    codes, stride = table.blocks[block], table.layout.stride
    n_columns = len(out) // stride
    if stride == BYTE_STRIDE:
        # A constant stride becomes part of each instruction's address.
        _accumulate_bytes(codes, n_columns, rows, pairs, out)
        return
    for index in range(len(rows)):
        row = _fetch_row(codes, rows, pairs, index)
        for column in range(n_columns):
            cell = column * stride + 2 * int64(codes[row, uint64(column)])
            add_pair(out, cell, pairs[row, 0], pairs[row, 1])


@inline_kernel
def _fetch_row(codes: Array, rows: Array, pairs: Array, index: int) -> int:
    """Return ``rows[index]``, and start to load a later row."""
    # Unsigned indices spare Numba's check for negative ones.
    ahead = int64(rows[uint64(min(index + PREFETCH_ROWS, len(rows) - 1))])
    prefetch(codes, ahead * codes.shape[1])
    prefetch(pairs, 2 * ahead)
    return rows[uint64(index)]


@inline_kernel
def _accumulate_bytes(codes: Array, n_columns: int, rows: Array, pairs: Array, out: Array) -> None:
    width = codes.shape[1]
    for index in range(len(rows)):
        row = int64(_fetch_row(codes, rows, pairs, index))
        pair = pairs[uint64(row), 0], pairs[uint64(row), 1]
        # All of a row is loaded before any store: a load behind many stores often waits for one.
        first = second = third = fourth = load_word(codes, row * width)
        if n_columns > 8:
            second = load_word(codes, row * width + 8)
        if n_columns > 16:
            third, fourth = load_word(codes, row * width + 16), load_word(codes, row * width + 24)
        _add_word(out, 0, n_columns, first, pair)
        _add_word(out, 8, n_columns, second, pair)
        _add_word(out, 16, n_columns, third, pair)
        _add_word(out, 24, n_columns, fourth, pair)


@inline_kernel
def _add_word(out: Array, first: int, n_columns: int, word: int, pair: tuple[float, float]) -> None:
    """Add a pair to the columns from `first` on, up to eight, whose codes are a word's bytes."""
    # Constant bounds let the compiler unroll both loops.
    if n_columns >= first + 8:
        for lane in range(8):
            code = int64(word) >> 8 * lane & 255
            add_pair(out, (first + lane) * BYTE_STRIDE + 2 * code, pair[0], pair[1])
        return
    for lane in range(7):
        if n_columns <= first + lane:
            return
        code = int64(word) >> 8 * lane & 255
        add_pair(out, (first + lane) * BYTE_STRIDE + 2 * code, pair[0], pair[1])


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
