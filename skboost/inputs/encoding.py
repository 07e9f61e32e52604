"""One column's cells as the numbers that trees test, by the rule of its kind in a schema.

An odd cell is missing, and the rows beside it are read as usual. Only a column that is of another
kind as a whole, or in another spelling, is refused.
"""

import zlib

import numpy as np

from skboost.inputs.amounts import parse_amount
from skboost.inputs.categories import codes_for_words, encode_categories, encode_codes
from skboost.inputs.columns import Column, mask_marker
from skboost.inputs.dates import is_open_date, parse_date
from skboost.inputs.messages import column_label, show, warn
from skboost.inputs.text import are_few, is_placeholder
from skboost.model.categories import Category, parse_number, spelled_number
from skboost.model.schema import Schema
from skboost.model.spelling import AmountSpelling, DateSpelling
from skboost.runtime.compiling.compile import Array

# One value in more cells than this is a column's content, not a slip.
_MOST_REPEATS = 32
_NOUNS = {
    "datetime": "dates",
    "timedelta": "durations",
    "category": "categories",
    "ordered": "categories",
    "text": "text",
}


def encode_column(column: Column, position: int, schema: Schema) -> Array:
    """Return a number for each cell, with NaN for a missing one; refuse cells of another kind."""
    kind = schema.kinds[position]
    if kind == "text" and column.kind not in ("datetime", "timedelta"):
        column = column.with_levels()
        return np.fromiter(map(hash_text, column.levels or ()), np.float32).take(column.values)
    if kind == column.kind and column.levels is None:
        return column.values
    label = column_label(schema.names, position)
    if kind == "datetime" and column.levels is not None:
        return _encode_text(column, position, schema)
    if kind != "empty" and {kind, column.kind} & {"datetime", "timedelta", "text"}:
        if column.is_empty() or (column.levels and all(map(is_placeholder, column.distinct()))):
            return np.full(len(column.values), np.nan, np.float32)
        now = "lists" if column.kind == "text" else _NOUNS.get(column.kind, "numbers or text")
        raise ValueError(
            f"{label} held {_NOUNS.get(kind, 'numbers')} in fit, but now holds {now}. "
            "Convert it as the training data was."
        )
    if kind == "code":
        return encode_codes(column, len(schema.codes[position]), label)
    if lookup := schema.lookups.get(position):
        if (
            _holds_only_numbers(column)
            and lookup.has_only_words
            and _are_many(column, column.distinct())
        ):
            if not schema.reads_literally:
                raise ValueError(codes_for_words(lookup, label))
            warn(codes_for_words(lookup, label))
        return encode_categories(column, lookup)
    return column.values if column.levels is None else _encode_text(column, position, schema)


def list_text(column: Column) -> Array:
    """Return each cell of a column of text as a string, or as None if it is missing."""
    column = column.with_levels()
    levels = [level if level is None else str(level) for level in column.levels or ()]
    return np.array(levels, object).take(column.values)


def hash_text(cell: Category | None) -> int:
    """Return the number of a cell of text, which shows a fit what rows are copies of each other."""
    return zlib.crc32(str(cell).encode(errors="replace")) >> 8  # It fits float32.


def read_cell(cell: Category, position: int, schema: Schema) -> float | None:
    """Return the number or the seconds that a cell means, NaN for a gap, or None if it is odd."""
    kind, spelling = schema.kinds[position], schema.spellings.get(position)
    if kind == "datetime":
        return parse_date(cell, spelling.order if isinstance(spelling, DateSpelling) else None)
    if not isinstance(cell, str):
        return cell
    if kind != "number":
        number = parse_number(cell)
    elif isinstance(spelling, AmountSpelling) and (amount := parse_amount(cell)):
        number = amount.read(spelling)
        if number != number and not amount.unit:
            number = parse_number(cell)
    else:
        number = spelled_number(cell)
    is_gap = kind == "empty" or (kind == "number" and is_placeholder(cell))
    return number if number == number or is_gap else None


def _encode_text(column: Column, position: int, schema: Schema) -> Array:
    """Read each distinct cell of a column of dates or numbers that holds text."""
    read = {cell: read_cell(cell, position, schema) for cell in column.distinct()}
    if None in read.values():
        _check_odd_cells(column, read, position, schema)
    try:
        numbers = np.array([read.get(level) for level in column.levels or ()], np.float64)  # type: ignore[arg-type]
    except OverflowError:
        label = column_label(schema.names, position)
        raise ValueError(f"{label} holds an integer too large for float64. Rescale it.") from None
    if schema.kinds[position] != "datetime":
        numbers = mask_marker(numbers, schema.missing)
    return numbers.take(column.values)


def _check_odd_cells(
    column: Column, read: dict[Category, float | None], position: int, schema: Schema
) -> None:
    """Name the cells that cannot be read, and refuse a column in which they are the rule."""
    kind, label = schema.kinds[position], column_label(schema.names, position)
    odd = sorted((cell for cell, number in read.items() if number is None), key=str)
    if kind == "datetime":
        noun, advice = "dates", "datetimes, or to ISO text such as '2024-01-31T09:30:00Z'"
        misspelled = [cell for cell in odd if not isinstance(cell, str) or is_open_date(cell)]
    else:
        noun, advice = "numbers", "a numeric dtype"
        misspelled = list(filter(parse_amount, odd))
    is_refused = not are_few(len(misspelled), len(read))
    if not any(number is not None and number == number for number in read.values()):
        # Without a spelling from fit, a cell such as 01/02/2024 is ambiguous rather than wrong.
        is_refused |= bool(misspelled) and position not in schema.spellings
        is_refused |= kind != "numeric_text" and _are_many(column, set(odd))
    if is_refused and not (kind == "numeric_text" and schema.reads_literally):
        raise ValueError(
            f"{label} held {noun} in fit, but now holds {show((misspelled or odd)[:3])}. Spell "
            f"it as in fit, or convert it to {advice}."
        )
    warn(
        f"{label} is read as {noun}, but it also holds {show(odd)}; such cells count as missing. "
        f"Convert it to {advice}, or list it in categorical_features."
    )


def _holds_only_numbers(column: Column) -> bool:
    return not (any(isinstance(level, str) for level in column.levels or ()) or column.is_empty())


def _are_many(column: Column, odd: set[Category]) -> bool:
    """Say whether a column's odd values show that it is wrong as a whole."""
    if len(odd) > 1:
        return True
    column = column.with_levels()
    is_odd = np.array([level in odd for level in column.levels or ()])
    return int(np.count_nonzero(is_odd[column.values])) > _MOST_REPEATS
