"""Choosing a GPU, and saying why there is none."""

import subprocess
import sys

import numpy as np
import pytest
from skboost_gpu import device

from plugins.gpu.tests.emulator import EmulatedArray
from plugins.gpu.tests.fake_cupy import CUDARuntimeError, InterfaceArray
from plugins.gpu.tests.fits import assert_same_bits, assert_same_model, make_estimator, make_table
from skboost.backend import TreeMethodError, available_tree_methods


@pytest.fixture
def cupy(fake_cupy):
    return fake_cupy


def fail_with(error):
    def fail(*arguments, **keywords):
        raise error

    return fail


@pytest.mark.parametrize(("name", "index"), [("cuda", 0), ("cuda:1", 1)])
def test_all_work_goes_to_the_chosen_gpu_and_callbacks_see_no_switch(
    cupy, name, index, monkeypatch
):
    monkeypatch.setattr(device, "STAGE_BYTES", 20_000)
    X, y = make_table(600, 20)
    seen = []
    callbacks = [lambda progress: seen.append(cupy.cuda.runtime.getDevice())]
    gpu = make_estimator(device=name, callbacks=callbacks).fit(X, y)
    assert_same_model(gpu, make_estimator().fit(X, y))
    assert (set(cupy.used), set(seen)) == ({index}, {0})


def test_cuda_without_a_number_is_the_current_gpu(cupy):
    with cupy.cuda.Device(1):
        make_estimator(tree_method="gpu_hist").fit(*make_table(50))
    assert set(cupy.used) == {1}


@pytest.mark.parametrize("kind", [EmulatedArray, InterfaceArray], ids=["DLPack", "interface"])
def test_a_tensor_is_fitted_and_predicted_on_its_own_gpu(cupy, kind):
    X, y = make_table(300)
    gpu = make_estimator(device="cuda").fit(kind(X, 1), kind(y, 1))
    predictions = gpu.predict(kind(X, 1))
    assert isinstance(predictions, cupy.ndarray)
    assert (set(cupy.used), predictions.device.id) == ({1}, 1)
    assert_same_bits(predictions.get(), make_estimator().fit(X, y).predict(X))


def test_a_tensor_on_another_kind_of_gpu_is_refused(cupy):
    tensor = type("Tensor", (), {"shape": (9, 2), "__dlpack_device__": lambda self: (8, 0)})()
    with pytest.raises(ValueError, match="Tensor is not on an NVIDIA GPU"):
        make_estimator(device="cuda").fit(tensor, np.arange(9))


def test_an_interface_to_memory_that_is_on_no_gpu_is_refused(cupy):
    with pytest.raises(ValueError, match="InterfaceArray is not on an NVIDIA GPU"):
        make_estimator(device="cuda").fit(InterfaceArray(np.ones((9, 2)), -2), np.arange(9))


def test_no_cupy(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    assert "gpu_hist" not in available_tree_methods()
    with pytest.raises(TreeMethodError, match=r"CuPy cannot be imported.*pip install .*\[cuda13\]"):
        make_estimator(device="cuda").fit(*make_table(20))


@pytest.mark.parametrize(
    ("status", "remedy"),
    [
        ("cudaErrorInsufficientDriver", "Install an NVIDIA driver"),
        ("cudaErrorNoDevice", "CUDA_VISIBLE_DEVICES"),
        ("cudaErrorInitializationError", "'spawn'"),
    ],
)
def test_no_driver_or_no_gpu(cupy, status, remedy):
    cupy.cuda.runtime.getDeviceCount = fail_with(CUDARuntimeError(f"{status}: details"))
    with pytest.raises(TreeMethodError, match=f"{status}.*{remedy}"):
        make_estimator(device="cuda").fit(*make_table(20))


def test_no_such_gpu(cupy):
    with pytest.raises(ValueError, match="no device 'cuda:2': CUDA sees 2 GPU"):
        make_estimator(device="cuda:2").fit(*make_table(20))


def test_no_compiler(cupy):
    cupy.RawModule = fail_with(RuntimeError("libnvrtc.so.13 not found"))
    with pytest.raises(TreeMethodError, match=r"Check that NVRTC is installed.*libnvrtc"):
        make_estimator(device="cuda").fit(*make_table(20))


def test_an_allocator_that_holds_all_the_memory_is_still_asked(cupy):
    cupy.cuda.Device.mem_info = (0, 2**33)
    X, y = make_table(200)
    assert_same_model(make_estimator(device="cuda").fit(X, y), make_estimator().fit(X, y))


def test_a_pool_whose_free_memory_is_in_small_pieces_says_so(cupy):
    cupy.cuda.alloc = fail_with(MemoryError())
    with pytest.raises(MemoryError, match="4,294,967,296 bytes free, in pieces that are too small"):
        make_estimator(device="cuda").fit(*make_table(20))


def test_the_users_stream_takes_the_work_and_stays_current(cupy):
    stream = cupy.cuda.Stream()
    stream.use()
    make_estimator(device="cuda").fit(*make_table(50))
    assert cupy.cuda.get_current_stream() is stream


def test_importing_the_plugin_leaves_cupy_alone():
    code = "import sys; sys.modules['cupy'] = None; import skboost_gpu; skboost_gpu.GPUHist()"
    subprocess.run([sys.executable, "-c", code], check=True)
