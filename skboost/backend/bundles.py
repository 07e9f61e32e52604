"""A sparse table as a `BinnedTable`, where its features share few enough columns.

Neighbouring features that no row stores together, as those of a one-hot encoding, share a column.
It then holds the code of whichever of them a row stores. Nothing is approximated.
"""

from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from skboost.backend.binned_table import (
    FILL_ROWS,
    MEMBER,
    BinnedTable,
    HistogramLayout,
    write_blocks,
)
from skboost.backend.binning import Bins
from skboost.backend.contract import TrainingData
from skboost.runtime.compile import Array, inline_kernel, kernel, read_only
from skboost.runtime.threads import map_ranges

# Beyond these, a sorted list of the stored values is the smaller or the quicker to search.
_MOST_CELLS_PER_VALUE = 8
_LEAST_VALUES_PER_CODE = 8
_VALUES_PER_TASK = 2**16


class _Rows(NamedTuple):
    """A matrix in compressed sparse row form, with each row's features in ascending order."""

    starts: Array
    features: Array
    values: Array


def bundle_table(data: TrainingData, bins: Bins, n_threads: int) -> BinnedTable | None:
    """Bin a sparse table, or return None if that would take much more room than its values.

    Search its histograms with `search_block`, which knows how to read a bundle.

    Parameters
    ----------
    data : TrainingData
        With a sparse `X`.
    bins : Bins
        From `find_bins`.
    n_threads : int
        The most threads to use.
    """
    X = data.X
    rows = _Rows(*map(read_only, (X.indptr, X.indices, X.data)))
    layout = _lay_out_bundles(rows, bins, np.nan if data.absent_is_missing else 0.0)
    if (
        len(layout.n_codes) * data.n_rows > _MOST_CELLS_PER_VALUE * X.nnz
        or layout.n_codes.sum() * _LEAST_VALUES_PER_CODE > X.nnz
    ):
        return None
    table = BinnedTable.allocate(layout, data.n_rows)
    firsts = layout.members[layout.first_members[:-1]]
    blank = np.where(firsts["first_code"] == 0, firsts["default_bin"], 0)
    map_ranges(
        lambda start, stop: _fill_rows(rows, bins, blank, table, start, stop),
        data.n_rows,
        n_threads,
        _VALUES_PER_TASK * data.n_rows // X.nnz,
    )
    return table


def _lay_out_bundles(rows: _Rows, bins: Bins, absent: float) -> HistogramLayout:
    n_features = len(bins.features)
    overlaps = np.full(n_features, -1, np.int64)
    _find_overlaps(rows, overlaps)
    members, n_codes = np.zeros(n_features, MEMBER), np.zeros(n_features, np.int64)
    n_columns = _join_neighbours(bins, overlaps, absent, members, n_codes)
    return HistogramLayout.of(members, n_codes[:n_columns])


@kernel
def _find_overlaps(rows: _Rows, out: Array) -> None:
    """Raise `out` to each feature's nearest earlier one that some row stores along with it."""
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
        if index == 0 or overlaps[index] >= first or next_code + n_states > 256:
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
