"""Hashes of what rows hold, the same for a dense, a sparse and a device table of any precision."""

import hashlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from skboost.datasets.contract import Dataset
from skboost.datasets.part import Part
from skboost.inputs import Table
from skboost.runtime.compiling.compile import Array, kernel
from skboost.runtime.numerics.random import derive_key

_DIGEST_ROWS, _DIGEST_COLUMNS = 256, 8
_COLUMNS_AT_ONCE = 16


def hash_values(keys: ArrayLike, values: ArrayLike) -> Array:
    """Return a 63-bit hash of each number and its key. Zero and NaN give 0, like absent entries."""
    numbers = np.array(values, np.float64)
    hashes = np.empty(len(numbers), np.int64)
    hashes[:] = keys
    _mix(numbers, hashes)
    return hashes


def hash_rows(table: Table, columns: Sequence[int] | None = None) -> Array:
    """Return an int64 for each row, from some columns or from all."""
    if columns is None and sparse.issparse(table.X):
        X = table.X
        totals = np.cumsum(np.r_[0, hash_values(X.indices, X.data)])
        return np.diff(totals[X.indptr])
    columns = range(table.X.shape[1]) if columns is None else columns
    hashes = np.zeros(table.n_rows, np.int64)
    for start in range(0, len(columns), _COLUMNS_AT_ONCE):
        for column, values in table.read_columns(columns[start : start + _COLUMNS_AT_ONCE]).items():
            hashes += hash_values(column, values)
    return hashes


def hash_targets(part: Part) -> Array:
    """Return an int64 for each row, from its targets."""
    targets = part.y.reshape(part.n_rows, -1).T
    return np.sum([hash_values(-1 - index, each) for index, each in enumerate(targets)], axis=0)


def spread_columns(n_features: int, most: int) -> list[int]:
    """Return at most so many columns, evenly spread."""
    return list(range(0, n_features, -(-n_features // most)))


def digest_rows(rows: Dataset, n_features: int) -> str:
    """Return a hash by which a warm start knows its rows again. It reads only a few of them."""
    columns = spread_columns(n_features, _DIGEST_COLUMNS)
    (hashes,) = rows.excerpt(_DIGEST_ROWS, _hash_part, columns)
    content = repr(tuple(rows.weighting)).encode() + hashes.astype("<i8").tobytes()
    return hashlib.sha256(content).hexdigest()


def _hash_part(part: Part, columns: Sequence[int]) -> tuple[Array]:
    return (hash_rows(part.table, columns) + hash_targets(part),)


@kernel
def _mix(numbers: Array, hashes: Array) -> None:
    for index in range(len(numbers)):
        number = numbers[index]
        mixed = derive_key(derive_key(hashes[index], 0), int(np.float64(number).view(np.int64)))
        hashes[index] = mixed if abs(number) > 0 else 0
