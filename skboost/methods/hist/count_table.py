"""A sparse table of counts, such as a bag of words, laid out by row for histograms."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from skboost.backend import Array
from skboost.methods.presorted.entries import ROW_BITS, ROW_MASK, SortedTable

# What a tree pays for each cut of a histogram, and for each feature of a sorted list, in entries.
_ENTRIES_PER_CUT, _ENTRIES_PER_FEATURE = 4, 8


class CountTable(NamedTuple):
    """The cuts that each row lies above. A feature has a cut below each bin but its first.

    Features are dealt to blocks from the commonest to the rarest, so in each block those that are
    too rare to split a node come last.

    Attributes
    ----------
    by_feature : SortedTable
        The same entries, for partitions.
    cuts : ndarray of uint32
        The cut just below each entry, by block and row.
    row_starts : ndarray of int64, shape (n_blocks * n_rows + 1,)
        Where those of each block and row start.
    first_cuts, cut_features : ndarray of int64
        Each feature's first cut, and each cut's feature.
    inner_cuts : ndarray of int64
        The cuts that are not their feature's last.
    block_cuts, block_inner_cuts : ndarray of int64, shape (n_blocks + 1,)
        Where each block starts among all cuts, and among the inner ones.
    """

    by_feature: SortedTable
    cuts: Array
    row_starts: Array
    first_cuts: Array
    cut_features: Array
    inner_cuts: Array
    block_cuts: Array
    block_inner_cuts: Array


def holds_counts(table: SortedTable) -> bool:
    """Say whether all features are numbers that rise from zero, through few distinct values."""
    features = table.bins.features
    if table.default_bins.any() or features["has_missing"].any() or features["n_categories"].any():
        return False
    n_cuts = features["n_bins"] - 1
    sorted_cost = len(table.entries) + _ENTRIES_PER_FEATURE * np.count_nonzero(n_cuts)
    return bool(_ENTRIES_PER_CUT * n_cuts.sum(dtype=np.int64) <= sorted_cost)


def lay_out_counts(table: SortedTable, n_rows: int, n_blocks: int) -> CountTable:
    """List the entries of a table that `holds_counts` by row."""
    features, n_cuts = table.bins.features, table.bins.features["n_bins"].astype(np.int64) - 1
    starts = np.searchsorted(table.entries, features["first_slot"].astype(np.uint64) << ROW_BITS)
    sizes = np.diff(starts, append=len(table.entries))
    by_size = np.argsort(-sizes, kind="stable")
    dealt = [by_size[block::n_blocks] for block in range(n_blocks)]
    order = np.concatenate(dealt)
    first_cuts, blocks = np.empty((2, len(order)), np.int64)
    first_cuts[order] = np.cumsum(n_cuts[order]) - n_cuts[order]
    blocks[by_size] = np.arange(len(order)) % n_blocks
    cut_features = np.repeat(order.astype(np.int64), n_cuts[order])
    inner_cuts = np.flatnonzero(np.diff(cut_features) == 0).astype(np.int64)
    block_cuts = np.cumsum([0, *(n_cuts[own].sum() for own in dealt)], dtype=np.int64)

    # SciPy turns the columns into rows by counting, and carries each entry's cut along.
    cuts = (table.entries >> ROW_BITS).astype(np.uint32)
    cuts -= np.repeat((features["first_slot"] + 1 - first_cuts).astype(np.uint32), sizes)
    rows = (table.entries & ROW_MASK).view(np.int64)
    rows += np.repeat(blocks * n_rows, sizes)
    columns = cuts, rows, np.append(starts, len(cuts))
    by_row = sparse.csc_array(columns, shape=(n_blocks * n_rows, len(order))).tocsr()
    return CountTable(
        by_feature=table,
        cuts=by_row.data,
        row_starts=by_row.indptr.astype(np.int64),
        first_cuts=first_cuts,
        cut_features=cut_features,
        inner_cuts=inner_cuts,
        block_cuts=block_cuts,
        block_inner_cuts=np.searchsorted(inner_cuts, block_cuts).astype(np.int64),
    )
