"""The two halves of `hist`, for a driver in Python whose rows are on a device or on other machines.

A `BatchPlanner` decides, and a `BinnedRows` (or a device's kernels) touches the rows::

    planner.plan_root()
    planner.start_tree(*rows.start(pairs), sample)
    while True:
        # Sum `planner.builds` into their slots, subtract those from their siblings', and search.
        if not len(parents := planner.next_batch()):
            return planner.finish_tree()
        rows.partition(parents)
"""

from typing import NamedTuple

import numpy as np

from skboost.backend.binning.bins import Bins
from skboost.backend.binning.table import BinnedTable, HistogramLayout, block_span
from skboost.backend.contract import Sample, TreeParams
from skboost.backend.growth.driver import Growth, move_rows, route_bins
from skboost.backend.growth.features import mark_allowed_features
from skboost.backend.growth.finish import finish_tree, require_room
from skboost.backend.growth.frontier import Frontier, list_holders, next_batch, start_tree
from skboost.backend.growth.row_index import (
    RowIndex,
    count_sampled_rows,
    count_shards,
    start_shard,
)
from skboost.backend.histograms.accumulate import Tile, accumulate_block
from skboost.backend.histograms.cache import (
    HistogramCache,
    clear_cache,
    request_histogram,
    request_new_nodes,
    retire_builds,
)
from skboost.backend.histograms.search import search_histogram
from skboost.backend.splits.search import Scan
from skboost.model.tree import Tree
from skboost.runtime.compiling.compile import Array, kernel, pin_types, read_only


class BatchPlanner:
    """Says which nodes to partition and which histograms to build. Use it in `grow_with_room`.

    Parameters
    ----------
    params : TreeParams
    bins : Bins
    n_nodes : int
        The room in the frontier.
    batch_limit : int
        The most parents in a batch.
    n_cached : int
        The most histograms to keep between batches.

    Attributes
    ----------
    frontier : Frontier
        A driver that searches for itself writes the new nodes' splits to it.
    n_slots : int
        The number of histograms that the driver must have room for.
    node_slots : ndarray of int32
        The slot of each new node that is ``searchable``.
    """

    def __init__(
        self, params: TreeParams, bins: Bins, *, n_nodes: int, batch_limit: int, n_cached: int
    ) -> None:
        self.frontier = Frontier.allocate(params, bins, n_nodes)
        self._cache = HistogramCache.allocate(n_cached, batch_limit, n_nodes)
        self.n_slots, self.node_slots = self._cache.n_slots, self._cache.node_slots
        self._bins, self._batch_limit = bins, int(batch_limit)
        self._allowed = np.zeros(len(bins.features), np.uint8)
        self._scan = Scan.allocate(int(bins.features["n_bins"].max()))
        self._start, self._advance = pin_types(start_tree), pin_types(_advance)
        self._plan_root = pin_types(_plan_root)

    @property
    def builds(self) -> Array:
        """The histograms that the new nodes need.

        Sum each ``node`` into its ``slot``. Unless ``sibling`` is -1, subtract that from
        ``sibling_slot``, which holds their parent. The node is then the lighter child.
        """
        return self._cache.builds[: self._cache.counts["n_builds"]]

    @property
    def n_evictions(self) -> int:
        """How many histograms were dropped for lack of room, over all trees."""
        return int(self._cache.counts["n_evictions"])

    def plan_root(self) -> None:
        """Forget the last tree's histograms, and plan the root's."""
        self._plan_root(self._cache, self.frontier.nodes)

    def start_tree(self, sum_gradient: float, sum_hessian: float, sample: Sample) -> None:
        """Forget the last tree, and add a root with the sums of all rows."""
        self.frontier.in_tree[:] = sample.features
        self._start(self.frontier, float(sum_gradient), float(sum_hessian), int(sample.key))

    def mark_allowed_features(self, nodes: Array, out: Array) -> None:
        """Mark in the rows of `out`, an array of uint8, what each node may split on."""
        _mark_features(self.frontier, np.asarray(nodes, np.int64), out)

    def search(self, histograms: Array, layout: HistogramLayout) -> None:
        """Find the new nodes' splits in `histograms`, of shape (n_slots, n_planes * size)."""
        arguments = self.node_slots, histograms, layout, layout.n_blocks, self._allowed, self._scan
        _search_new_nodes(self.frontier, *arguments)

    def next_batch(self) -> Array:
        """Return the nodes to partition next, or none if the tree is complete, and plan builds."""
        self._advance(self.frontier, self._cache, self._batch_limit)
        require_room(self.frontier)
        return self.frontier.batch[: self.frontier.counts["n_parents"]]

    def finish_tree(self) -> Tree:
        """Return the complete tree."""
        return finish_tree(self.frontier, self._bins)


@kernel
def _plan_root(cache: HistogramCache, nodes: Array) -> None:
    clear_cache(cache)
    request_histogram(cache, nodes, 0)


