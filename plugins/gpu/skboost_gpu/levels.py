"""Depthwise trees, which the device grows from root to leaves without the host."""

import itertools
from collections.abc import Callable, Iterable, Iterator

from skboost.backend import Array, GrownTree, Sample, TreeParams
from skboost.backend.toolkit import BatchPlanner, Frontier, kernel, pin_types, split_leaf
from skboost_gpu.arguments import Buffer
from skboost_gpu.binning import BinnedTable
from skboost_gpu.device import STAGE_BYTES, Device, Launch
from skboost_gpu.leaves import Routes
from skboost_gpu.records import read_split
from skboost_gpu.source import NONE
from skboost_gpu.workspace import Budget, Room, Steps, Workspace


def grows_by_levels(params: TreeParams, budget: Budget) -> bool:
    """Say whether every node that has a split is to be split, and each level fits in a batch."""
    return (
        params.grow_policy == "depthwise"
        and 0 < params.max_depth <= budget.n_parents.bit_length() + 1
        and not 0 < params.max_leaves < 2**params.max_depth
    )


class LevelGrowth:
    """Queues each tree as one launch, and waits once for a round's trees."""

    def __init__(self, device: Device, table: BinnedTable, params: TreeParams) -> None:
        self._device, self._depth = device, params.max_depth
        # The device holds only nodes that are searched, so not those of the last level.
        n_nodes, n_parents = 2**self._depth - 1, 2 ** max(0, self._depth - 2)
        self._work = work = Workspace(
            device, table, params, Room(n_nodes, n_parents, 2 * n_parents)
        )
        # These buffers are copied to the host whole, even if a tree leaves parts unwritten.
        device.clear(work.nodes)
        device.clear(work.left_bins)
        room = {"n_nodes": 2 * n_nodes + 1, "batch_limit": 1, "n_cached": 0}
        self._planner = BatchPlanner(params, table.bins, **room)
        self._repeat_splits = pin_types(_repeat_splits)
        self._recordings: dict[Buffer, Callable[[], None]] = {}
        self._copies: list[tuple[Array, Array]] = []
        self._trees_per_wait = max(1, STAGE_BYTES // (work.nodes.nbytes + work.left_bins.nbytes))

    def grow(self, trees: Iterable[tuple[Steps, Sample]]) -> Iterator[GrownTree]:
        """Grow a tree for each output. Their leaves are `Routes`."""
        planner, trees = self._planner, iter(trees)
        while queued := [
            (sample, *self._queue_tree(index, steps, sample))
            for index, (steps, sample) in enumerate(itertools.islice(trees, self._trees_per_wait))
        ]:
            self._device.wait()
            for sample, nodes, left_bins in queued:
                planner.start_tree(nodes["sum_gradient"][0], nodes["sum_hessian"][0], sample)
                self._repeat_splits(nodes, left_bins, planner.frontier)
                yield GrownTree(planner.finish_tree(), Routes.of(planner.frontier))

    def _queue_tree(self, index: int, steps: Steps, sample: Sample) -> tuple[Array, Array]:
        """Return the arrays that will hold the tree's nodes and left bins after the next wait."""
        device, work = self._device, self._work
        if steps.pairs not in self._recordings:
            self._recordings[steps.pairs] = device.record(self._list_launches(steps.pairs))
        if index == len(self._copies):
            self._copies.append((device.pin(work.nodes), device.pin(work.left_bins)))
        work.start_tree(steps, sample, root_slot=0)
        self._recordings[steps.pairs]()
        nodes, left_bins = self._copies[index]
        device.fetch(work.nodes, nodes)
        device.fetch(work.left_bins, left_bins)
        return nodes, left_bins

    def _list_launches(self, pairs: Buffer) -> Iterator[Launch]:
        yield from self._work.search_root(pairs)
        for depth in range(self._depth - 1):
            yield self._work.open_level()
            yield from self._work.search_children(pairs, 2**depth)


@kernel
def _repeat_splits(grown: Array, left_bins: Array, frontier: Frontier) -> None:
    """Repeat the device's splits in its order, which gives each node the number it has there."""
    for node in range(len(grown)):
        if node == frontier.counts.n_nodes:
            break
        if frontier.nodes[node].searchable and grown[node].split.feature != NONE:
            read_split(grown, left_bins, node, frontier.splits, node)
            split_leaf(frontier, node, True)
