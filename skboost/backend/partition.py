"""Sending a node's rows to its children. Row numbers are uint32."""

from numba import uint64

from skboost.backend.split import Splits, bin_goes_left
from skboost.runtime.compile import Array, kernel


@kernel
def tabulate_split(features: Array, splits: Splits, node: int, goes_left: Array) -> None:
    """Write 1 to `goes_left` (uint8) for each bin that a node's split sends left, else 0."""
    split, left_bins = splits.records[node], splits.left_bins[node]
    feature = features[split.feature]
    if feature.n_categories > 0:
        for bin_ in range(feature.n_bins):
            goes_left[uint64(bin_)] = bin_goes_left(split, left_bins, feature, bin_)
    else:
        last_left = split.bin
        for bin_ in range(feature.n_bins):
            goes_left[uint64(bin_)] = bin_ <= last_left
    goes_left[feature.n_bins] = split.missing_go_to_left


@kernel
def partition_rows(rows: Array, row_bins: Array, goes_left: Array, spare: Array) -> int:
    """Move the rows that go left to the front, keeping both sides in order; return their number.

    `row_bins` holds the split feature's bin for every row. `spare` is at least as long as `rows`.
    """
    n_left = n_right = uint64(0)
    for index in range(len(rows)):
        # Writing to both sides and advancing one avoids a branch that cannot be predicted.
        row = rows[uint64(index)]
        left = uint64(goes_left[row_bins[row]])
        rows[n_left] = spare[n_right] = row
        n_left += left
        n_right += uint64(1) - left
    for index in range(n_right):
        rows[n_left + uint64(index)] = spare[uint64(index)]
    return len(rows) - int(n_right)


@kernel
def label_rows(rows: Array, row_bins: Array, goes_left: Array, left: int, leaves: Array) -> None:
    """Write each row's leaf for a split whose children are the leaves `left` and ``left + 1``."""
    for index in range(len(rows)):
        row = rows[uint64(index)]
        leaves[row] = left + 1 - goes_left[row_bins[row]]
