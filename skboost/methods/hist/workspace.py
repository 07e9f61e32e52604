"""The memory in which one tree grows."""

from typing import NamedTuple, Self

import numpy as np

from skboost.backend import (
    Array,
    BinnedTable,
    Bins,
    FeatureChoice,
    Frontier,
    HistogramCache,
    Record,
    RowIndex,
    Scan,
    Splits,
    Tile,
    TreeParams,
    count_shards,
)

_MIN_BATCH = 16
# Each cut takes at least 1 / (2 * n_threads) of what remains of under 2^63 rows.
_MOST_CUTS = 88

_STEP = np.dtype(
    [(name, np.int64) for name in ("kind", "n_tasks", "n_parents", "batch_limit", "n_threads")],
    align=True,
)
_PIECE = np.dtype([(name, np.int64) for name in ("build", "block", "start", "stop")], align=True)


class Searches(NamedTuple):
    """The histograms to build and search for one batch. A block of a build is cut into pieces.

    Attributes
    ----------
    pieces : ndarray
        The tasks: the rows ``start:stop`` of a ``build``, for one ``block``.
    n_pieces, n_arrived, n_merged : ndarray of int64, shape (n_builds * n_blocks,)
        How many pieces a block has, how many are summed, and how many are in its histogram.
    chosen : ndarray of uint8, shape (2 * n_builds, n_features)
        The features that each build's node, and its sibling, may split on.
    candidates : Splits
        The best split of each of those nodes in each block.
    """

    pieces: Array
    n_pieces: Array
    n_arrived: Array
    n_merged: Array
    chosen: Array
    candidates: Splits


class Workspace(NamedTuple):
    """What the threads that grow one tree share.

    Attributes
    ----------
    step : record
        What the threads are doing, and the limits within which the next step is planned.
    histograms : ndarray of float64, shape (n_slots, size)
        The slots whose books `cache` keeps.
    sizes : ndarray of int64, shape (n_nodes,)
        Each node's number of sampled rows.
    shard_sums : ndarray of float64, shape (n_shards, 2)
        The sums of each shard's gradients and hessians.
    """

    step: Record
    frontier: Frontier
    choice: FeatureChoice
    row_index: RowIndex
    cache: HistogramCache
    searches: Searches
    histograms: Array
    sizes: Array
    shard_sums: Array

    @classmethod
    def allocate(
        cls,
        table: BinnedTable,
        bins: Bins,
        params: TreeParams,
        *,
        n_threads: int,
        n_nodes: int,
        cache_bytes: int,
    ) -> Self:
        """Make room for trees of up to `n_nodes` nodes."""
        n_blocks, n_rows, _ = table.blocks.shape
        n_shards = count_shards(n_rows, n_threads)
        n_histograms = cache_bytes // (8 * table.layout.size)
        # One thread goes depth first, and finds a parent's rows and histogram still in cache.
        wanted = 1 if n_threads == 1 else max(_MIN_BATCH // min(n_blocks, 4), 2 * n_threads)
        batch_limit = max(1, min(wanted, n_histograms // 4))
        cache = HistogramCache.allocate(n_histograms - 2 * (batch_limit - 1), batch_limit, n_nodes)
        step = np.zeros(1, _STEP)[0]
        step["batch_limit"], step["n_threads"] = batch_limit, n_threads
        n_builds = len(cache.builds)
        searches = Searches(
            pieces=np.zeros(n_builds * n_blocks + _MOST_CUTS * n_threads, _PIECE),
            n_pieces=np.zeros(n_builds * n_blocks, np.int64),
            n_arrived=np.zeros(n_builds * n_blocks, np.int64),
            n_merged=np.zeros(n_builds * n_blocks, np.int64),
            chosen=np.zeros((2 * n_builds, len(bins.features)), np.uint8),
            candidates=Splits.allocate(2 * n_builds * n_blocks, bins.n_category_words),
        )
        return cls(
            step=step,
            frontier=Frontier.allocate(params, bins, n_nodes),
            choice=FeatureChoice.from_params(params),
            row_index=RowIndex.allocate(n_rows, n_shards, n_nodes),
            cache=cache,
            searches=searches,
            histograms=table.layout.allocate(cache.n_slots),
            sizes=np.zeros(n_nodes, np.int64),
            shard_sums=np.zeros((n_shards, 2)),
        )


class Scratch(NamedTuple):
    """What each thread needs for itself."""

    scan: Scan
    goes_left: Array
    spare_rows: Array
    tile: Tile
    piece_sums: Array

    @classmethod
    def allocate(cls, workspace: Workspace, table: BinnedTable) -> Self:
        """Make room for the feature with the most bins, and for the largest block."""
        n_bins = int(workspace.frontier.features["n_bins"].max())
        block_starts = [*table.layout.starts[:: table.blocks.shape[2]], table.layout.size]
        return cls(
            scan=Scan.allocate(n_bins),
            goes_left=np.zeros(table.layout.n_codes.max(), np.uint8),
            spare_rows=workspace.row_index.allocate_spare(),
            tile=Tile.allocate(table),
            piece_sums=table.layout.allocate(1, np.diff(block_starts).max())[0],
        )
