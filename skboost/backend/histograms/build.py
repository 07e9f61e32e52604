"""Building the histograms that a cache has planned, on any number of threads.

A task sums one piece of a node's rows for one block of columns. Whoever completes the block
subtracts it from the parent's, and can search both children while they are still in cache.
"""

from typing import NamedTuple, Self

import numpy as np
from numba import int64, uint64

from skboost.backend.binning.table import BinnedTable, HistogramLayout, block_columns
from skboost.backend.growth.driver import Growth
from skboost.backend.growth.frontier import NO_NODE
from skboost.backend.histograms.accumulate import Tile, accumulate_block
from skboost.backend.histograms.cache import HistogramCache
from skboost.backend.records import integer_record
from skboost.runtime.compiling.compile import Array, kernel, kernel_part
from skboost.runtime.threads.task_queue import pass_turn, take_turn

# Clearing and merging a piece's sums costs as much as adding up some hundreds of rows.
MIN_PIECE_ROWS = 4096
# Bounds the pieces for each thread: a piece takes at least 1 / (2 * n_threads) of the remaining
# rows, and there are under 2^63.
_MOST_CUTS = 88

_PIECE = integer_record("build block start stop")


class Histograms(NamedTuple):
    """A bounded pool of histograms, and the work of filling some of them.

    Attributes
    ----------
    cache : HistogramCache
        Which node is in which slot, and which are to be built.
    sums : ndarray of float64, shape (n_slots, n_planes * size)
        The slots. Columns whose features are not in `Sample.features` hold nothing of use.
    pieces : ndarray
        The tasks: the rows ``start:stop`` of a ``build``, for one ``block``.
    n_pieces, n_arrived, n_merged : ndarray of int64, shape (n_slots * n_blocks,)
        How many pieces a build's block has, how many are summed, and how many are in its slot.
    tiles, piece_sums
        Each thread's scratch space.
    """

    cache: HistogramCache
    sums: Array
    pieces: Array
    n_pieces: Array
    n_arrived: Array
    n_merged: Array
    tiles: Tile
    piece_sums: Array

    @classmethod
    def allocate(cls, growth: Growth, table: BinnedTable, n_cached: int, batch_limit: int) -> Self:
        """Make room for the children of `batch_limit` nodes, and for `n_cached` that wait."""
        layout, n_threads = table.layout, growth.n_threads
        cache = HistogramCache.allocate(n_cached, batch_limit, len(growth.frontier.nodes))
        n_planes = growth.frontier.rule.n_planes
        n_units = cache.n_slots * layout.n_blocks
        block_size = np.diff([*layout.starts[:: layout.block_size], layout.size]).max()
        return cls(
            cache,
            layout.allocate(cache.n_slots, n_planes * layout.size),
            np.zeros(n_units + _MOST_CUTS * n_threads, _PIECE),
            n_pieces=np.zeros(n_units, np.int64),
            n_arrived=np.zeros(n_units, np.int64),
            n_merged=np.zeros(n_units, np.int64),
            tiles=Tile.allocate(table, n_threads),
            piece_sums=layout.allocate(n_threads, n_planes * block_size),
        )


