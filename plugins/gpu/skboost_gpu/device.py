"""All that the plugin asks of a GPU: allocate, copy and launch."""

import itertools
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from skboost.backend import Array
from skboost.backend.toolkit import map_ranges
from skboost_gpu.arguments import Buffer, convert
from skboost_gpu.source import DTYPES, SIGNATURES, WARP

BLOCK_THREADS = 256
MAX_BLOCKS = 2**31 - 1
STAGE_BYTES = 2**25
"""The most that one transfer through pinned memory carries."""

_BLOCKS_PER_MULTIPROCESSOR = 8
_BYTES_PER_COPYING_THREAD = 2**20

Sizes: TypeAlias = Mapping[str, tuple[int, str]]
"""For some buffers, the number of elements and their type in the CUDA source."""


class Limits(NamedTuple):
    """The size of a GPU, and the most threads and shared memory that a block may have."""

    multiprocessors: int
    threads: int
    shared_bytes: int


class ArrayView(NamedTuple):
    """Where a device array's elements are. `array` keeps them alive, and strides are in bytes."""

    array: Any
    device_index: int
    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: np.dtype[Any]


class Launch(NamedTuple):
    """A kernel, the size of its grid and its arguments."""

    kernel: str
    n_blocks: int
    arguments: tuple[Any, ...]
    n_threads: int = BLOCK_THREADS
    shared_bytes: int = 0


def count_bytes(sizes: Sizes) -> int:
    """Return the memory that some buffers take together."""
    return sum(size * DTYPES[kind].itemsize for size, kind in sizes.values())


def choose_index(device: str) -> int | None:
    """Return the number in a name such as "cuda:1", or None if it has none."""
    number = device.partition(":")[2]
    return int(number) if number else None


