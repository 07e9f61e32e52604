"""The tests run on a GPU if there is one, and otherwise on the emulator.

SKBOOST_GPU_TEST_DEVICE overrides that: "cuda" fails without a GPU, and skips the tests that need
the emulator; "plain", "preempted" and "sanitized" are builds of the emulator.

SKBOOST_GPU_TEST_POOL=0 turns CuPy's pool off, so that compute-sanitizer knows each buffer's end.
"""

import functools
import os
import shutil
import sys

import pytest
from skboost_gpu import GPUHist, cupy_device
from skboost_gpu.cupy_device import CupyDevice

from plugins.gpu.tests.emulator import EmulatedArray, EmulatedDevice
from plugins.gpu.tests.fake_cupy import make_cupy


@functools.cache
def _choose_device():
    default = "plain" if CupyDevice.why_unavailable() else "cuda"
    return os.environ.get("SKBOOST_GPU_TEST_DEVICE", default)


@pytest.fixture
def emulator(monkeypatch):
    """Make gpu_hist run on the emulator, and return a subclass of it for the test to adjust."""
    if os.environ.get("SKBOOST_GPU_TEST_DEVICE") == "cuda":
        pytest.skip("This test is for the emulator.")
    if sys.platform != "linux" or not shutil.which("g++"):
        pytest.skip("The emulator needs Linux and g++.")
    mode = "plain" if _choose_device() == "cuda" else _choose_device()
    # Its memory is its own, since what earlier tests left is collected at any moment.
    device_type = type("Emulator", (EmulatedDevice,), {"mode": mode, "seed": 2, "bytes_in_use": 0})
    monkeypatch.setattr(GPUHist, "_device_type", device_type)
    return device_type


@pytest.fixture
def device_type(request):
    """Make gpu_hist run on the tests' device, and return that."""
    if _choose_device() != "cuda":
        return request.getfixturevalue("emulator")
    if os.environ.get("SKBOOST_GPU_TEST_POOL") == "0":
        import cupy

        cupy.cuda.set_allocator(None)
    return CupyDevice


@pytest.fixture
def fake_cupy(emulator, monkeypatch):
    """Make gpu_hist run on the stand-in for CuPy, and return that."""
    module = make_cupy()
    monkeypatch.setitem(sys.modules, "cupy", module)
    monkeypatch.setattr(GPUHist, "_device_type", CupyDevice)
    monkeypatch.setattr(cupy_device, "_load_kernels", cupy_device._load_kernels.__wrapped__)
    return module


@pytest.fixture
def devices(device_type, monkeypatch):
    """Return the list of the devices that the test goes on to open."""
    opened, initialize = [], device_type.__init__

    def record(self, *arguments):
        initialize(self, *arguments)
        opened.append(self)

    monkeypatch.setattr(device_type, "__init__", record)
    return opened


@pytest.fixture
def to_device(device_type):
    """Return the function that copies a NumPy array to the tests' device."""
    if device_type is CupyDevice:
        return pytest.importorskip("cupy").array
    return lambda values: EmulatedArray(values.copy(order="K"))
