"""Encoded rows in the one form that prediction kernels read: dense and C-ordered."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numba import uint64
from scipy import sparse

from skboost.runtime.compiling.compile import Array, kernel, read_only

_FLOATS = (np.dtype(np.float32), np.dtype(np.float64))

# A tile of sparse rows stays in the second-level cache.
_TILE_BYTES = 2**19
_MIN_TILE_ROWS = 8


def check_rows(X: Any, n_features: int) -> Any:
    """Return X as a C-ordered or CSR matrix of float32 or float64, copied only if need be."""
    if type(X) is not np.ndarray:
        X = X.tocsr() if sparse.issparse(X) else np.asarray(X)
    if X.ndim != 2 or X.shape[1] != n_features:
        raise ValueError(f"X must have the shape (n_rows, {n_features}), not {X.shape}.")
    if X.dtype not in _FLOATS:
        if X.dtype.kind not in "biuf":
            raise ValueError(
                f"A Forest takes numbers, not {X.dtype}, with categories as their codes. "
                "The estimator's methods take any table."
            )
        X = X.astype(np.float64)
    if isinstance(X, np.ndarray) and not (X.flags.c_contiguous and X.flags.aligned):
        return X.copy()
    return X


def dense_tiles(
    X: Any, start: int, stop: int, tile_columns: Array, absent_is_missing: bool
) -> Iterator[tuple[slice, Array]]:
    """Yield rows of a CSR matrix a few at a time, in one reused dense array.

    Column j of X becomes column ``tile_columns[j]``. Unwanted columns all share the last one.
    """
    absent = np.nan if absent_is_missing else 0.0
    width = int(tile_columns.max()) + 1
    height = max(_TILE_BYTES // (width * X.dtype.itemsize), _MIN_TILE_ROWS)
    tile = np.full((min(height, stop - start), width), absent, X.dtype)
    indices = read_only(np.require(X.indices, None, ("C", "A")))
    values = read_only(np.require(X.data, None, ("C", "A")))
    for first in range(start, stop, height):
        last = min(first + height, stop)
        row_starts = X.indptr[first : last + 1].astype(np.int64)
        if len(row_starts) != last - first + 1 or not _overwrite_stored(
            row_starts, indices, tile_columns, 0.0, tile
        ):
            raise ValueError("The sparse matrix X is corrupt: an index is out of range.")
        if len(values) != len(indices):
            raise ValueError("The sparse matrix X is corrupt: it needs one index for each value.")
        _add_stored(row_starts, indices, values, tile_columns, tile)
        yield slice(first, last), read_only(tile[: last - first])
        _overwrite_stored(row_starts, indices, tile_columns, absent, tile)


@kernel
def _overwrite_stored(
    row_starts: Array, indices: Array, tile_columns: Array, value: float, tile: Array
) -> bool:
    """Set the cells that the rows store. SciPy does not check indices, so say if they are valid."""
    for row in range(len(row_starts) - 1):
        if not 0 <= row_starts[row] <= row_starts[row + 1] <= len(indices):
            return False
        for entry in range(row_starts[row], row_starts[row + 1]):
            column = uint64(indices[uint64(entry)])
            if column >= uint64(len(tile_columns)):
                return False
            tile[row, tile_columns[column]] = value
    return True


@kernel
def _add_stored(
    row_starts: Array, indices: Array, values: Array, tile_columns: Array, tile: Array
) -> None:
    for row in range(len(row_starts) - 1):
        for entry in range(uint64(row_starts[row]), uint64(row_starts[row + 1])):
            tile[row, tile_columns[uint64(indices[entry])]] += values[entry]
