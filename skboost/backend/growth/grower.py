"""The Python side of `grow_tree`: memory, and which threads grow which trees."""

import contextlib
import dataclasses
import functools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

import numpy as np

from skboost.backend.binning.bins import Bins
from skboost.backend.contract import Gradients, Grower, GrownTree, Sample, TreeParams
from skboost.backend.growth.driver import Growth
from skboost.backend.growth.finish import finish_tree, grow_with_room
from skboost.backend.growth.frontier import Frontier
from skboost.backend.growth.row_index import RowIndex, count_shards
from skboost.backend.growth.stretch import Course, Stretch
from skboost.model.tree import Tree
from skboost.runtime.compiling.compile import Array, pin_types, read_only
from skboost.runtime.threads.pool import map_tasks
from skboost.runtime.threads.task_queue import Crew

_INITIAL_NODES = 1024
# With less of a round's work than this, a thread costs more than it gives.
_CELLS_PER_LONE_THREAD = 2**15

# A thread that is still awake from the last tree pays on this many times less work.
_AWAKE_ADVANTAGE = 8
# A taller table's trees hide the wait for a thread, and its gradients need the cores in between.
_MOST_ROWS_AWAKE = 100_000
# The most for a stretch, in units of `threads_per_tree`. Larger trees hide the time in Python.
_STRETCH_WORK = 128
# Up to this, Python would take longer over a tree than a thread of its own does.
_TINY_TREE = 0.5


class _Room:
    """The memory for one tree, and the threads that grow trees in it."""

    # The gradients that the crew has as its arguments, if they may serve for the next tree too.
    _pairs: Array | None
    _leaves: Array

    def __init__(self, grower: "CompiledGrower", n_threads: int, n_workspaces: int) -> None:
        # The grower is not kept, so that no cycle holds on to the table.
        self._run, self._allocate, self._params = grower._run, grower.allocate, grower.params
        self._bins, self._n_rows, self._n_codes = grower.bins, grower.n_rows, grower.n_codes
        self._n_shards = count_shards(grower.n_rows, n_threads) if grower.sharded else 1
        self._n_threads, self._n_workspaces = n_threads, n_workspaces
        self.crew = Crew()
        self._enlarge(_INITIAL_NODES)

    def grow(self, gradients: Gradients, sample: Sample, n_woken: int) -> GrownTree:
        """Grow one tree."""

        def attempt() -> Tree:
            if gradients.pairs is not self._pairs:
                self._bind(gradients.pairs)
            self._step["key"], self._frontier.in_tree[:] = sample.key, sample.features
            self.crew.run(n_woken)
            return finish_tree(self._frontier, self._bins)

        if np.shape(sample.features) != self._frontier.in_tree.shape:
            raise self._refuse("Sampled features", sample.features)
        tree = grow_with_room(attempt, self._enlarge)
        if self._pairs is not None:
            return GrownTree(tree, self._leaves.copy())
        self.crew.dismiss()
        grown = GrownTree(tree, self._leaves)
        self.crew, self._leaves = Crew(), np.zeros(0, np.int32)
        return grown

    def grow_stretch(self, course: Course) -> list[list[Tree]]:
        """Grow the trees of some rounds, or of the first few of them."""
        stretch = self._views[0].stretch.set_out(course, self._bins, self._frontier, self._n_shards)
        self._pairs = None
        self._hand_out(stretch.pairs[-1].reshape(-1, 2), stretch)
        self.crew.run(self._n_threads)
        self.crew.dismiss()
        return stretch.list_rounds()

    def _enlarge(self, n_nodes: int) -> None:
        self._frontier = Frontier.allocate(self._params, self._bins, n_nodes)
        index = RowIndex.allocate(self._n_rows, self._n_shards, n_nodes)
        self._views = Growth.allocate(self._frontier, index, self._n_codes, self._n_threads)
        self._workspace = self._allocate(self._views[0], self._n_workspaces)
        self._step, self._pairs = self._views[0].step, None

    def _bind(self, given: Any) -> None:
        """Give the threads gradients, which serve for as long as they stay in place."""
        pairs = np.ascontiguousarray(given, np.float64)
        if pairs.shape != (self._n_rows, 2):
            raise self._refuse("Gradients", pairs)
        self._pairs = given if pairs is given and len(pairs) <= _MOST_ROWS_AWAKE else None
        self._hand_out(pairs, self._views[0].stretch)

    def _hand_out(self, pairs: Array, stretch: Stretch) -> None:
        self.crew.dismiss()
        self.crew, self._leaves = Crew(self._n_threads), np.empty(len(pairs), np.int32)
        queue, pairs = self.crew.queue, read_only(pairs)
        for view in self._views:
            growth = view._replace(queue=queue, pairs=pairs, leaves=self._leaves, stretch=stretch)
            self.crew.work.append(functools.partial(self._run, growth, self._workspace))

    def _refuse(self, name: str, array: Any) -> ValueError:
        shape = self._n_rows, len(self._bins.features)
        return ValueError(f"{name} of shape {np.shape(array)} do not fit a table of shape {shape}.")


