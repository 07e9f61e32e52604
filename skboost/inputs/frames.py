"""pandas, polars and Arrow frames. None of these libraries is imported unless it is in use."""

import re
import sys
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

import narwhals as nw
import numpy as np
from narwhals import dependencies

from skboost.inputs.columns import (
    EXACT_IN_FLOAT64,
    Column,
    factorize_cells,
    is_null,
    read_array,
    read_cells,
    to_floats,
)
from skboost.inputs.messages import show
from skboost.inputs.zones import name_zone
from skboost.runtime.compiling.compile import Array

# Below this length, a Python object for each cell costs less than a few calls to the library.
SHORT_SERIES = 500
# An enum is the only type in polars for a ranking, but also its type for any fixed set of names.
_MOST_RANKS_IN_ENUM = 32
# What pandas and Dask call an index without a name when they store it as a column.
_STORED_INDEX = re.compile(r"__index_level_[0-9]+__|__null_dask_index__")


def is_frame(X: Any) -> bool:
    """Say whether `X` is a data frame whose columns are in memory."""
    if X is None or isinstance(X, np.ndarray):  # narwhals is slow to say no.
        return False
    return dependencies.is_pandas_dataframe(X) or dependencies.is_into_dataframe(X)


def is_on_disk(X: Any) -> bool:
    """Say whether `X` is an Arrow dataset or a polars lazy frame."""
    datasets = sys.modules.get("pyarrow.dataset")
    is_dataset = datasets is not None and isinstance(X, datasets.Dataset)
    return is_dataset or dependencies.is_polars_lazyframe(X)


def as_frame_if_labelled(X: Any) -> Any:
    """Return an Arrow record batch or a polars struct as a frame, and anything else as it is."""
    if dependencies.is_polars_series(X) and X.dtype == dependencies.get_polars().Struct:
        return X.struct.unnest()
    arrow = dependencies.get_pyarrow()
    return arrow.table(X) if arrow and isinstance(X, arrow.RecordBatch) else X


def list_labels(X: Any) -> list[Any]:
    """Return the labels of a frame's columns, of whatever type. Other tables have none."""
    if not is_frame(X):
        return []
    if dependencies.is_pandas_dataframe(X):
        return X.columns.tolist()
    if dependencies.is_polars_dataframe(X):
        return X.columns
    return X.column_names if dependencies.is_pyarrow_table(X) else nw.from_native(X).columns


def find_index_columns(labels: list[Any], arrow_schema: Any = None) -> list[str]:
    """Return the columns in which Arrow, Parquet or Feather keep the index of a pandas frame."""
    metadata = getattr(arrow_schema, "pandas_metadata", None) or {}
    listed = metadata.get("index_columns", ())
    names = (label for label in labels if isinstance(label, str))
    return [name for name in names if name in listed or _STORED_INDEX.fullmatch(name)]


def drop_index_columns(X: Any, features: Collection[str] | None = None) -> Any:
    """Return a table without its stored index, unless a model has that among its features."""
    if not (labels := list_labels(X)):
        return X
    found = find_index_columns(labels, X.schema if dependencies.is_pyarrow_table(X) else None)
    dropped = [name for name in found if name not in (features or ())]
    return nw.from_native(X).drop(dropped).to_native() if dropped else X


def as_plain_frame(X: Any) -> Any:
    """Return a container of labelled columns as a frame without its stored index."""
    return drop_index_columns(as_frame_if_labelled(X))


def column_names(X: Any) -> tuple[str, ...] | None:
    """Return a frame's column names, or None if `X` has none that are strings."""
    names = list_labels(X)
    others = [name for name in names if not isinstance(name, str)]
    if len(others) == len(names):
        return None
    if others:
        raise TypeError(
            "Feature names are only supported if all input features have string names, but X "
            f"also has {show(others)}. Convert them with `X.columns = X.columns.astype(str)`."
        )
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise ValueError(f"X has duplicate column names: {show(repeated)}. Rename or drop them.")
    return tuple(map(str, names))


