"""Any container of rows, opened as either one numeric matrix or a list of columns."""

import contextlib
from collections.abc import Callable, Iterable
from itertools import compress
from typing import Any

import numpy as np
from scipy import sparse

from skboost.inputs.columns import Column, is_null, mark_strays, read_array, read_cells
from skboost.inputs.frames import (
    as_frame_if_labelled,
    is_frame,
    is_on_disk,
    iterate_series,
    read_series,
)
from skboost.inputs.messages import column_label, show, warn
from skboost.inputs.records import is_records
from skboost.inputs.sparse import to_canonical_csr
from skboost.model.schema import MAX_FEATURES, Schema
from skboost.runtime.compiling.compile import Array

MAX_ROWS = 2**32 - 1


def as_table(X: Any, *, needs_rows: bool = True) -> Any:
    """Return `X` as a frame, a sparse matrix or an array, whose shape `check_shape` accepts."""
    if type(X) is not np.ndarray and not (sparse.issparse(X) or is_frame(X)):
        X = as_frame_if_labelled(X)
        X = X if is_frame(X) else _to_array(X)
    check_shape(X, needs_rows=needs_rows)
    return X


def check_shape(X: Any, *, needs_rows: bool = True) -> tuple[int, ...]:
    """Return the shape of a table, which must be neither empty nor past the limits."""
    shape = tuple(X.shape)
    if len(shape) != 2:
        raise ValueError(
            f"Expected 2D array, got {len(shape)}D input of shape {shape} instead. Reshape your "
            "data with X.reshape(-1, 1) if it is one column, or X.reshape(1, -1) if it is one row."
        )
    if 0 in (shape if needs_rows else shape[1:]):
        what = "sample(s)" if shape[1] else "feature(s)"
        raise ValueError(
            f"Found array with 0 {what} (shape={shape}) while a minimum of 1 is required."
        )
    check_row_count(shape[0])
    if shape[1] > MAX_FEATURES:
        raise ValueError(f"X has {shape[1]:,} columns, and the limit is {MAX_FEATURES:,}.")
    return shape


def check_row_count(n_rows: int) -> None:
    """Refuse a table whose row numbers do not fit in 32 bits."""
    if n_rows > MAX_ROWS:
        raise ValueError(f"X has {n_rows:,} rows, and the limit is {MAX_ROWS:,} in one process.")


def has_cells(X: Any) -> bool:
    """Say whether a table is a frame or an array of objects, rather than a matrix of one type."""
    return X.dtype == object if isinstance(X, np.ndarray) else is_frame(X)


def open_table(
    X: Any, names: tuple[str, ...] | None, keep: Array | None, fitted: Schema | None = None
) -> Any:
    """Return the kept rows of a table as a numeric array, a CSR array or a list of `Column`."""
    if is_frame(X):
        return read_columns(read_series, iterate_series(X), names, keep, fitted)
    if isinstance(X, np.ndarray):
        if X.dtype.kind not in "biuf":
            return read_columns(read_array, X.T, names, keep, fitted)
    elif X.dtype.kind == "c":
        raise ValueError("Complex data not supported: pass the real and imaginary parts.")
    else:
        X = to_canonical_csr(X)
    return X if keep is None else X[keep]


def open_rows(rows: list[list[Any]], fitted: Schema) -> list[Column]:
    """Return rows of Python objects as columns."""
    return read_columns(read_cells, map(list, zip(*rows, strict=True)), fitted.names, None, fitted)


def read_columns(
    read: Callable[[Any], Column],
    sources: Iterable[Any],
    names: tuple[str, ...] | None,
    keep: Array | None,
    fitted: Schema | None = None,
) -> list[Column]:
    """Read each source as a column, and name the column in any error.

    For a model that is `fitted`, a few cells of a type that their column cannot hold are missing.
    """
    columns = []
    for position, source in enumerate(sources):
        try:
            column = read(source) if fitted is None else _read_as(read, source, position, fitted)
        except (TypeError, ValueError) as error:
            error_type = TypeError if isinstance(error, TypeError) else ValueError
            raise error_type(f"{column_label(names, position)} cannot be read. {error}") from error
        columns.append(column if keep is None else column.take(keep))
    return columns


def _read_as(read: Callable[[Any], Column], source: Any, position: int, fitted: Schema) -> Column:
    kind = fitted.kinds[position]
    with contextlib.suppress(TypeError):
        column = read(source)
        # One list among strings makes them all lists.
        if column.kind != "text" or kind in ("text", "empty"):
            return column
    cells = list(source)
    is_stray = mark_strays(cells, kind)
    strays = list(compress(cells, is_stray))
    if not 0 < 2 * len(strays) <= len(cells) - sum(map(is_null, cells)):
        return read(source)
    label = column_label(fitted.names, position)
    warn(f"{label} holds {show(strays)}, unlike its other cells; such cells count as missing.")
    return read_cells(
        [None if stray else cell for cell, stray in zip(cells, is_stray, strict=True)]
    )


def _to_array(X: Any) -> Array:
    if is_on_disk(X):
        raise TypeError(
            "X is a lazy frame or a dataset, which this method does not read in batches. "
            "Call `X.collect()` or `X.to_table()` first."
        )
    if is_records(X):
        raise ValueError(
            "Expected 2D array, sparse matrix or data frame: only prediction takes dicts. Make a "
            "frame of them, as with `pandas.DataFrame(records)`."
        )
    if isinstance(X, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(X), np.nan if X.dtype.kind == "f" else None, X.data)  # type: ignore[arg-type]
    try:
        array = np.asarray(X)
    except ValueError as error:
        raise ValueError(f"X must be a table whose rows are equally long: {error}") from error
    if array.ndim == 0 and not np.isscalar(X):
        raise ValueError(
            f"Expected 2D array, sparse matrix or data frame, got a {type(X).__name__} instead."
        )
    if array.dtype.kind == "U" and isinstance(X, list | tuple):
        # NumPy has turned the numbers among the strings into text.
        return np.array(X, object)
    return array
