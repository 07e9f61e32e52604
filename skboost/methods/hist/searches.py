"""Building the histograms of a batch, and finding its splits in them.

A task sums one piece of a node's rows for one block of columns. Whoever completes the block
subtracts it from the parent's and searches both children while it is still in cache.
"""

from numba import int64, uint64

from skboost.backend import (
    NO_NODE,
    Array,
    BinnedTable,
    FeatureChoice,
    Frontier,
    accumulate_block,
    add_scaled,
    block_columns,
    block_span,
    choose_features,
    clear_split,
    inline_kernel,
    keep_better_split,
    kernel,
    kernel_part,
    pass_turn,
    search_block,
    take_turn,
)
from skboost.methods.hist.workspace import Scratch, Searches, Workspace

# Clearing and merging a piece's sums costs as much as adding up some hundreds of rows.
MIN_PIECE_ROWS = 4096


@kernel
def plan_pieces(
    searches: Searches, builds: Array, sizes: Array, n_blocks: int, n_threads: int
) -> int:
    """Cut the builds into pieces, and return their number.

    Pieces shrink as the step goes on, so that they are few and yet the threads end together.
    """
    n_left = count = 0
    for build in range(len(builds)):
        n_left += n_blocks * sizes[builds[build].node]
    for unit in range(len(builds) * n_blocks):
        build, block = divmod(unit, n_blocks)
        start, size = 0, sizes[builds[build].node]
        searches.n_pieces[unit] = searches.n_arrived[unit] = searches.n_merged[unit] = 0
        while start < size or searches.n_pieces[unit] == 0:
            stop = start + max(MIN_PIECE_ROWS, n_left // (2 * n_threads))
            if n_threads == 1 or stop + MIN_PIECE_ROWS > size:
                stop = size
            piece = searches.pieces[count]
            piece.build, piece.block, piece.start, piece.stop = build, block, start, stop
            searches.n_pieces[unit] += 1
            start, n_left, count = stop, n_left - (stop - start), count + 1
    return count


@inline_kernel
def _searched_node(builds: Array, search: int) -> int:
    """Return the node of one of the two searches of each build."""
    return builds[search >> 1].sibling if search & 1 else builds[search >> 1].node


@inline_kernel
def plan_features(
    chosen: Array, builds: Array, choice: FeatureChoice, in_tree: Array, frontier: Frontier
) -> None:
    """Choose the features of each node that the builds will search."""
    for search in range(2 * len(builds)):
        node = _searched_node(builds, search)
        if node != NO_NODE:
            splits = frontier.splits.records
            choose_features(choice, in_tree, frontier.nodes, splits, node, chosen[search])


@inline_kernel
def collect_splits(searches: Searches, builds: Array, n_blocks: int, frontier: Frontier) -> None:
    """Give each searched node the best of its blocks' splits."""
    for search in range(2 * len(builds)):
        node = _searched_node(builds, search)
        if node != NO_NODE:
            for candidate in range(search * n_blocks, (search + 1) * n_blocks):
                keep_better_split(frontier.splits, node, searches.candidates, candidate)


@kernel_part
def run_piece(
    workspace: Workspace, table: BinnedTable, pairs: Array, scratch: Scratch, task: int
) -> None:
    """Do one of the tasks of `plan_pieces`."""
    searches, n_blocks = workspace.searches, table.blocks.shape[0]
    piece = searches.pieces[task]
    position, block = piece.build, piece.block
    build, unit = workspace.cache.builds[position], position * n_blocks + block
    start, stop = block_span(table, block)
    sums, n_pieces = workspace.histograms[build.slot, start:stop], searches.n_pieces[unit]

    own_sums = sums if n_pieces == 1 else scratch.piece_sums[: stop - start]
    for cell in range(len(own_sums)):
        own_sums[uint64(cell)] = 0.0
    index, node, bounds = workspace.row_index, int64(build.node), (piece.start, piece.stop)
    accumulate_block(table, block, index, node, bounds, pairs, scratch.tile, own_sums)
    if n_pieces > 1 and _merge(searches, unit, own_sums, sums) < n_pieces:
        return

    for search in range(2 * position, 2 * position + 2):
        node, candidate = _searched_node(workspace.cache.builds, search), search * n_blocks + block
        clear_split(searches.candidates.records[candidate])
        if node != NO_NODE and workspace.frontier.nodes[node].searchable:
            histogram = workspace.histograms[build.slot]
            if node == build.sibling:
                histogram = workspace.histograms[build.sibling_slot]
                add_scaled(sums, -1.0, histogram[start:stop])
            search_block(
                workspace.frontier.rule,
                workspace.frontier.nodes[node],
                workspace.frontier.features,
                searches.chosen[search],
                table.layout,
                block_columns(table, block),
                histogram,
                scratch.scan,
                searches.candidates,
                candidate,
            )


@inline_kernel
def _merge(searches: Searches, unit: int, piece_sums: Array, sums: Array) -> int:
    """Add a piece to its block, and return how many are in. Sums are exact, so any order serves."""
    turn = take_turn(searches.n_arrived, searches.n_merged, unit)
    if turn == 0:
        for cell in range(len(sums)):
            sums[uint64(cell)] = piece_sums[uint64(cell)]
    else:
        add_scaled(piece_sums, 1.0, sums)
    pass_turn(searches.n_merged, unit)
    return turn + 1
