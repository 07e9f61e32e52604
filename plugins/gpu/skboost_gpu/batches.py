"""Trees of any shape: the host chooses each batch of nodes, and waits for their best splits."""

import functools
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from skboost.backend import Array, GrownTree, Sample, TreeParams
from skboost.backend.toolkit import (
    BatchPlanner,
    Record,
    Splits,
    grow_with_room,
    inline_kernel,
    kernel,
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
        return self._planner.n_evictions

    def grow(self, trees: Iterable[tuple[Steps, Sample]]) -> Iterator[GrownTree]:
        """Grow a tree for each output. Their leaves are `Routes`."""
        for steps, sample in trees:
            yield grow_with_room(functools.partial(self._grow, steps, sample), self._enlarge)

    def _make_room(self, n_nodes: int) -> None:
        device, params, budget = self._device, self._params, self._budget
        n_parents = max(1, min(budget.n_parents, n_nodes // 4))
        self._planner = BatchPlanner(
            params,
            self._table.bins,
            n_nodes=n_nodes,
            batch_limit=n_parents,
            n_cached=budget.n_cached,
        )
        room = Room(n_nodes, n_parents, self._planner.n_slots)
        self._work = work = Workspace(device, self._table, params, room)
        self._recordings: dict[tuple[Buffer, int], Callable[[], None]] = {}
        self._openings = np.zeros(n_parents, DTYPES["Opening"])
        self._nodes = device.pin(work.nodes.part(0, 2 * n_parents))
        self._left_bins = device.pin(work.left_bins.part(0, 2 * n_parents * work.n_words))

    def _enlarge(self, n_nodes: int) -> None:
        self._work.free()
        self._make_room(n_nodes)

    def _grow(self, steps: Steps, sample: Sample) -> GrownTree:
        planner, frontier, nodes = self._planner, self._planner.frontier, self._nodes
        planner.plan_root()
        self._work.start_tree(steps, sample, planner.node_slots[0])
        self._search(steps.pairs, 0, 1)
        planner.start_tree(nodes["sum_gradient"][0], nodes["sum_hessian"][0], sample)
        _read_splits(nodes, self._left_bins, 0, 1, frontier.splits)
        while len(parents := planner.next_batch()):
            # A batch's children are the frontier's newest nodes.
            n_children = 2 * len(parents)
            first_child = int(frontier.counts["n_nodes"]) - n_children
            openings = self._openings[: len(parents)]
            _write_openings(parents, planner.builds, first_child, openings)
            self._work.open_batch(openings, first_child)
            self._search(steps.pairs, first_child, n_children)
            _read_splits(nodes, self._left_bins, first_child, n_children, frontier.splits)
        return GrownTree(planner.finish_tree(), Routes.of(frontier))

    def _search(self, pairs: Buffer, first_node: int, n_nodes: int) -> None:
        """Search the batch at hand, and fetch its nodes."""
        device, work = self._device, self._work
        # Round up to a power of two, so that a fit records few CUDA graphs. The root has no parent.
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
    for index in range(len(parents)):
        opening = openings[index]
        opening.parent = parents[index]
        opening.left_slot = opening.right_slot = opening.heir = NONE
    for index in range(len(builds)):
        build = builds[index]
        opening, side = openings[(build.node - first_child) // 2], (build.node - first_child) % 2
        _set_slot(opening, side, build.slot)
        if build.sibling >= 0:
            opening.heir = 1 - side
            _set_slot(opening, 1 - side, build.sibling_slot)


@inline_kernel
def _set_slot(opening: Record, side: int, slot: int) -> None:
    if side == 0:
        opening.left_slot = slot
    else:
        opening.right_slot = slot


@kernel
def _read_splits(
    grown: Array, left_bins: Array, first_node: int, n_nodes: int, splits: Splits
) -> None:
    for index in range(n_nodes):
        read_split(grown, left_bins, index, splits, first_node + index)
