"""Growing a tree, on any number of threads, without leaving compiled code.

The steps are START, then SEARCH and PARTITION in turn for each batch of nodes, then LABEL. A method
supplies the search, and says which way a split sends each row.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from numba import int64

from skboost.backend.growth.frontier import Frontier, list_holders, start_tree
from skboost.backend.growth.partition import tabulate_split
from skboost.backend.growth.row_index import (
    RowIndex,
    count_sampled_rows,
    label_leaf,
    split_rows,
    start_shard,
)
from skboost.backend.records import integer_record
from skboost.backend.splits.search import Scan
from skboost.runtime.compiling.compile import Array, Record, kernel, kernel_part, read_only
from skboost.runtime.threads.task_queue import claim_task, finish_task, post_tasks, start_job

START, SEARCH, PARTITION, LABEL = range(4)
MIN_TASK_ROWS = 2048

_STEP = integer_record("kind stage n_tasks n_nodes key")


class Growth(NamedTuple):
    """One thread's view of a growing tree. The fields from `thread` on are its own.

    Attributes
    ----------
    pairs : ndarray
        `Gradients.pairs`.
    frontier : Frontier
    index : RowIndex
        The rows of each node.
    step : record
        ``n_tasks`` is what the method's plan returned, and ``stage`` what it was given.
    ones : ndarray
        Under `min_child_samples`, pairs whose sums count rows.
    thread, n_threads : int
        Its number among the threads that share the tree.
    scan : Scan
        Room for any feature.
    goes_left : ndarray of uint8
        Room for any code.
    """

    queue: Array
    pairs: Array
    leaves: Array
    frontier: Frontier
    index: RowIndex  # type: ignore[assignment]
    step: Record
    shard_sums: Array
    ones: Array
    n_threads: int
    thread: int
    scan: Scan
    goes_left: Array
    spare_rows: Array

    @classmethod
    def allocate(
        cls, frontier: Frontier, index: RowIndex, n_codes: int, n_threads: int
    ) -> list[Self]:
        """Return each thread's view, without the fields that are new for each tree."""
        blank = np.zeros(0, np.int64), read_only(np.zeros((0, 2))), np.zeros(0, np.int32)
        step, shard_sums = np.zeros(1, _STEP)[0], np.zeros((index.spans.shape[1], 2))
        shared = frontier, index, step, shard_sums
        ones = read_only(np.ones((len(index.order) * (frontier.rule.n_planes - 1), 2)))
        n_bins, views = int(frontier.features["n_bins"].max()), []
        for thread in range(n_threads):
            own = Scan.allocate(n_bins), np.zeros(n_codes, np.uint8), index.allocate_spare()
            views.append(cls._make([*blank, *shared, ones, n_threads, thread, *own]))
        return views


@kernel_part
def grow_tree(
    growth: Growth,
    workspace: Any,
    plan: Callable[[Growth, Any, int], int],
    search: Callable[[Growth, Any, int], None],
    route: Callable[[Growth, Any, int], Array],
) -> None:
    """Work on a tree until it is done. A method's kernel is one call of this.

    Parameters
    ----------
    growth : Growth
    workspace : named tuple
        The method's own, which its three steps get. Each is a `kernel_part`.
    plan : ``plan(growth, workspace, stage) -> n_tasks``
        One thread calls it at stage 0 when new nodes have their rows, and at the next stage when
        the tasks that it asked for are done. Once it has passed the best splits to `next_batch`
        or `split_leaf`, it returns 0.
    search : ``search(growth, workspace, task)``
        Does one of those tasks, on any thread.
    route : ``route(growth, workspace, node) -> codes``
        Returns an array with a code for each row of the table, and sets ``growth.goes_left`` to 1
        for the codes that the node's split sends left, else 0. `route_bins` is one.
    """
    step, sums = growth.step, growth.shard_sums
    if growth.thread == 0:
        step.kind = START
        start_job(growth.queue, len(sums))
    while True:
        task = claim_task(growth.queue, growth.thread)
        if task < 0:
            return
        if step.kind == START:
            sums[task, 0], sums[task, 1] = start_shard(
                growth.index, task, growth.pairs, growth.spare_rows
            )
        elif step.kind == SEARCH:
            search(growth, workspace, task)
        else:
            batch = growth.frontier.batch[: step.n_nodes]
            move_rows(growth, workspace, route, batch, task, step.n_tasks)
        if finish_task(growth.queue):
            step.n_tasks = 0
            if step.kind != LABEL:
                _begin_stage(growth.frontier, growth.index, step, sums)
                step.n_tasks = plan(growth, workspace, step.stage)
                if step.n_tasks == 0 and not growth.frontier.counts.is_full:
                    _plan_moves(growth.frontier, growth.index, step)
            post_tasks(growth.queue, step.n_tasks)


