"""A short cut for a few rows of plain cells, as in a request to a server.

Opening a table column by column costs more than predicting it. This path takes only cells whose
meaning is beyond doubt, and leaves all else, errors included, to the general one.
"""

import datetime
import math
from collections.abc import Iterable, Sequence
from typing import Any

import narwhals as nw
import numpy as np
from narwhals import dependencies

from skboost.inputs.categories import find_code
from skboost.inputs.columns import EXACT_IN_FLOAT32, EXACT_IN_FLOAT64, NULL_TYPES, is_null
from skboost.inputs.dates import to_seconds
from skboost.inputs.encoding import hash_text, read_cell
from skboost.inputs.frames import SHORT_SERIES
from skboost.model.derived.terms import LIST_SEPARATOR
from skboost.model.schema import Schema
from skboost.runtime.compiling.compile import Array

MAX_ROWS = 32
_NUMBERS = frozenset({float, int, bool})
_TAKE_NUMBERS = frozenset({"number", "numeric_text", "empty"})


def list_few_rows(X: Any, schema: Schema) -> Iterable[Sequence[Any]] | None:
    """Return the cells of a small frame or object array, unless it needs the general path."""
    if X.shape[0] > MAX_ROWS or "timedelta" in schema.kinds:
        return None
    if isinstance(X, np.ndarray):
        return X.tolist()
    if dependencies.is_pandas_dataframe(X):
        return _list_pandas_rows(X)
    if "datetime" in schema.kinds:
        return None  # The other libraries give Python's own datetimes, which have no nanoseconds.
    if dependencies.is_polars_dataframe(X):
        return X.rows()
    if dependencies.is_pyarrow_table(X):
        return zip(*X.to_pydict().values(), strict=True)
    return nw.from_native(X, eager_only=True).rows()


def encode_few_rows(
    rows: Iterable[Sequence[Any]], schema: Schema
) -> tuple[Array, dict[int, Any]] | None:
    """Return `Table.X` and `Table.texts` of rows, or None if they need the general path."""
    missing, lookups = schema.missing, schema.lookups
    # Any other marker is compared in its column's precision, which the cells no longer have.
    if missing == missing and not (missing % 1 == 0 and abs(missing) <= EXACT_IN_FLOAT32):
        return None
    encoded: list[float] = []
    texts: dict[int, list[str | None]] = {}
    for row in rows:
        for column, (cell, kind) in enumerate(zip(row, schema.kinds, strict=True)):
            cell_type = type(cell)
            if kind in _TAKE_NUMBERS and cell_type in _NUMBERS:
                encoded.append(math.nan if cell == missing else cell)
            elif kind == "category" and cell_type is str:
                code = lookups[column].codes.get(cell)
                encoded.append(find_code(cell, lookups[column]) if code is None else code)
            elif kind == "text":
                if cell_type is list and all(type(tag) is str for tag in cell):
                    cell = LIST_SEPARATOR.join(cell)
                elif cell_type is not str and not is_null(cell):
                    return None
                text = cell if type(cell) is str else None
                texts.setdefault(column, []).append(text)
                encoded.append(hash_text(text))
            elif (number := _encode_cell(cell, column, schema)) is not None:
                encoded.append(number)
            else:
                return None
    try:
        X = np.array(encoded, np.float64).reshape(-1, schema.n_features)
    except OverflowError:
        return None
    return X, texts and {column: np.array(cells, object) for column, cells in texts.items()}


def _encode_cell(cell: Any, column: int, schema: Schema) -> float | None:
    cell_type, kind = type(cell), schema.kinds[column]
    if cell_type.__name__ in NULL_TYPES or (cell_type is float and cell != cell):
        return math.nan
    if kind == "datetime":
        is_datetime = isinstance(cell, datetime.datetime) and not getattr(cell, "nanosecond", 0)
        return to_seconds(cell) if is_datetime else read_cell(cell, column, schema)
    if kind == "number" and cell_type is str:
        number = read_cell(cell, column, schema)
        return math.nan if number == schema.missing else number
    if kind not in ("category", "ordered") or not (cell_type is str or cell_type in _NUMBERS):
        return None
    # pandas may have made such a float of an integer that has more digits.
    if cell_type is float and abs(cell) >= EXACT_IN_FLOAT64:
        return None
    if cell == schema.missing:
        return math.nan
    lookup = schema.lookups[column]
    return None if cell_type is not str and lookup.has_only_words else find_code(cell, lookup)


def _list_pandas_rows(X: Any) -> list[list[Any]] | None:
    all_levels: Any = (getattr(dtype, "categories", ()) for dtype in X.dtypes.tolist())
    long = [levels for levels in all_levels if len(levels) > SHORT_SERIES]
    if not long:
        return X.to_numpy(object).tolist()
    # `to_numpy` would convert every level. `iloc` leaves the cells as they are if one is text.
    if len(X) == 1 and long[0].dtype.kind == "O":
        return [[cell.item() if isinstance(cell, np.number) else cell for cell in X.iloc[0].values]]
    return None
