"""The device interface on a CPU: g++ compiles the plugin's CUDA source against emulator.h.

It shows wrong results, missing barriers, divergent collectives, reads of memory that was never
written or is freed, and waits that the driver forgot. It says nothing of races between blocks, of
CuPy or of speed.
"""

import ctypes
import functools
import hashlib
import os
import subprocess
import tempfile
import threading
import weakref
from pathlib import Path

import numpy as np
from skboost_gpu.device import ArrayView, Device, Limits
from skboost_gpu.source import DTYPES, SIGNATURES, SOURCE

_HEADER = Path(__file__).with_name("emulator.h")
_BUILDS = _HEADER.parent / "build"
_FLAGS = ["-std=c++17", "-fPIC", "-ffp-contract=off", "-fno-strict-aliasing"]
_SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
_MODES = {
    "plain": ["-O1"],
    "sanitized": ["-Og", "-g1", *_SANITIZERS],
    "preempted": ["-Og", "-fsanitize=thread", "--param=tsan-instrument-func-entry-exit=0"],
}
_GARBAGE = 0xA5
_STREAMS = threading.local()

H100 = Limits(multiprocessors=132, threads=1024, shared_bytes=227 * 1024)
T4 = Limits(multiprocessors=40, threads=1024, shared_bytes=64 * 1024)


def build(mode):
    """Compile the kernels, unless this source has been compiled before; return the library."""
    exports = "".join(f"EXPORT_KERNEL({name})\n" for name in SIGNATURES)
    sizes = "".join(
        f"static_assert(sizeof({name}) == {dtype.itemsize});\n" for name, dtype in DTYPES.items()
    )
    code = (_HEADER.read_text().replace("#pragma once", "") + SOURCE + exports + sizes).encode()
    flags = [*_FLAGS, *_MODES[mode]]
    library = _BUILDS / f"{mode}-{hashlib.sha256(code + str(flags).encode()).hexdigest()[:16]}.so"
    if not library.exists():
        _BUILDS.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=_BUILDS) as folder:
            run = functools.partial(subprocess.run, check=True, cwd=folder)
            run(["g++", *flags, "-xc++", "-c", "-", "-o", "kernels.o"], input=code)
            linked = _SANITIZERS if mode == "sanitized" else []
            run(["g++", "-shared", "-Wl,-Bsymbolic", *linked, "kernels.o", "-o", "kernels.so"])
            # In one step, since other processes may be building the same.
            Path(folder, "kernels.so").replace(library)
    return library


@functools.cache
def _load(mode):
    # PyDLL keeps the GIL, so that threads take turns.
    return ctypes.PyDLL(os.fspath(build(mode)))


def run_kernel(name, n_blocks, values, n_threads, shared_bytes, *, mode="plain", seed=0):
    """Run a kernel on scalars and one-record arrays, in the order of threads that `seed` picks."""
    cells = [np.asarray(value) for value in values]
    addresses = (ctypes.c_void_p * len(cells))(*(cell.ctypes.data for cell in cells))
    function = _load(mode)[f"launch_{name}"]
    function.restype = ctypes.c_char_p
    if error := function(addresses, (ctypes.c_uint * 4)(n_blocks, n_threads, shared_bytes, seed)):
        raise RuntimeError(f"In {name}, {error.decode()}.")


class EmulatedArray:
    """Stands for a CuPy array. Like one, it never turns into a NumPy array unasked."""

    def __init__(self, values, device_index=0):
        self.values, self.device_index = values, device_index
        self.shape, self.dtype = values.shape, values.dtype

    def __dlpack_device__(self):
        return 2, self.device_index

    def __array__(self, *arguments, **keywords):
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")

    def __getitem__(self, key):
        return type(self)(self.values[key], self.device_index)

    def __sub__(self, other):
        return type(self)(self.values - other.values, self.device_index)

    def get(self):
        return self.values.copy()


class _Allocation:
    """The object whose end frees some memory."""


class EmulatedDevice(Device):
    """Like a stream, it does nothing until somebody waits. Tests set the class attributes."""

    mode = "plain"
    seed = 0
    # Few threads keep tests quick, and let small tables span several blocks.
    hardware = H100._replace(multiprocessors=2, threads=256)
    capacity = 2**32
    bytes_in_use = 0

    @property
    def _queue(self):
        """The stream, which all the devices of a thread share."""
        return vars(_STREAMS).setdefault("queue", [])

    @staticmethod
    def why_unavailable():
        return None

    @staticmethod
    def view(array):
        values = array.values
        layout = values.ctypes.data, values.shape, values.strides, values.dtype
        return ArrayView(array, array.device_index, *layout)

    @staticmethod
    def to_host(array):
        return array.get()

    def free_bytes(self):
        return self.capacity - self.bytes_in_use

    def trim(self):
        pass

    def _open(self, index):
        return index or 0, self.hardware

    def _allocate(self, n_bytes):
        if n_bytes > self.free_bytes():
            raise MemoryError
        type(self).bytes_in_use += n_bytes
        memory, allocation = np.full(n_bytes, _GARBAGE, np.uint8), _Allocation()
        weakref.finalize(allocation, _free, type(self), self._queue, memory)
        return memory.ctypes.data, allocation

    def _allocate_pinned(self, n_bytes):
        return np.full(n_bytes, _GARBAGE, np.uint8)

    def _create_array(self, shape, dtype):
        values = np.empty(shape, dtype)
        values.reshape(-1).view(np.uint8).fill(_GARBAGE)
        return EmulatedArray(values, self.index)

    def _copy_to_device(self, address, source):
        if not any(source.base is stage for stage in self._stages):
            source = source.copy()
        self._queue.append(lambda: ctypes.memmove(address, source.ctypes.data, source.nbytes))

    def _copy_to_host(self, target, address, n_bytes):
        self._queue.append(lambda: ctypes.memmove(target.ctypes.data, address, n_bytes))

    def _clear(self, address, n_bytes):
        self._queue.append(lambda: ctypes.memset(address, 0, n_bytes))

    def _launch(self, launch):
        launch = launch._replace(arguments=[value.copy() for value in launch.arguments])
        self._queue.append(lambda: run_kernel(*launch, mode=self.mode, seed=self.seed))

    def _record(self, launches):
        def launch_all():
            for launch in launches:
                self._launch(launch)

        return launch_all

    def _synchronize(self):
        while self._queue:
            self._queue.pop(0)()


def _free(device_type, queue, memory):
    device_type.bytes_in_use -= memory.nbytes
    queue.append(lambda: memory.fill(_GARBAGE))
