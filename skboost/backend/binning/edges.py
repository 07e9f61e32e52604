"""Where to cut one sorted column into bins."""

import numpy as np
from numba import uint64

from skboost.runtime.compiling.compile import Array, inline_kernel, kernel


@inline_kernel
def midpoint(low: float, high: float) -> float:
    """Return a threshold that separates two values, be they adjacent, huge or infinite."""
    middle = low / 2 + high / 2
    return (middle if low <= middle < high else low) + 0.0


@kernel
def place_edges(values: Array, weights: Array, max_bins: int, out: Array) -> int:
    """Write the upper edges of bins of about equal weight, and return their number.

    `values` are distinct and sorted. A heavy value takes one bin and the others share the rest.
    Weights are compared through products, which are exact, so their scale does not matter.
    """
    light_weight, light_bins = weigh_light_values(weights, max_bins)
    heavy_weight, heavy_bins = light_weight, light_bins
    n_edges, held = 0, 0.0
    for index in range(len(values) - 1):
        if n_edges == max_bins - 1:
            break
        weight = weights[uint64(index)]
        is_heavy = weight * heavy_bins > heavy_weight
        if not is_heavy:
            held += weight
        before_heavy = weights[uint64(index + 1)] * heavy_bins > heavy_weight and light_bins > 0
        is_full = held * light_bins >= light_weight and light_bins > 1
        if is_heavy or before_heavy or is_full or len(values) - index <= max_bins - n_edges:
            out[n_edges] = midpoint(values[uint64(index)], values[uint64(index + 1)])
            n_edges += 1
            light_bins -= not is_heavy
            light_weight, held = light_weight - held, 0.0
    out[n_edges] = np.inf
    return n_edges + 1


@inline_kernel
def weigh_light_values(weights: Array, max_bins: int) -> tuple[float, int]:
    """Set aside values heavier than a mean bin of the rest; return the rest's weight and bins."""
    total, heaviest = 0.0, 0.0
    for index in range(len(weights)):
        total += weights[uint64(index)]
        heaviest = max(heaviest, weights[uint64(index)])
    light_weight, light_bins = total, max_bins
    while heaviest * light_bins > light_weight and len(weights) > max_bins:
        weight, n_bins, heaviest = total, max_bins, 0.0
        for index in range(len(weights)):
            if weights[uint64(index)] * light_bins > light_weight:
                weight -= weights[uint64(index)]
                n_bins -= 1
            else:
                heaviest = max(heaviest, weights[uint64(index)])
        light_weight, light_bins = weight, n_bins
    return light_weight, light_bins
