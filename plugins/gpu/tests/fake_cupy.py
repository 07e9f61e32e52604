"""The few names of CuPy that `CupyDevice` uses, on the emulator, for a machine with two GPUs.

This checks that class's own logic. It is only as true to CuPy as our reading of CuPy 14.2's source.
"""

import ctypes
import weakref
from types import SimpleNamespace

import numpy as np
from skboost_gpu.source import COMPILE_OPTIONS, SOURCE

from plugins.gpu.tests.emulator import EmulatedArray, run_kernel

N_GPUS = 2
_POOL_UNIT = 512
_DEVICES_BY_ADDRESS = {}


class CUDARuntimeError(RuntimeError):
    pass


class InterfaceArray:
    """Another library's array, which offers only CUDA's array interface."""

    def __init__(self, values, device_index):
        self.values, self.device_index, self.shape = values, device_index, values.shape
        _DEVICES_BY_ADDRESS[values.ctypes.data] = device_index

    @property
    def __cuda_array_interface__(self):
        return self.values.__array_interface__


class _Memory:
    def __init__(self, cells, on_free):
        self.ptr = cells.ctypes.data
        weakref.finalize(self, on_free, cells)


def make_cupy():
    """Return the module. Its `used` lists the device that was current at each call."""
    current, used, driver = [0], [], SimpleNamespace(total=2**32, taken=0)

    class Device:
        mem_info = property(lambda self: (driver.total - driver.taken, driver.total))

        def __init__(self, index=None):
            self.id = current[-1] if index is None else index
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

    class Stream:
        """Work runs at once, unless it is being captured."""

        def __init__(self, non_blocking=False):
            self.ptr, self._non_blocking, self.captured = id(self), non_blocking, None
            self._index = current[-1]

        def use(self):
            assert self._index == current[-1]
            streams[self._index] = self

        def synchronize(self):
            assert self.captured is None

        def begin_capture(self):
            assert self._non_blocking
            self.captured = []

        def end_capture(self):
            launches, self.captured = self.captured, None
            return SimpleNamespace(launch=lambda: [queue(self._index, each) for each in launches])

    streams = []
    for index in range(N_GPUS):
        with Device(index):
            streams.append(Stream())

    def queue(index, launch):
        assert index == current[-1]
        used.append(index)
        if streams[index].captured is None:
            run_kernel(*launch)
        else:
            streams[index].captured.append(launch)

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
            values = [each.copy() for each in args]
            queue(current[-1], (self._name, *grid, values, *block, shared_mem))

    def compile_module(*, code, options):
        assert (code, options) == (SOURCE, COMPILE_OPTIONS)
        return SimpleNamespace(get_function=Kernel)

    def take(n_bytes):
        if driver.taken + n_bytes > driver.total:
            raise CUDARuntimeError("cudaErrorMemoryAllocation: out of memory")
        driver.taken += n_bytes
        return np.empty(n_bytes, np.uint8)

    def give_back(cells):
        driver.taken -= len(cells)

    class MemoryPool:
        """It keeps freed blocks for reuse, until it is told or forced to give them back."""

        def __init__(self):
            self._kept, self._total, self._limit = [], 0, 0

        def malloc(self, n_bytes):
            size = -(-n_bytes // _POOL_UNIT) * _POOL_UNIT
            for index, cells in enumerate(self._kept):
                if len(cells) == size:
                    return _Memory(self._kept.pop(index), self._kept.append)
            if not self._has_room(size):
                self.free_all_blocks()
            if not self._has_room(size):
                raise MemoryError(f"Out of memory allocating {size:,} bytes")
            self._total += size
            return _Memory(take(size), self._kept.append)

        def _has_room(self, size):
            within_limit = self._limit == 0 or self._total + size <= self._limit
            return within_limit and driver.taken + size <= driver.total

        def free_all_blocks(self):
            self._total -= self.free_bytes()
            while self._kept:
                give_back(self._kept.pop())

        def free_bytes(self):
            return sum(map(len, self._kept))

        def total_bytes(self):
            return self._total

        def used_bytes(self):
            return self._total - self.free_bytes()

        def get_limit(self):
            return self._limit

        def set_limit(self, size):
            self._limit = size

    allocators = [MemoryPool().malloc]

    def set_allocator(allocator):
        allocators[0] = allocator or (lambda n_bytes: _Memory(take(n_bytes), give_back))

    def allocate(n_bytes):
        used.append(current[-1])
        return allocators[0](n_bytes)

    def empty(shape, dtype):
        array = Array(np.empty(shape, dtype), current[-1])
        array.memory = allocate(array.values.nbytes)
        return array

    def asarray(array):
        """Like CuPy's, it copies an array from another GPU without a word."""
        is_here = array.device_index == current[-1]
        return Array(array.values if is_here else array.values.copy(), current[-1])

    def on_stream(operation):
        def run(target, source, n_bytes, *rest):
            assert (rest[-1], None) == (streams[current[-1]].ptr, streams[current[-1]].captured)
            used.append(current[-1])
            operation(target, source, n_bytes)

        return run

    runtime = SimpleNamespace(
        CUDARuntimeError=CUDARuntimeError,
        getDevice=lambda: current[-1],
        getDeviceCount=lambda: N_GPUS,
        memcpyAsync=on_stream(ctypes.memmove),
        memsetAsync=on_stream(ctypes.memset),
        memcpyHostToDevice=1,
        memcpyDeviceToHost=2,
        pointerGetAttributes=lambda at: SimpleNamespace(device=_DEVICES_BY_ADDRESS[at]),
    )
    cuda = SimpleNamespace(
        Device=Device,
        MemoryAsyncPool=type("MemoryAsyncPool", (), {}),
        MemoryPool=MemoryPool,
        Stream=Stream,
        alloc=allocate,
        alloc_pinned_memory=bytearray,
        get_allocator=lambda: allocators[0],
        get_current_stream=lambda: streams[current[-1]],
        runtime=runtime,
        set_allocator=set_allocator,
    )
    return SimpleNamespace(
        RawModule=compile_module,
        array=lambda values: Array(values.copy(order="K"), current[-1]),
        asarray=asarray,
        cuda=cuda,
        driver=driver,
        empty=empty,
        from_dlpack=lambda array: Array(array.values, array.device_index),
        ndarray=Array,
        used=used,
    )
