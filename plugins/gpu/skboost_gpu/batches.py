"""Trees of any shape: the host chooses each batch of nodes, and waits for their best splits."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from skboost.backend import (
    FULL,
    Array,
    Frontier,
    GrownTree,
    HistogramCache,
    Sample,
    Splits,
    TreeParams,
    finish_tree,
    kernel,
    next_batch,
    plan_children,
    plan_root,
    retire_builds,
    start_tree,
)
from skboost_gpu.arguments import Buffer
from skboost_gpu.binning import BinnedTable
from skboost_gpu.device import Device
from skboost_gpu.leaves import Routes
from skboost_gpu.records import read_split
from skboost_gpu.source import DTYPES, NONE
from skboost_gpu.workspace import Budget, Room, Steps, Workspace

INITIAL_NODES = 2048


def _count_initial_nodes(params: TreeParams, n_rows: int) -> int:
    """Return room for a full tree within the fit's limits, if that is small."""
    # Under max_leaves, some nodes are opened ahead of their turn and in vain.
    n_leaves = min(n_rows, 2 * params.max_leaves or n_rows, 2 ** min(params.max_depth or 32, 32))
    return min(2 * n_leaves + 2, INITIAL_NODES)


class BatchGrowth:
    """Follows the core's growth policy. Its memory follows the nodes, never 2 ** depth."""

    def __init__(
        self, device: Device, table: BinnedTable, params: TreeParams, budget: Budget
    ) -> None:
        self._device, self._table, self._params, self._budget = device, table, params, budget
        self._make_room(_count_initial_nodes(params, table.layout.n_rows))

    @property
    def n_evictions(self) -> int:
        """How many histograms the present cache has dropped for lack of room."""
        return int(self._cache.counts["n_evictions"])

    def grow(self, trees: Iterable[tuple[Steps, Sample]]) -> Iterator[GrownTree]:
        """Grow a tree for each output. Their leaves are `Routes`."""
        for steps, sample in trees:
            while not self._try_to_grow(steps, sample):
                self._work.free()
                self._make_room(4 * len(self._frontier.nodes))
            yield GrownTree(
                finish_tree(self._frontier, self._table.bins), Routes.of(self._frontier)
            )

    def _make_room(self, n_nodes: int) -> None:
        device, params, budget = self._device, self._params, self._budget
        self._limit = n_parents = max(1, min(budget.n_parents, n_nodes // 4))
        self._frontier = Frontier.allocate(params, self._table.bins, n_nodes)
        self._cache = HistogramCache.allocate(budget.n_cached, n_parents, n_nodes)
        self._sizes = np.zeros(n_nodes, np.int64)
        room = Room(n_nodes, n_parents, self._cache.n_slots)
        self._work = work = Workspace(device, self._table, params, room)
        self._recordings: dict[tuple[Buffer, int], Callable[[], None]] = {}
        self._openings = np.zeros(n_parents, DTYPES["Opening"])
        self._nodes = device.pin(work.nodes.part(0, 2 * n_parents))
        self._left_bins = device.pin(work.left_bins.part(0, 2 * n_parents * work.n_words))

    def _try_to_grow(self, steps: Steps, sample: Sample) -> bool:
        frontier, cache = self._frontier, self._cache
        plan_root(cache)
        self._work.start_tree(steps, sample, cache.node_slots[0])
        self._search(steps.pairs, 0, 1)
        root = self._nodes[0]
        start_tree(frontier, root["sum_gradient"], root["sum_hessian"], sample.key)
        _read_splits(self._nodes, self._left_bins, 0, 1, frontier.splits)
        retire_builds(cache, frontier)
        while (n_parents := next_batch(frontier, self._limit)) > 0:
            parents = frontier.batch[:n_parents]
            # A batch's children are the frontier's newest nodes.
            first_child = int(frontier.counts["n_nodes"]) - 2 * n_parents
            plan_children(cache, frontier.nodes, parents, self._sizes)
            openings = self._openings[: len(parents)]
            builds = cache.builds[: cache.counts["n_builds"]]
            _write_openings(parents, builds, first_child, openings)
            self._work.open_batch(openings, first_child)
            self._search(steps.pairs, first_child, 2 * len(parents))
            _read_splits(self._nodes, self._left_bins, first_child, 2 * n_parents, frontier.splits)
            retire_builds(cache, frontier)
        return n_parents != FULL

    def _search(self, pairs: Buffer, first_node: int, n_nodes: int) -> None:
        """Search the batch at hand, and fetch its nodes."""
        device, work = self._device, self._work
        # Rounded up to a power of two, so that a fit makes few recordings. The root has no parent.
        n_parents = (1 << (n_nodes - 1).bit_length()) // 2
        if (pairs, n_parents) not in self._recordings:
            launches = (
                work.search_children(pairs, n_parents) if n_parents else work.search_root(pairs)
            )
            self._recordings[pairs, n_parents] = device.record(launches)
        self._recordings[pairs, n_parents]()
        device.fetch(work.nodes.part(first_node, n_nodes), self._nodes)
        words = work.left_bins.part(first_node * work.n_words, n_nodes * work.n_words)
        device.fetch(words, self._left_bins)
        device.wait()


@kernel
def _write_openings(parents: Array, builds: Array, first_child: int, openings: Array) -> None:
    """Describe a batch. Of two children that a subtraction serves, `builds` has the left."""
    for index in range(len(parents)):
        opening = openings[index]
        opening.parent, opening.subtracts = parents[index], False
        opening.left_slot = opening.right_slot = NONE
    for index in range(len(builds)):
        build = builds[index]
        opening = openings[(build.node - first_child) // 2]
        if (build.node - first_child) % 2 == 0:
            opening.left_slot = build.slot
        else:
            opening.right_slot = build.slot
        if build.sibling >= 0:
            opening.right_slot, opening.subtracts = build.sibling_slot, True


@kernel
def _read_splits(
    grown: Array, left_bins: Array, first_node: int, n_nodes: int, splits: Splits
) -> None:
    for index in range(n_nodes):
        read_split(grown, left_bins, index, splits, first_node + index)