@kernel
def _begin_stage(frontier: Frontier, index: RowIndex, step: Record, sums: Array) -> None:
    nodes = frontier.nodes
    if step.kind == START:
        gradient = hessian = 0.0
        for shard in range(len(sums)):
            gradient += sums[shard, 0]
            hessian += sums[shard, 1]
        start_tree(frontier, gradient, hessian, step.key)
        nodes[0].n_rows = count_sampled_rows(index, 0)
    elif step.kind == PARTITION:
        for position in range(step.n_nodes):
            parent = nodes[frontier.batch[position]]
            nodes[parent.left].n_rows = count_sampled_rows(index, int64(parent.left))
            nodes[parent.left + 1].n_rows = parent.n_rows - nodes[parent.left].n_rows
        frontier.counts.n_parents = 0
    step.stage = step.stage + 1 if step.kind == SEARCH else 0
    step.kind = SEARCH


@kernel
def _plan_moves(frontier: Frontier, index: RowIndex, step: Record) -> None:
    step.kind, step.n_nodes, n_rows = PARTITION, frontier.counts.n_parents, 0
    for position in range(step.n_nodes):
        n_rows += frontier.nodes[frontier.batch[position]].n_rows
    if step.n_nodes == 0:
        step.kind, step.n_nodes = LABEL, list_holders(frontier, frontier.batch)
        n_rows = len(index.order)
    n_shards = index.spans.shape[1]
    step.n_tasks = min(1 + n_rows // MIN_TASK_ROWS, n_shards if n_shards > 1 else step.n_nodes)


@kernel_part
def move_rows(
    growth: Growth,
    workspace: Any,
    route: Callable[[Growth, Any, int], Array],
    batch: Array,
    task: int,
    n_tasks: int,
) -> None:
    """Move the rows of some nodes to their children if they are `partitioned`, else label them.

    Tasks divide the shards between them, or the nodes if there is only one shard.
    """
    index, nodes, goes_left = growth.index, growth.frontier.nodes, growth.goes_left
    n_shards = index.spans.shape[1]
    n_groups = min(n_tasks, n_shards)
    first, group = divmod(task, n_groups)
    shards = n_shards * group // n_groups, n_shards * (group + 1) // n_groups
    for position in range(first, len(batch), n_tasks // n_groups):
        node = int64(batch[position])
        if nodes[node].partitioned or nodes[node].accepted:
            codes, spare = route(growth, workspace, node), growth.spare_rows
            split_rows(index, shards, nodes, node, codes, goes_left, spare, growth.leaves)
        else:
            label_leaf(index, shards, node, nodes[node].position, growth.leaves)


@kernel_part
def route_bins(growth: Growth, workspace: Any, node: int) -> Array:
    """The `route` of `grow_tree` for a workspace that has a `BinnedTable` in its field `table`."""
    table, frontier = workspace.table, growth.frontier
    source = tabulate_split(table, frontier.features, frontier.splits, node, growth.goes_left)
    return table.by_feature[source]
