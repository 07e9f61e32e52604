"""Running out of device memory, and giving it back."""

import itertools
import re

import numpy as np
import pytest
from scipy import sparse
from skboost_gpu import GPUHist
from skboost_gpu.cupy_device import CupyDevice

from plugins.gpu.tests.fits import (
    assert_same_model,
    make_estimator,
    make_table,
    on_gpu,
    read_shortage,
)


def test_a_shortage_at_any_step_is_explained_and_leaks_nothing(emulator):
    X, y = make_table(3000, 3)
    estimator, purposes = make_estimator(n_estimators=1, max_bin=16), set()
    for emulator.capacity in range(0, 10**6, 4000):
        try:
            gpu = on_gpu(estimator).fit(X, y)
            break
        except MemoryError as error:
            needed, free = read_shortage(error)
            purposes.add(re.search("bytes for (.*), but", str(error))[1])
        assert needed > free
        assert emulator.bytes_in_use == 0
    assert len(purposes) >= 3
    assert_same_model(gpu, estimator.fit(X, y))


def test_a_sparse_table_too_large_to_expand_is_refused_with_its_size(device_type):
    n_rows, n_features = 2**24, 2**14
    X = sparse.coo_array(([1.0], ([0], [0])), shape=(n_rows, n_features)).tocsr()
    with pytest.raises(MemoryError, match="16,777,216 x 16,384 as dense bins") as caught:
        on_gpu(make_estimator()).fit(X, np.zeros(n_rows, np.float32))
    assert read_shortage(caught.value)[0] > 2 * n_rows * n_features


def interrupt(progress):
    raise KeyboardInterrupt


@pytest.mark.parametrize("callbacks", [[], [interrupt]], ids=["finished", "interrupted"])
def test_memory_is_released_after_a_fit(callbacks, device_type):
    X, y = make_table(50_000 if device_type is CupyDevice else 500, 40)
    estimator = on_gpu(make_estimator(n_estimators=1)).fit(X, y)
    with device_type() as device:
        before, traceback = device.free_bytes(), None
        try:
            estimator.set_params(callbacks=callbacks).fit(X, y)
        except KeyboardInterrupt as error:
            # It refers to the grower, as the last traceback of a notebook does.
            traceback = error.__traceback__
        assert (traceback is not None) == bool(callbacks)
        assert device.free_bytes() == before


def test_ctrl_c_at_any_wait_for_the_device_ends_the_fit_and_leaks_nothing(emulator, monkeypatch):
    X, y = make_table(100, 3)
    estimator, synchronize = make_estimator(n_estimators=2, max_depth=2), emulator._synchronize

    def wait(device):
        if next(waits) == interrupted_wait:
            raise KeyboardInterrupt
        synchronize(device)

    monkeypatch.setattr(emulator, "_synchronize", wait)
    for interrupted_wait in itertools.count():
        waits, gpu = itertools.count(), on_gpu(estimator)
        try:
            gpu.fit(X, y)
            break
        except KeyboardInterrupt:
            assert emulator.bytes_in_use == 0, interrupted_wait
        assert not hasattr(gpu, "model_")
    assert next(waits) == interrupted_wait > 3
    assert_same_model(gpu, estimator.fit(X, y))


def test_rounds_allocate_nothing(emulator):
    in_use = []
    callbacks = [lambda progress: in_use.append(emulator.bytes_in_use)]
    on_gpu(make_estimator(n_estimators=5, max_depth=3, callbacks=callbacks)).fit(*make_table())
    assert len(set(in_use)) == 1


@pytest.mark.parametrize("n_bytes", [-1, 1.5, True, None])
def test_a_bad_size_of_cache_is_refused(n_bytes, device_type):
    estimator = make_estimator(tree_method=GPUHist(histogram_cache_bytes=n_bytes))
    with pytest.raises(ValueError, match="histogram_cache_bytes must be an integer"):
        estimator.fit(*make_table(20))


@pytest.mark.parametrize("max_leaves", [0, 5])
@pytest.mark.parametrize(
    ("objective", "scale", "margin", "cause"),
    [
        ("reg:squarederror", 1e200, 0, "too large"),
        ("reg:squarederror", 1e306, 0, "too large"),
        ("reg:squarederror", 1e-200, 0, "too small"),
        ("count:poisson", 1, 800, "not finite"),
    ],
)
def test_unusable_gradients_are_reported_as_on_the_cpu(
    objective, scale, margin, cause, max_leaves, device_type
):
    X, y = make_table(100)
    estimator = make_estimator(objective=objective, base_score=1e-300, max_leaves=max_leaves)
    with pytest.raises(ValueError, match=f"gradients of round 0 are {cause}"):
        on_gpu(estimator).fit(X, scale * np.abs(y), base_margin=np.full(100, margin))
