import numpy as np
from scipy import stats

from skboost.runtime.numerics.random import derive_key, fill_uniform


def test_keys_are_those_of_splitmix64():
    # Saved models warm-start with these, so they can never change.
    assert derive_key(0, 0) == 0xE220A8397B1DCDAF >> 1
    assert derive_key(0, 1) == 0x6E789E6AA1B965F4 >> 1


def test_draws_are_uniform_and_depend_on_the_counter_alone():
    whole, part = np.empty(50_000), np.empty(100)
    fill_uniform(7, 0, whole)
    fill_uniform(7, 1234, part)
    np.testing.assert_array_equal(part, whole[1234:1334])
    assert stats.kstest(whole, "uniform").pvalue > 0.01
