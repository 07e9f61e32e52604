"""The Python side of `grow_tree`: memory, and which threads grow which trees."""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from skboost.backend.binning.bins import Bins
from skboost.backend.contract import Gradients, Grower, GrownTree, Sample, TreeParams
from skboost.backend.growth.driver import START, Growth
from skboost.backend.growth.finish import finish_tree, grow_with_room
from skboost.backend.growth.frontier import Frontier
from skboost.backend.growth.row_index import RowIndex, count_shards
from skboost.model.tree import Tree
from skboost.runtime.compile import Array, pin_types, read_only
from skboost.runtime.task_queue import share_tasks
from skboost.runtime.threads import map_tasks

_INITIAL_NODES = 1024
# With less of a round's work than this, a thread costs more than it gives.
_CELLS_PER_LONE_THREAD = 2**15

_Room = tuple[list[Growth], Any]
"""The memory for one tree: each thread's view of it, and the method's workspace."""


@dataclasses.dataclass(kw_only=True, eq=False)
class CompiledGrower(Grower):
    """Grows trees with a kernel that calls `grow_tree`.

    Parameters
    ----------
    kernel : kernel
        Each thread calls ``kernel(growth, workspace)`` once for each tree.
    allocate : callable
        ``allocate(growth, n_workspaces)`` returns a workspace for that frontier and number of
        threads, with the same types at each call. `n_workspaces` are in use together, so a limit
        on memory is theirs to divide.
    bins : Bins
        The bins that splits refer to.
    params : TreeParams
    n_rows : int
    n_codes : int
        The codes that the kernel's `route` returns are below it.
    threads_per_tree : int
        The most threads that are worth sharing one tree.
    side_by_side : bool
        Whether threads may grow a tree each, in a workspace each.
    sharded : bool
        Whether `route` may be called for one node by several threads at once.
    """

    kernel: Callable[[Growth, Any], None]
    allocate: Callable[[Growth, int], Any]
    bins: Bins
    params: TreeParams
    n_rows: int
    n_codes: int
    threads_per_tree: int
    side_by_side: bool = True
    sharded: bool = True

    def __post_init__(self) -> None:
        self._run = pin_types(self.kernel)
        self._n_threads = max(1, min(self.params.n_threads, self.threads_per_tree))
        self._idle: dict[int, list[_Room]] = defaultdict(list)

    def grow(self, gradients: Gradients, sample: Sample) -> GrownTree:
        """Grow one tree."""
        return self._grow(gradients, sample, self._n_threads, 1)

    def grow_round(
        self, gradients: Sequence[Gradients], samples: Sequence[Sample]
    ) -> list[GrownTree]:
        """Give each thread whole trees, which need no waiting, and share those that are left."""
        n_trees, n_cells = len(samples), self.n_rows * len(self.bins.features)
        n_at_once = min(self.params.n_threads, n_trees * n_cells // _CELLS_PER_LONE_THREAD)
        n_lone = n_trees if self._n_threads == 1 else n_trees - n_trees % max(n_at_once, 1)
        n_at_once = min(n_at_once, n_lone)
        if n_at_once <= 1 or not self.side_by_side:
            return super().grow_round(gradients, samples)
        n_workspaces = n_at_once + (n_lone < n_trees)

        def grow(output: int) -> GrownTree:
            n_threads = 1 if output < n_lone else self._n_threads
            return self._grow(gradients[output], samples[output], n_threads, n_workspaces)

        return map_tasks(grow, n_lone, n_at_once) + list(map(grow, range(n_lone, n_trees)))

    def for_params(self, params: TreeParams) -> Self:
        """Return a grower that shares this one's table."""
        return dataclasses.replace(self, params=params)

    def close(self) -> None:
        """Free the workspaces."""
        self._idle.clear()

    def _make_room(self, n_nodes: int, n_threads: int, n_workspaces: int) -> _Room:
        n_shards = count_shards(self.n_rows, n_threads) if self.sharded else 1
        index = RowIndex.allocate(self.n_rows, n_shards, n_nodes)
        frontier = Frontier.allocate(self.params, self.bins, n_nodes)
        views = Growth.allocate(frontier, index, self.n_codes, n_threads)
        return views, self.allocate(views[0], n_workspaces)

    def _grow(
        self, gradients: Gradients, sample: Sample, n_threads: int, n_workspaces: int
    ) -> GrownTree:
        pairs = read_only(np.ascontiguousarray(gradients.pairs, np.float64))
        shape, leaves = (self.n_rows, len(self.bins.features)), np.empty(self.n_rows, np.int32)
        if pairs.shape != (self.n_rows, 2) or np.shape(sample.features) != shape[1:]:
            raise ValueError(
                f"Gradients of shape {pairs.shape} and sampled features of shape "
                f"{np.shape(sample.features)} do not fit a table of shape {shape}."
            )
        try:
            views, workspace = self._idle[n_threads].pop()
        except IndexError:
            views, workspace = self._make_room(_INITIAL_NODES, n_threads, n_workspaces)

        def enlarge(n_nodes: int) -> None:
            nonlocal views, workspace
            views, workspace = self._make_room(n_nodes, n_threads, n_workspaces)

        def work(queue: Array, thread: int) -> None:
            self._run(Growth(queue, pairs, int(sample.key), leaves, *views[thread][4:]), workspace)

        def grow() -> Tree:
            growth = views[0]
            growth.step["kind"], growth.frontier.in_tree[:] = START, sample.features
            share_tasks(work, len(growth.shard_sums), n_threads)
            return finish_tree(growth.frontier, self.bins)

        tree = grow_with_room(grow, enlarge)
        # A workspace that an error left in the middle of a tree never gets here.
        self._idle[n_threads].append((views, workspace))
        return GrownTree(tree, leaves)
