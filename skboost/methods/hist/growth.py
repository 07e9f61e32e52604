"""Growing one tree, on any number of threads, without leaving compiled code.

The steps are START, then SEARCH and PARTITION in turn for each batch of nodes, then LABEL.
"""

from skboost.backend import (
    FULL,
    Array,
    BinnedTable,
    Job,
    claim_task,
    count_sampled_rows,
    finish_task,
    kernel,
    kernel_part,
    label_shard,
    next_batch,
    partition_batch,
    plan_children,
    plan_root,
    post_tasks,
    retire_builds,
    start_shard,
    start_tree,
)
from skboost.methods.hist.searches import collect_splits, plan_features, plan_pieces, run_piece
from skboost.methods.hist.workspace import Scratch, Workspace

BEGIN, START, SEARCH, PARTITION, LABEL = range(5)
MIN_PARTITION_ROWS = 2048


@kernel
def grow_tree(
    board: Array, workspace: Workspace, table: BinnedTable, job: Job, scratch: Scratch
) -> None:
    """Work on a tree until it is done. ``workspace.step.kind`` starts and ends as BEGIN."""
    step, index, sums = workspace.step, workspace.row_index, workspace.shard_sums
    frontier, goes_left, spare = workspace.frontier, scratch.goes_left, scratch.spare_rows
    while True:
        task = claim_task(board)
        if task < 0:
            return
        if step.kind == START:
            sums[task, 0], sums[task, 1] = start_shard(index, task, job.pairs, spare)
        elif step.kind == SEARCH:
            run_piece(workspace, table, job.pairs, scratch, task)
        elif step.kind == PARTITION:
            part, n_parents = (task, step.n_tasks), step.n_parents
            partition_batch(index, part, frontier, n_parents, table, goes_left, spare)
        elif step.kind == LABEL:
            label_shard(index, task, frontier, table, goes_left, job.leaves)
        if finish_task(board):
            step.kind, step.n_tasks = _plan_step(workspace, job, table.blocks.shape[0])
            post_tasks(board, step.n_tasks)


@kernel_part
def _plan_step(workspace: Workspace, job: Job, n_blocks: int) -> tuple[int, int]:
    """Conclude the step that has just ended, and return the next one's kind and size."""
    step, frontier, cache = workspace.step, workspace.frontier, workspace.cache
    searches, sizes, n_shards = workspace.searches, workspace.sizes, len(workspace.shard_sums)
    if step.kind == BEGIN:
        return START, n_shards
    if step.kind == LABEL:
        return BEGIN, 0

    if step.kind == SEARCH:
        collect_splits(searches, cache.builds[: cache.counts.n_builds], n_blocks, frontier)
        retire_builds(cache, frontier)
        step.n_parents = next_batch(frontier, step.batch_limit)
        if step.n_parents == FULL:
            return BEGIN, 0
        if step.n_parents == 0:
            return LABEL, n_shards
        n_rows = 0
        for position in range(step.n_parents):
            n_rows += sizes[frontier.batch[position]]
        return PARTITION, min(n_shards, 1 + n_rows // MIN_PARTITION_ROWS)

    if step.kind == START:
        gradient = hessian = 0.0
        for shard in range(n_shards):
            gradient += workspace.shard_sums[shard, 0]
            hessian += workspace.shard_sums[shard, 1]
        start_tree(frontier, gradient, hessian, job.key)
    for node in range(frontier.counts.n_queued, frontier.counts.n_nodes):
        sizes[node] = count_sampled_rows(workspace.row_index, node)
    if step.kind == START:
        plan_root(cache)
    else:
        plan_children(cache, frontier.nodes, frontier.batch[: step.n_parents], sizes)
    builds = cache.builds[: cache.counts.n_builds]
    plan_features(searches.chosen, builds, workspace.choice, job.features, frontier)
    return SEARCH, plan_pieces(searches, builds, sizes, n_blocks, step.n_threads)
