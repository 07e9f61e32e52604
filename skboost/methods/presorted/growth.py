"""Growing one tree, on any number of threads, without leaving compiled code.

For each batch of nodes, ROUTE decides where each row goes. SEARCH then moves the entries of each
block to the children and searches them. LABEL comes last.
"""

from numba import int64, uint64

from skboost.backend import (
    FULL,
    Array,
    Job,
    choose_features,
    claim_task,
    clear_split,
    finish_task,
    holds_rows,
    inline_kernel,
    keep_better_split,
    kernel,
    kernel_part,
    next_batch,
    partition_rows,
    post_tasks,
    start_tree,
)
from skboost.methods.presorted.entries import SortedTable
from skboost.methods.presorted.sweeps import mark_sides, partition_entries, search_entries
from skboost.methods.presorted.workspace import Scratch, Workspace

BEGIN, SEARCH, ROUTE, LABEL = range(4)


@kernel
def grow_tree(
    board: Array, workspace: Workspace, table: SortedTable, job: Job, scratch: Scratch
) -> None:
    """Work on a tree until it is done. ``workspace.step.kind`` starts and ends as BEGIN."""
    step, frontier = workspace.step, workspace.frontier
    while True:
        task = claim_task(board)
        if task < 0:
            return
        if step.kind == BEGIN:
            _start(workspace, table, job)
        elif step.kind == SEARCH:
            _search(workspace, table, job.pairs, scratch, task)
        elif step.kind == ROUTE:
            _route(workspace, table, job, task)
        elif holds_rows(frontier.nodes, task):
            _label(workspace, table, job.leaves, task)
        if finish_task(board):
            step.kind, n_tasks = _plan_step(workspace)
            post_tasks(board, n_tasks)


@kernel_part
def _start(workspace: Workspace, table: SortedTable, job: Job) -> None:
    frontier, gradient, hessian = workspace.frontier, 0.0, 0.0
    for row in range(len(workspace.rows)):
        workspace.rows[uint64(row)] = row
        gradient += job.pairs[uint64(row), 0]
        hessian += job.pairs[uint64(row), 1]
    start_tree(frontier, gradient, hessian, job.key)
    workspace.row_spans[0, 1] = len(workspace.rows)
    for block in range(len(table.block_starts) - 1):
        workspace.entry_spans[0, block, 0] = table.block_starts[block]
        workspace.entry_spans[0, block, 1] = table.block_starts[block + 1]
    splits = frontier.splits.records
    choose_features(workspace.choice, job.features, frontier.nodes, splits, 0, workspace.chosen[0])


@kernel_part
def _search(
    workspace: Workspace, table: SortedTable, pairs: Array, scratch: Scratch, task: int
) -> None:
    """Search one block of the root, or of the children of one of the batch's nodes."""
    frontier, spans, moved = workspace.frontier, workspace.entry_spans, workspace.entries
    position, block = divmod(task, spans.shape[1])
    first_new, n_searches = frontier.counts.n_queued, 1
    if first_new > 0:
        parent, left, n_searches = int64(frontier.batch[position]), first_new + 2 * position, 2
        start, stop = spans[parent, block, 0], spans[parent, block, 1]
        source = (table.entries if parent == 0 else moved)[start:stop]
        sides, spare = workspace.sides, scratch.spare_entries
        middle = start + partition_entries(source, sides, spare, moved[start:stop])
        spans[left, block, 0], spans[left, block, 1] = start, middle
        spans[left + 1, block, 0], spans[left + 1, block, 1] = middle, stop
    for search in range(2 * position, 2 * position + n_searches):
        node, candidate = first_new + search, search * spans.shape[1] + block
        clear_split(workspace.candidates.records[candidate])
        if frontier.nodes[node].searchable:
            entries = table.entries if node == 0 else moved
            search_entries(
                frontier.rule,
                frontier.nodes[node],
                frontier.features,
                workspace.chosen[search],
                table,
                entries[spans[node, block, 0] : spans[node, block, 1]],
                pairs,
                scratch.scan,
                workspace.candidates,
                candidate,
            )


@inline_kernel
def _mark_node(workspace: Workspace, table: SortedTable, node: int) -> None:
    splits = workspace.frontier.splits
    feature = splits.records[node].feature
    span = workspace.entry_spans[node, table.feature_blocks[feature]]
    entries = (table.entries if node == 0 else workspace.entries)[span[0] : span[1]]
    rows = workspace.rows[workspace.row_spans[node, 0] : workspace.row_spans[node, 1]]
    default_bin = table.default_bins[feature]
    mark_sides(table.bins, splits, node, default_bin, rows, entries, workspace.sides)


@kernel_part
def _route(workspace: Workspace, table: SortedTable, job: Job, position: int) -> None:
    """Share the rows of a node of the batch between its children, and choose their features."""
    frontier, spans = workspace.frontier, workspace.row_spans
    node = int64(frontier.batch[position])
    _mark_node(workspace, table, node)
    left, start, stop = frontier.nodes[node].left, spans[node, 0], spans[node, 1]
    rows, spare = workspace.rows[start:stop], workspace.spare_rows[start:stop]
    middle = start + partition_rows(rows, workspace.sides, workspace.identity, spare)
    spans[left, 0], spans[left, 1] = start, middle
    spans[left + 1, 0], spans[left + 1, 1] = middle, stop
    for side in range(2):
        splits, out = frontier.splits.records, workspace.chosen[2 * position + side]
        choose_features(workspace.choice, job.features, frontier.nodes, splits, left + side, out)


@kernel_part
def _label(workspace: Workspace, table: SortedTable, leaves: Array, node: int) -> None:
    nodes = workspace.frontier.nodes
    leaf, is_split = int64(nodes[node].position), nodes[node].accepted
    if is_split:
        _mark_node(workspace, table, node)
        leaf = nodes[nodes[node].left].position + 1
    for position in range(workspace.row_spans[node, 0], workspace.row_spans[node, 1]):
        row = workspace.rows[uint64(position)]
        leaves[row] = leaf - workspace.sides[row] if is_split else leaf


@kernel_part
def _plan_step(workspace: Workspace) -> tuple[int, int]:
    """Conclude the step that has just ended, and return the next one's kind and size."""
    step, frontier, n_blocks = workspace.step, workspace.frontier, workspace.entry_spans.shape[1]
    if step.kind == BEGIN:
        return SEARCH, n_blocks
    if step.kind == ROUTE:
        return SEARCH, step.n_parents * n_blocks
    if step.kind == LABEL:
        return BEGIN, 0
    first_new = frontier.counts.n_queued
    for candidate in range((frontier.counts.n_nodes - first_new) * n_blocks):
        node = first_new + candidate // n_blocks
        keep_better_split(frontier.splits, node, workspace.candidates, candidate)
    step.n_parents = next_batch(frontier, step.batch_limit)
    if step.n_parents == FULL:
        return BEGIN, 0
    if step.n_parents == 0:
        return LABEL, frontier.counts.n_nodes
    return ROUTE, step.n_parents
