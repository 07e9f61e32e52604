"""A sparse table as a `BinnedTable`.

Neighbouring features that no row stores together, as those of a one-hot encoding, share a column.
It then holds the code of whichever of them a row stores. Nothing is approximated.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from numba import int64, uint64

from skboost.backend.binning.bins import Bins
from skboost.backend.binning.table import (
    FILL_ROWS,
    MEMBER,
    MOST_SHARED_CODES,
    BinnedTable,
    HistogramLayout,
    write_blocks,
)
from skboost.runtime.compiling.compile import Array, inline_kernel, kernel, read_only
from skboost.runtime.threads.pool import map_ranges

_VALUES_PER_TASK = 2**16


class _Rows(NamedTuple):
    """A matrix in compressed sparse row form, with each row's features in ascending order."""

    starts: Array
    features: Array
    values: Array

    @classmethod
    def of(cls, X: Any) -> Self:
        return cls(*map(read_only, (X.indptr, X.indices, X.data)))


def find_overlaps(X: Any) -> Array:
    """Return each feature's nearest earlier one that a row of a sparse `X` stores with it, or -1.

    Those of a table in parts are the maximum of its parts'.
    """
    overlaps = np.full(X.shape[1], -1, np.int64)
    _find_overlaps(_Rows.of(X), overlaps)
    return overlaps


def lay_out_bundles(bins: Bins, overlaps: Array, absent_is_missing: bool) -> HistogramLayout:
    """Group a sparse table's features into columns, given its `find_overlaps`."""
    members, n_codes = np.zeros(len(overlaps), MEMBER), np.zeros(len(overlaps), np.int64)
    absent = np.nan if absent_is_missing else 0.0
    n_columns = _join_neighbours(bins, overlaps, absent, members, n_codes)
    return HistogramLayout.of(members, n_codes[:n_columns])


def bin_sparse_table(X: Any, bins: Bins, layout: HistogramLayout, n_threads: int) -> BinnedTable:
    """Do what `bin_table` does for a sparse `X`, in the layout of `lay_out_bundles`."""
    rows, table = _Rows.of(X), BinnedTable.allocate(layout, bins, X.shape)
    firsts = layout.members[layout.first_members[:-1]]
    blank = np.where(firsts["first_code"] == 0, firsts["default_bin"], 0)
    map_ranges(
        lambda start, stop: _fill_rows(rows, bins, blank, table, start, stop),
        X.shape[0],
        n_threads,
        _VALUES_PER_TASK * X.shape[0] // max(X.nnz, 1),
    )
    return table


@kernel
def _find_overlaps(rows: _Rows, out: Array) -> None:
    for row in range(len(rows.starts) - 1):
        for entry in range(rows.starts[row] + 1, rows.starts[row + 1]):
            feature = uint64(rows.features[uint64(entry)])
            out[feature] = max(out[feature], rows.features[uint64(entry - 1)])


@kernel
def _join_neighbours(
    bins: Bins, overlaps: Array, absent: float, members: Array, n_codes: Array
) -> int:
    """Write each feature's member and each column's number of codes; return that of the columns."""
    column, first = -1, 0
    for index in range(len(members)):
        feature, member = bins.features[index], members[index]
        n_states = feature.n_bins + feature.has_missing
        # In a shared column, code 0 is for rows that store none of its features.
        next_code = n_codes[column] + (index == first + 1)
        if index == 0 or overlaps[index] >= first or next_code + n_states > MOST_SHARED_CODES:
            column, first, next_code = column + 1, index, 0
        else:
            members[first].first_code = 1
        member.feature, member.column, member.source, member.step = index, column, column, 1
        # A feature that all rows store may have no bin for absent values, and needs none.
        member.default_bin = min(_find_bin(bins, index, absent), n_states - 1)
        member.first_code, n_codes[column] = next_code, next_code + n_states
    return column + 1


@kernel
def _fill_rows(
    rows: _Rows, bins: Bins, blank: Array, table: BinnedTable, start: int, stop: int
) -> None:
    """`blank` has each column's code for a row that stores nothing."""
    for first in range(start, stop, FILL_ROWS):
        last = min(first + FILL_ROWS, stop)
        for column in range(len(blank)):
            for row in range(first, last):
                table.by_feature[uint64(column), uint64(row)] = blank[column]
        for row in range(first, last):
            for entry in range(rows.starts[row], rows.starts[row + 1]):
                member = table.homes[rows.features[uint64(entry)]]
                bin_ = _find_bin(bins, int64(member.feature), float(rows.values[uint64(entry)]))
                table.by_feature[uint64(member.column), uint64(row)] = member.first_code + bin_
        write_blocks(table, first, last)


@inline_kernel
def _find_bin(bins: Bins, index: int, value: float) -> int:
    """Return the bin of one value of a feature, as `assign_bins` would."""
    feature = bins.features[index]
    if value != value:
        return int64(feature.n_bins)
    if feature.n_categories > 0:
        is_known = 0 <= value < feature.n_categories
        return int64(bins.category_bins[feature.first_category + int(value)]) if is_known else 0
    bin_, n_candidates = 0, int64(feature.n_bins)
    while n_candidates > 1:
        half = n_candidates >> 1
        # A mask, because the compiler would turn a choice into a branch.
        bin_ += half & -int64(bins.edges[uint64(feature.first_slot + bin_ + half - 1)] < value)
        n_candidates -= half
    return bin_
