"""Sums that are the same in any order.

Multiples of one power of two add without rounding while their total stays below 2^53 steps.
"""

import math

import numpy as np

from skboost.runtime.compile import Array

_SMALLEST_NORMAL_EXPONENT = -1022


def choose_grid(largest: float, count: float) -> float:
    """Return the power of two that puts ``largest * count`` just below 2^52 steps."""
    if largest == 0:
        return 1.0
    # Exponents are added apart from the mantissas, whose product cannot overflow.
    mantissa, exponent = math.frexp(largest)
    exponent += math.frexp(mantissa * count)[1]
    return math.ldexp(1.0, max(exponent - 52, _SMALLEST_NORMAL_EXPONENT))


def round_to_grid(values: Array, grid: float) -> Array:
    """Round each value to the nearest multiple of `grid`."""
    return np.rint(values / grid) * grid
