"""One column of a table, in a form that does not depend on where it came from."""

import datetime
import decimal
import math
import numbers
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from narwhals import dependencies

from skboost.inputs.dates import parse_date, parse_dates
from skboost.inputs.messages import show
from skboost.inputs.text import is_placeholder
from skboost.inputs.zones import name_zone, read_zones
from skboost.model.derived.terms import LIST_SEPARATOR
from skboost.model.schema import Category, Kind
from skboost.runtime.compiling.compile import Array

EXACT_IN_FLOAT32 = 2**24
EXACT_IN_FLOAT64 = 2**53

_NUMBERS = (numbers.Real, np.bool_, decimal.Decimal)
_TIMES: dict[Kind, tuple[type, ...]] = {
    "datetime": (datetime.date, np.datetime64),
    "timedelta": (datetime.timedelta, np.timedelta64),
}
_LISTS = (list, tuple, set, frozenset, np.ndarray)
# By name, because pandas is optional.
NULL_TYPES = frozenset({"NoneType", "NAType", "NaTType"})


@dataclass(frozen=True, eq=False)
class Column:
    """A column's cells, either as numbers or as references to its distinct values.

    Attributes
    ----------
    kind : str
        "category" if the column's dtype says so, "datetime" or "timedelta" for times in seconds,
        "text" for lists, whose items are joined, and otherwise "number", even if some levels are
        text.
    values : ndarray of shape (n_rows,)
        Numbers with NaN for missing ones, or positions in `levels`.
    levels : list or None
        Strings, numbers, and None for a missing value. Some may be unused or repeated. The last
        is always None, so that position -1 means "missing".
    zones : frozenset of str
        The names of the time zones that its times came in.
    """

    kind: Kind
    values: Array
    levels: list[Category | None] | None = None
    zones: frozenset[str] = frozenset()

    @classmethod
    def from_levels(cls, kind: Kind, positions: Array, levels: list[Any]) -> Self:
        """Make a column from positions in a list of cells, with -1 for a missing value."""
        return cls(kind, positions, [*map(to_category, levels), None])

    def take(self, rows: Array) -> Self:
        """Select rows."""
        return replace(self, values=self.values[rows])

    def with_levels(self) -> "Column":
        """Return the same column with `levels`."""
        if self.levels is not None:
            return self
        levels, positions = np.unique(self.values, return_inverse=True)
        return Column.from_levels(self.kind, positions, levels.tolist())

    def distinct(self) -> set[Category]:
        """Return the values that some row holds."""
        if self.levels is None:
            return set(map(to_category, np.unique(self.values).tolist())) - {None}  # type: ignore[return-value]
        used = (self.levels[position] for position in np.flatnonzero(self.used_levels()).tolist())
        return {level for level in used if level is not None}

    def used_levels(self) -> Array:
        """Mark the `levels` that some row holds."""
        is_used = np.zeros(len(self.levels or ()), np.bool_)
        is_used[self.values] = True
        return is_used

    def count_levels(self) -> Array:
        """Return how many rows hold each of the `levels`, but none for a missing value."""
        levels = self.levels or [None]
        counts = np.roll(np.bincount(self.values + np.intp(1), minlength=len(levels) + 1)[:-1], -1)
        return counts * [level is not None for level in levels]

    def as_dates(self) -> "Column | None":
        """Return a column of text as one of dates, unless it holds other cells or no date."""
        if self.levels is None:
            return None
        used = np.flatnonzero(self.used_levels())
        seconds = parse_dates(self.levels[position] for position in used)
        if seconds is None:
            return None
        by_level = np.full(len(self.levels), np.nan)
        by_level[used] = seconds
        return Column("datetime", by_level.take(self.values))

    def is_empty(self) -> bool:
        """Say whether every cell is missing."""
        if self.levels is None:
            return bool(np.isnan(self.values[0]) and np.isnan(self.values).all())
        return self.levels[self.values[0]] is None and not self.distinct()

    def without(self, missing: float) -> Self:
        """Turn the cells that equal the `missing` marker into missing values."""
        if math.isnan(missing) or self.kind in _TIMES:
            return self
        if self.levels is None and self.values.dtype.kind == "f":
            return replace(self, values=mask_marker(to_floats(self.values), missing))
        levelled = self.with_levels()
        levels = [None if level == missing else level for level in levelled.levels or ()]
        return replace(self, values=levelled.values, levels=levels)


