"""Summing a node's rows into its histogram, which is where a fit spends most of its time.

Rows are taken a tile at a time. Their codes first become the places of their sums, in a few vector
instructions. The tile is then swept once for each group of columns, whose sums stay in L1, at three
instructions a cell, while the next tile's rows are on their way from memory. A node that has all
the rows needs no tiles: it sweeps the columns where they lie.
"""

from typing import NamedTuple, Self

import numpy as np
from numba import int64, uint64

from skboost.backend.binning.table import BLOCK_COLUMNS, GROUP_COLUMNS, BinnedTable, block_columns
from skboost.backend.growth.row_index import RowIndex, count_sampled_rows, list_rows
from skboost.runtime.compiling.compile import Array, aligned_empty, inline_kernel, kernel
from skboost.runtime.compiling.intrinsics import add_pair, locate_pairs, prefetch

TILE_ROWS = 512
# Groups lie a cache line further apart than their length, so that they do not share L1 sets.
GROUP_CELLS = (TILE_ROWS + 4) * GROUP_COLUMNS
ALL_LANES = 2**GROUP_COLUMNS - 1
# A sweep prefetches after every so many rows. The CPU would drop requests from longer bursts.
PREFETCH_ROWS = 32
# The pairs of this many rows stay in L2 from one group of columns to the next.
SWEEP_ROWS = 8192
# The addresses of more columns would not fit in registers.
SWEEP_COLUMNS = 4
# Sweeping a whole group from the block pays while its rows stay in L2, and its sums in L1.
_MOST_ROWS_BY_GROUP, _MOST_SUMS_OF_GROUP = 2**16, 3072


class Tile(NamedTuple):
    """One thread's scratch space for `accumulate_block`.

    Attributes
    ----------
    rows : ndarray of uint32, shape (2, TILE_ROWS)
        The row numbers of this tile and of the next.
    pairs : ndarray of float64, shape (TILE_ROWS, 2)
        The rows' gradients and hessians.
    cells : ndarray
        Where each pair is to be added, by group, row and column.
    """

    rows: Array
    pairs: Array
    cells: Array

    @classmethod
    def allocate(cls, table: BinnedTable, *n_threads: int) -> Self:
        """Make room for a block of `table`. With `n_threads`, the first axis is the thread."""
        n_groups = table.offsets.shape[1] // GROUP_COLUMNS
        return cls(
            rows=np.empty((*n_threads, 2, TILE_ROWS), np.uint32),
            pairs=aligned_empty((*n_threads, TILE_ROWS, 2), np.float64),
            cells=aligned_empty((*n_threads, n_groups * GROUP_CELLS), table.offsets.dtype),
        )


@kernel
def accumulate_block(
    table: BinnedTable,
    block: int,
    used: int,
    index: RowIndex,
    node: int,
    bounds: tuple[int, int],
    pairs: Array,
    tile: Tile,
    out: Array,
) -> None:
    """Add the `Gradients.pairs` of a node's sampled rows to a histogram's `block_span`.

    `used` has a bit for each of the block's columns that is wanted. `bounds` choose among the rows,
    from 0 to their number, so that threads can share a node.
    """
    first, last = block_columns(table.layout, block)
    codes, offsets = table.blocks[block], table.offsets[block]
    used &= (1 << last - first) - 1
    has_all_rows = count_sampled_rows(index, node) == len(pairs)
    if has_all_rows and len(pairs) <= _MOST_ROWS_BY_GROUP:
        starts = table.layout.starts[first:]
        for column in range(0, last - first - GROUP_COLUMNS + 1, GROUP_COLUMNS):
            is_short = starts[column + GROUP_COLUMNS] - starts[column] <= _MOST_SUMS_OF_GROUP
            if is_short and used >> column & ALL_LANES == ALL_LANES:
                _sweep_rows(codes, column, offsets, bounds, pairs, out)
                used ^= ALL_LANES << column
    columns, n_used = tile.rows[0], 0
    for column in range(last - first):
        columns[n_used] = column
        n_used += used >> column & 1
    if has_all_rows or n_used == 0:
        sources = table.sources[first:last]
        _accumulate_range(table.by_feature, columns[:n_used], sources, offsets, bounds, pairs, out)
        return

    n_columns = int64(columns[n_used - 1]) + 1
    start, stop = bounds
    rows, next_rows = tile.rows[0], tile.rows[1]
    n_rows = list_rows(index, node, start, min(start + TILE_ROWS, stop), rows)
    _prefetch_rows(codes, pairs, rows[:n_rows], 0, n_rows)
    while n_rows > 0:
        start += TILE_ROWS
        n_next = list_rows(index, node, start, min(start + TILE_ROWS, stop), next_rows)
        _gather(codes, offsets, n_columns, rows[:n_rows], pairs, tile)
        _sweep_tile(tile, (n_rows, n_columns), used, codes, pairs, next_rows[:n_next], out)
        rows, next_rows, n_rows = next_rows, rows, n_next


@inline_kernel
def _prefetch_rows(codes: Array, pairs: Array, rows: Array, start: int, stop: int) -> None:
    for position in range(start, min(stop, len(rows))):
        # Unsigned indices spare Numba's check for negative ones.
        row = int64(rows[uint64(position)])
        prefetch(codes, row * codes.shape[1])
        prefetch(pairs, 2 * row)


