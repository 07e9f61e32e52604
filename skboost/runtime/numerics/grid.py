"""Sums that are the same in any order.

Multiples of one power of two add without rounding while their total stays below 2^53 steps.
"""

import math
from typing import NamedTuple

import numpy as np

from skboost.runtime.compiling.compile import Array, inline_kernel, kernel, read_only

MAX_ROW_COUNT = 2**32
"""The largest sum of integer weights that are treated as repeated rows."""

_SMALLEST_NORMAL_EXPONENT = -1022

NO_WEIGHTS = read_only(np.empty(0))
"""What kernels take in place of None, so that they compile once."""


def choose_grid(largest: float, count: float) -> float:
    """Return the power of two that puts ``largest * count`` just below 2^52 steps."""
    return find_grid(float(largest), float(count))


@kernel
def find_grid(largest: float, count: float) -> float:
    """`choose_grid`, for kernels."""
    if largest == 0:
        return 1.0
    # Exponents are added apart from the mantissas, whose product cannot overflow.
    mantissa, exponent = math.frexp(largest)
    exponent += math.frexp(mantissa * count)[1]
    return math.ldexp(1.0, max(exponent - 52, _SMALLEST_NORMAL_EXPONENT))


def round_to_grid(values: Array, grid: float) -> Array:
    """Round each value to the nearest multiple of `grid`."""
    return np.rint(values / grid) * grid


def largest_magnitude(values: Array) -> float:
    """Return the largest absolute value, or NaN if there is one. Merge partitions by `np.max`."""
    return float(max(values.max(initial=0), -values.min(initial=0)))


class Weighting(NamedTuple):
    """What sums need to know about the weights of a whole table.

    An exact sum over partitions takes three steps: merge their `largest_magnitude`, add their
    `partial_sum`, and call `finish_sum`. The methods `sum` and `mean` do this for a single one.

    Attributes
    ----------
    n_rows : int
    total : float
        The sum of the weights; `n_rows` if there are none.
    counts_rows : bool
        Whether the weights are integers that sum to at most 2^32. Those multiply a value after it
        is rounded, which equals repeating its row. Any others multiply it before.
    """

    n_rows: int
    total: float
    counts_rows: bool

    @classmethod
    def of(cls, weights: Array | None, n_rows: int) -> "Weighting":
        """Describe the weights of a table that is all in one place."""
        if weights is None:
            return cls(n_rows, float(n_rows), True)
        return cls.from_total(n_rows, exact_sum(weights), bool(np.all(weights % 1 == 0)))

    @classmethod
    def from_total(cls, n_rows: int, total: float, are_whole: bool) -> "Weighting":
        """Describe weights by their exact sum, and by whether they are all integers."""
        return cls(n_rows, total, are_whole and total <= MAX_ROW_COUNT)

    def partial_sum(self, values: Array, weights: Array | None, largest: float) -> Array:
        """Return a partition's share of a weighted sum, as two numbers of steps.

        What one grid rounds away is summed on a second, finer one. With a single grid, the mean
        of a million values near 1e9 would be off by 0.1.
        """
        grid, ratio = self.choose_grids(largest)
        values = read_only(np.ascontiguousarray(values, np.float64))
        weights = NO_WEIGHTS if weights is None else read_only(np.ascontiguousarray(weights, float))
        return np.array(_count_steps(values, weights, self.counts_rows, grid, ratio), np.float64)

    def finish_sum(self, steps: Array, largest: float) -> float:
        """Turn the total of the partitions' `partial_sum` into the weighted sum."""
        grid, ratio = self.choose_grids(largest)
        return float(steps[0] + steps[1] * ratio) * grid

    def sum(self, values: Array, weights: Array | None) -> float:
        """Return the weighted sum. With NaN or infinities among the values it is not finite."""
        return self.sum_each(np.asarray(values)[np.newaxis], weights)[0]

    def sum_each(self, values: Array, weights: Array | None) -> list[float]:
        """Return `sum` of each row of `values`."""
        values, sums = read_only(np.ascontiguousarray(values, np.float64)), np.empty(len(values))
        weights = NO_WEIGHTS if weights is None else read_only(np.ascontiguousarray(weights, float))
        plain = Weighting(int(self.n_rows), float(self.total), bool(self.counts_rows))
        _fill_sums(values, weights, plain, sums)
        return sums.tolist()

    def mean(self, values: Array, weights: Array | None) -> float:
        """Return the weighted mean."""
        return self.sum(values, weights) / self.total

    def round_weights(self, weights: Array | None) -> Array:
        """Round weights so that any sum of them is exact. A positive one stays positive."""
        if weights is None:
            return np.ones(self.n_rows)
        if self.counts_rows:
            return weights
        grid = choose_grid(self.total, 1)
        return np.maximum(round_to_grid(weights, grid), grid * (weights > 0))

    def choose_grids(self, largest: float) -> tuple[float, float]:
        """Return the coarse grid, and the fine one as a fraction of it."""
        ratio = choose_grid(0.5, self.total if self.counts_rows else self.n_rows)
        return choose_grid(largest, self.total), ratio


def exact_sum(values: Array, weights: Array | None = None) -> float:
    """Return a weighted sum that does not depend on the order of the values."""
    return Weighting.of(weights, len(values)).sum(values, weights)


@inline_kernel
def weight_factors(weights: Array, counts_rows: bool, row: int) -> tuple[float, float]:
    """Return what multiplies a row's value before it is rounded, and what after."""
    if len(weights) == 0:
        return 1.0, 1.0
    weight = weights[np.uint64(row)]
    return (1.0, weight) if counts_rows else (weight, np.float64(weight > 0))


@inline_kernel
def magnitude_bits(value: float) -> np.int64:
    """Order magnitudes as integers do: that maximum vectorises, and NaN comes out on top."""
    return np.float64(value).view(np.int64) & 0x7FFFFFFFFFFFFFFF


@kernel
def _fill_sums(values: Array, weights: Array, weighting: Weighting, out: Array) -> None:
    for index in range(len(out)):
        out[index] = sum_on_grids(values[index], weights, weighting)


@kernel
def sum_on_grids(values: Array, weights: Array, weighting: Weighting) -> float:
    """`Weighting.sum`, for kernels. `weights` may be `NO_WEIGHTS`."""
    (n_rows, total, counts_rows), bits = weighting, np.int64(0)
    for row in range(len(values)):
        bits = max(bits, magnitude_bits(values[row]))
    largest = np.int64(bits).view(np.float64)
    if math.isfinite(largest * total):
        grid, ratio = find_grid(largest, total), find_grid(0.5, total if counts_rows else n_rows)
        coarse, fine = _count_steps(values, weights, counts_rows, grid, ratio)
        return (coarse + fine * ratio) * grid
    low = high = values[0]
    for row in range(len(values)):
        low, high = min(low, values[row]), max(high, values[row])
    return largest if math.isnan(largest) else high * total + low * total


@kernel
def _count_steps(
    values: Array, weights: Array, counts_rows: bool, grid: float, ratio: float
) -> tuple[np.int64, np.int64]:
    """Add the steps as integers, because a sum of floats does not vectorise."""
    per_coarse_step, per_fine_step = 1.0 / grid, 1.0 / ratio
    coarse_steps = fine_steps = np.int64(0)
    for row in range(len(values)):
        before, after = weight_factors(weights, counts_rows, row)
        steps = values[row] * per_coarse_step * before
        coarse = np.rint(steps)
        coarse_steps += np.int64(coarse * after)
        fine_steps += np.int64(np.rint((steps - coarse) * per_fine_step) * after)
    return coarse_steps, fine_steps
