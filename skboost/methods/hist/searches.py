"""Building the histograms of a batch, and finding its splits in them.

A task sums one piece of a node's rows for one block of columns. Whoever completes the block
subtracts it from the parent's and searches both children while it is still in cache.
"""

from numba import uint64

from skboost.backend import (
    NO_NODE,
    TASKS_PER_THREAD,
    Array,
    BinnedTable,
    FeatureChoice,
    Frontier,
    Record,
    RowIndex,
    accumulate_block,
    add_scaled,
    block_span,
    choose_features,
    clear_split,
    inline_kernel,
    keep_better_split,
    kernel,
    pass_turn,
    search_block,
    shard_span,
    take_turn,
)
from skboost.methods.hist.workspace import Scratch, Searches, Workspace

# Clearing and merging a piece's sums costs as much as adding up some hundreds of rows.
MIN_PIECE_ROWS = 4096


@kernel
def plan_pieces(
    searches: Searches, builds: Array, sizes: Array, n_blocks: int, n_threads: int
) -> int:
    """Cut the large builds into pieces, and return the number of tasks."""
    n_rows = 0
    for build in range(len(builds)):
        n_rows += sizes[builds[build].node]
    piece_rows = max(MIN_PIECE_ROWS, n_rows * n_blocks // (TASKS_PER_THREAD * n_threads))
    for build in range(len(builds)):
        n_pieces = 1
        if n_threads > 1:
            n_pieces = max(1, (sizes[builds[build].node] + piece_rows // 2) // piece_rows)
        searches.first_tasks[build + 1] = searches.first_tasks[build] + n_pieces * n_blocks
    for unit in range(len(builds) * n_blocks):
        searches.n_arrived[unit] = searches.n_merged[unit] = 0
    return searches.first_tasks[len(builds)]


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


@inline_kernel
def run_piece(
    workspace: Workspace, table: BinnedTable, pairs: Array, scratch: Scratch, task: int
) -> None:
    """Do one of the tasks of `plan_pieces`."""
    searches, n_blocks = workspace.searches, table.blocks.shape[0]
    position = 0
    while searches.first_tasks[position + 1] <= task:
        position += 1
    build, first_task = workspace.cache.builds[position], searches.first_tasks[position]
    n_pieces = (searches.first_tasks[position + 1] - first_task) // n_blocks
    piece, block = divmod(task - first_task, n_blocks)
    start, stop = block_span(table, block)
    sums = workspace.histograms[build.slot, start:stop]

    size = workspace.sizes[build.node]
    bounds = (size * piece // n_pieces, size * (piece + 1) // n_pieces)
    own_sums = sums if n_pieces == 1 else scratch.block_sums[: stop - start]
    _sum_rows(table, block, workspace.row_index, build, bounds, pairs, own_sums)
    if n_pieces > 1 and _merge(searches, position * n_blocks + block, own_sums, sums) < n_pieces:
        return

    for search in range(2 * position, 2 * position + 2):
        node, candidate = _searched_node(workspace.cache.builds, search), search * n_blocks + block
        clear_split(searches.candidates.records[candidate])
        if node != NO_NODE and workspace.frontier.nodes[node].searchable:
            if node == build.sibling:
                parent_sums = workspace.histograms[build.sibling_slot, start:stop]
                add_scaled(sums, -1.0, parent_sums)
                sums = parent_sums
            search_block(
                workspace.frontier.rule,
                workspace.frontier.nodes[node],
                workspace.frontier.features,
                searches.chosen[search],
                table.layout,
                start // table.layout.stride,
                sums,
                scratch.scan,
                searches.candidates,
                candidate,
            )


@inline_kernel
def _sum_rows(
    table: BinnedTable,
    block: int,
    index: RowIndex,
    build: Record,
    bounds: tuple[int, int],
    pairs: Array,
    out: Array,
) -> None:
    """Sum the node's rows that lie within `bounds` when its shards are laid end to end."""
    for cell in range(len(out)):
        out[uint64(cell)] = 0.0
    start, stop = bounds
    for shard in range(index.spans.shape[1]):
        first, last = shard_span(index, build.node, shard, 0)
        rows = index.order[first:last]
        if start < len(rows) and stop > 0:
            accumulate_block(table, block, rows[max(start, 0) : stop], pairs, out)
        start, stop = start - len(rows), stop - len(rows)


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
