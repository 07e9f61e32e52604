"""Cutting all the short columns of a sparse table in one compiled call.

A bag of words has tens of thousands, and Python would take far longer over each than the work does.
"""

import numpy as np
from numba import int64

from skboost.backend.binning.distinct import merge_equal_values, round_weights
from skboost.backend.binning.edges import place_edges
from skboost.backend.binning.rounding import merge_rounding
from skboost.backend.contract import TrainingData
from skboost.runtime.compiling.compile import Array, kernel

# Up to here, a sort by insertion is quick.
_MOST_VALUES = 128


def cut_short_columns(data: TrainingData, max_bins: Array) -> dict[int, Array]:
    """Return the edges of those numeric columns of a CSC table that store few values."""
    X, weights = data.X, round_weights(data.weights)
    weights = np.ones(data.n_rows) if weights is None else weights
    sizes = np.diff(X.indptr)
    # With a bin for each value, no tail needs stretching.
    is_short = (sizes <= _MOST_VALUES) & (sizes < max_bins) & (data.n_categories == 0)
    features, is_read = np.flatnonzero(is_short), np.repeat(is_short, sizes)
    stored = np.array([X.data[is_read], weights[X.indices[is_read]]], np.float64)
    counts = np.array([sizes[features], max_bins[features]], np.int64)
    total_weight = np.nan if data.absent_is_missing else float(weights.sum())
    edges, starts = np.empty(stored.shape[1] + len(features)), np.zeros(len(features) + 1, np.int64)
    _cut_each(stored, counts, total_weight, np.empty((2, _MOST_VALUES + 1)), edges, starts)
    spans = map(slice, starts[:-1].tolist(), starts[1:].tolist())
    return dict(zip(features.tolist(), map(edges.__getitem__, spans), strict=True))


@kernel
def _cut_each(
    stored: Array, counts: Array, total_weight: float, scratch: Array, edges: Array, starts: Array
) -> None:
    """Write each column's edges, end to end, and where they start.

    `stored` is the columns' values and weights, and `counts` their sizes and most bins.
    `total_weight` is NaN if absent values are missing.
    """
    values, weights, first = scratch[0], scratch[1], 0
    for column in range(counts.shape[1]):
        size, zero_weight = int64(0), total_weight
        for entry in range(first, first + counts[0, column]):
            value, weight, place = stored[0, entry], stored[1, entry], size
            zero_weight -= weight
            if value == value:
                while place > 0 and values[place - 1] > value:
                    values[place], weights[place] = values[place - 1], weights[place - 1]
                    place -= 1
                values[place], weights[place], size = value, weight, size + 1
        first += counts[0, column]
        size = merge_equal_values(values, weights, size, zero_weight if zero_weight > 0 else 0.0)
        size = merge_rounding(values[:size], weights[:size])
        n_edges = place_edges(
            values[:size], weights[:size], counts[1, column], edges[starts[column] :]
        )
        starts[column + 1] = starts[column] + n_edges