def ceil_divide(dividend: int, divisor: int) -> int:
    """Divide, rounding up."""
    return -(-dividend // divisor)


class Device(ABC):
    """One fit's or one prediction's use of a GPU. Closing it frees all that it allocated.

    Copies and launches join one queue and run in order. Only `wait` and `download` wait for them.

    Parameters
    ----------
    index : int or None
        The GPU's number, or None for the current one.
    n_threads : int
        The most host threads that copy a large array.

    Attributes
    ----------
    counts : Counter
        The launches, the kernels that they ran, the waits, and the bytes uploaded and downloaded.
    """

    def __init__(self, index: int | None = None, n_threads: int = 1) -> None:
        self.index, self.limits = self._open(index)
        self.counts: Counter[str] = Counter()
        self._n_threads = n_threads
        self._allocations: dict[int, object] = {}
        self._stages: list[Array] = []
        self._pinned: list[Array] = []
        self._recordings: list[Callable[[], None]] = []
        self._closed = False

    def require(self, n_bytes: int, purpose: str) -> None:
        """Raise a MemoryError unless `n_bytes` can be allocated."""
        if n_bytes > self.free_bytes():
            # A user's allocator may hold memory that the driver counts as taken.
            self.free(*self.allocate({"trial": (n_bytes, "u8")}, purpose).values())

    def allocate(self, sizes: Sizes, purpose: str) -> dict[str, Buffer]:
        """Allocate some buffers, of arbitrary content, or raise a MemoryError and allocate none."""
        buffers: dict[str, Buffer] = {}
        try:
            for name, (size, kind) in sizes.items():
                address, memory = self._allocate(max(1, size * DTYPES[kind].itemsize))
                self._allocations[address] = memory
                buffers[name] = Buffer(address, size, DTYPES[kind])
        except MemoryError:
            memory = None
            self.free(*buffers.values())
            raise self._shortage(count_bytes(sizes), purpose) from None
        return buffers

    def free(self, *buffers: Buffer) -> None:
        """Free buffers, once the queued work is done with them."""
        for buffer in buffers:
            del self._allocations[buffer.address]

    def store(self, values: Any, kind: str, purpose: str) -> Buffer:
        """Copy host values to a new buffer, converting them to the type `kind`."""
        values = np.ascontiguousarray(values, DTYPES[kind])
        buffer = self.allocate({"values": (values.size, kind)}, purpose)["values"]
        self.upload(buffer, values)
        return buffer

    def pin(self, buffer: Buffer) -> Array:
        """Make a host array of a buffer's size and type, for `fetch`."""
        self._pinned.append(self._allocate_pinned(max(1, buffer.nbytes)))
        return self._pinned[-1][: buffer.nbytes].view(buffer.dtype)

    def create_array(self, shape: tuple[int, ...], dtype: DTypeLike) -> tuple[Any, Buffer]:
        """Make an empty C-ordered device array that outlives this object, and its buffer."""
        size, dtype = int(np.prod(shape)), np.dtype(dtype)
        try:
            array = self._create_array(shape, dtype)
        except MemoryError:
            raise self._shortage(size * dtype.itemsize, f"an array of shape {shape}") from None
        return array, Buffer(self.view(array).address, size, dtype)

    def upload(self, buffer: Buffer, values: Array) -> None:
        """Copy an array to the start of a buffer. The array may change as soon as this returns."""
        self._check_open()
        if values.dtype != buffer.dtype or not values.flags.c_contiguous:
            raise TypeError(f"A buffer of {buffer.dtype} takes a contiguous array of that type.")
        if values.size > buffer.size:
            raise IndexError(f"{values.size} elements do not fit in {buffer.size}.")
        address = buffer.address
        self.counts["bytes uploaded"] += values.nbytes
        if values.nbytes >= STAGE_BYTES // 8:
            self._upload_in_stages(address, values.reshape(-1).view(np.uint8))
        elif values.nbytes > 0:
            self._copy_to_device(address, values)

    def fetch(self, buffer: Buffer, target: Array) -> None:
        """Queue a copy to the start of an array from `pin`. It is there after the next `wait`."""
        self._check_open()
        if (n_bytes := buffer.nbytes) > target.nbytes:
            raise IndexError(f"{n_bytes} bytes do not fit in {target.nbytes}.")
        if n_bytes > 0:
            self.counts["bytes downloaded"] += n_bytes
            self._copy_to_host(target, buffer.address, n_bytes)

    def wait(self) -> None:
        """Wait for the queued work."""
        self.counts["waits"] += 1
        self._synchronize()

    def download(self, buffer: Buffer) -> Array:
        """Wait for the queued work, and copy a buffer to the host."""
        values = np.empty(buffer.size, buffer.dtype)
        self.fetch(buffer, values)
        self.wait()
        return values

    def clear(self, buffer: Buffer) -> None:
        """Fill a buffer with zeros."""
        self._check_open()
        self._clear(buffer.address, buffer.nbytes)

    def launch(
        self, kernel: str, n_blocks: int, *arguments: Any, n_threads: int = BLOCK_THREADS
    ) -> None:
        """Queue a kernel."""
        self._check_open()
        self._launch(self._check(Launch(kernel, n_blocks, arguments, n_threads)))
        self.counts["launches"] += 1
        self.counts["kernels"] += 1

    def record(self, launches: Iterable[Launch]) -> Callable[[], None]:
        """Return a function that queues all these kernels for the price of one launch."""
        self._check_open()
        checked = [self._check(launch) for launch in launches]
        index = len(self._recordings)
        self._recordings.append(self._record(checked))

        def replay() -> None:
            self._check_open()
            self._recordings[index]()
            self.counts["launches"] += 1
            self.counts["kernels"] += len(checked)

        return replay

    def blocks_to_loop_over(self, n_items: int) -> int:
        """Size a grid whose threads loop over items: large enough to fill the GPU, and no more."""
        most = _BLOCKS_PER_MULTIPROCESSOR * self.limits.multiprocessors
        return max(1, min(ceil_divide(n_items, BLOCK_THREADS), most))

    def blocks_of_warps(self, n_items: int) -> int:
        """Size a grid whose warps loop over items."""
        return self.blocks_to_loop_over(n_items * WARP)

    def close(self) -> None:
        """Wait for the queued work, and free every buffer."""
        if not self._closed:
            self._closed = True
            try:
                self._synchronize()
            finally:
                self._allocations.clear()
                self._stages.clear()
                self._pinned.clear()
                self._recordings.clear()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _upload_in_stages(self, address: int, source: Array) -> None:
        """Let threads fill one pinned stage while the GPU reads the other.

        Left to itself the driver stages with a single thread, at a fraction of the bus's speed.
        """
        if not self._stages:
            self._stages = [self._allocate_pinned(STAGE_BYTES) for _ in range(2)]
        for start in range(0, len(source), STAGE_BYTES):
            piece = source[start : start + STAGE_BYTES]
            stage = self._stages[0][: len(piece)]
            _copy_in_parallel(stage, piece, self._n_threads)
            # After this wait the other stage is free for the next piece.
            self.wait()
            self._copy_to_device(address + start, stage)
            self._stages.reverse()

    def _check(self, launch: Launch) -> Launch:
        """Return a launch with its arguments in the kernel's types, if the GPU can run it."""
        kernel, n_blocks, arguments, n_threads, shared_bytes = launch
        parameters = SIGNATURES[kernel]
        if len(arguments) != len(parameters):
            raise TypeError(f"{kernel} takes {len(parameters)} arguments; got {len(arguments)}.")
        values = tuple(map(convert, itertools.repeat(kernel), parameters, arguments))
        fits = n_threads <= self.limits.threads and shared_bytes <= self.limits.shared_bytes
        if not (fits and 0 < n_blocks <= MAX_BLOCKS):
            raise ValueError(
                f"{kernel} cannot run {n_blocks} blocks of {n_threads} threads with {shared_bytes} "
                f"bytes of shared memory on a GPU of {self.limits}."
            )
        return Launch(kernel, int(n_blocks), values, n_threads, shared_bytes)

    def _check_open(self) -> None:
        if self._closed:
            raise ValueError("This grower is closed, and its GPU memory has been freed.")

    def _shortage(self, n_bytes: int, purpose: str) -> MemoryError:
        free = self.free_bytes()
        in_pieces = ", in pieces that are too small" if free >= n_bytes else ""
        return MemoryError(
            f"gpu_hist needs {n_bytes:,} bytes for {purpose}, but cuda:{self.index} has {free:,} "
            f"bytes free{in_pieces}{self._describe_limit()}. Free some GPU memory, use fewer rows "
            "or features, or set tree_method='hist' and device='cpu', which gives the same model."
        )

    def _describe_limit(self) -> str:
        """Name what holds `free_bytes` below the GPU's own, if anything does."""
        return ""

    @staticmethod
    @abstractmethod
    def why_unavailable() -> str | None:
        """Say why no GPU can be used and what to do about it, or return None if one can."""

    @staticmethod
    @abstractmethod
    def view(array: Any) -> ArrayView:
        """Locate the elements of a user's device array, without copying them."""

    @staticmethod
    @abstractmethod
    def to_host(array: Any) -> Array:
        """Copy `ArrayView.array`, or a slice of it, to the host."""

    @abstractmethod
    def free_bytes(self) -> int:
        """Return how much memory can still be allocated."""

    @abstractmethod
    def trim(self) -> None:
        """Give back to the driver the freed memory that an allocator is keeping for reuse."""

    @abstractmethod
    def _open(self, index: int | None) -> tuple[int, Limits]: ...

    @abstractmethod
    def _allocate(self, n_bytes: int) -> tuple[int, object]:
        """Return an address, and the object whose end frees it."""

    @abstractmethod
    def _allocate_pinned(self, n_bytes: int) -> Array: ...

    @abstractmethod
    def _create_array(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any: ...

    @abstractmethod
    def _copy_to_device(self, address: int, source: Array) -> None:
        """Queue a copy. Pinned memory is read when its turn comes, and any other at once."""

    @abstractmethod
    def _copy_to_host(self, target: Array, address: int, n_bytes: int) -> None: ...

    @abstractmethod
    def _clear(self, address: int, n_bytes: int) -> None: ...

    @abstractmethod
    def _launch(self, launch: Launch) -> None: ...

    @abstractmethod
    def _record(self, launches: list[Launch]) -> Callable[[], None]: ...

    @abstractmethod
    def _synchronize(self) -> None: ...


class Scratch:
    """Named buffers that are used again in each round, and replaced when they are too small."""

    def __init__(self, device: Device, purpose: str) -> None:
        self._device, self._purpose = device, purpose
        self._buffers: dict[str, Buffer] = {}

    def upload(self, name: str, values: Array) -> Buffer:
        """Copy an array to the start of its buffer, and return that."""
        buffer = self._buffers.get(name)
        if buffer is None or buffer.size < values.size:
            if buffer is not None:
                self._device.free(self._buffers.pop(name))
            # Rounded up to a power of two, so that a fit allocates only a few times.
            size = 1 << values.size.bit_length()
            sizes = {name: (size * values.itemsize, "u8")}
            address = self._device.allocate(sizes, self._purpose)[name].address
            buffer = self._buffers[name] = Buffer(address, size, values.dtype)
        self._device.upload(buffer, values)
        return buffer


def _copy_in_parallel(target: Array, source: Array, n_threads: int) -> None:
    def copy(start: int, stop: int) -> None:
        target[start:stop] = source[start:stop]

    map_ranges(copy, len(source), n_threads, _BYTES_PER_COPYING_THREAD)
