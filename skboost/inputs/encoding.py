"""One column's cells as the numbers that trees test, by the rule of its kind in a schema."""

import math

import numpy as np

from skboost.inputs.categories import codes_for_words, encode_categories, encode_codes
from skboost.inputs.columns import Column, mask_marker
from skboost.inputs.dates import parse_date
from skboost.inputs.messages import column_label, show, warn
from skboost.inputs.text import check_strays
from skboost.model.categories import parse_number
from skboost.model.schema import Schema
from skboost.runtime.compiling.compile import Array

_NOUNS = {
    "datetime": "dates",
    "timedelta": "durations",
    "category": "categories",
    "ordered": "categories",
}


def encode_column(column: Column, position: int, schema: Schema) -> Array:
    """Return a number for each cell, with NaN for a missing one; refuse cells of another kind."""
    kind = schema.kinds[position]
    if kind == column.kind and column.levels is None:
        return column.values
    label = column_label(schema.names, position)
    if kind == "datetime" and column.levels is not None:
        return _encode_dates_as_text(column, label)
    if kind != "empty" and {kind, column.kind} & {"datetime", "timedelta"}:
        if column.is_empty():
            return np.full(len(column.values), np.nan, np.float32)
        raise ValueError(
            f"{label} held {_NOUNS.get(kind, 'numbers')} in fit, but now holds "
            f"{_NOUNS.get(column.kind, 'numbers or text')}. Convert it as the training data was."
        )
    if kind == "code":
        return encode_codes(column, len(schema.codes[position]), label)
    if lookup := schema.lookups.get(position):
        if _holds_only_numbers(column) and lookup.has_only_words:
            if not schema.reads_literally:
                raise ValueError(codes_for_words(lookup, label))
            warn(codes_for_words(lookup, label))
        return encode_categories(column, lookup, label)
    if column.levels is None:
        return column.values
    if kind == "numeric_text":
        check_strays(column.distinct(), label, may_refuse=not schema.reads_literally)
    elif kind == "number" and (text := [v for v in column.distinct() if isinstance(v, str)]):
        example = min(text, key=lambda cell: (not math.isnan(parse_number(cell)), cell))
        raise ValueError(
            f"{label} held numbers in fit, but now holds text such as {show(example)}. Convert it "
            "to a numeric dtype."
        )
    try:
        numbers = np.array([v if v is None else parse_number(v) for v in column.levels], np.float64)
    except OverflowError:
        raise ValueError(f"{label} holds an integer too large for float64. Rescale it.") from None
    return mask_marker(numbers, schema.missing).take(column.values)


def _holds_only_numbers(column: Column) -> bool:
    return not (any(isinstance(level, str) for level in column.levels or ()) or column.is_empty())


def _encode_dates_as_text(column: Column, label: str) -> Array:
    if (dates := column.as_dates()) is not None:
        return dates.values
    if strays := sorted(str(cell) for cell in column.distinct() if parse_date(cell) is None):
        raise ValueError(
            f"{label} held dates in fit, but now holds {show(strays[:3])}. Convert it to "
            "datetimes, or to ISO text such as '2024-01-31T09:30:00Z'."
        )
    return np.full(len(column.values), np.nan, np.float32)
