"""A short cut for a few rows of plain cells, as in a request to a server.

Opening a frame column by column costs more than predicting it. This path takes only cells whose
meaning is beyond doubt, and leaves all else, errors included, to the general one.
"""

import math
from typing import Any

import narwhals as nw
import numpy as np
from narwhals import dependencies

from skboost.inputs.columns import NULL_TYPES
from skboost.inputs.frames import SHORT_SERIES
from skboost.model.schema import Schema
from skboost.runtime.compile import Array

MAX_ROWS = 32
_NUMBERS = frozenset({float, int, bool})
# Not float, which pandas may have made of an integer that has more digits.
_KEYS = frozenset({str, int, bool})


def encode_few_rows(X: Any, schema: Schema) -> Array | None:
    """Encode a small frame or object array, or return None if it needs the general path."""
    if X.shape[0] > MAX_ROWS or not math.isnan(schema.missing):
        return None
    if not set(schema.kinds) <= {"number", "category", "ordered"}:
        return None
    if (rows := _list_rows(X)) is None:
        return None
    encoded: list[float] = []
    for row in rows:
        for column, cell in enumerate(row):
            lookup, cell_type = schema.lookups.get(column), type(cell)
            if lookup is None and cell_type in _NUMBERS:
                encoded.append(cell)
            elif lookup and cell_type in _KEYS and cell in lookup.codes:
                encoded.append(lookup.codes[cell])
            elif cell_type.__name__ in NULL_TYPES or (cell_type is float and cell != cell):
                encoded.append(math.nan)
            else:
                return None
    try:
        return np.array(encoded, np.float64).reshape(X.shape)
    except OverflowError:
        return None


def _list_rows(X: Any) -> Any:
    if isinstance(X, np.ndarray):
        return X.tolist()
    if dependencies.is_pandas_dataframe(X):
        return _list_pandas_rows(X)
    if dependencies.is_polars_dataframe(X):
        return X.rows()
    if dependencies.is_pyarrow_table(X):
        return zip(*X.to_pydict().values(), strict=True)
    return nw.from_native(X, eager_only=True).rows()


def _list_pandas_rows(X: Any) -> Any:
    all_levels = (getattr(dtype, "categories", ()) for dtype in X.dtypes.tolist())
    long = [levels for levels in all_levels if len(levels) > SHORT_SERIES]
    if not long:
        return X.to_numpy(object).tolist()
    # `to_numpy` would convert every level. `iloc` leaves the cells as they are if one is text.
    if len(X) == 1 and long[0].dtype.kind == "O":
        return [[cell.item() if isinstance(cell, np.number) else cell for cell in X.iloc[0]]]
    return None
