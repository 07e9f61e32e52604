"""Searching a small node straight from its rows, with no histogram to keep.

A kept histogram is cleared, subtracted and read in all the tree's columns, mostly outside L1,
however few the rows. Here a few columns at a time are summed and searched in one small space, and
only those that the node may split on.
"""

import numpy as np
from numba import int64, uint64

from skboost.backend.binning.table import BinnedTable, HistogramLayout, block_columns
from skboost.backend.growth.frontier import Frontier
from skboost.backend.growth.row_index import RowIndex, shard_span
from skboost.backend.histograms.accumulate import SWEEP_COLUMNS
from skboost.backend.histograms.build import MIN_PIECE_ROWS, find_used_columns
from skboost.backend.histograms.search import list_contenders, search_contenders
from skboost.backend.splits.bar import find_bar
from skboost.backend.splits.rule import Splits
from skboost.backend.splits.search import MOST_CONTENDERS_OF_COLUMN, Scan
from skboost.runtime.compiling.compile import Array, aligned_empty, inline_kernel, kernel
from skboost.runtime.compiling.intrinsics import add_pair

# Keeping a histogram costs as much as adding up this many rows for each code of a column.
_ROWS_PER_CODE = 0.5
# The usual share of a node's rows in its smaller child. With histogram subtraction, only those rows
# are summed.
_SMALLER_SHARE = 0.3


def count_few_rows(layout: HistogramLayout, frontier: Frontier) -> int:
    """Return the number of rows below which a node's children are quicker to search this way."""
    if frontier.rule.n_planes > 1:
        return 0
    share = frontier.policy.colsample_bylevel * frontier.policy.colsample_bynode
    # A column that features share is summed if any of them is sampled.
    share = float(np.mean(1 - (1 - share) ** np.diff(layout.first_members)))
    n_rows = _ROWS_PER_CODE * layout.n_codes.mean() / max(share - _SMALLER_SHARE, 0.01)
    return int(min(n_rows, 2 * MIN_PIECE_ROWS))


def allocate_sums(layout: HistogramLayout, n_threads: int) -> Array:
    """Return each thread's `sums` for `search_rows`."""
    shape = n_threads, SWEEP_COLUMNS * int(np.diff(layout.starts).max())
    return aligned_empty(shape, np.float64)


@kernel
def search_rows(
    frontier: Frontier,
    node: int,
    allowed: Array,
    table: BinnedTable,
    block: int,
    rows: tuple[RowIndex, Array],
    sums: Array,
    scan: Scan,
    best: Splits,
    index: int,
) -> None:
    """Do what `search_histogram` does, given the index of the `rows` and their pairs."""
    layout, codes, (row_index, pairs) = table.layout, table.blocks[block], rows
    first, last = block_columns(layout, block)
    used = find_used_columns(layout, first, last, allowed)
    rule, record, features = frontier.rule, frontier.nodes[node], frontier.features
    bar, stride = find_bar(rule, record, best.records[index].gain), len(sums) // SWEEP_COLUMNS
    while used:
        # Pack the numbers of the next few used columns into `lanes`, a byte each.
        lanes = width = column = 0
        while used and width < SWEEP_COLUMNS:
            if used >> column & 1:
                lanes, used = lanes | column << 8 * width, used ^ 1 << column
                for cell in range(2 * layout.n_codes[first + column]):
                    sums[uint64(width * stride + cell)] = 0.0
                width += 1
            column += 1
        for shard in range(row_index.spans.shape[1]):
            start, stop = shard_span(row_index, node, shard, 0)
            node_rows = row_index.order[start:stop]
            if width == SWEEP_COLUMNS:
                # With a constant, the compiler drops the test of each column.
                _sum_columns(codes, lanes, SWEEP_COLUMNS, node_rows, pairs, sums)
            else:
                _sum_columns(codes, lanes, width, node_rows, pairs, sums)
        count = 0
        for lane in range(width):
            column, start = first + (lanes >> 8 * lane & 255), lane * stride
            count = list_contenders(
                bar, frontier, node, allowed, layout, column, sums, start, scan, count
            )
            if count > (MOST_CONTENDERS_OF_COLUMN if lane < width - 1 else 0):
                search_contenders(rule, record, features, layout, sums, scan, count, best, index)
                bar, count = find_bar(rule, record, best.records[index].gain), 0


@inline_kernel
def _sum_columns(
    codes: Array, lanes: int, width: int, rows: Array, pairs: Array, sums: Array
) -> None:
    stride = uint64(len(sums) // SWEEP_COLUMNS)
    own_sums = sums, sums[stride:], sums[uint64(2) * stride :], sums[uint64(3) * stride :]
    own_codes = (
        codes[:, uint64(lanes & 255)],
        codes[:, uint64(lanes >> 8 & 255)],
        codes[:, uint64(lanes >> 16 & 255)],
        codes[:, uint64(lanes >> 24 & 255)],
    )
    for position in range(len(rows)):
        row = uint64(rows[uint64(position)])
        gradient, hessian = pairs[row, 0], pairs[row, 1]
        for lane in range(SWEEP_COLUMNS):
            if lane < width:
                add_pair(own_sums[lane], 2 * int64(own_codes[lane][row]), gradient, hessian)
