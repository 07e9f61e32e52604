"""Building, combining and reading histograms. `HistogramLayout` describes them."""

import numpy as np
from numba import uint64

from skboost.backend.binned_table import BYTE_STRIDE, BinnedTable, HistogramLayout
from skboost.backend.search import Scan
from skboost.runtime.compile import Array, Record, inline_kernel, kernel
from skboost.runtime.intrinsics import add_pair, prefetch

PREFETCH_ROWS = 16
UNROLL = 4


@kernel
def accumulate_block(table: BinnedTable, block: int, rows: Array, pairs: Array, out: Array) -> None:
    """Add the `Gradients.pairs` of `rows` (uint32) to one block's columns of the histogram `out`."""
    codes, stride = table.blocks[block], table.layout.stride
    first_column = block * codes.shape[1]
    n_columns = min(codes.shape[1], len(table.layout.n_codes) - first_column)
    out = out[first_column * stride :]
    if stride == BYTE_STRIDE:
        # A constant stride becomes part of each instruction's address.
        _accumulate(codes, n_columns, BYTE_STRIDE, rows, pairs, out)
    else:
        _accumulate(codes, n_columns, stride, rows, pairs, out)


@inline_kernel
def _accumulate(
    codes: Array, n_columns: int, stride: int, rows: Array, pairs: Array, out: Array
) -> None:
    width, last = codes.shape[1], len(rows) - 1
    n_unrolled = n_columns - n_columns % UNROLL
    for index in range(len(rows)):
        # Unsigned indices spare Numba's check for negative ones.
        ahead = np.int64(rows[uint64(min(index + PREFETCH_ROWS, last))])
        prefetch(codes, ahead * width)
        prefetch(codes, ahead * width + width - 1)
        prefetch(pairs, 2 * ahead)
        row = uint64(rows[uint64(index)])
        gradient, hessian = pairs[row, 0], pairs[row, 1]
        column = 0
        while column < n_unrolled:
            for lane in range(UNROLL):
                code = np.int64(codes[row, uint64(column + lane)])
                add_pair(out, (column + lane) * stride + 2 * code, gradient, hessian)
            column += UNROLL
        for lane in range(UNROLL - 1):
            if column + lane < n_columns:
                code = np.int64(codes[row, uint64(column + lane)])
                add_pair(out, (column + lane) * stride + 2 * code, gradient, hessian)


@inline_kernel
def column_sums(layout: HistogramLayout, histogram: Array, column: int) -> Array:
    """Return the part of a histogram that one column uses."""
    start = column * layout.stride
    return histogram[start : start + 2 * layout.n_codes[column]]


@kernel
def add_scaled(source: Array, factor: float, out: Array) -> None:
    """Add `factor` times `source` to `out`. With a factor of 1 or -1, this is exact on sums."""
    for index in range(len(out)):
        out[uint64(index)] += factor * source[uint64(index)]


@kernel
def read_feature(sums: Array, step: int, feature: Record, scan: Scan) -> int:
    """Fill a scan from the `column_sums` of a feature's column, and return its number of bins."""
    n_codes, n_states = len(sums) // 2, feature.n_bins + feature.has_missing
    count, gradient, hessian = 0, 0.0, 0.0
    for bin_ in range(feature.n_bins):
        earlier = hessian
        if n_codes == n_states:
            gradient += sums[uint64(2 * bin_)]
            hessian += sums[uint64(2 * bin_ + 1)]
        else:
            for first in range(bin_ * step, n_codes, n_states * step):
                for code in range(first, first + step):
                    gradient += sums[uint64(2 * code)]
                    hessian += sums[uint64(2 * code + 1)]
        # An empty bin is overwritten by the next, so small nodes have few cuts to score.
        at = uint64(count)
        scan.bins[at], scan.gradient[at], scan.hessian[at] = bin_, gradient, hessian
        count += hessian > earlier
    return count
