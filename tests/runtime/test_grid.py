import math
from fractions import Fraction

import numpy as np
import pytest

from skboost.runtime.numerics.grid import Weighting, choose_grid, exact_sum, largest_magnitude

N_ROWS = 5000
WEIGHTS = {
    "none": lambda rng: None,
    "integer": lambda rng: rng.integers(1, 1000, N_ROWS).astype(float),
    "real": lambda rng: rng.lognormal(0, 3, N_ROWS),
    "huge": lambda rng: np.full(N_ROWS, 1e12),
    "tiny": lambda rng: np.full(N_ROWS, 1e-12),
}


@pytest.fixture(params=WEIGHTS)
def table(request):
    rng = np.random.default_rng(0)
    return rng.normal(size=N_ROWS) * rng.lognormal(0, 4, N_ROWS), WEIGHTS[request.param](rng)


def take(weights, rows):
    return None if weights is None else weights[rows]


@pytest.mark.parametrize("largest", [1e-200, 0.3, 1.0, 2.0**20, 1e300])
@pytest.mark.parametrize("count", [1e-12, 1, 1000, 2**32])
def test_the_grid_is_the_finest_power_of_two_that_fits(largest, count):
    grid = choose_grid(largest, count)
    assert math.frexp(grid)[0] == 0.5
    assert 2**51 <= Fraction(largest) * Fraction(count) / Fraction(grid) < 2**52


def test_a_sum_is_as_good_as_fsum(table):
    values, weights = table
    expected = math.fsum(values if weights is None else values * weights)
    assert exact_sum(values, weights) == pytest.approx(expected, rel=1e-14, abs=0)


def test_a_sum_ignores_the_order(table):
    values, weights = table
    order = np.random.default_rng(1).permutation(N_ROWS)
    assert exact_sum(values[order], take(weights, order)) == exact_sum(values, weights)


def test_uneven_and_empty_partitions_merge_to_the_same_sum(table):
    values, weights = table
    weighting = Weighting.of(weights, N_ROWS)
    parts = np.split(np.arange(N_ROWS), [0, 1, 18, 18, 4000])
    largest = np.max([largest_magnitude(values[rows]) for rows in parts])
    steps = sum(weighting.partial_sum(values[rows], take(weights, rows), largest) for rows in parts)
    assert weighting.finish_sum(steps, largest) == exact_sum(values, weights)


def test_rounded_weights_are_positive_and_add_exactly(table):
    weights = table[1]
    rounded = Weighting.of(weights, N_ROWS).round_weights(weights)
    assert rounded.min() > 0
    assert Fraction(np.cumsum(rounded)[-1]) == sum(map(Fraction, rounded))


def test_integer_weights_equal_repeated_rows():
    rng = np.random.default_rng(0)
    values, counts = rng.lognormal(0, 9, 500), rng.integers(1, 9, 500)
    assert exact_sum(values, counts.astype(float)) == exact_sum(np.repeat(values, counts))


def test_a_mean_keeps_the_digits_below_a_large_offset():
    values = 1e9 + np.random.default_rng(0).random(1_000_000)
    mean = Weighting.of(None, len(values)).mean(values, None)
    assert mean - 1e9 == pytest.approx(np.mean(values - 1e9), abs=1e-6)


@pytest.mark.parametrize(
    ("values", "expected"),
    [([], 0), ([0, 0], 0), ([1, np.inf], np.inf), ([1, -np.inf], -np.inf), ([1, np.nan], np.nan)],
)
def test_sums_of_special_values(values, expected):
    np.testing.assert_equal(exact_sum(np.array(values, float)), expected)


def test_several_sums_at_once_are_each_on_its_own_grid(table):
    values, weights = table
    rows = np.stack([values, 1e-20 * values, 0 * values, np.r_[np.inf, values[1:]]])
    sums = Weighting.of(weights, N_ROWS).sum_each(rows, weights)
    assert sums == [exact_sum(rows[0], weights), exact_sum(rows[1], weights), 0, np.inf]
