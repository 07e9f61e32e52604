"""A worker's side of growing trees: it follows the root's frontiers and sums its own rows."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from skboost.backend import Array, Tree, TreeParams, find_leaves
from skboost.backend.toolkit import Bins, Frontier, HistogramLayout, Loss, Weighting, map_tasks
from skboost_dask.packing import Sums
from skboost_dask.parts import list_values
from skboost_dask.rows import GrowingRows, Round
from skboost_dask.runner import Step, StepRunner


class Setup(NamedTuple):
    """What all workers need to know for a run. `weighting` is that of the rows that train."""

    params: TreeParams
    bins: Bins
    layout: HistogramLayout
    loss: Loss
    weighting: Weighting
    cache_bytes: int
    has_vectors: bool

    @property
    def n_trees(self) -> int:
        """The trees of a round."""
        return 1 if self.has_vectors else self.loss.n_outputs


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
        largest = np.maximum(self.largest, other.largest)
        return Roots(largest, self.totals + other.totals, self.histograms.merge(other.histograms))


class HistogramBuilder:
    """Sums a worker's parts, with its own copies of the frontiers and of the cached histograms.

    With the parents' histograms at hand, each worker sums whichever child has fewer of its rows.
    No round trip is spent on counting rows, and a sorted table costs no more than a shuffled one.

    Parameters
    ----------
    runner : StepRunner
    rows, features : str
        What its store calls the parts as `GrowingRows`, and with their features.
    setup : Setup
    """

    def __init__(self, runner: StepRunner, rows: str, features: str, setup: Setup) -> None:
        self.setup, self._parts = setup, list_values(runner, rows)
        self._read_features = list(runner.store[features].values())
        self._n_threads = max(min(runner.n_threads, len(self._parts)), 1)
        by_size = sorted(self._parts, key=lambda part: part.targets.n_rows)
        self._lanes = [by_size[lane :: self._n_threads] for lane in range(self._n_threads)]
        self._lane_sums = [setup.layout.allocate(0) for _ in self._lanes]

    def allocate(self, n_nodes: int, n_slots: int) -> None:
        """Make room for the root's frontiers and caches."""
        setup, outputs = self.setup, range(self.setup.n_trees)
        self._frontiers = [Frontier.allocate(setup.params, setup.bins, n_nodes) for _ in outputs]
        self._histograms = [setup.layout.allocate(n_slots) for _ in outputs]
        self._map(lambda part: part.allocate(self._frontiers))

    def start_round(self, round_: Round, grids: list[float], summary: Any, builds: Array) -> Roots:
        """Compute the gradients and sum them. All outputs' roots have the same `builds`."""
        outputs = range(self.setup.n_trees)
        largest = np.zeros((len(self._lanes), len(grids) // 2, 2))
        totals = np.zeros((len(self._lanes), len(outputs), 2))

        def start(lane: int, part: GrowingRows, sums: Array) -> None:
            largest[lane] = np.maximum(largest[lane], part.write_gradients(round_, grids, summary))
            # Sums on grids that turn out to be wrong are discarded, whatever they hold.
            with np.errstate(all="ignore"):
                for output in outputs:
                    totals[lane, output] += part.start_tree(output)
                    part.trees[output].accumulate(builds["node"], sums[output : output + 1])

        sums = self._sum_parts(len(outputs), start)
        for output in outputs:
            keep_builds(self._histograms[output], builds, sums[output : output + 1])
        return Roots(largest.max(axis=0), totals.sum(axis=0), Sums(sums))

    def build(self, batches: Sequence[Batch]) -> Sums:
        """Partition the batches, and return the histograms of all their builds in a row."""
        nodes = [self._partition(batch) for batch in batches]
        bounds = np.cumsum([len(batch.builds) for batch in batches])[:-1]

        def accumulate(lane: int, part: GrowingRows, sums: Array) -> None:
            for batch, each, out in zip(batches, nodes, np.split(sums, bounds), strict=True):
                part.trees[batch.output].accumulate(each, out)

        sums = self._sum_parts(sum(map(len, nodes)), accumulate)
        for batch, each, out in zip(batches, nodes, np.split(sums, bounds), strict=True):
            histograms, builds = self._histograms[batch.output], batch.builds
            for position in np.flatnonzero(each != builds["node"]):
                parent = histograms[builds["sibling_slot"][position]]
                np.subtract(parent, out[position], out=out[position])
            keep_builds(histograms, builds, out)
        return Sums(sums)

    def finish_tree(self, output: int, nodes: NodeUpdate) -> None:
        """Take a complete frontier."""
        nodes.apply(self._frontiers[output])
        self._frontiers[output].counts["n_nodes"] = len(nodes.positions)

    def add_tree(self, output: int, tree: Tree) -> None:
        """Add the tree that an output's frontier has grown, as the model stores it."""
        self._map(lambda part: part.add_tree(output, tree, part.trees[output].find_leaves()))

    def catch_up(self, trees: Sequence[tuple[int, Tree]]) -> None:
        """Add the trees, each with its output, that were grown before a worker was lost."""

        def add(index: int) -> None:
            n_categories = self.setup.bins.features["n_categories"]
            data = self._read_features[index]().training_data(n_categories)
            for output, tree in trees:
                self._parts[index].add_tree(output, tree, find_leaves(tree, data))

        map_tasks(add, len(self._parts), self._n_threads)

    def _partition(self, batch: Batch) -> Array:
        """Return, for each build, the child to sum from its rows."""
        output, parents, builds = batch
        parents.apply(self._frontiers[output])
        counts = self._map(lambda part: part.trees[output].partition(parents.positions))
        children = parents.nodes["left"][:, None] + np.arange(2)
        sizes = np.zeros(children.max() + 1, np.int64)
        sizes[children] = sum(counts)
        nodes, siblings = builds["node"], builds["sibling"]
        return np.where((siblings >= 0) & (sizes[siblings] < sizes[nodes]), siblings, nodes)

    def _sum_parts(self, count: int, add: Callable[[int, GrowingRows, Array], None]) -> Array:
        """Return histograms to which each part has added. They are valid until the next call."""

        def sum_lane(lane: int) -> Array:
            if len(self._lane_sums[lane]) < count:
                self._lane_sums[lane] = self.setup.layout.allocate(count)
            sums = self._lane_sums[lane][:count]
            sums.fill(0)
            for part in self._lanes[lane]:
                add(lane, part, sums)
            return sums

        return functools.reduce(operator.iadd, map_tasks(sum_lane, *[self._n_threads] * 2))

    def _map(self, function: Callable[[GrowingRows], Any]) -> list[Any]:
        parts = self._parts
        return map_tasks(lambda index: function(parts[index]), len(parts), self._n_threads)


def method_step(name: str, method: Callable[..., Any], *arguments: Any) -> Step:
    """Return the step that calls a method of what a runner's store calls `name`."""
    return functools.partial(_call_method, name, method, arguments)


def _call_method(name: str, method: Any, arguments: tuple[Any, ...], runner: StepRunner) -> Any:
    return method(runner.store[name], *arguments)


def keep_builds(histograms: Array, builds: Array, sums: Array) -> None:
    """Put each build's sums in its slot, and turn its parent's into its sibling's."""
    for (_, slot, sibling, sibling_slot), each in zip(builds.tolist(), sums, strict=True):
        histograms[slot] = each
        if sibling >= 0:
            histograms[sibling_slot] -= each
