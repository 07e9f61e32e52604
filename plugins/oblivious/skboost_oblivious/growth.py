"""Growing one tree, on any number of threads, without leaving compiled code.

The steps are START, then SUM, SCORE and PARTITION for each level, then LABEL. A level whose
histograms do not fit in the cache repeats SUM and SCORE for some of its leaves at a time.
"""

from skboost.backend import (
    FULL,
    TASKS_PER_THREAD,
    Array,
    BinnedTable,
    Job,
    choose_features,
    claim_task,
    finish_task,
    inline_kernel,
    kernel,
    kernel_part,
    label_shard,
    partition_batch,
    post_tasks,
    start_shard,
    start_tree,
)
from skboost_oblivious.levels import score_column, split_level
from skboost_oblivious.sums import divide_pieces, plan_children, plan_leaves, sum_piece
from skboost_oblivious.workspace import Scratch, Workspace

BEGIN, START, SUM, SCORE, PARTITION, LABEL = range(6)


@kernel
def grow_tree(
    board: Array, workspace: Workspace, table: BinnedTable, job: Job, scratch: Scratch
) -> None:
    """Work on a tree until it is done. ``workspace.step.kind`` starts and ends as BEGIN."""
    step, frontier, index = workspace.step, workspace.frontier, workspace.row_index
    sums, n_columns = workspace.shard_sums, len(table.layout.n_codes)
    goes_left, spare = scratch.goes_left, scratch.spare_rows
    while True:
        task = claim_task(board)
        if task < 0:
            return
        n_tasks = step.n_tasks
        if step.kind == START:
            sums[task, 0], sums[task, 1] = start_shard(index, task, job.pairs, spare)
        elif step.kind == SUM:
            sum_piece(workspace.histograms, table, index, job.pairs, scratch.tile, task)
        elif step.kind == SCORE:
            for column in range(n_columns * task // n_tasks, n_columns * (task + 1) // n_tasks):
                score_column(workspace, table.layout, job.features, scratch.scan, column)
        elif step.kind == PARTITION:
            part = task, n_tasks
            partition_batch(index, part, frontier, step.n_parents, table, goes_left, spare)
        elif step.kind == LABEL:
            label_shard(index, task, frontier, table, goes_left, job.leaves)
        if finish_task(board):
            step.kind, step.n_tasks = _plan_step(workspace, table, job, scratch)
            post_tasks(board, step.n_tasks)


@kernel_part
def _plan_step(
    workspace: Workspace, table: BinnedTable, job: Job, scratch: Scratch
) -> tuple[int, int]:
    """Conclude the step that has just ended, and return the next one's kind and size."""
    step, level, frontier = workspace.step, workspace.level, workspace.frontier
    histograms, index = workspace.histograms, workspace.row_index
    n_shards = len(workspace.shard_sums)
    if step.kind == BEGIN:
        return START, n_shards
    if step.kind == LABEL:
        return BEGIN, 0
    if step.kind == SUM:
        return SCORE, min(len(table.layout.n_codes), TASKS_PER_THREAD * step.n_threads)

    if step.kind == SCORE and level.last_leaf == level.n_leaves:
        step.n_parents = split_level(workspace, table, job.pairs, scratch)
        level.depth += 1
        if step.n_parents == FULL:
            return BEGIN, 0
        # The last level moves no rows, because nothing searches its children.
        if step.n_parents == 0 or level.depth == frontier.policy.max_depth:
            return LABEL, n_shards
        for position in range(step.n_parents):
            frontier.nodes[frontier.batch[position]].partitioned = True
        return PARTITION, n_shards

    if step.kind == START:
        _start_root(workspace, job.key)
    if step.kind != SCORE:
        _list_leaves(workspace, job.features)
        if level.n_leaves == 0:
            return LABEL, n_shards
    if step.kind == PARTITION:
        level.is_cached &= level.n_slots + step.n_parents <= histograms.capacity
    if step.kind == PARTITION and level.is_cached:
        plan_children(histograms, level, frontier.nodes, frontier.batch[: step.n_parents], index)
    else:
        plan_leaves(histograms, level, workspace.leaves, index)
    divide_pieces(histograms, level)
    if level.n_pieces == 0:
        return SCORE, 1
    return SUM, level.n_pieces * table.blocks.shape[0]


@inline_kernel
def _start_root(workspace: Workspace, key: int) -> None:
    gradient = hessian = 0.0
    for shard in range(len(workspace.shard_sums)):
        gradient += workspace.shard_sums[shard, 0]
        hessian += workspace.shard_sums[shard, 1]
    start_tree(workspace.frontier, gradient, hessian, key)
    workspace.level.depth, workspace.level.is_cached = 0, 1


@inline_kernel
def _list_leaves(workspace: Workspace, in_tree: Array) -> None:
    """Begin a level with the leaves that are heavy enough to split, and choose their features."""
    level, frontier = workspace.level, workspace.frontier
    nodes, splits, allowed = frontier.nodes, frontier.splits.records, workspace.candidates.allowed
    level.n_leaves = level.last_leaf = 0
    for node in range(frontier.counts.n_nodes):
        if nodes[node].searchable and not nodes[node].accepted:
            choose_features(workspace.choice, in_tree, nodes, splits, node, allowed[node])
            workspace.leaves[level.n_leaves] = node
            level.n_leaves += 1
