import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skboost.runtime.numerics.exp import exp, exp_each, log, log1p_each, log_each


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_exp_is_good_to_a_few_units_in_the_last_place(rng):
    values = np.r_[rng.uniform(-708, 709, 50_000), rng.normal(size=50_000)]
    assert_allclose(exp_each(values), np.exp(values), rtol=1e-15)


def test_log_is_good_to_a_few_units_in_the_last_place(rng):
    values = np.r_[10 ** rng.uniform(-323, 308, 50_000), rng.uniform(0.5, 2, 50_000)]
    assert_allclose(log_each(values), np.log(values), rtol=1e-15)


def test_log1p_keeps_small_values(rng):
    values = np.r_[10 ** rng.uniform(-300, 5, 1000), -(10 ** rng.uniform(-300, -0.1, 1000))]
    assert_allclose(log1p_each(values), np.log1p(values), rtol=2e-15)


def test_special_values():
    inf, nan = np.inf, np.nan
    assert_array_equal(exp_each([0, -1e300, -inf, 1e300, inf, nan]), [1, 0, 0, inf, inf, nan])
    assert_array_equal(log_each([1, 0, -1, inf, nan]), [0, -inf, nan, inf, nan])


@pytest.mark.parametrize(("function", "vectorised"), [(exp, exp_each), (log, log_each)])
def test_vector_code_gives_the_bits_of_plain_ieee_arithmetic(function, vectorised, rng):
    values = rng.uniform(0, 30, 1001)
    with np.errstate(over="ignore"):
        interpreted = [function.__wrapped__(value) for value in values]
    assert_array_equal(vectorised(values), interpreted)
