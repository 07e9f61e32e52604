"""Histograms arrive exactly as they were sent."""

import pickle

import numpy as np
import pytest
from skboost_dask.packing import Sums


def send(values):
    return pickle.loads(pickle.dumps(Sums(values)))


@pytest.mark.parametrize("grid", [2.0**-1022, 2.0**-29, 1.0, 2.0**450])
@pytest.mark.parametrize("n_bits", [0, 1, 31, 53])
def test_any_sums_on_a_grid_are_added_exactly(grid, n_bits):
    random = np.random.default_rng(n_bits)
    steps = random.integers(1 - 2**n_bits, 2**n_bits, (5, 200))
    steps[0, 0], steps[1], steps[2, ::2] = 2**n_bits - 1, 0, 0
    steps[3] = np.abs(steps[3]) >> random.integers(0, 53, 200)
    steps[4] = (steps[4] >> 21 << 20) * (random.random(100) < 0.2).repeat(2)
    values = steps * grid
    assert Sums(np.zeros((5, 200))).merge(send(values)).values.tobytes() == values.tobytes()
    assert not Sums(-values).merge(send(values)).values.any()


def test_sums_that_are_not_finite_spoil_only_their_own_run():
    values = np.r_[np.inf, np.nan, -np.inf, 1e308, np.arange(252.0)][None]
    arrived = Sums(np.zeros_like(values)).merge(send(values)).values
    assert np.array_equal(arrived[:, 64:], values[:, 64:])


def test_empty_bins_and_unused_bits_take_no_room():
    values = np.zeros((10, 640))
    assert send(values).words.nbytes < values.nbytes / 100
    values[:] = np.random.default_rng(0).integers(-100, 100, values.shape) * 2.0**20
    assert send(values).words.nbytes < values.nbytes / 6
