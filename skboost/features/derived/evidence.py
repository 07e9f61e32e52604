"""Whether a column by itself says more about some residuals than luck would."""

import math

import numpy as np

from skboost.runtime.compiling.compile import Array
from skboost.runtime.numerics.grid import exact_sum

_N_BINS = 12


def find_z_score(values: Array) -> float:
    """Return the sum of some values, in standard deviations of what it would be around 0."""
    return exact_sum(values) / math.sqrt(exact_sum(values * values) or 1)


def measure_agreement(scores: Array, residuals: Array, shares: Array) -> float:
    """Return the z-score by which columns of scores rise with the same columns of residuals."""
    products = _center(scores, shares) * _center(residuals, shares)
    return find_z_score(np.cumsum(products, axis=1)[:, -1] * shares)


def measure_bins(values: Array, residuals: Array, shares: Array) -> float:
    """Return the z-score by which residuals differ between some quantiles of a column."""
    edges = np.unique(np.sort(values)[np.arange(1, _N_BINS) * len(values) // _N_BINS])
    bins = np.where(np.isnan(values), _N_BINS, edges.searchsorted(values))
    # Each product of two rows in a bin has the mean 0, if the column tells nothing.
    agreement = variance = 0.0
    for each in _center(residuals, shares).T * shares:
        sums, squares, fourths = (np.bincount(bins, power) for power in _list_powers(each))
        agreement += math.fsum(sums * sums - squares)
        variance += 2 * math.fsum(squares * squares - fourths)
    return agreement / math.sqrt(variance) if variance > 0 else 0.0


def _list_powers(values: Array) -> tuple[Array, Array, Array]:
    return values, np.square(values), np.square(np.square(values))


def _center(columns: Array, shares: Array) -> Array:
    total = exact_sum(shares)
    return columns - np.array([exact_sum(each * shares) / total for each in columns.T])
