import numpy as np
import pytest

from skboost.runtime.numerics.sort import Sorter


@pytest.mark.parametrize("size", [0, 5, 3000])
@pytest.mark.parametrize(("dtype", "n_bits"), [(np.float64, 64), (np.float32, 35)])
def test_floats_sort_with_their_payload(size, dtype, n_bits):
    random = np.random.default_rng(0)
    keys = random.normal(size=size) * 10.0 ** random.integers(-42, 30, size)
    keys[:4] = [np.inf, -np.inf, 0.0, -0.0][:size]
    keys = keys.astype(dtype).astype(np.float64)
    expected, payload = np.sort(keys), -keys
    Sorter(size).sort(keys, payload, n_bits)
    np.testing.assert_array_equal(keys, expected)
    np.testing.assert_array_equal(payload, -expected)


@pytest.mark.parametrize("n_values", [1, 2, 5000, 2**31])
def test_integers_sort_by_their_leading_bits(n_values):
    high = np.random.default_rng(0).integers(0, n_values, 20_000, dtype=np.uint64)
    keys = high << np.uint64(32) | np.arange(20_000, dtype=np.uint64)
    expected = np.sort(keys)
    Sorter(25_000).sort(keys, n_bits=32)
    np.testing.assert_array_equal(keys, expected)


@pytest.mark.parametrize(("capacity", "payload"), [(10, None), (3000, np.zeros(10))])
def test_arrays_that_do_not_fit_are_refused(capacity, payload):
    with pytest.raises(ValueError, match="takes up to"):
        Sorter(capacity).sort(np.arange(3000.0), payload)
