"""Room for a fit's large arrays, in temporary files that the system pages in and out."""

import math
import mmap
import tempfile
from typing import Any

import numpy as np

from skboost.runtime.compiling.compile import Array, aligned_empty

MOST_BYTES_IN_MEMORY = 2**28
_LEAST_FILE_BYTES = 2**26
_WRITE_BYTES = 2**20
_CACHE_LINE = 64


class Scratch:
    """Hands out arrays: in memory until they pass a budget, and then from files.

    The files have no names, so they vanish with their arrays or with the process, however it ends.
    """

    def __init__(self) -> None:
        self._n_bytes = 0
        self._free: Array = np.empty(0, np.uint8)

    def allocate(self, shape: tuple[int, ...], dtype: Any) -> Array:
        """Return an uninitialised array that starts on a cache line."""
        n_bytes = math.prod(shape) * np.dtype(dtype).itemsize
        self._n_bytes += n_bytes
        if self._n_bytes <= MOST_BYTES_IN_MEMORY:
            return aligned_empty(shape, dtype)
        if n_bytes > len(self._free):
            self._free = _map_file(max(n_bytes, _LEAST_FILE_BYTES))
        array = self._free[:n_bytes].view(dtype).reshape(shape)
        self._free = self._free[n_bytes + -n_bytes % _CACHE_LINE :]
        return array

    def join(self, arrays: list[Array]) -> Array:
        """Lay arrays end to end."""
        shape = sum(map(len, arrays)), *arrays[0].shape[1:]
        return np.concatenate(arrays, out=self.allocate(shape, arrays[0].dtype))


def _map_file(n_bytes: int) -> Array:
    try:
        with tempfile.TemporaryFile() as file:
            # Reserve the space now: on a full disk, a write to a mapped file kills the process.
            zeros = bytes(_WRITE_BYTES)
            for _ in range(0, n_bytes, _WRITE_BYTES):
                file.write(zeros)
            file.flush()
            return np.frombuffer(mmap.mmap(file.fileno(), n_bytes), np.uint8)
    except OSError as error:
        raise OSError(
            error.errno,
            f"{error.strerror}: the fit needs a further {n_bytes / 1e6:,.0f} MB in "
            f"{tempfile.gettempdir()}. Make room there, or set TMPDIR to another folder.",
        ) from error
