"""The Python side of `grow_tree`: memory, and which threads grow which trees."""

import contextlib
import dataclasses
import functools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from skboost.backend.binning.bins import Bins
from skboost.backend.contract import Gradients, Grower, GrownTree, Sample, TreeParams
from skboost.backend.growth.driver import Growth
from skboost.backend.growth.finish import finish_tree, grow_with_room, write_categories, write_nodes
from skboost.backend.growth.frontier import Frontier
from skboost.backend.growth.row_index import RowIndex, count_shards
from skboost.model.tree import Tree
from skboost.runtime.compiling.calls import call_kernel
from skboost.runtime.compiling.compile import (
    Array,
    find_address,
    inline_kernel,
    pin_types,
    read_only,
)
from skboost.runtime.threads.pool import map_tasks
from skboost.runtime.threads.task_queue import Team

_INITIAL_NODES = 1024
# The least work, in cells of the table, for which a thread grows a round's trees on its own.
_CELLS_PER_LONE_THREAD = 2**15

# A thread that is still polling after the last tree is worth using for this many times less work
# than one that must be woken.
_AWAKE_ADVANTAGE = 8
# On a taller table, threads do not poll between trees: waking them costs little beside a tree, and
# the gradients need their cores.
_MOST_ROWS_AWAKE = 100_000
# The most trees for one compiled call, in units of `threads_per_tree`. Beside trees that large, the
# time spent in Python does not matter.
_WORK_PER_CALL = 128
# For trees this small, compiled rounds are quicker than a thread for each output.
_TINY_TREE = 0.5
# A generous estimate of a workspace's memory, for each unit of `threads_per_tree`.
_BYTES_PER_THREAD = 2**21


class TreeCall(NamedTuple):
    """One thread's call of a tree method's kernel, for another kernel to make."""

    address: int
    growth: Growth
    workspace: Any
    bins: Bins


@inline_kernel
def grow_by_call(call: TreeCall, key: int, features: Array) -> bool:
    """Grow the tree of a `Sample`, on thread 0, and say whether the frontier had room for it."""
    call.growth.step.key = key
    for feature in range(len(features)):
        call.growth.frontier.in_tree[feature] = features[feature]
    help_by_call(call)
    return not call.growth.frontier.counts.is_full


@inline_kernel
def help_by_call(call: TreeCall) -> None:
    """Work on the tree that thread 0 is growing, until it is done."""
    call_kernel(call.address, (call.growth, call.workspace))


@inline_kernel
def write_tree(call: TreeCall, nodes: Array, words: Array) -> int:
    """Write the finished tree into zeroed arrays, and return the number of its category words."""
    frontier = call.growth.frontier
    grown = frontier.nodes[: frontier.counts.n_nodes]
    n_words = write_nodes(grown, frontier.splits.records, call.bins, nodes)
    if n_words > 0:
        write_categories(grown, frontier.splits, call.bins, nodes, words)
    return n_words


