"""Sending a node's rows to its children. Row numbers are uint32."""

import numpy as np
from numba import int64, uint64

from skboost.backend.binning.table import BinnedTable
from skboost.backend.splits.rule import Splits, bin_goes_left
from skboost.runtime.compiling.compile import Array, inline_kernel, kernel
from skboost.runtime.compiling.intrinsics import copy_permuted, prefetch

PREFETCH_ROWS = 128

# Lookup tables for each 8-bit mask: how many bits are set, and a shuffle that puts those items
# first.
_IS_MEMBER = (np.arange(256)[:, None] >> np.arange(8)) & 1
SET_SIZES = _IS_MEMBER.sum(axis=1, dtype=np.uint8)
_ORDER_BYTES = np.argsort(-_IS_MEMBER, axis=1, kind="stable").astype(np.uint8)
SET_ORDERS = _ORDER_BYTES.view(np.uint64).ravel()


@kernel
def tabulate_split(
    table: BinnedTable, features: Array, splits: Splits, node: int, goes_left: Array
) -> int:
    """Write 1 to `goes_left` (uint8) for each value that a node's split sends left, else 0.

    Returns the row of ``table.by_feature`` that holds those values.
    """
    split, left_bins = splits.records[node], splits.left_bins[node]
    feature, home = features[split.feature], table.homes[split.feature]
    if home.first_code > 0:
        by_default = bin_goes_left(split, left_bins, feature, int64(home.default_bin))
        for code in range(table.layout.n_codes[home.column]):
            goes_left[uint64(code)] = by_default
    sides = goes_left[home.first_code :]
    if feature.n_categories > 0:
        for bin_ in range(feature.n_bins):
            sides[uint64(bin_)] = bin_goes_left(split, left_bins, feature, bin_)
    else:
        last_left = split.bin
        for bin_ in range(feature.n_bins):
            sides[uint64(bin_)] = bin_ <= last_left
    if feature.has_missing:
        sides[feature.n_bins] = split.missing_go_to_left
    return int64(home.source)


@inline_kernel
def _is_sparse(rows: Array) -> bool:
    """Say whether eight of these ascending rows tend to have their bins in several cache lines."""
    return len(rows) > 0 and int64(rows[len(rows) - 1]) - int64(rows[0]) > 10 * len(rows)


@inline_kernel
def _prefetch_bins(rows: Array, start: int, row_bins: Array, is_sparse: bool) -> None:
    """Ask for the bins of eight rows. The CPU alone looks only a few rows ahead."""
    if start + 8 <= len(rows):
        prefetch(row_bins, int64(rows[uint64(start)]))
        if is_sparse:
            for lane in range(1, 8):
                prefetch(row_bins, int64(rows[uint64(start + lane)]))


@kernel
def partition_rows(rows: Array, row_bins: Array, goes_left: Array, spare: Array) -> int:
    """Move the rows that go left to the front, keeping both sides in order; return their number.

    `row_bins` holds the split feature's bin for every row. `spare` is at least as long as `rows`.
    """
    # Writing to both sides and advancing each by its share avoids unpredictable branches.
    n_left, n_whole, is_sparse = 0, len(rows) & -8, _is_sparse(rows)
    for start in range(0, n_whole, 8):
        _prefetch_bins(rows, start + PREFETCH_ROWS, row_bins, is_sparse)
        left = 0
        for lane in range(7, -1, -1):
            left = 2 * left + int64(goes_left[row_bins[rows[uint64(start + lane)]]])
        copy_permuted(spare, start - n_left, rows, start, SET_ORDERS[uint64(left ^ 255)])
        copy_permuted(rows, n_left, rows, start, SET_ORDERS[uint64(left)])
        n_left += int64(SET_SIZES[uint64(left)])
    for index in range(n_whole, len(rows)):
        row = rows[uint64(index)]
        rows[uint64(n_left)] = spare[uint64(index - n_left)] = row
        n_left += int64(goes_left[row_bins[row]])
    for index in range(len(rows) - n_left):
        rows[uint64(n_left + index)] = spare[uint64(index)]
    return n_left


@kernel
def label_rows(rows: Array, row_bins: Array, goes_left: Array, left: int, leaves: Array) -> None:
    """Write each row's leaf for a split whose children are the leaves `left` and ``left + 1``."""
    n_whole, is_sparse = len(rows) & -8, _is_sparse(rows)
    for start in range(0, n_whole, 8):
        _prefetch_bins(rows, start + PREFETCH_ROWS, row_bins, is_sparse)
        for lane in range(8):
            row = rows[uint64(start + lane)]
            leaves[row] = left + 1 - goes_left[row_bins[row]]
    for row in rows[n_whole:]:
        leaves[row] = left + 1 - goes_left[row_bins[row]]
