"""A ridge regression of the residuals on many columns, which trees can only approach in steps."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from skboost.features.derived.cross_fitting import Fitted
from skboost.features.derived.sample import Sample
from skboost.features.residuals import N_FOLDS
from skboost.model.derived import Projection
from skboost.runtime.compiling.compile import Array, kernel

_FEWEST_SOURCES = 3
# As shares of the total weight. A spectrum's channels are so alike that it needs the least.
_PENALTIES = (1e-8, 1e-7, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1, 1.0)
# In ranges of all but a column's most extreme cells.
_FARTHEST = 1.0


def fit_projection(sample: Sample, sources: Sequence[int]) -> Fitted | None:
    """Fit to the sample's columns, which are the table's `sources`. Constant ones are left out."""
    with np.errstate(all="ignore"):
        lows, centers, highs = np.array(list(map(_find_bulk, sample.X.T))).reshape(-1, 3).T
        scales = 1 / (highs - lows)
    kept = np.flatnonzero(np.isfinite(scales) & (scales > 0))
    if len(kept) < _FEWEST_SOURCES:
        return None
    projection = Projection(
        sources=tuple(sources[column] for column in kept.tolist()),
        centers=centers[kept],
        scales=scales[kept],
        lows=(lows - centers)[kept] * scales[kept] - _FARTHEST,
        highs=(highs - centers)[kept] * scales[kept] + _FARTHEST,
        coefficients=np.zeros(len(kept)),
        intercepts=np.zeros(1),
    )
    X = np.c_[projection.standardize(sample.X[:, kept]), np.ones(len(sample.X)), sample.residuals]
    products = np.zeros((N_FOLDS, X.shape[1], X.shape[1]))
    _add_products(np.ascontiguousarray(X), sample.shares, sample.statistic_folds, products)
    fits = [_solve_folds(products, len(kept), penalty) for penalty in _PENALTIES]
    *without_folds, overall = (
        dataclasses.replace(
            projection, coefficients=each[:, :-1].flatten(), intercepts=each[:, -1].copy()
        )
        for each in min(fits, key=lambda fit: fit[0])[1]
    )
    return Fitted(overall, without_folds)


def _find_bulk(values: Array) -> Array:
    """Return the median, and the ends of all but a few outliers, or of all if those are equal."""
    known = np.sort(values[np.isfinite(values)])
    if not len(known):
        return np.zeros(3)
    n_outliers = len(known) // 200
    n_outliers *= known[n_outliers] < known[-1 - n_outliers]
    return known[[n_outliers, len(known) // 2, -1 - n_outliers]]


def _solve_folds(products: Array, n_sources: int, penalty: float) -> tuple[float, Array]:
    """Return the folds' squared error, and the coefficients without each fold and with all."""
    total, n_terms = products.sum(axis=0), n_sources + 1
    coefficients = np.empty((N_FOLDS + 1, len(total) - n_terms, n_terms))
    for sums, out in zip([*(total - products), total], coefficients, strict=True):
        out[:] = sums[n_terms:, :n_terms]
        system = sums[:n_terms, :n_terms].copy()
        # The variance of a column is about a sixteenth of its squared range.
        system[np.diag_indices(n_terms)] += penalty * total[n_sources, n_sources] / 16
        _solve(system, out)
    errors = [
        _measure_error(held, weights, output)
        for held, each in zip(products, coefficients, strict=False)
        for output, weights in enumerate(each)
    ]
    return math.fsum(errors), coefficients


# BLAS and LAPACK would add in an order that depends on the CPU and on the threads.


@kernel
def _add_products(X: Array, shares: Array, folds: Array, sums: Array) -> None:
    """Add to the lower triangle of each fold's matrix."""
    for row in range(len(X)):
        values, own = X[row], sums[folds[row]]
        for first in range(len(values)):
            weighted = shares[row] * values[first]
            for second in range(first + 1):
                own[first, second] += weighted * values[second]


@kernel
def _solve(lower: Array, sides: Array) -> None:
    """Solve for each row of `sides` in place, by Cholesky's method."""
    for row in range(len(lower)):
        for column in range(row + 1):
            rest = lower[row, column]
            for earlier in range(column):
                rest -= lower[row, earlier] * lower[column, earlier]
            lower[row, column] = rest / lower[column, column] if column < row else math.sqrt(rest)
    for side in sides:
        for row in range(len(lower)):
            for earlier in range(row):
                side[row] -= lower[row, earlier] * side[earlier]
            side[row] /= lower[row, row]
        for row in range(len(lower) - 1, -1, -1):
            side[row] /= lower[row, row]
            for earlier in range(row):
                side[earlier] -= lower[row, earlier] * side[row]


@kernel
def _measure_error(lower: Array, weights: Array, output: int) -> float:
    """Return a fold's squared error, less what it would be with no weights."""
    error = 0.0
    for row in range(len(weights)):
        error += weights[row] * (
            weights[row] * lower[row, row] - 2 * lower[len(weights) + output, row]
        )
        for earlier in range(row):
            error += 2 * weights[row] * weights[earlier] * lower[row, earlier]
    return error