def other_labels(X: Any) -> tuple[str, ...] | None:
    """Return the labels of a table without `column_names` as text, as Parquet would store them."""
    return tuple(map(str, list_labels(X))) or None


def as_matrix_if_uniform(X: Any) -> Any:
    """Return the array or sparse matrix that a uniform, numeric pandas frame holds, or else `X`."""
    if isinstance(X, np.ndarray) or not dependencies.is_pandas_dataframe(X):
        return X
    dtypes = X.dtypes.tolist()
    distinct = dict(zip(map(id, dtypes), dtypes, strict=True)).values()  # A hash may be slow.
    if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in distinct):
        return X.to_numpy() if len(set(distinct)) == 1 else X
    sparse_dtype = dependencies.get_pandas().SparseDtype
    if all(isinstance(dtype, sparse_dtype) and _fills_with_zero(dtype) for dtype in dtypes):
        # The common type that pandas finds for booleans and numbers is object.
        common = sparse_dtype(np.result_type(*{dtype.subtype for dtype in dtypes}), 0)
        return (X if len(set(dtypes)) == 1 else X.astype(common)).sparse.to_coo()
    return X


def _fills_with_zero(dtype: Any) -> bool:
    return dtype.subtype.kind in "biuf" and not is_null(dtype.fill_value) and dtype.fill_value == 0


def iterate_series(X: Any) -> Iterator[Any]:
    """Yield a frame's columns, each in its library's own type."""
    if dependencies.is_pandas_dataframe(X):
        return (series for _, series in X.items())
    if dependencies.is_polars_dataframe(X):
        return X.iter_columns()
    return (series.to_native() for series in nw.from_native(X, eager_only=True).iter_columns())


def read_series(native: Any) -> Column:
    """Read one column of a frame."""
    if dependencies.is_pandas_series(native):
        pandas = dependencies.get_pandas()
        if isinstance(native.dtype, np.dtype | pandas.SparseDtype):
            return read_array(np.asarray(native))
        if isinstance(native.dtype, pandas.CategoricalDtype):
            return Column.from_levels("category", *_factorize_pandas(native))
        if isinstance(native.dtype, pandas.PeriodDtype):
            return read_array(native.dt.start_time.to_numpy())
    elif _enum_levels(native) is not None:
        # narwhals would list all its levels.
        return Column.from_levels("category", *factorize_series(native))
    elif dependencies.is_pyarrow_chunked_array(native) and native.type in ("float32", "float64"):
        # A table on disk has many short columns, and narwhals is slow to recognise Arrow's.
        return read_array(native.to_numpy())
    series = nw.from_native(native, series_only=True)
    dtype = series.dtype
    if dtype in (nw.Categorical, nw.Enum):
        return Column.from_levels("category", *factorize_series(native))
    if dtype == nw.String:
        return Column.from_levels("number", *factorize_series(native))
    if dtype.is_integer() or dtype == nw.Boolean:
        return _read_integers(series)
    if isinstance(dtype, nw.Datetime) and dtype.time_zone:
        zone = name_zone(getattr(getattr(native, "dtype", None), "tz", dtype.time_zone))
        return replace(read_array(series.to_numpy()), zones=frozenset({zone}))
    if dtype.is_float() or dtype in (nw.Datetime, nw.Date, nw.Duration):
        return read_array(series.to_numpy())
    return read_cells(series.to_list())


def read_orders(native: Any) -> list[list[Any]]:
    """Return the levels of an ordered dtype, lowest first: a list for each chunk, or none."""
    if (arrow := _as_arrow(native)) is not None:
        is_ordered = getattr(arrow.type, "ordered", False)
        return [chunk.dictionary.to_pylist() for chunk in arrow.chunks] if is_ordered else []
    if dependencies.is_pandas_series(native):
        is_ordered = getattr(native.dtype, "ordered", False)
        return [native.dtype.categories.tolist()] if is_ordered else []
    levels = _enum_levels(native)
    return [] if levels is None or len(levels) > _MOST_RANKS_IN_ENUM else [levels.to_list()]


