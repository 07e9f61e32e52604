"""The few names of CuPy that `CupyDevice` uses, on the emulator, for a machine with two GPUs.

This checks that class's own logic. It is only as true to CuPy as our reading of CuPy's source.
"""

import ctypes
from types import SimpleNamespace

import numpy as np
from skboost_gpu.source import COMPILE_OPTIONS, SOURCE

from plugins.gpu.tests.emulator import EmulatedArray, run_kernel

STREAMS = (1001, 1002)


class CUDARuntimeError(RuntimeError):
    pass


def make_cupy():
    """Return the module. Its `used` lists the device that was current at each call."""
    current, used = [0], []

    class Device:
        mem_info = (2**32, 2**33)

        def __init__(self, index):
            self.id = index
            self.attributes = {
                "MultiProcessorCount": 2,
                "MaxThreadsPerBlock": 256,
                "MaxSharedMemoryPerBlockOptin": 99 * 1024,
            }

        def __enter__(self):
            current.append(self.id)
            return self

        def __exit__(self, *exception):
            current.pop()

    class Array(EmulatedArray):
        device = property(lambda self: Device(self.device_index))
        data = property(lambda self: SimpleNamespace(ptr=self.values.ctypes.data))
        strides = property(lambda self: self.values.strides)

    class Kernel:
        max_dynamic_shared_size_bytes = 48 * 1024

        def __init__(self, name):
            self._name = name

        def __call__(self, grid, block, args, *, shared_mem=0):
            assert shared_mem <= self.max_dynamic_shared_size_bytes
            assert all(type(size) is int for size in (*grid, *block, shared_mem))
            # These are the two kinds of argument that CuPy passes by value.
            assert all(isinstance(each, np.number) or each.shape == (1,) for each in args)
            used.append(current[-1])
            run_kernel(self._name, *grid, *block, shared_mem, args)

    def compile_module(*, code, options):
        assert (code, options) == (SOURCE, COMPILE_OPTIONS)
        return SimpleNamespace(get_function=Kernel)

    def allocate(n_bytes):
        used.append(current[-1])
        memory = np.empty(n_bytes, np.uint8)
        return SimpleNamespace(ptr=memory.ctypes.data, memory=memory)

    def on_stream(operation):
        def run(target, source, n_bytes, *rest):
            assert rest[-1] == STREAMS[current[-1]]
            used.append(current[-1])
            operation(target, source, n_bytes)

        return run

    pool = SimpleNamespace(
        free_all_blocks=lambda: None, get_limit=lambda: 0, total_bytes=lambda: 24
    )
    runtime = SimpleNamespace(
        CUDARuntimeError=CUDARuntimeError,
        getDevice=lambda: current[-1],
        getDeviceCount=lambda: len(STREAMS),
        memcpyAsync=on_stream(ctypes.memmove),
        memsetAsync=on_stream(ctypes.memset),
        memcpyHostToDevice=1,
        memcpyDeviceToHost=2,
    )
    cuda = SimpleNamespace(
        Device=Device,
        alloc=allocate,
        alloc_pinned_memory=bytearray,
        get_current_stream=lambda: SimpleNamespace(ptr=STREAMS[current[-1]], synchronize=int),
        runtime=runtime,
    )
    return SimpleNamespace(
        RawModule=compile_module,
        asarray=lambda array: Array(array.values, array.device_index),
        cuda=cuda,
        empty=lambda shape, dtype: Array(np.empty(shape, dtype), current[-1]),
        from_dlpack=lambda array: Array(array.values, array.device_index),
        get_default_memory_pool=lambda: pool,
        ndarray=Array,
        used=used,
    )
