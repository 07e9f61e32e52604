"""The device interface on CuPy. No other module calls CuPy."""

import contextlib
import functools
import importlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from skboost.backend import Array, TreeMethodError
from skboost_gpu.device import ArrayView, Device, Launch, Limits
from skboost_gpu.source import COMPILE_OPTIONS, SIGNATURES, SOURCE

# DLPack's numbers for CUDA's device memory and managed memory.
_CUDA_MEMORY = (2, 13)


def _cupy() -> Any:
    # Imported on first use, since a process that has touched CUDA cannot use it after a fork.
    return importlib.import_module("cupy")


@functools.cache
def _load_kernels(index: int) -> tuple[dict[str, Any], Limits]:
    """Compile the kernels for one GPU, or fetch them from CuPy's cache on disk."""
    cupy = _cupy()
    with cupy.cuda.Device(index) as device:
        attributes = device.attributes
        limits = Limits(
            multiprocessors=attributes["MultiProcessorCount"],
            threads=attributes["MaxThreadsPerBlock"],
            shared_bytes=attributes["MaxSharedMemoryPerBlockOptin"],
        )
        try:
            module = cupy.RawModule(code=SOURCE, options=COMPILE_OPTIONS)
            kernels = {name: module.get_function(name) for name in SIGNATURES}
        except Exception as error:
            raise TreeMethodError(
                f"gpu_hist could not compile or load its kernels on cuda:{index}. Check that NVRTC "
                f"is installed and suits the driver: `cupy.show_config()` lists both. {error}"
            ) from error
        # A kernel gets more than 48 KiB only if it asks.
        for name in (
            "build_histograms_u8",
            "build_histograms_u16",
            "count_rows_u8",
            "count_rows_u16",
        ):
            kernels[name].max_dynamic_shared_size_bytes = limits.shared_bytes
    return kernels, limits


@functools.cache
def _opaque(n_bytes: int) -> np.dtype[Any]:
    return np.dtype((np.void, n_bytes))


def _not_on_a_gpu(array: Any) -> ValueError:
    return ValueError(f"This {type(array).__name__} is not on an NVIDIA GPU. Copy it to the host.")