@kernel
def _mark_features(frontier: Frontier, nodes: Array, out: Array) -> None:
    for position in range(len(nodes)):
        mark_allowed_features(frontier, nodes[position], out[position])


@kernel
def _search_new_nodes(
    frontier: Frontier,
    slots: Array,
    histograms: Array,
    layout: HistogramLayout,
    n_blocks: int,
    allowed: Array,
    scan: Scan,
) -> None:
    for node in range(frontier.counts.n_queued, frontier.counts.n_nodes):
        if frontier.nodes[node].searchable:
            mark_allowed_features(frontier, node, allowed)
            sums, best = histograms[slots[node]], frontier.splits
            for block in range(n_blocks):
                search_histogram(frontier, node, allowed, layout, block, sums, scan, best, node)


@kernel
def _advance(frontier: Frontier, cache: HistogramCache, batch_limit: int) -> None:
    retire_builds(cache, frontier)
    next_batch(frontier, batch_limit)
    if frontier.counts.n_parents > 0:
        request_new_nodes(cache, frontier)


class BinnedRows:
    """The rows of a table, by the nodes of a frontier that grows elsewhere. It uses one thread.

    Parameters
    ----------
    table : BinnedTable
    frontier : Frontier
        The planner's, or a copy whose ``nodes``, ``splits`` and ``counts["n_nodes"]`` follow it.
    """

    def __init__(self, table: BinnedTable, frontier: Frontier) -> None:
        n_rows, n_codes = table.by_feature.shape[1], table.layout.n_codes.max()
        index = RowIndex.allocate(n_rows, count_shards(n_rows, 1), len(frontier.nodes))
        (self._growth,) = Growth.allocate(frontier, index, n_codes, 1)
        self._rows = _Rows(table, Tile.allocate(table))

    def start(self, pairs: Array) -> tuple[float, float]:
        """Give all rows to the root, and return the sums of their `Gradients.pairs`."""
        index = self._growth.index
        if pairs.shape != (len(index.order), 2):
            raise ValueError(f"pairs must have the shape {(len(index.order), 2)}: {pairs.shape}.")
        self._growth = self._growth._replace(pairs=read_only(pairs))
        return _start_rows(index, self._growth.pairs, self._growth.spare_rows)

    def partition(self, parents: Array) -> Array:
        """Move the rows of a batch, and return each parent's two children's sampled rows."""
        _move_rows(self._growth, self._rows, np.asarray(parents, np.int32))
        children = self._growth.frontier.nodes["left"][parents, None] + np.arange(2)
        spans = self._growth.index.spans[children, :, 0]
        return (spans[..., 1] - spans[..., 0]).sum(axis=-1, dtype=np.int64)

    def accumulate(self, nodes: Array, out: Array) -> None:
        """Add the rows of each of some nodes to a row of `out`, of shape (n, n_planes * size).

        `SplitRule.n_planes` is 2 under `min_child_samples`. The second plane sums pairs of ones.
        """
        growth, nodes, size = (
            self._growth,
            np.asarray(nodes, np.int64),
            self._rows.table.layout.size,
        )
        planes = [growth.pairs, growth.ones][: growth.frontier.rule.n_planes]
        if len(out) < len(nodes) or out.shape[1] != len(planes) * size:
            raise ValueError(f"out must have the shape {len(nodes), len(planes) * size}.")
        for plane, pairs in enumerate(planes):
            _accumulate(growth.index, pairs, self._rows, nodes, out, plane * size)

    def find_leaves(self) -> Array:
        """Return the `GrownTree.leaves` of the complete frontier."""
        growth = self._growth._replace(leaves=np.empty(len(self._growth.pairs), np.int32))
        holders = np.empty_like(growth.frontier.batch)
        _move_rows(growth, self._rows, holders[: list_holders(growth.frontier, holders)])
        return growth.leaves


class _Rows(NamedTuple):
    table: BinnedTable
    tile: Tile


@kernel
def _start_rows(index: RowIndex, pairs: Array, spare: Array) -> tuple[float, float]:
    gradient = hessian = 0.0
    for shard in range(index.spans.shape[1]):
        sums = start_shard(index, shard, pairs, spare)
        gradient += sums[0]
        hessian += sums[1]
    return gradient, hessian


@kernel
def _move_rows(growth: Growth, rows: _Rows, nodes: Array) -> None:
    n_shards = len(growth.shard_sums)
    for shard in range(n_shards):
        move_rows(growth, rows, route_bins, nodes, shard, n_shards)


@kernel
def _accumulate(
    index: RowIndex, pairs: Array, rows: _Rows, nodes: Array, out: Array, offset: int
) -> None:
    for position in range(len(nodes)):
        node = nodes[position]
        bounds = 0, count_sampled_rows(index, node)
        for block in range(len(rows.table.blocks)):
            start, stop = block_span(rows.table.layout, block)
            sums = out[position, offset + start : offset + stop]
            accumulate_block(rows.table, block, -1, index, node, bounds, pairs, rows.tile, sums)
