"""The memory in which one tree grows."""

from typing import NamedTuple, Self

import numpy as np

from skboost.backend import Array
from skboost.backend.toolkit import BinnedTable, Growth, Histograms, Record

_LEVEL = np.dtype([(name, np.int64) for name in ("depth", "n_leaves", "first_leaf", "last_leaf")])
_BEST_CUT = np.dtype(
    [("gain", np.float64)]
    + [(name, np.int64) for name in ("cut", "missing_go_to_left", "n_cuts", "member")],
    align=True,
)


class Cuts(NamedTuple):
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
    level : record
        The level being searched. The leaves ``first_leaf:last_leaf`` have their histograms.
    leaves : ndarray of int64
        The first ``level.n_leaves`` are the nodes that the level may split, in ascending order.
    column : ndarray of float64
        Room for the sums of one feature.
    """

    table: BinnedTable
    histograms: Histograms
    cuts: Cuts
    level: Record
    leaves: Array
    column: Array

    @classmethod
    def allocate(
        cls, table: BinnedTable, cache_bytes: int, growth: Growth, n_workspaces: int
    ) -> Self:
        """Make room for a tree, with its share of the cache."""
        features, n_nodes = growth.frontier.features, len(growth.frontier.nodes)
        # The children of the last level need no histograms.
        n_leaves = 2 ** min(growth.frontier.policy.max_depth - 1, 32)
        n_cached = min(n_leaves, cache_bytes // n_workspaces // (8 * table.layout.size))
        first_slots = features["first_slot"].repeat(features["n_bins"] + 1)
        order = (np.arange(len(first_slots)) - first_slots).astype(np.int32)
        best = np.zeros(len(features), _BEST_CUT)
        best["n_cuts"] = features["n_bins"]
        best["member"] = table.layout.members["feature"].argsort()
        allowed = np.zeros((n_nodes, len(features)), np.uint8)
        return cls(
            table=table,
            histograms=Histograms.allocate(growth, table, n_cached, 1),
            cuts=Cuts(order, np.zeros((2, len(order))), best, allowed),
            level=np.zeros(1, _LEVEL)[0],
            leaves=np.zeros(n_nodes, np.int64),
            column=np.zeros(2 * features["n_bins"].max() + 2),
        )
