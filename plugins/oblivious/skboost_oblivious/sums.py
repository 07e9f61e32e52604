"""Giving each leaf of a level its histogram.

Rows are summed piece by piece. Pieces are then combined column by column, by the thread that is
about to score that column, so no thread ever waits for another within a step.
"""

from numba import int64, uint64

from skboost.backend import (
    Array,
    BinnedTable,
    Record,
    RowIndex,
    Tile,
    accumulate_block,
    add_scaled,
    block_span,
    count_sampled_rows,
    inline_kernel,
    kernel,
    shard_span,
)
from skboost_oblivious.workspace import NO_SLOT, Histograms

# Clearing and merging a piece's sums costs as much as adding up some hundreds of rows.
MIN_PIECE_ROWS = 4096


@inline_kernel
def plan_leaves(histograms: Histograms, level: Record, leaves: Array, index: RowIndex) -> None:
    """Plan to sum as many of the level's remaining leaves as fit, each from its rows."""
    level.first_leaf = level.last_leaf
    level.last_leaf = min(level.n_leaves, level.first_leaf + histograms.capacity)
    level.n_pieces = level.n_slots = 0
    for position in range(level.first_leaf, level.last_leaf):
        _plan_node(histograms, level, leaves[position], NO_SLOT, index)


@inline_kernel
def plan_children(
    histograms: Histograms, level: Record, nodes: Array, parents: Array, index: RowIndex
) -> None:
    """Plan to sum each parent's smaller child, and to turn the parent's sums into the other's."""
    level.first_leaf, level.last_leaf, level.n_pieces = 0, level.n_leaves, 0
    for position in range(len(parents)):
        left = int64(nodes[parents[position]].left)
        if nodes[left].searchable or nodes[left + 1].searchable:
            side = int64(count_sampled_rows(index, left + 1) < count_sampled_rows(index, left))
            slot = histograms.slots[left + 1 - side] = histograms.slots[parents[position]]
            _plan_node(histograms, level, left + side, slot, index)


@inline_kernel
def _plan_node(
    histograms: Histograms, level: Record, node: int, sibling_slot: int, index: RowIndex
) -> None:
    piece = histograms.pieces[level.n_pieces]
    piece.node, piece.start, piece.stop = node, 0, count_sampled_rows(index, node)
    piece.slot = piece.total_slot = histograms.slots[node] = level.n_slots
    piece.sibling_slot = sibling_slot
    level.n_pieces += 1
    level.n_slots += 1


@kernel
def divide_pieces(histograms: Histograms, level: Record) -> None:
    """Cut the large nodes into several pieces, in the spare slots, so that threads share them."""
    pieces, n_nodes = histograms.pieces, level.n_pieces
    n_spare, n_rows = len(histograms.sums) - histograms.capacity, 0
    if n_spare == 0:
        return
    for position in range(n_nodes):
        n_rows += pieces[position].stop
    piece_rows = max(MIN_PIECE_ROWS, n_rows // n_spare + 1)
    for position in range(n_nodes):
        whole, size = pieces[position], pieces[position].stop
        n_parts = (size - 1) // piece_rows + 1
        for part in range(n_parts - 1, 0, -1):
            pieces[level.n_pieces] = whole
            piece = pieces[level.n_pieces]
            piece.slot = histograms.capacity + level.n_pieces - n_nodes
            piece.start = whole.stop = size * part // n_parts
            level.n_pieces += 1


@inline_kernel
def sum_piece(
    histograms: Histograms, table: BinnedTable, index: RowIndex, pairs: Array, tile: Tile, task: int
) -> None:
    """Sum one block of columns over the rows of one piece."""
    position, block = divmod(task, table.blocks.shape[0])
    piece, (start, stop) = histograms.pieces[position], block_span(table, block)
    sums = histograms.sums[piece.slot, start:stop]
    for cell in range(len(sums)):
        sums[uint64(cell)] = 0.0
    accumulate_block(table, block, index, piece.node, (piece.start, piece.stop), pairs, tile, sums)


@inline_kernel
def combine_pieces(histograms: Histograms, n_pieces: int, start: int, stop: int) -> None:
    """Complete the cells ``start:stop`` of every leaf. A node's first piece precedes its others."""
    sums = histograms.sums
    for position in range(n_pieces):
        piece = histograms.pieces[position]
        cells = sums[piece.slot, start:stop]
        if piece.sibling_slot != NO_SLOT:
            add_scaled(cells, -1.0, sums[piece.sibling_slot, start:stop])
        if piece.slot != piece.total_slot:
            add_scaled(cells, 1.0, sums[piece.total_slot, start:stop])


@kernel
def sum_feature(index: RowIndex, node: int, row_bins: Array, pairs: Array, out: Array) -> None:
    """Sum one feature's bins over a node's rows, for a node whose histogram is gone."""
    for cell in range(len(out)):
        out[cell] = 0.0
    for shard in range(index.spans.shape[1]):
        first, last = shard_span(index, node, shard, 0)
        for position in range(first, last):
            row = index.order[position]
            out[2 * int64(row_bins[row])] += pairs[row, 0]
            out[2 * int64(row_bins[row]) + 1] += pairs[row, 1]
