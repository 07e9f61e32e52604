"""Values of a column that differ by rounding alone, and so count as one.

The sine of a running hour takes 13 values in theory, and thousands in floats. A split among those
fits noise, and sends a row the other way once it has been through text or float32. Such values are
told by how they lie: in a run that is far narrower than its distance to any other value. No
tolerance on single gaps would do, since seconds of the epoch are as close, relative to their size.
"""

import numpy as np
from numba import uint64

from skboost.runtime.compiling.compile import Array, inline_kernel, kernel

# A run's width is below this, and below this share of its size and of its distance to the rest.
_NARROW = 2.0**-20
# What cancellation leaves of numbers, as a share of them.
_MOST_RESIDUE, _LEAST_RESIDUE = 2.0**-24, 2.0**-60


@kernel
def merge_rounding(values: Array, weights: Array) -> int:
    """Replace each run of sorted, distinct values by its last, and return how many are left."""
    first = n_spare = 0
    # Rounding scatters. A single close pair is no evidence of it.
    while first < len(values) and n_spare < 2:
        last = _end_of_run(values, first)
        first, n_spare = last + 1, n_spare + last - first
    if n_spare < 2:
        return len(values)
    first = count = 0
    while first < len(values):
        last = _end_of_run(values, first)
        for index in range(first, last):
            weights[last] += weights[index]
        values[count], weights[count] = values[last], weights[last]
        first, count = last + 1, count + 1
    return count


@inline_kernel
def _end_of_run(values: Array, first: int) -> int:
    """Return the end of the longest run that starts at `first`, which may be `first` itself."""
    low, last = values[uint64(first)], first
    below = low - values[uint64(first - 1)] if first > 0 else np.inf
    for index in range(first + 1, len(values)):
        high = values[uint64(index)]
        width = high - low
        if not width < _NARROW * min(below, 1.0):
            break
        above = values[uint64(index + 1)] - high if index + 1 < len(values) else np.inf
        distance, n_others = min(below, above), len(values) - (index - first + 1)
        if width < _NARROW * min(abs(low), abs(high)):
            is_run = width < _NARROW * distance < np.inf
        else:
            # Around zero. Not small data beside a code or two for "missing", such as -999.
            has_scale = n_others > 2 or max(below, above) < np.inf
            is_run = has_scale and _LEAST_RESIDUE * distance < width < _MOST_RESIDUE * distance
        last = index if is_run else last
    return last