def to_category(cell: Any) -> Category | None:
    """Give equal values one form, such as 1 for 1.0 and True, and missing ones None."""
    if isinstance(cell, str):
        return cell if type(cell) is str else str.__str__(cell)
    if type(cell).__name__ in NULL_TYPES or cell != cell:
        return None
    if not isinstance(cell, _NUMBERS):
        # Only a categorical dtype has other levels, such as the intervals of `pandas.cut`.
        return str(cell)
    if isinstance(cell, numbers.Integral):
        return int(cell)
    number = float(cell)
    return int(number) if number.is_integer() and abs(number) < 2**64 else number


def float_dtype(values: Array) -> type[np.floating[Any]]:
    """Return float32 if it holds these numbers exactly. Of floats, only the dtype counts."""
    if values.dtype.itemsize <= (4 if values.dtype.kind == "f" else 2):
        return np.float32
    if values.dtype.kind == "f":
        return np.float64
    largest = max(int(values.max(initial=0)), -int(values.min(initial=0)))
    return np.float32 if largest <= EXACT_IN_FLOAT32 else np.float64


def to_floats(values: Array) -> Array:
    """Return numbers as C-ordered float32 or float64, copying them only if they are not."""
    floats = np.asarray(values, float_dtype(values), order="C")
    return floats if floats.flags.aligned else floats.copy()


def mask_marker(floats: Array, missing: float) -> Array:
    """Replace the `missing` marker by NaN, in a copy if it occurs."""
    if math.isnan(missing) or float(np.finfo(floats.dtype).max) < abs(missing) < math.inf:
        return floats
    # In the data's own precision: float32 data holds -99.9 only approximately.
    is_marker = floats == floats.dtype.type(missing)
    return np.where(is_marker, np.nan, floats) if is_marker.any() else floats


def read_array(values: Array) -> Column:
    """Read a one-dimensional array of any dtype."""
    match values.dtype.kind:
        case "b" | "i" | "u" | "f":
            return Column("number", values)
        case "M":
            return Column("datetime", _to_seconds(values - np.datetime64(0, "s")))
        case "m":
            return Column("timedelta", _to_seconds(values))
        case "c":
            raise ValueError("Complex data not supported: pass the real and imaginary parts.")
    return read_cells(values.tolist())


def read_cells(cells: list[Any]) -> Column:
    """Read Python objects, whose types decide the kind of the column."""
    all_types = set(map(type, cells))
    if all_types <= {float, bool, type(None)}:
        return Column("number", np.array(cells, np.float64))
    types = {each for each in all_types if each.__name__ not in NULL_TYPES}
    pandas = dependencies.get_pandas()
    if pandas and pandas.Period in types:
        return read_cells([c.start_time if isinstance(c, pandas.Period) else c for c in cells])
    if pandas and pandas.Interval in types:
        return read_cells([str(c) if isinstance(c, pandas.Interval) else c for c in cells])
    if any(issubclass(each, _LISTS) for each in types):
        return Column.from_levels("text", *factorize_cells(list(map(_join_items, cells))))
    for kind, time_types in _TIMES.items():
        if any(issubclass(each, time_types) for each in types):
            return _read_times(kind, cells)
    for each in types:
        if not issubclass(each, (str, *_NUMBERS)):
            raise _cell_error(next(cell for cell in cells if type(cell) is each))
    if types == all_types and not any(issubclass(each, str) for each in types):
        values = np.array(cells)
        # Floats could merge large integers, which matters if these turn out to be categories.
        if values.dtype.kind in "biuf" and not (np.abs(values) >= float(EXACT_IN_FLOAT64)).any():
            return Column("number", values)
    return Column.from_levels("number", *factorize_cells(cells))


