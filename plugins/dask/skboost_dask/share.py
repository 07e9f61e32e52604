"""A worker's share of growing trees: it follows the root's frontiers and sums its own rows."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from skboost.backend import (
    NO_NODE,
    Array,
    Bins,
    Frontier,
    HistogramLayout,
    Tree,
    TreeParams,
    map_tasks,
)
from skboost_dask.packing import Sums
from skboost_dask.shard import GradientRequest, Shard


class Setup(NamedTuple):
    """What all members need to know to grow a fit's trees."""

    params: TreeParams
    bins: Bins
    layout: HistogramLayout
    n_outputs: int


class NodeUpdate(NamedTuple):
    """Some nodes of a frontier with their splits, for a copy of it."""

    positions: Array
    nodes: Array
    records: Array
    left_bins: Array

    @classmethod
    def of(cls, frontier: Frontier, positions: Array) -> Self:
        """Copy them out."""
        arrays = (frontier.nodes, *frontier.splits)
        return cls(positions.copy(), *(array[positions] for array in arrays))

    def apply(self, frontier: Frontier) -> None:
        """Copy them in."""
        for array, values in zip((frontier.nodes, *frontier.splits), self[1:], strict=True):
            array[self.positions] = values


class Batch(NamedTuple):
    """The nodes of one output's tree to partition, and the histograms to build after that."""

    output: int
    parents: NodeUpdate
    builds: Array


class Roots(NamedTuple):
    """For each output: the largest pair, the sum of the pairs, and the root's histogram."""

    largest: Array
    totals: Array
    histograms: Sums

    def merge(self, other: Any) -> "Roots":
        """Add another worker's."""
        histograms = self.histograms.merge(other.histograms)
        return Roots(
            np.maximum(self.largest, other.largest), self.totals + other.totals, histograms
        )


class Share:
    """A worker's shards, and its own copies of the frontiers and of the cached histograms.

    With the parents' histograms at hand, each worker sums whichever child has fewer of its rows.
    No round trip is spent on counting rows, and a sorted table costs no more than a shuffled one.
    """

    def __init__(self, shards: Sequence[Shard], setup: Setup, n_threads: int) -> None:
        self._setup = setup
        by_size = sorted(shards, key=lambda shard: shard.targets.n_rows)
        n_lanes = max(min(n_threads, len(shards)), 1)
        self._lanes = [by_size[lane::n_lanes] for lane in range(n_lanes)]
        self._lane_sums = [setup.layout.allocate(0) for _ in self._lanes]
        self._finished: set[int] = set()

    def allocate(self, n_nodes: int, n_slots: int) -> None:
        """Make room for the root's frontiers and caches."""
        params, bins, layout, n_outputs = self._setup
        self._frontiers = [Frontier.allocate(params, bins, n_nodes) for _ in range(n_outputs)]
        self._histograms = [layout.allocate(n_slots) for _ in range(n_outputs)]
        self._map_shards(lambda shard: shard.allocate(n_nodes))

    def start_round(self, request: GradientRequest, builds: Array) -> Roots:
        """Compute the gradients and sum them. All outputs' roots have the same `builds`."""
        outputs = range(self._setup.n_outputs)
        root = builds["node"].copy()
        largest, totals = np.zeros((2, len(self._lanes), len(outputs), 2))

        def start(lane: int, shard: Shard, sums: Array) -> None:
            np.maximum(largest[lane], shard.write_gradients(request), out=largest[lane])
            # Sums on grids that turn out to be wrong are discarded, whatever they hold.
            with np.errstate(all="ignore"):
                for output in outputs:
                    totals[lane, output] += shard.start_tree(output)
                    shard.accumulate(output, root, sums[output : output + 1])

        sums = self._sum_shards(len(outputs), start)
        for output in outputs:
            keep_builds(self._histograms[output], builds, sums[output : output + 1])
        return Roots(largest.max(axis=0), totals.sum(axis=0), Sums(sums))

    def build(self, batches: Sequence[Batch]) -> Sums:
        """Partition the batches, and return the histograms of all their builds in a row."""
        nodes = [self._partition(batch) for batch in batches]
        bounds = np.cumsum([len(batch.builds) for batch in batches])[:-1]

        def accumulate(lane: int, shard: Shard, sums: Array) -> None:
            for batch, each, out in zip(batches, nodes, np.split(sums, bounds), strict=True):
                shard.accumulate(batch.output, each, out)

        sums = self._sum_shards(sum(map(len, nodes)), accumulate)
        for (output, _, builds), each, out in zip(
            batches, nodes, np.split(sums, bounds), strict=True
        ):
            histograms = self._histograms[output]
            for position in np.flatnonzero(each != builds["node"]):
                parent = histograms[builds["sibling_slot"][position]]
                np.subtract(parent, out[position], out=out[position])
            keep_builds(histograms, builds, out)
        return Sums(sums)

    def finish_tree(self, output: int, nodes: NodeUpdate) -> None:
        """Take a complete frontier, whose tree `add_tree` will bring."""
        nodes.apply(self._frontiers[output])
        self._frontiers[output].counts["n_nodes"] = len(nodes.positions)
        self._finished.add(output)

    def add_tree(self, output: int, tree: Tree) -> None:
        """Add a tree, as the model stores it, to the margins."""
        frontier = self._frontiers[output] if output in self._finished else None
        self._finished.discard(output)
        self._map_shards(lambda shard: shard.add_tree(output, tree, frontier))

    def _partition(self, batch: Batch) -> Array:
        """Return, for each build, the child to sum from its rows."""
        frontier, parents, builds = self._frontiers[batch.output], batch.parents, batch.builds
        parents.apply(frontier)
        n_parents = len(parents.positions)
        frontier.batch[:n_parents] = parents.positions
        counts = np.zeros((len(self._lanes), parents.nodes["left"].max() + 2), np.int64)

        def partition(lane: int) -> None:
            for shard in self._lanes[lane]:
                shard.partition(batch.output, frontier, n_parents, counts[lane])

        map_tasks(partition, len(self._lanes), len(self._lanes))
        sizes, nodes, siblings = counts.sum(axis=0), builds["node"], builds["sibling"]
        return np.where((siblings != NO_NODE) & (sizes[siblings] < sizes[nodes]), siblings, nodes)

    def _sum_shards(self, n_histograms: int, add: Callable[[int, Shard, Array], None]) -> Array:
        """Return histograms to which each shard has added. They are valid until the next call."""

        def sum_lane(lane: int) -> Array:
            if len(self._lane_sums[lane]) < n_histograms:
                self._lane_sums[lane] = self._setup.layout.allocate(n_histograms)
            sums = self._lane_sums[lane][:n_histograms]
            sums.fill(0)
            for shard in self._lanes[lane]:
                add(lane, shard, sums)
            return sums

        return functools.reduce(operator.iadd, map_tasks(sum_lane, *[len(self._lanes)] * 2))

    def _map_shards(self, function: Callable[[Shard], Any]) -> None:
        n_lanes = len(self._lanes)
        map_tasks(lambda lane: list(map(function, self._lanes[lane])), n_lanes, n_lanes)


def keep_builds(histograms: Array, builds: Array, sums: Array) -> None:
    """Put each build's sums in its slot, and turn its parent's into its sibling's."""
    for (_, slot, sibling, sibling_slot), each in zip(builds.tolist(), sums, strict=True):
        histograms[slot] = each
        if sibling != NO_NODE:
            histograms[sibling_slot] -= each
