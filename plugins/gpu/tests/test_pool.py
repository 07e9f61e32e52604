"""CuPy's memory pool: on a GPU if there is one, and otherwise on the stand-in for CuPy."""

import gc

import numpy as np
import pytest
from skboost_gpu.cupy_device import CupyDevice

from plugins.gpu.tests.fits import assert_same_model, make_estimator, make_table, read_shortage

X, Y = make_table(2000, 4)


@pytest.fixture
def cupy(request):
    if request.getfixturevalue("device_type") is CupyDevice:
        return pytest.importorskip("cupy")
    return request.getfixturevalue("fake_cupy")


@pytest.fixture
def pool(cupy):
    """Make CuPy allocate from a new pool, which is not its default one."""
    before, pool = cupy.cuda.get_allocator(), cupy.cuda.MemoryPool()
    cupy.cuda.set_allocator(pool.malloc)
    yield pool
    cupy.cuda.set_allocator(before)


def fit(**parameters):
    return make_estimator(n_estimators=2, max_bin=16, **parameters).fit(X, Y, eval_set=[(-X, Y)])


def test_a_fit_allocates_from_the_pool_and_leaves_it_empty(pool):
    in_use = []
    gpu = fit(device="cuda", callbacks=[lambda progress: in_use.append(pool.used_bytes())])
    assert_same_model(gpu, fit())
    assert min(in_use) > 2 * X.size
    assert pool.total_bytes() == 0


def test_a_fit_without_a_pool(cupy, pool):
    cupy.cuda.set_allocator(None)
    assert_same_model(fit(device="cuda"), fit())


def test_any_limit_gives_the_same_model_or_an_error_that_names_it(pool):
    expected, outcomes = fit(), []
    for limit in np.geomspace(10**4, 4 * 10**6, 14).astype(int).tolist():
        pool.set_limit(size=limit)
        try:
            assert_same_model(fit(device="cuda"), expected)
            outcomes.append("fitted")
        except MemoryError as error:
            outcomes.append(str(error))
        assert pool.total_bytes() == 0
        if outcomes[-1] != "fitted":
            assert f"limit of {limit:,} on CuPy's memory pool" in outcomes[-1]
            assert read_shortage(outcomes[-1])[1] <= limit
    assert outcomes[0] != outcomes[-1] == "fitted"


@pytest.mark.parametrize("has_pool", [True, False], ids=["pool", "no pool"])
def test_more_than_the_gpu_has_is_refused_and_the_next_fit_runs(cupy, pool, has_pool):
    cupy.cuda.set_allocator(pool.malloc if has_pool else None)
    n_bytes = 2 * cupy.cuda.Device().mem_info[1]
    with CupyDevice() as device, pytest.raises(MemoryError, match="bytes for a test") as caught:
        device.allocate({"first": (1000, "u8"), "second": (n_bytes, "u8")}, "a test")
    assert "limit" not in str(caught.value)
    assert_same_model(fit(device="cuda"), fit())


def test_what_the_pool_keeps_for_reuse_counts_as_free_and_is_left_there(cupy, pool):
    pool.set_limit(size=2**24)
    cupy.cuda.alloc(2**23)
    with CupyDevice() as device:
        assert (device.free_bytes(), pool.free_bytes()) == (2**24, 2**23)


def test_the_users_arrays_are_left_alone_and_a_forest_goes_with_its_model(cupy, pool):
    on_device = cupy.array(X)
    model, before = make_estimator(device="cuda").fit(on_device, Y), pool.used_bytes()
    np.testing.assert_array_equal(model.predict(on_device).get(), model.predict(X))
    assert pool.used_bytes() > before
    del model
    gc.collect()
    assert pool.used_bytes() == before
    np.testing.assert_array_equal(on_device.get(), X)
