"""Weighted quantiles, in linear time."""

from typing import Any

import numpy as np

from skboost.runtime.compiling.compile import Array, inline_kernel, kernel
from skboost.runtime.numerics.random import derive_key


def weighted_quantile(values: Array, weights: Array, level: float) -> float:
    """Return `select_quantile` of the values, and leave the arguments as they are."""
    return select_quantile(np.array(values, np.float64), np.array(weights, np.float64), level)


@kernel
def select_quantile(values: Array, weights: Array, level: float) -> float:
    """Return the value that minimises the weighted pinball loss, reordering both arrays.

    Where a whole interval does, this is its middle, as for the median of an even count. The values
    are finite. The weights are positive and their sums exact, so their order does not matter.
    """
    total = 0.0
    for weight in weights:
        total += weight
    wanted = level * total
    # The answer lies in start:stop. `below` is the weight before it, `above` the next value after.
    start, stop, below, above = 0, len(values), 0.0, np.inf
    while True:
        pivot = values[start + derive_key(start, stop) % (stop - start)]
        end_less, less = _move_to_front(values, weights, start, stop, pivot)
        if end_less > start and below + less >= wanted:
            stop, above = end_less, pivot
            continue
        end_equal, equal = _move_to_front(
            values, weights, end_less, stop, np.nextafter(pivot, np.inf)
        )
        start, below = end_equal, below + less + equal
        if below >= wanted or start >= stop or end_equal == end_less:
            break
    if below == wanted:
        for index in range(start, stop):
            above = min(above, values[index])
        if above < np.inf:
            return pivot + (above - pivot) / 2
    return pivot


@inline_kernel
def _move_to_front(
    values: Array, weights: Array, start: int, stop: int, limit: float
) -> tuple[Any, float]:
    """Put the values below `limit` first. Return where they end, and their weight."""
    end, moved = np.uint64(start), 0.0
    # Swapping every time is cheaper than a branch that is wrong half of the time.
    for index in range(np.uint64(start), np.uint64(stop)):
        value, weight = values[index], weights[index]
        values[index], weights[index] = values[end], weights[end]
        values[end], weights[end] = value, weight
        end += np.uint64(value < limit)
        moved += weight * (value < limit)
    return np.int64(end), moved