@dataclasses.dataclass(kw_only=True, eq=False)
class CompiledGrower(Grower):
    """Grows trees with a kernel that calls `grow_tree`.

    Parameters
    ----------
    kernel : kernel
        Each thread calls ``kernel(growth, workspace)`` once for a tree, or for several in a row.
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
    threads_per_tree : float
        How many threads are worth waking for one tree. It may be a fraction, since threads that
        are still awake from the last tree pay much sooner.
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
    threads_per_tree: float
    side_by_side: bool = True
    sharded: bool = True

    def __post_init__(self) -> None:
        self._run = pin_types(self.kernel)
        most, worth = self.params.n_threads, self.threads_per_tree
        self._n_threads = self._n_awake = max(1, min(most, int(worth)))
        if self.n_rows <= _MOST_ROWS_AWAKE:
            self._n_awake = max(1, min(most, int(worth * _AWAKE_ADVANTAGE)))
        self._idle: dict[int, list[_Room]] = defaultdict(list)

    def grow(self, gradients: Gradients, sample: Sample) -> GrownTree:
        """Grow one tree."""
        return self._grow(gradients, sample, self._n_awake, 1)

    def grow_round(
        self, gradients: Sequence[Gradients], samples: Sequence[Sample]
    ) -> list[GrownTree]:
        """Give each thread whole trees, which need no waiting, and share those that are left."""
        if len(samples) == 1:
            return [self.grow(gradients[0], samples[0])]
        n_trees, n_cells = len(samples), self.n_rows * len(self.bins.features)
        n_at_once = min(self.params.n_threads, n_trees * n_cells // _CELLS_PER_LONE_THREAD)
        n_lone = n_trees if self._n_threads == 1 else n_trees - n_trees % max(n_at_once, 1)
        n_at_once = min(n_at_once, n_lone)
        if n_at_once <= 1 or not self.side_by_side:
            outputs = zip(gradients, samples, strict=True)
            return [self._grow(*output, self._n_threads, 1) for output in outputs]
        n_workspaces = n_at_once + (n_lone < n_trees)

        def grow(output: int) -> GrownTree:
            n_threads = 1 if output < n_lone else self._n_threads
            return self._grow(gradients[output], samples[output], n_threads, n_workspaces)

        return map_tasks(grow, n_lone, n_at_once) + list(map(grow, range(n_lone, n_trees)))

    def longest_stretch(self, trees_per_round: int) -> int:
        """Return the most rounds to ask of `grow_stretch`, or 0 where it would not pay."""
        is_shared = trees_per_round > 1 and self.params.n_threads > 1 and self.side_by_side
        if self.n_rows > _MOST_ROWS_AWAKE or (is_shared and self.threads_per_tree > _TINY_TREE):
            return 0
        return int(_STRETCH_WORK / max(self.threads_per_tree, _TINY_TREE) / trees_per_round)

    def grow_stretch(self, course: Course) -> list[list[Tree]]:
        """Run some rounds in one compiled call, and return their trees. It may run fewer."""
        with self._borrow_room(self._n_awake, 1) as room:
            return room.grow_stretch(course)

    def for_params(self, params: TreeParams) -> Self:
        """Return a grower that shares this one's table."""
        return dataclasses.replace(self, params=params)

    def close(self) -> None:
        """Free the workspaces."""
        for rooms in self._idle.values():
            for room in rooms:
                room.crew.dismiss()
        self._idle.clear()

    def _grow(
        self, gradients: Gradients, sample: Sample, n_threads: int, n_workspaces: int
    ) -> GrownTree:
        with self._borrow_room(n_threads, n_workspaces) as room:
            return room.grow(gradients, sample, min(n_threads, self._n_threads))

    @contextlib.contextmanager
    def _borrow_room(self, n_threads: int, n_workspaces: int) -> Iterator[_Room]:
        try:
            room = self._idle[n_threads].pop()
        except IndexError:
            room = _Room(self, n_threads, n_workspaces)
        yield room
        # A room that an error left in the middle of a tree never gets here.
        self._idle[n_threads].append(room)
