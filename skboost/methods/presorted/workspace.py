"""The memory in which one tree grows."""

from typing import NamedTuple, Self

import numpy as np

from skboost.backend import Array, FeatureChoice, Frontier, Record, Scan, Splits, TreeParams
from skboost.methods.presorted.entries import SortedTable

_STEP = np.dtype([(name, np.int64) for name in ("kind", "n_parents", "batch_limit")], align=True)


class Workspace(NamedTuple):
    """What the threads that grow one tree share.

    Attributes
    ----------
    rows, entries : ndarray
        The row numbers and the table's entries, grouped by node. The root has the table's own.
    row_spans : ndarray of int64, shape (n_nodes, 2)
        Where each node's rows start and stop.
    entry_spans : ndarray of int64, shape (n_nodes, n_blocks, 2)
        Likewise for its entries in each block.
    sides : ndarray of uint8, shape (n_rows,)
        1 for each row of the batch that goes left.
    chosen : ndarray of uint8, shape (2 * batch_limit, n_features)
        The features that each child of the batch may split on.
    candidates : Splits
        The best split of each of those children in each block.
    """

    step: Record
    frontier: Frontier
    choice: FeatureChoice
    rows: Array
    spare_rows: Array
    entries: Array
    row_spans: Array
    entry_spans: Array
    sides: Array
    identity: Array
    chosen: Array
    candidates: Splits

    @classmethod
    def allocate(cls, table: SortedTable, params: TreeParams, n_rows: int, n_nodes: int) -> Self:
        """Make room for trees of up to `n_nodes` nodes."""
        bins, n_blocks = table.bins, len(table.block_starts) - 1
        step = np.zeros(1, _STEP)[0]
        step["batch_limit"] = limit = 1 if params.max_leaves else params.n_threads
        return cls(
            step=step,
            frontier=Frontier.allocate(params, bins, n_nodes),
            choice=FeatureChoice.from_params(params),
            rows=np.empty(n_rows, np.uint32),
            spare_rows=np.empty(n_rows, np.uint32),
            entries=np.empty_like(table.entries),
            row_spans=np.zeros((n_nodes, 2), np.int64),
            entry_spans=np.zeros((n_nodes, n_blocks, 2), np.int64),
            sides=np.empty(n_rows, np.uint8),
            identity=np.arange(2, dtype=np.uint8),
            chosen=np.zeros((2 * limit, len(bins.features)), np.uint8),
            candidates=Splits.allocate(2 * limit * n_blocks, bins.n_category_words),
        )


class Scratch(NamedTuple):
    """What each thread needs for itself."""

    scan: Scan
    spare_entries: Array

    @classmethod
    def allocate(cls, table: SortedTable) -> Self:
        """Make room for the feature with the most bins, and for the largest block."""
        scan = Scan.allocate(table.bins.features["n_bins"].max())
        return cls(scan, np.empty(np.diff(table.block_starts).max(), np.uint64))