class CupyDevice(Device):
    """A GPU, used through CuPy's current allocator and on its current stream.

    The thread's current device is switched for each call alone, so callbacks never see the switch.
    """

    @staticmethod
    def why_unavailable() -> str | None:
        try:
            runtime = _cupy().cuda.runtime
        except ImportError as error:
            return (
                f"CuPy cannot be imported ({error}). In a checkout of skboost, run "
                "`pip install './plugins/gpu[cuda13]'`, or with [cuda12] for a CUDA 12 driver."
            )
        try:
            runtime.getDeviceCount()
        except runtime.CUDARuntimeError as error:
            if "InsufficientDriver" in str(error):
                remedy = "Install an NVIDIA driver that is at least as new as CuPy's CUDA version."
            elif "InitializationError" in str(error):
                remedy = "CUDA does not survive a fork: start processes with 'spawn'."
            else:
                remedy = "Check that `nvidia-smi` lists one and CUDA_VISIBLE_DEVICES includes it."
            return f"CUDA finds no usable GPU ({error}). {remedy}"
        return None

    @staticmethod
    def view(array: Any) -> ArrayView:
        cupy = _cupy()
        if isinstance(array, cupy.ndarray):
            pass
        elif hasattr(array, "__dlpack_device__"):
            memory, index = array.__dlpack_device__()
            if memory not in _CUDA_MEMORY:
                raise _not_on_a_gpu(array)
            with cupy.cuda.Device(index):
                array = cupy.from_dlpack(array)
        else:
            # CuPy would copy the array to the current GPU, and an empty one is on none.
            address, runtime = array.__cuda_array_interface__["data"][0], cupy.cuda.runtime
            index = runtime.pointerGetAttributes(address).device if address else runtime.getDevice()
            if index < 0:
                raise _not_on_a_gpu(array)
            with cupy.cuda.Device(index):
                array = cupy.asarray(array)
        return ArrayView(
            array, array.device.id, array.data.ptr, array.shape, array.strides, array.dtype
        )

    @staticmethod
    def to_host(array: Any) -> Array:
        with array.device:
            return array.get()

    def free_bytes(self) -> int:
        with self._device:
            free, pool = self._device.mem_info[0], self._find_pool()
            if pool is None:
                return free
            # The driver counts the blocks that a pool keeps for reuse as taken, so add them back.
            free += pool.free_bytes()
            limit = pool.get_limit()
            return max(0, min(free, limit - pool.used_bytes())) if limit else free

    def trim(self) -> None:
        with self._device:
            if (pool := self._find_pool()) is not None:
                pool.free_all_blocks()

    def _find_pool(self) -> Any:
        """Return the pool that CuPy allocates from, which need not be its default one, or None."""
        cuda = self._cupy.cuda
        owner = getattr(cuda.get_allocator(), "__self__", None)
        return owner if isinstance(owner, cuda.MemoryPool | cuda.MemoryAsyncPool) else None

    def _describe_limit(self) -> str:
        with self._device:
            pool = self._find_pool()
            limit = 0 if pool is None else pool.get_limit()
            if not 0 < limit < self._device.mem_info[1]:
                return ""
        return f", under the limit of {limit:,} on CuPy's memory pool"

    def _open(self, index: int | None) -> tuple[int, Limits]:
        if reason := self.why_unavailable():
            raise TreeMethodError(f"gpu_hist cannot run here. {reason}")
        self._cupy = _cupy()
        self._runtime = self._cupy.cuda.runtime
        index = self._runtime.getDevice() if index is None else index
        if index >= (count := self._runtime.getDeviceCount()):
            raise ValueError(
                f"There is no device 'cuda:{index}': CUDA sees {count} GPU(s), numbered from 0. "
                "Choose one of those, or check CUDA_VISIBLE_DEVICES."
            )
        self._device = self._cupy.cuda.Device(index)
        self._kernels, limits = _load_kernels(index)
        return index, limits

    def _allocate(self, n_bytes: int) -> tuple[int, object]:
        with self._device, self._as_memory_error():
            memory = self._cupy.cuda.alloc(n_bytes)
        return memory.ptr, memory

    @contextlib.contextmanager
    def _as_memory_error(self) -> Iterator[None]:
        """A pool raises a MemoryError, but CuPy without one passes on CUDA's error."""
        try:
            yield
        except self._runtime.CUDARuntimeError as error:
            if "MemoryAllocation" in str(error):
                raise MemoryError from error
            raise

    def _allocate_pinned(self, n_bytes: int) -> Array:
        with self._device:
            return np.frombuffer(self._cupy.cuda.alloc_pinned_memory(n_bytes), np.uint8, n_bytes)

    def _create_array(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
        with self._device, self._as_memory_error():
            return self._cupy.empty(shape, dtype)

    def _copy_to_device(self, address: int, source: Array) -> None:
        self._copy(address, source.ctypes.data, source.nbytes, self._runtime.memcpyHostToDevice)

    def _copy_to_host(self, target: Array, address: int, n_bytes: int) -> None:
        self._copy(target.ctypes.data, address, n_bytes, self._runtime.memcpyDeviceToHost)

    def _copy(self, target: int, source: int, n_bytes: int, direction: int) -> None:
        with self._device:
            stream = self._cupy.cuda.get_current_stream()
            self._runtime.memcpyAsync(target, source, n_bytes, direction, stream.ptr)

    def _clear(self, address: int, n_bytes: int) -> None:
        with self._device:
            stream = self._cupy.cuda.get_current_stream()
            self._runtime.memsetAsync(address, 0, n_bytes, stream.ptr)

    def _launch(self, launch: Launch) -> None:
        kernel, n_blocks, values, n_threads, shared_bytes = launch
        # CuPy reads a struct's __array_interface__, which is slow to list fields: hide them.
        values = tuple(
            [each.view(_opaque(each.itemsize)) if each.ndim else each for each in values]
        )
        with self._device:
            self._kernels[kernel]((n_blocks,), (n_threads,), values, shared_mem=shared_bytes)

    def _record(self, launches: list[Launch]) -> Callable[[], None]:
        """Capture a CUDA graph, on a stream of its own since the default one cannot capture."""
        cuda = self._cupy.cuda
        with self._device:
            current, capturing = cuda.get_current_stream(), cuda.Stream(non_blocking=True)
            capturing.begin_capture()
            try:
                # Leaving a `with` block would forget a stream that the user chose by `use`.
                capturing.use()
                for launch in launches:
                    self._launch(launch)
            finally:
                current.use()
                graph = capturing.end_capture()

        def launch_graph() -> None:
            with self._device:
                graph.launch()

        return launch_graph

    def _synchronize(self) -> None:
        with self._device:
            self._cupy.cuda.get_current_stream().synchronize()
