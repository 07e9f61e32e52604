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
    if not set(schema.kinds) <= {"number", "category"}:
        return None
    encoded: list[float] = []
    for row in _list_rows(X):
        for column, cell in enumerate(row):
            codes, cell_type = schema.codes.get(column), type(cell)
            if codes is None and cell_type in _NUMBERS:
                encoded.append(cell)
            elif codes and cell_type in _KEYS and cell in codes:
                encoded.append(codes[cell])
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
        return X.to_numpy(object).tolist()
    if dependencies.is_polars_dataframe(X):
        return X.rows()
    if dependencies.is_pyarrow_table(X):
        return zip(*X.to_pydict().values(), strict=True)
    return nw.from_native(X, eager_only=True).rows()