@inline_kernel
def _gather(
    codes: Array, offsets: Array, n_columns: int, rows: Array, pairs: Array, tile: Tile
) -> None:
    for position in range(len(rows)):
        row = uint64(rows[uint64(position)])
        gradient, hessian = pairs[row, 0], pairs[row, 1]
        tile.pairs[uint64(position), 0], tile.pairs[uint64(position), 1] = gradient, hessian
        # A constant bound lets the compiler unroll the loop.
        for group in range(BLOCK_COLUMNS // GROUP_COLUMNS):
            column, cell = group * GROUP_COLUMNS, group * GROUP_CELLS + position * GROUP_COLUMNS
            if column >= n_columns:
                break
            start = int64(row) * codes.shape[1] + column
            locate_pairs(tile.cells, cell, codes, start, offsets, column)


@inline_kernel
def _sweep_tile(
    tile: Tile,
    shape: tuple[int, int],
    used: int,
    codes: Array,
    pairs: Array,
    next_rows: Array,
    out: Array,
) -> None:
    """Add up a gathered tile, and spread the prefetching of the next evenly over that time."""
    n_rows, n_columns = shape
    n_groups = (n_columns + GROUP_COLUMNS - 1) // GROUP_COLUMNS
    n_fetched, n_at_once = 0, (PREFETCH_ROWS + n_groups - 1) // n_groups
    for group in range(n_groups):
        cells, lanes = tile.cells[group * GROUP_CELLS :], used >> group * GROUP_COLUMNS & ALL_LANES
        for first in range(0, n_rows, PREFETCH_ROWS):
            _prefetch_rows(codes, pairs, next_rows, n_fetched, n_fetched + n_at_once)
            n_fetched += n_at_once
            stretch = first, min(first + PREFETCH_ROWS, n_rows)
            if lanes == ALL_LANES:
                # With a constant, the compiler drops the test of each column.
                _sweep_group(cells, ALL_LANES, stretch, tile.pairs, out)
            elif lanes & (lanes + 1) == 0:
                _sweep_first_lanes(cells, lanes, stretch, tile.pairs, out)
            else:
                _sweep_group(cells, lanes, stretch, tile.pairs, out)


@inline_kernel
def _sweep_first_lanes(
    cells: Array, lanes: int, stretch: tuple[int, int], pairs: Array, out: Array
) -> None:
    """Sweep a table's last few columns: four, two and one at a time, with no test of each."""
    if lanes & 8:
        _sweep_group(cells, 15, stretch, pairs, out)
        cells, lanes = cells[4:], lanes >> 4
    if lanes & 2:
        _sweep_group(cells, 3, stretch, pairs, out)
        cells, lanes = cells[2:], lanes >> 2
    if lanes:
        _sweep_group(cells, 1, stretch, pairs, out)


@inline_kernel
def _sweep_group(
    cells: Array, lanes: int, stretch: tuple[int, int], pairs: Array, out: Array
) -> None:
    for row in range(*stretch):
        gradient, hessian = pairs[uint64(row), 0], pairs[uint64(row), 1]
        for lane in range(GROUP_COLUMNS):
            if lanes >> lane & 1:
                add_pair(out, int64(cells[uint64(row * GROUP_COLUMNS + lane)]), gradient, hessian)


@inline_kernel
def _sweep_rows(
    codes: Array, first: int, offsets: Array, bounds: tuple[int, int], pairs: Array, out: Array
) -> None:
    """Add consecutive rows to a group of columns.

    An addition waits for the last one to the same bin. Where most rows share a bin, it takes this
    many columns to fill that wait.
    """
    at = offsets[first:]
    low = out[at[0] :], out[at[1] :], out[at[2] :], out[at[3] :]
    high = out[at[4] :], out[at[5] :], out[at[6] :], out[at[7] :]
    sums = low + high
    for row in range(*bounds):
        gradient, hessian = pairs[uint64(row), 0], pairs[uint64(row), 1]
        for lane in range(GROUP_COLUMNS):
            code = int64(codes[uint64(row), uint64(first + lane)])
            add_pair(sums[lane], 2 * code, gradient, hessian)


@inline_kernel
def _accumulate_range(
    by_feature: Array,
    columns: Array,
    sources: Array,
    offsets: Array,
    bounds: tuple[int, int],
    pairs: Array,
    out: Array,
) -> None:
    for start in range(bounds[0], bounds[1], SWEEP_ROWS):
        part = pairs[start : min(start + SWEEP_ROWS, bounds[1])]
        for first in range(0, len(columns), SWEEP_COLUMNS):
            # Lanes beyond the width repeat the last column, and are not used.
            width, last = len(columns) - first, len(columns) - 1
            one, two = columns[first], columns[min(first + 1, last)]
            three, four = columns[min(first + 2, last)], columns[min(first + 3, last)]
            codes = (
                by_feature[sources[one], start:],
                by_feature[sources[two], start:],
                by_feature[sources[three], start:],
                by_feature[sources[four], start:],
            )
            sums = (
                out[offsets[one] :],
                out[offsets[two] :],
                out[offsets[three] :],
                out[offsets[four] :],
            )
            if width >= SWEEP_COLUMNS:
                _sweep_columns(codes, sums, SWEEP_COLUMNS, part)
            else:
                _sweep_columns(codes, sums, width, part)


@inline_kernel
def _sweep_columns(
    codes: tuple[Array, ...], sums: tuple[Array, ...], width: int, pairs: Array
) -> None:
    for row in range(len(pairs)):
        gradient, hessian = pairs[uint64(row), 0], pairs[uint64(row), 1]
        for lane in range(SWEEP_COLUMNS):
            if lane >= width:
                break
            add_pair(sums[lane], 2 * int64(codes[lane][uint64(row)]), gradient, hessian)
