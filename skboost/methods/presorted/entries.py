"""A table as one sorted list of entries."""

from typing import NamedTuple

import numpy as np
from numba import uint64
from scipy import sparse

from skboost.backend import Array, TrainingData
from skboost.backend.toolkit import Bins, Sorter, assign_bins, check_row_count, kernel, map_tasks

ROW_BITS = np.uint64(32)
ROW_MASK = np.uint64(2**32 - 1)
ENTRIES_PER_THREAD = 2**14
_BLOCKS_PER_THREAD = 8
_MAX_SLOTS = 2**31 - 1


class SortedTable(NamedTuple):
    """The cells of a table, less those in each feature's default bin.

    Attributes
    ----------
    bins : Bins
        How values map to bins.
    entries : ndarray of uint64
        ``slot << 32 | row`` in ascending order, where a slot is a bin of a feature, as in `Bins`.
    block_starts : ndarray of int64, shape (n_blocks + 1,)
        Where each block of whole features starts. Threads work on different blocks.
    default_bins : ndarray of int32, shape (n_features,)
        The bin of the rows that have no entry: that of zero, or the missing one.
    feature_blocks, slot_features : ndarray of int32
        Each feature's block, and each slot's feature.
    """

    bins: Bins
    entries: Array
    block_starts: Array
    default_bins: Array
    feature_blocks: Array
    slot_features: Array


def sort_table(data: TrainingData, bins: Bins, n_threads: int) -> SortedTable:
    """Sort a table into blocks of about equal size, a few for each thread."""
    check_row_count(data.n_rows)
    n_threads = max(1, min(n_threads, data.X.size // ENTRIES_PER_THREAD))
    n_blocks = max(1, min(_BLOCKS_PER_THREAD * n_threads, data.X.size // 2**12))
    if len(bins.edges) > _MAX_SLOTS:
        raise ValueError(
            f"X has {len(bins.edges):,} distinct values over its columns, and the limit is "
            f"{_MAX_SLOTS:,}. Use tree_method='hist', or a lower max_bin."
        )
    is_sparse = sparse.issparse(data.X)
    X = data.X.tocsc() if is_sparse else data.X
    starts = X.indptr.astype(np.int64) if is_sparse else np.arange(data.n_features + 1) * len(X)
    shares = np.arange(1, n_blocks) * starts[-1] // n_blocks
    first_features = np.unique([0, *np.searchsorted(starts, shares), data.n_features])
    absent = 0.0 if is_sparse and not data.absent_is_missing else np.nan
    default_bins = np.empty(data.n_features, np.int32)

    def sort_block(block: int) -> Array:
        first, last = first_features[block : block + 2]
        if is_sparse:
            stored = slice(starts[first], starts[last])
            values, rows = X.data[stored].astype(np.float64), X.indices[stored].astype(np.uint32)
        else:
            values = np.array(X[:, first:last].T, np.float64, order="C").ravel()
            rows = np.tile(np.arange(len(X), dtype=np.uint32), last - first)
        columns = _Columns(first, starts[first : last + 1] - starts[first], values, rows)
        entries, found = np.empty(len(values), np.uint64), np.empty(data.n_rows, np.uint32)
        count = _write_entries(bins, columns, np.array([absent]), found, default_bins, entries)
        # Each feature lists its rows in order, so only the slots need sorting.
        Sorter(count).sort(entries[:count], n_bits=32)
        return entries[:count]

    blocks = map_tasks(sort_block, len(first_features) - 1, n_threads)
    return SortedTable(
        bins=bins,
        entries=np.concatenate(blocks),
        block_starts=np.cumsum([0, *map(len, blocks)], dtype=np.int64),
        default_bins=default_bins,
        feature_blocks=np.repeat(np.arange(len(blocks), dtype=np.int32), np.diff(first_features)),
        slot_features=np.repeat(bins.features["index"], bins.features["n_bins"] + 1),
    )


class _Columns(NamedTuple):
    """Consecutive features in compressed sparse column form."""

    first_feature: int
    starts: Array
    values: Array
    rows: Array


@kernel
def _write_entries(
    bins: Bins, columns: _Columns, absent: Array, found: Array, default_bins: Array, out: Array
) -> int:
    count = 0
    for column in range(len(columns.starts) - 1):
        feature = columns.first_feature + column
        start, stop = columns.starts[column], columns.starts[column + 1]
        assign_bins(bins, feature, absent, found)
        default_bins[feature] = found[0]
        assign_bins(bins, feature, columns.values[start:stop], found)
        for position in range(stop - start):
            if found[position] != default_bins[feature]:
                slot = uint64(bins.features[feature].first_slot + found[position])
                out[count] = slot << ROW_BITS | uint64(columns.rows[start + position])
                count += 1
    return count