def mark_strays(cells: list[Any], kind: Kind) -> list[bool]:
    """Mark the cells of a type that no column of this kind can hold, such as a dict."""
    special = {"text": (str, *_LISTS), "timedelta": _TIMES["timedelta"]}
    types = special.get(kind, (str, *_NUMBERS, *_TIMES["datetime"]))
    return [not (isinstance(cell, types) or is_null(cell)) for cell in cells]


def _join_items(cell: Any) -> Category | None:
    """Return a list of tags as one string, which a string already is."""
    if isinstance(cell, str) or is_null(cell):
        return to_category(cell)
    if not isinstance(cell, _LISTS) or getattr(cell, "ndim", 1) != 1:
        raise _cell_error(cell)
    items = cell
    if not all(isinstance(item, str) for item in items):
        # A list of fractions is more likely a vector, which as tags would teach nothing.
        for item in items:
            is_whole = isinstance(item, _NUMBERS) and float(item).is_integer()
            if not (isinstance(item, str) or is_whole or is_null(item)):
                raise _cell_error(cell)
        items = [str(tag) for tag in map(to_category, items) if tag is not None]
    return LIST_SEPARATOR.join(items)


def factorize_cells(cells: list[Any]) -> tuple[Array, list[Any]]:
    """Return each cell's position among the distinct cells, and those."""
    position_of = {cell: position for position, cell in enumerate(dict.fromkeys(cells))}
    positions = np.fromiter(map(position_of.__getitem__, cells), np.int32, len(cells))
    return positions, list(position_of)


def is_null(cell: Any) -> bool:
    """Say whether a Python object stands for a missing value."""
    return type(cell).__name__ in NULL_TYPES or (np.isscalar(cell) and cell != cell)


def _read_times(kind: Kind, cells: list[Any]) -> Column:
    for cell in cells:
        if isinstance(cell, _TIMES[kind]) or is_null(cell):
            continue
        if kind == "timedelta" and is_placeholder(cell):
            return _read_times(kind, [None if is_placeholder(each) else each for each in cells])
        if kind == "timedelta" or not isinstance(cell, (str, *_NUMBERS)):
            raise _cell_error(cell)
        if not isinstance(cell, str) or parse_date(cell) is None:
            # Only the whole column, or the model, can say what such a cell means.
            return read_cells([_to_text(c) if isinstance(c, _TIMES[kind]) else c for c in cells])
    positions, levels = factorize_cells(cells)
    seconds = [math.nan if is_null(level) else _time_to_seconds(level) for level in levels]
    zones = {id(zone): zone for level in levels if (zone := getattr(level, "tzinfo", None))}
    names = read_zones(levels).union(map(name_zone, zones.values()))
    return Column(kind, np.array(seconds)[positions], zones=names)


def _to_text(date: Any) -> str:
    return str(date) if isinstance(date, np.datetime64) else date.isoformat()


def _time_to_seconds(time: Any) -> float | None:
    if isinstance(time, str):
        return parse_date(time)
    if hasattr(time, "to_numpy"):
        time = time.to_numpy()
    elif isinstance(time, datetime.datetime) and time.utcoffset() is not None:
        time = time.astimezone(datetime.UTC).replace(tzinfo=None)
    dtype = "timedelta64" if isinstance(time, _TIMES["timedelta"]) else "datetime64"
    return read_array(np.array([time], dtype)).values[0]


def _to_seconds(durations: Array) -> Array:
    """Convert whole seconds and the rest apart, so that every unit gives the same bits."""
    whole = durations.astype("timedelta64[s]")
    nanoseconds = (durations - whole).astype("timedelta64[ns]").astype(np.int64)
    return np.where(np.isnat(durations), np.nan, whole.astype(np.int64) + nanoseconds / 1e9)


def _cell_error(cell: Any) -> TypeError:
    return TypeError(
        f"It holds {show(cell)}, of type {type(cell).__name__}. Each cell of the argument must be "
        "a string, a number or missing, unless its whole column holds dates, durations or lists "
        "of tags."
    )
