"""One piece of the training rows while trees grow: its bins, its margins and its rows' nodes."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numba import int64

from skboost.backend import (
    Array,
    BinnedTable,
    Bins,
    Forest,
    Frontier,
    GrownTree,
    HistogramLayout,
    RowIndex,
    Schema,
    Targets,
    Tile,
    Tree,
    TreeParams,
    accumulate_block,
    bin_table,
    block_span,
    count_sampled_rows,
    count_shards,
    kernel,
    label_shard,
    partition_batch,
    start_shard,
)
from skboost.boosting import HostMargins


class GradientRequest(NamedTuple):
    """The arguments of `HostMargins.write_gradients`."""

    grids: list[float]
    summary: list[float]
    subsample: float
    key: int


class Shard:
    """A piece's rows, with an index of them for each of a round's trees."""

    def __init__(
        self, X: Array, targets: Targets, bins: Bins, layout: HistogramLayout, params: TreeParams
    ) -> None:
        self.targets = targets
        self._X, self._bins, self._params = X, bins, dataclasses.replace(params, n_threads=1)
        self._table = bin_table(X, bins, layout, 1)
        self._margins: HostMargins | None = None
        self._backlog: list[Tree] = []
        self._pairs: list[Array] = []
        self._indexes: list[RowIndex] = []
        self._leaves = np.empty(len(X), np.int32)
        self._goes_left = np.zeros(layout.n_codes.max(), np.uint8)
        self._tile = Tile.allocate(self._table)

    def allocate(self, n_nodes: int) -> None:
        """Make room for trees of `n_nodes` nodes."""
        n_rows, outputs = self.targets.n_rows, range(self.targets.loss.n_outputs)
        self._indexes = [
            RowIndex.allocate(n_rows, count_shards(n_rows, 1), n_nodes) for _ in outputs
        ]
        self._spare = self._indexes[0].allocate_spare()

    def write_gradients(self, request: GradientRequest) -> Array:
        """Compute the gradients, and return the largest of them."""
        gradients, largest = self._get_margins().write_gradients(*request)
        self._pairs = [each.pairs for each in gradients]
        return largest

    def start_tree(self, output: int) -> tuple[float, float]:
        """Give all rows to a tree's root, and return the sums of their pairs."""
        return _start_rows(self._indexes[output], self._pairs[output], self._spare)

    def partition(self, output: int, frontier: Frontier, n_parents: int, sizes: Array) -> None:
        """Move the rows of a batch to their children, and count them in `sizes`."""
        index, table = self._indexes[output], self._table
        _partition(index, frontier, n_parents, table, self._goes_left, self._spare, sizes)

    def accumulate(self, output: int, nodes: Array, out: Array) -> None:
        """Add the rows of some nodes to a histogram each."""
        _accumulate(self._indexes[output], self._table, nodes, self._pairs[output], self._tile, out)

    def add_tree(self, output: int, tree: Tree, frontier: Frontier | None) -> None:
        """Add a tree to the margins. One that an earlier team grew comes without its frontier."""
        if frontier is None:
            self._backlog.append(tree)
            return
        index, table = self._indexes[output], self._table
        _label_rows(index, frontier, table, self._goes_left, self._leaves)
        self._get_margins().add_tree(output, GrownTree(tree, self._leaves), 1.0)

    def scale_terms(self) -> Iterator[tuple[Array, Array | None]]:
        """Yield the terms of the loss's summary."""
        rows, margins = self.targets.rows, self._get_margins().to_host().T
        return ((each, rows.weights) for each in self.targets.loss.scale_terms(rows.y, margins))

    def score_terms(self, metrics: Sequence[Any]) -> Iterator[tuple[Array, Array | None]]:
        """Yield the terms of some metrics."""
        targets, margins = self.targets, self._get_margins().to_host()
        return ((targets.score_terms(each, margins), targets.rows.weights) for each in metrics)

    def _get_margins(self) -> HostMargins:
        """Wait until they are needed, so that a journal's trees are predicted in one pass."""
        if self._margins is None:
            targets = self.targets
            if self._backlog:
                targets = dataclasses.replace(targets, initial_margins=self._predict_backlog())
            self._margins, self._backlog = HostMargins(targets, self._params), []
        return self._margins

    def _predict_backlog(self) -> Array:
        counts = self._bins.features["n_categories"].tolist()
        categories = {column: tuple(range(count)) for column, count in enumerate(counts) if count}
        schema = Schema.from_columns(len(counts), categories=categories)
        margins = np.empty((len(self._X), self.targets.loss.n_outputs))
        margins[:] = self.targets.initial_margins
        forest = Forest(self._backlog, np.zeros(margins.shape[1]), schema)
        return forest.predict_margins(self._X, base_margin=margins, n_jobs=1)


@kernel
def _start_rows(index: RowIndex, pairs: Array, spare: Array) -> tuple[float, float]:
    gradient = hessian = 0.0
    for shard in range(index.spans.shape[1]):
        sums = start_shard(index, shard, pairs, spare)
        gradient += sums[0]
        hessian += sums[1]
    return gradient, hessian


@kernel
def _partition(
    index: RowIndex,
    frontier: Frontier,
    n_parents: int,
    table: BinnedTable,
    goes_left: Array,
    spare: Array,
    sizes: Array,
) -> None:
    partition_batch(index, (0, 1), frontier, n_parents, table, goes_left, spare)
    for position in range(n_parents):
        left = frontier.nodes[frontier.batch[position]].left
        for child in range(left, left + 2):
            sizes[child] += count_sampled_rows(index, child)


@kernel
def _accumulate(
    index: RowIndex, table: BinnedTable, nodes: Array, pairs: Array, tile: Tile, out: Array
) -> None:
    for position in range(len(nodes)):
        node = int64(nodes[position])
        bounds = 0, count_sampled_rows(index, node)
        for block in range(table.blocks.shape[0]):
            start, stop = block_span(table, block)
            sums = out[position, start:stop]
            accumulate_block(table, block, index, node, bounds, pairs, tile, sums)


@kernel
def _label_rows(
    index: RowIndex, frontier: Frontier, table: BinnedTable, goes_left: Array, leaves: Array
) -> None:
    for shard in range(index.spans.shape[1]):
        label_shard(index, shard, frontier, table, goes_left, leaves)