def is_text_series(values: Any) -> bool:
    """Say whether `values` is a frame's column of strings or categories."""
    if not dependencies.is_into_series(values):
        return False
    return nw.from_native(values, series_only=True).dtype in (nw.String, nw.Categorical, nw.Enum)


def factorize_series(native: Any) -> tuple[Array, list[Any]]:
    """Return each cell's position in a list of values, or -1 if it is null, and that list.

    narwhals has no such operation, and each library's own makes no Python object per row.
    """
    if (arrow := _as_arrow(native)) is not None:
        return _factorize_arrow(arrow)
    if dependencies.is_pandas_series(native):
        return _factorize_pandas(native)
    if dependencies.is_polars_series(native):
        is_short = len(native) < SHORT_SERIES
        return factorize_cells(native.to_list()) if is_short else _factorize_polars(native)
    return factorize_cells(nw.from_native(native, series_only=True).to_list())


def _as_arrow(native: Any) -> Any:
    """Return the chunked array that a series is or wraps, or None."""
    if dependencies.is_pandas_series(native) and hasattr(native.dtype, "pyarrow_dtype"):
        return native.array.__arrow_array__()
    return native if dependencies.is_pyarrow_chunked_array(native) else None


def _factorize_arrow(array: Any) -> tuple[Array, list[Any]]:
    """Join the chunks' dictionaries here, since Arrow cannot if one holds a null."""
    if not dependencies.get_pyarrow().types.is_dictionary(array.type):
        array = array.dictionary_encode()
    position_of: dict[Any, int] = {}
    positions, dictionary = [], None
    for chunk in array.chunks:
        if len(chunk.dictionary) > max(len(array), SHORT_SERIES):
            # A slice of a table keeps the dictionary of the whole.
            chunk = chunk.dictionary_decode().dictionary_encode()
        if dictionary is None or not chunk.dictionary.equals(dictionary):
            dictionary = chunk.dictionary
            places = [position_of.setdefault(v, len(position_of)) for v in dictionary.to_pylist()]
            lookup = np.array([*places, -1], np.int32)
        positions.append(lookup[chunk.indices.cast("int64").fill_null(-1).to_numpy()])
    return np.concatenate(positions), list(position_of)


def _factorize_pandas(series: Any) -> tuple[Array, list[Any]]:
    array = series.array
    if series.dtype == "category":
        if len(array.categories) <= max(len(array), SHORT_SERIES):
            return array.codes, array.categories.tolist()
        # A slice of a frame keeps the categories of the whole.
        positions, used = dependencies.get_pandas().factorize(array.codes)
        levels = array.categories.take(used.clip(0)).tolist()
        return np.where(array.codes < 0, -1, positions), levels
    positions, levels = array.factorize()
    return positions, levels.tolist()


def _factorize_polars(series: Any) -> tuple[Array, list[Any]]:
    polars = dependencies.get_polars()
    levels = _enum_levels(series)
    if levels is None or len(levels) > len(series):
        levels = series.unique().drop_nulls().cast(polars.String)
        series = series.cast(polars.Enum(levels))
    return series.to_physical().cast(polars.Int64).fill_null(-1).to_numpy(), levels.to_list()


def _enum_levels(native: Any) -> Any:
    if not dependencies.is_polars_series(native):
        return None
    dtype: Any = native.dtype
    return dtype.categories if dtype == dependencies.get_polars().Enum else None


def _read_integers(series: nw.Series[Any]) -> Column:
    if series.dtype in (nw.Int128, nw.UInt128):
        return read_cells(series.to_list())
    if not series.null_count():
        return read_array(series.to_numpy())
    floats = to_floats(series.fill_null(False if series.dtype == nw.Boolean else 0).to_numpy())
    if np.abs(floats).max() >= EXACT_IN_FLOAT64:
        return read_cells(series.to_list())
    return Column("number", np.where(series.is_null().to_numpy(), np.nan, floats))
