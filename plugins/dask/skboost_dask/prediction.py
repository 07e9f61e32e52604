"""A fitted model's methods as lazy operations on the blocks of a collection."""

import uuid
from collections.abc import Callable
from typing import Any, NamedTuple

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd

from skboost.backend import Array


class _Method(NamedTuple):
    """A local estimator's method, what it gives for no rows, and its result's column names."""

    function: Callable[..., Array]
    empty: Array
    columns: Any


def map_rows(
    function: Callable[..., Array], X: Any, base_margin: Any, columns: Any, offset_column: Any
) -> Any:
    """Apply a local estimator's method to each block of rows.

    An array gives an array. A DataFrame gives a Series or a DataFrame with its index, or an array
    where the result has three axes.
    """
    is_frame = isinstance(X, dd.DataFrame)
    if X.ndim != 2:
        raise ValueError(f"X must have 2 dimensions, not {X.ndim}.")
    margin_types = (dd.DataFrame, dd.Series) if is_frame else (da.Array,)
    if base_margin is not None and not isinstance(base_margin, margin_types):
        raise TypeError(
            f"base_margin must be a Dask {'Series or DataFrame' if is_frame else 'array'}, to go "
            f"with X, not {type(base_margin).__name__}."
        )
    method = _Method(function, _try_one_row(function, X, base_margin, offset_column)[:0], columns)
    # One task holds the model, so that the graph does not carry a copy for every block.
    held = dask.delayed(method, name=f"skboost-model-{uuid.uuid4().hex}", traverse=False)
    margins = [] if base_margin is None else [base_margin]
    if is_frame:
        if base_margin is not None and base_margin.npartitions != X.npartitions:
            raise ValueError(
                f"X has {X.npartitions} partitions, but base_margin has {base_margin.npartitions}. "
                "Derive both from one DataFrame."
            )
        meta = _with_index(method, method.empty, X._meta.index)
        return X.map_partitions(_apply_to_frame, held, *margins, meta=meta, enforce_metadata=False)
    axes = "iyz"[: method.empty.ndim]
    return da.blockwise(
        *(_apply, axes, X, "ij", held, None),
        *(item for each in margins for item in (each, "ik"[: each.ndim])),
        new_axes=dict(zip(axes[1:], method.empty.shape[1:], strict=True)),
        concatenate=True,
        meta=method.empty,
    )


def _try_one_row(
    function: Callable[..., Array], X: Any, base_margin: Any, offset_column: Any
) -> Array:
    """Find the result's dtype and shape, and report wrong columns before anything is computed."""
    row: Any = np.full((1, X.shape[1]), np.nan)
    if isinstance(X, dd.DataFrame):
        row = pd.DataFrame(row, columns=X.columns).fillna({offset_column: 0})
    if base_margin is None:
        return function(row)
    return function(
        row, base_margin=np.zeros((1, base_margin.shape[1] if base_margin.ndim > 1 else 1))
    )


def _apply(block: Any, method: _Method, base_margin: Any = None) -> Array:
    if block.shape[0] == 0:
        return method.empty
    return method.function(block, **({} if base_margin is None else {"base_margin": base_margin}))


def _apply_to_frame(frame: pd.DataFrame, method: _Method, base_margin: Any = None) -> Any:
    return _with_index(method, _apply(frame, method, base_margin), frame.index)


def _with_index(method: _Method, values: Array, index: pd.Index) -> Any:
    if values.ndim > 2:
        return values
    # Left to itself, pandas would give strings another dtype in partitions that have rows.
    dtype = object if values.dtype.kind in "OUT" else None
    if values.ndim == 1:
        return pd.Series(values, index, dtype)
    return pd.DataFrame(values, index, method.columns, dtype)