@kernel
def plan_pieces(histograms: Histograms, nodes: Array, n_blocks: int, n_threads: int) -> int:
    """Cut the cache's builds into tasks for `build_piece`, and return their number.

    Pieces shrink as the step goes on, so that they are few and yet the threads end together.
    """
    cache, n_pieces = histograms.cache, histograms.n_pieces
    builds = cache.builds[: cache.counts.n_builds]
    n_left = count = 0
    for build in range(len(builds)):
        n_left += n_blocks * nodes[builds[build].node].n_rows
    for unit in range(len(builds) * n_blocks):
        build, block = divmod(unit, n_blocks)
        start, size = 0, int64(nodes[builds[build].node].n_rows)
        n_pieces[unit] = histograms.n_arrived[unit] = histograms.n_merged[unit] = 0
        while start < size or n_pieces[unit] == 0:
            stop = start + max(MIN_PIECE_ROWS, n_left // (2 * n_threads))
            if n_threads == 1 or stop + MIN_PIECE_ROWS > size:
                stop = size
            piece = histograms.pieces[count]
            piece.build, piece.block, piece.start, piece.stop = build, block, start, stop
            n_pieces[unit] += 1
            start, n_left, count = stop, n_left - (stop - start), count + 1
    return count


@kernel_part
def build_piece(growth: Growth, table: BinnedTable, histograms: Histograms, task: int) -> bool:
    """Sum one of ``histograms.pieces``, and say whether its build's block is now complete."""
    piece, tiles, thread = histograms.pieces[task], histograms.tiles, growth.thread
    build, block, layout = histograms.cache.builds[piece.build], piece.block, table.layout
    (first, last), unit = block_columns(layout, block), piece.build * len(table.blocks) + block
    starts, n_pieces = layout.starts[first : last + 1], histograms.n_pieces[unit]
    used = find_used_columns(layout, first, last, growth.frontier.in_tree)
    tile = Tile(tiles.rows[thread], tiles.pairs[thread], tiles.cells[thread])
    node, bounds = int64(build.node), (piece.start, piece.stop)
    slot, size = histograms.sums[build.slot, starts[0] :], layout.starts[-1]
    sums, stride, n_planes = slot, size, histograms.sums.shape[1] // size
    if n_pieces > 1:
        sums, stride = histograms.piece_sums[thread], starts[-1] - starts[0]

    for plane in range(n_planes):
        pairs, out = growth.pairs if plane == 0 else growth.ones, sums[plane * stride :]
        _add_columns(starts, used, out, 0.0, out)
        accumulate_block(table, block, used, growth.index, node, bounds, pairs, tile, out)
    if n_pieces > 1:
        # Sums are exact, so pieces may arrive in any order.
        turn = take_turn(histograms.n_arrived, histograms.n_merged, unit)
        for plane in range(n_planes):
            if turn == 0:
                _add_columns(starts, used, slot, 0.0, slot[plane * size :])
            _add_columns(starts, used, sums[plane * stride :], 1.0, slot[plane * size :])
        pass_turn(histograms.n_merged, unit)
        if turn + 1 < n_pieces:
            return False
    if build.sibling != NO_NODE and growth.frontier.nodes[build.sibling].searchable:
        parent = histograms.sums[build.sibling_slot, starts[0] :]
        for plane in range(n_planes):
            _add_columns(starts, used, slot[plane * size :], -1.0, parent[plane * size :])
    return True


@kernel
def find_used_columns(layout: HistogramLayout, first: int, last: int, wanted: Array) -> int:
    """Return a bit for each column from `first` on that has a `wanted` feature."""
    used = 0
    for column in range(first, last):
        for position in range(layout.first_members[column], layout.first_members[column + 1]):
            if wanted[uint64(layout.members[uint64(position)].feature)]:
                used |= 1 << column - first
                break
    return used


@kernel
def _add_columns(starts: Array, used: int, source: Array, factor: float, out: Array) -> None:
    """Do `add_scaled` in a block's `used` columns. A factor of 0 clears them instead."""
    column = 0
    while used >> column:
        start = starts[column] - starts[0]
        while used >> column & 1:
            column += 1
        cells = out[start : starts[column] - starts[0]]
        if factor == 0:
            for cell in range(len(cells)):
                cells[uint64(cell)] = 0.0
        else:
            add_scaled(source[start:], factor, cells)
        column += 1


@kernel
def add_scaled(source: Array, factor: float, out: Array) -> None:
    """Add `factor` times `source` to `out`. With a factor of 1 or -1, this is exact on sums."""
    for index in range(len(out)):
        out[uint64(index)] += factor * source[uint64(index)]
