"""Each column's distinct values, in order, with their total weights."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numba import uint64
from scipy import sparse

from skboost.backend.contract import TrainingData
from skboost.runtime.compiling.compile import Array, kernel, read_only
from skboost.runtime.numerics.grid import choose_grid, round_to_grid
from skboost.runtime.numerics.sort import Sorter
from skboost.runtime.threads.pool import map_ranges

_CELLS_PER_TASK = 2**15
# Columns are read this many at a time, so that each cache line of the table is used in full.
_GROUP_COLUMNS = 8
# The leading bits of a float64 that a float32 can set.
_FLOAT32_BITS = 35

Column = tuple[Array, Array | None]
"""Values, and their weights if they have any."""


def round_weights(weights: Array | None) -> Array | None:
    """Round the rows' weights so that their sums are exact."""
    if weights is None:
        return None
    grid = choose_grid(float(weights.max()), len(weights))
    return np.maximum(round_to_grid(weights, grid), grid)


def map_columns(
    choose: Callable[[int, Array, Array], Array],
    data: TrainingData,
    features: Sequence[int],
    n_threads: int,
) -> list[Array]:
    """Call `choose` with each feature, its distinct values and their weights, lent for the call.

    The `features` of a dense table must be consecutive.
    """
    X, weights = data.X, round_weights(data.weights)
    if sparse.issparse(X):
        X = X.tocsc()
    total_weight = data.n_rows if weights is None else weights.sum()
    zero_is_absent = sparse.issparse(X) and not data.absent_is_missing
    read = _sparse_columns if sparse.issparse(X) else _dense_columns
    n_bits = _FLOAT32_BITS if X.dtype == np.float32 else 64

    def some_columns(start: int, stop: int) -> list[Array]:
        # Fresh arrays for each column would cost more in page faults than the sort takes.
        values, masses, results = np.empty(data.n_rows), np.empty(data.n_rows), []
        sorter, own = Sorter(data.n_rows), features[start:stop]
        for feature, (column, column_weights) in zip(own, read(X, weights, own), strict=True):
            size = len(column)
            values[:size], masses[:size] = column, 1.0 if weights is None else column_weights
            sorter.sort(values[:size], None if weights is None else masses[:size], n_bits)
            absent_weight = total_weight - masses[:size].sum() if zero_is_absent else 0.0
            count = merge_equal_values(values, masses, size, float(absent_weight))
            results.append(choose(feature, values[:count], masses[:count]))
        return results

    # Short columns spend their time in Python, where threads only get in each other's way.
    n_threads = n_threads if X.size >= 4096 * len(features) else 1
    parts = map_ranges(some_columns, len(features), n_threads, _CELLS_PER_TASK // data.n_rows)
    return [column for part in parts for column in part]


def _dense_columns(X: Array, weights: Array | None, features: Sequence[int]) -> Iterator[Column]:
    group = np.empty((min(_GROUP_COLUMNS, len(features)), len(X)), X.dtype)
    for first in range(0, len(features), _GROUP_COLUMNS):
        columns = group[: len(features) - first]
        _copy_columns(read_only(X), features[first], columns)
        for values in columns:
            yield values, weights


def _sparse_columns(X: Any, weights: Array | None, features: Sequence[int]) -> Iterator[Column]:
    for feature in features:
        stored = slice(X.indptr[feature], X.indptr[feature + 1])
        yield X.data[stored], None if weights is None else weights[X.indices[stored]]


@kernel
def _copy_columns(X: Array, first: int, out: Array) -> None:
    for row in range(X.shape[0]):
        for column in range(out.shape[0]):
            out[uint64(column), uint64(row)] = X[uint64(row), uint64(first + column)]


@kernel
def merge_equal_values(values: Array, weights: Array, size: int, zero_weight: float) -> int:
    """Move the distinct values among the first `size` to the front, and return their number.

    NaN is dropped. `zero_weight` stands for zeros that are not listed.
    """
    count, previous, total = 0, np.nan, 0.0
    for index in range(size):
        value, weight = values[uint64(index)], weights[uint64(index)]
        if value == previous:
            # Adding to the stored weight would wait for the last store each time.
            total += weight
            weights[uint64(count - 1)] = total
        elif value == value:
            values[uint64(count)], weights[uint64(count)] = value, weight
            count, previous, total = count + 1, value, weight
    if zero_weight == 0:
        return count
    place = 0
    while place < count and values[place] < 0:
        place += 1
    if place < count and values[place] == 0:
        weights[place] += zero_weight
        return count
    for index in range(count, place, -1):
        values[index], weights[index] = values[index - 1], weights[index - 1]
    values[place], weights[place] = 0.0, zero_weight
    return count + 1
