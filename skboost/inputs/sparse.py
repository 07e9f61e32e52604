"""SciPy sparse input, checked and brought to canonical CSR without ever becoming dense."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from scipy import sparse

from skboost.inputs.columns import float_dtype, to_floats
from skboost.runtime.compiling.compile import Array, read_only


def to_canonical_csr(X: Any) -> Any:
    """Return a CSR array with sorted indices and no duplicates, sharing `X`'s arrays if it can."""
    # SciPy's own conversions trust the index arrays, so these are checked before any of them.
    if X.format in ("csr", "csc", "bsr"):
        _check_compressed(X)
    else:
        X = _rebuild_checked(X).tocsr()
        _check_compressed(X)
    X = X.tocsr()
    # A new object, because the caller's remembers that it was canonical even after an edit.
    matrix = sparse.csr_array((X.data, X.indices, X.indptr), shape=X.shape)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix


def with_values(matrix: Any, values: Array) -> Any:
    """Return a read-only CSR array of floats with the layout of a canonical one."""
    index_dtype = np.int32 if max(len(values), *matrix.shape) < 2**31 else np.int64
    indices = np.ascontiguousarray(matrix.indices, index_dtype)
    starts = np.ascontiguousarray(matrix.indptr, index_dtype)
    result = sparse.csr_array((to_floats(values), indices, starts), shape=matrix.shape)
    result.has_canonical_format = True
    result.data, result.indices, result.indptr = map(
        read_only, (result.data, result.indices, result.indptr)
    )
    return result


def dense_columns(
    matrix: Any, columns: Iterable[int], absent_is_missing: bool
) -> Iterator[tuple[int, Array]]:
    """Yield some columns' positions and values, one at a time."""
    if not (columns := list(columns)):
        return
    selected = matrix[:, columns].tocsc()
    absent = float_dtype(selected.data)(np.nan) if absent_is_missing else matrix.dtype.type(0)
    for place, column in enumerate(columns):
        entries = slice(selected.indptr[place], selected.indptr[place + 1])
        values = np.full(matrix.shape[0], absent)
        values[selected.indices[entries]] = selected.data[entries]
        yield column, values


def replace_columns(
    matrix: Any, columns: Iterable[tuple[int, Array]], absent_is_missing: bool
) -> Any:
    """Return a copy of a matrix in which some columns have new values."""
    is_replaced = np.zeros(matrix.shape[1], np.bool_)
    parts = []
    for column, values in columns:
        is_replaced[column] = True
        rows = np.flatnonzero(~np.isnan(values) if absent_is_missing else values != 0)
        parts.append((values[rows], rows, np.full(len(rows), column)))
    old = matrix.tocoo()
    kept = ~is_replaced[old.col]
    parts.append((old.data[kept], old.row[kept], old.col[kept]))
    data, row, col = map(np.concatenate, zip(*parts, strict=True))
    result = sparse.csr_array((data, (row, col)), shape=matrix.shape)
    result.sum_duplicates()
    return with_values(result, result.data)


def _rebuild_checked(X: Any) -> Any:
    """Run the checks of a format's constructor again, since its arrays are open to edits."""
    try:
        if X.format == "coo":
            return sparse.coo_array((X.data, (X.row, X.col)), shape=X.shape)
        if X.format == "dia":
            return sparse.dia_array((X.data, X.offsets), shape=X.shape)
    except ValueError as error:
        raise _malformed(str(error)) from None
    if X.format == "lil":
        lengths = list(map(len, X.rows))
        if len(lengths) != X.shape[0] or lengths != list(map(len, X.data)):
            raise _malformed("its rows and data differ in length")
    return X


def _check_compressed(X: Any) -> None:
    n_major, n_minor = X.shape[::-1] if X.format == "csc" else X.shape
    if X.data.ndim != (3 if X.format == "bsr" else 1):
        raise _malformed("its data has the wrong number of dimensions")
    if X.format == "bsr":
        if 0 in X.blocksize or n_major % X.blocksize[0] or n_minor % X.blocksize[1]:
            raise _malformed("its blocks do not tile it")
        n_major, n_minor = n_major // X.blocksize[0], n_minor // X.blocksize[1]
    starts, indices = X.indptr, X.indices
    if starts.dtype.kind not in "iu" or indices.dtype.kind not in "iu" or indices.ndim != 1:
        raise _malformed("its indices and indptr must be vectors of integers")
    if starts.shape != (n_major + 1,) or starts[0] != 0 or (starts[1:] < starts[:-1]).any():
        raise _malformed(f"its indptr must be {n_major + 1} offsets that rise from 0")
    if not starts[-1] <= len(indices) == len(X.data):
        raise _malformed("its indptr, indices and data disagree on the number of entries")
    used = indices[: starts[-1]]
    if len(used) and not 0 <= used.min() <= used.max() < n_minor:
        raise _malformed(f"its indices must lie between 0 and {n_minor - 1}")


def _malformed(problem: str) -> ValueError:
    return ValueError(
        f"X is a malformed sparse matrix: {problem}. Build it again from its entries."
    )
