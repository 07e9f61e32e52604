"""The memory in which one tree grows."""

from typing import NamedTuple, Self

import numpy as np

from skboost.backend import (
    TASKS_PER_THREAD,
    Array,
    BinnedTable,
    Bins,
    FeatureChoice,
    Frontier,
    Record,
    RowIndex,
    Scan,
    Tile,
    TreeParams,
    count_shards,
)

NO_SLOT = -1


def _integers(names: str) -> np.dtype:
    return np.dtype([(name, np.int64) for name in names.split()], align=True)


_STEP = _integers("kind n_tasks n_threads n_parents")
_LEVEL = _integers("depth n_leaves first_leaf last_leaf n_pieces n_slots is_cached")
_PIECE = _integers("node start stop slot total_slot sibling_slot")
_CANDIDATE = np.dtype(
    [("gain", np.float64)]
    + [(name, np.int64) for name in ("cut", "missing_go_to_left", "n_cuts", "member")],
    align=True,
)


class Histograms(NamedTuple):
    """The histograms of a level's leaves.

    Attributes
    ----------
    sums : ndarray of float64, shape (capacity + n_spare, size)
        The first `capacity` slots are for leaves. The rest hold the further pieces of large ones.
    slots : ndarray of int64, shape (n_nodes,)
        Each leaf's slot.
    pieces : ndarray
        What to sum from rows: the ``start:stop`` of a ``node``, into a ``slot``. That is added to
        the node's ``total_slot`` and taken from its ``sibling_slot``, which held the parent's sums.
    """

    capacity: int
    sums: Array
    slots: Array
    pieces: Array


class Candidates(NamedTuple):
    """The splits that a level may take. A cut after position ``p`` of `order` is cut ``p``.

    Attributes
    ----------
    order : ndarray of int32
        Each feature's bins from its ``first_slot`` on: ascending, or categories by their rank.
    gains : ndarray of float64, shape (2, len(order))
        Each cut's gain over all leaves, with missing values on the right (0) or the left (1).
    best : ndarray of shape (n_features,)
        Each feature's best cut, its number of cuts, and its place among the layout's members.
    allowed : ndarray of uint8, shape (n_nodes, n_features)
        The features that each leaf may split on.
    """

    order: Array
    gains: Array
    best: Array
    allowed: Array


class Workspace(NamedTuple):
    """What the threads that grow one tree share.

    Attributes
    ----------
    step : record
        What the threads are doing.
    level : record
        The level being searched. While it ``is_cached``, ``n_slots`` hold the histograms of all
        its leaves. Otherwise they take turns, and it is that of ``first_leaf:last_leaf``.
    leaves : ndarray of int64
        The first ``level.n_leaves`` are the nodes that the level may split, in ascending order.
    shard_sums : ndarray of float64, shape (n_shards, 2)
        The sums of each shard's gradients and hessians.
    """

    step: Record
    level: Record
    frontier: Frontier
    choice: FeatureChoice
    row_index: RowIndex
    histograms: Histograms
    candidates: Candidates
    leaves: Array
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
        # The children of the last level need no histograms.
        n_leaves = min(n_nodes // 2, 2 ** min(params.max_depth - 1, 32))
        capacity = max(1, min(n_leaves, cache_bytes // (8 * table.layout.size)))
        n_slots = capacity + (TASKS_PER_THREAD * n_threads // n_blocks if n_threads > 1 else 0)
        step = np.zeros(1, _STEP)[0]
        step["n_threads"] = n_threads
        return cls(
            step=step,
            level=np.zeros(1, _LEVEL)[0],
            frontier=Frontier.allocate(params, bins, n_nodes),
            choice=FeatureChoice.from_params(params),
            row_index=RowIndex.allocate(n_rows, n_shards, n_nodes),
            histograms=Histograms(
                capacity=int(capacity),
                sums=table.layout.allocate(n_slots),
                slots=np.zeros(n_nodes, np.int64),
                pieces=np.zeros(n_slots, _PIECE),
            ),
            candidates=_allocate_candidates(table, bins, n_nodes),
            leaves=np.zeros(n_nodes, np.int64),
            shard_sums=np.zeros((n_shards, 2)),
        )


def _allocate_candidates(table: BinnedTable, bins: Bins, n_nodes: int) -> Candidates:
    features = bins.features
    order = np.arange(len(bins.edges)) - features["first_slot"].repeat(features["n_bins"] + 1)
    best = np.zeros(len(features), _CANDIDATE)
    best["n_cuts"], best["member"] = features["n_bins"], table.layout.members["feature"].argsort()
    allowed = np.zeros((n_nodes, len(features)), np.uint8)
    return Candidates(order.astype(np.int32), np.zeros((2, len(order))), best, allowed)


class Scratch(NamedTuple):
    """What each thread needs for itself."""

    scan: Scan
    goes_left: Array
    spare_rows: Array
    tile: Tile
    column: Array

    @classmethod
    def allocate(cls, workspace: Workspace, table: BinnedTable) -> Self:
        """Make room for the feature with the most bins."""
        n_bins = int(workspace.frontier.features["n_bins"].max())
        return cls(
            scan=Scan.allocate(n_bins),
            goes_left=np.zeros(table.layout.n_codes.max(), np.uint8),
            spare_rows=workspace.row_index.allocate_spare(),
            tile=Tile.allocate(table),
            column=np.zeros(2 * n_bins + 2),
        )