class _TreeSpace:
    """The memory for one tree, and the threads that grow trees in it."""

    # The array that the team reads its gradients from. It is None unless the next tree can reuse
    # the team.
    _pairs: Array | None
    _leaves: Array
    # Empty unless the team is one of compiled rounds.
    _calls: list[TreeCall]

    def __init__(self, grower: "CompiledGrower", n_threads: int, n_workspaces: int) -> None:
        # Keep no reference to the grower: that cycle would delay freeing the table.
        self._run, self._allocate, self._params = grower._run, grower.allocate, grower.params
        self._bins, self._n_rows, self._n_codes = grower.bins, grower.n_rows, grower.n_codes
        self._n_shards = count_shards(grower.n_rows, n_threads) if grower.sharded else 1
        self._n_threads, self._n_workspaces = n_threads, n_workspaces
        self.team = Team()
        self._enlarge(_INITIAL_NODES)

    def grow(self, gradients: Gradients, sample: Sample, n_woken: int) -> GrownTree:
        """Grow one tree."""

        def attempt() -> Tree:
            if gradients.pairs is not self._pairs or self._calls:
                self._bind(gradients.pairs)
            self._step["key"], self._frontier.in_tree[:] = sample.key, sample.features
            self.team.run(n_woken)
            return finish_tree(self._frontier, self._bins)

        if np.shape(sample.features) != self._frontier.in_tree.shape:
            raise self._refuse("Sampled features", sample.features)
        tree = grow_with_room(attempt, self._enlarge)
        if self._pairs is not None:
            return GrownTree(tree, self._leaves.copy())
        self.team.dismiss()
        grown = GrownTree(tree, self._leaves)
        self.team, self._leaves = Team(), np.zeros(0, np.int32)
        return grown

    def list_calls(self, kernel: Callable[..., None], pairs: Array) -> list[TreeCall]:
        """Have a team with a queue to spare, and return its threads' calls of the kernel."""
        if pairs is not self._pairs or not self._calls:
            views, self._pairs = self._start_team(pairs, n_queues=2), pairs
            address = find_address(kernel, views[0], self._workspace)
            self._calls = [TreeCall(address, view, self._workspace, self._bins) for view in views]
        return self._calls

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
        views = self._start_team(pairs, n_queues=1)
        self.team.work = [functools.partial(self._run, view, self._workspace) for view in views]

    def _start_team(self, pairs: Array, n_queues: int) -> list[Growth]:
        self.team.dismiss()
        self._calls = []
        self.team, self._leaves = Team(self._n_threads, n_queues), np.empty(len(pairs), np.int32)
        fields = {"queue": self.team.queue, "pairs": read_only(pairs), "leaves": self._leaves}
        return [view._replace(**fields) for view in self._views]

    def _refuse(self, name: str, array: Any) -> ValueError:
        shape = self._n_rows, len(self._bins.features)
        return ValueError(f"{name} of shape {np.shape(array)} do not fit a table of shape {shape}.")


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

    _is_wrapped = False

    def __init_subclass__(cls) -> None:
        # Compiled rounds call the kernel, and would bypass these overrides.
        cls._is_wrapped |= not {"grow", "grow_round"}.isdisjoint(vars(cls))

    def __post_init__(self) -> None:
        self._run = pin_types(self.kernel)
        if self.side_by_side and not self._is_wrapped:
            self.parallel_run_bytes = int(self.threads_per_tree * _BYTES_PER_THREAD)
        most, worth = self.params.n_threads, self.threads_per_tree
        self._n_threads = self._n_awake = max(1, min(most, int(worth)))
        if self.n_rows <= _MOST_ROWS_AWAKE:
            self._n_awake = max(1, min(most, int(worth * _AWAKE_ADVANTAGE)))
        self._spaces: list[_TreeSpace] = []
        self._idle: dict[int, list[_TreeSpace]] = defaultdict(list)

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

    def count_rounds_per_call(self, trees_per_round: int) -> int:
        """Return the most rounds to grow under `lend_threads`, or 0 where that would not pay."""
        is_shared = trees_per_round > 1 and self.params.n_threads > 1 and self.side_by_side
        has_better_use_of_threads = is_shared and self.threads_per_tree > _TINY_TREE
        if self._is_wrapped or self.n_rows > _MOST_ROWS_AWAKE or has_better_use_of_threads:
            return 0
        return int(_WORK_PER_CALL / max(self.threads_per_tree, _TINY_TREE) / trees_per_round)

    @contextlib.contextmanager
    def lend_threads(self, pairs: Array) -> Iterator[tuple[Team, list[TreeCall]]]:
        """Provide the means for a kernel to grow trees from whatever `pairs` holds at the time.

        The trees use the team's first queue, and its second is free for that kernel's own jobs.
        """
        with self._borrow(self._n_awake, 1) as space:
            calls = space.list_calls(self.kernel, pairs)
            yield space.team, calls
            space.team.dismiss()
            space.team.work = []

    def for_params(self, params: TreeParams) -> Self:
        """Return a grower that shares this one's table."""
        return dataclasses.replace(self, params=params)

    def close(self) -> None:
        """Free the workspaces, and the threads of any that an error or Ctrl-C left in use."""
        self._idle.clear()
        while self._spaces:
            self._spaces.pop().team.dismiss()

    def _grow(
        self, gradients: Gradients, sample: Sample, n_threads: int, n_workspaces: int
    ) -> GrownTree:
        with self._borrow(n_threads, n_workspaces) as space:
            return space.grow(gradients, sample, min(n_threads, self._n_threads))

    @contextlib.contextmanager
    def _borrow(self, n_threads: int, n_workspaces: int) -> Iterator[_TreeSpace]:
        try:
            space = self._idle[n_threads].pop()
        except IndexError:
            space = _TreeSpace(self, n_threads, n_workspaces)
            self._spaces.append(space)
        yield space
        # After an error this line is skipped, so a half-grown tree is never reused.
        self._idle[n_threads].append(space)
