"""Giving a column's long tails more bins than their weight would earn.

Bins of equal weight put the largest 0.4% of amounts in one bin, though these may differ more than
all the others do. Here such values are made to count for more, so the bins get lighter outwards.
"""

import numpy as np

from skboost.backend.binning.edges import weigh_light_values
from skboost.runtime.compiling.compile import Array, inline_kernel, kernel

# A long tail's outer bins span over this many interquartile ranges. A normal one spans about 1.5.
_LONG = 2.5
# Ten halvings of a bin lead to single rows of the sample from which edges are placed.
_MOST_HALVINGS = 10
# A tail gets two bins for each halving of its weight, or fewer if it would take too many of all.
_BINS_PER_HALVING, _SHARE_PER_HALVING = 2.0, 1 / 48


@kernel
def stretch_long_tails(values: Array, weights: Array, max_bins: int) -> None:
    """Raise the weights in each long tail of sorted, distinct values.

    Values that are heavy enough for a bin of their own are ignored, so that neither a mass of zeros
    nor a code such as 999999 hides a tail. Only the ratios of the weights matter.
    """
    if len(values) <= max_bins:
        return
    total, n_bins = weigh_light_values(weights, max_bins)
    low = values[_count_outer_values(weights, total, n_bins, 4.0)]
    high = values[::-1][_count_outer_values(weights[::-1], total, n_bins, 4.0)]
    for step in (1, -1):
        _stretch_tail(values[::step], weights[::step], total, n_bins, _LONG * (high - low))


@inline_kernel
def _count_outer_values(weights: Array, total: float, n_bins: int, n_parts: float) -> int:
    """Count the values before the one at which the light weight passes ``total / n_parts``."""
    held = 0.0
    for index in range(len(weights)):
        if weights[index] * n_bins <= total:
            held += weights[index]
        if held * n_parts > total:
            return index
    return len(weights) - 1


@inline_kernel
def _stretch_tail(values: Array, weights: Array, total: float, n_bins: int, length: float) -> None:
    """Double the weights of the first values, then of the outer half of those, and so on.

    That goes on while they span more than `length`. Doubling is exact, so sums stay exact too.
    """
    first_light = _count_outer_values(weights, total, n_bins, np.inf)
    n_parts = n_bins / min(_BINS_PER_HALVING, _SHARE_PER_HALVING * n_bins)
    factor, count = 1, _count_outer_values(weights, total, n_bins, n_parts)
    while factor < 2**_MOST_HALVINGS and abs(values[count] - values[first_light]) > length:
        factor *= 2
        count = _count_outer_values(weights, total, n_bins, n_parts * factor)
    # From the end inwards, the factor halves each time that the weight so far doubles.
    held = 0.0
    for index in range(first_light, len(weights)):
        if weights[index] * n_bins > total:
            continue
        held += weights[index]
        while factor > 1 and held * (n_parts * factor / 2) > total:
            factor //= 2
        if factor == 1:
            break
        weights[index] *= factor
