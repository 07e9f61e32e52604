"""The calendar parts of a column of times."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

import numpy as np

from skboost.model.derived.base import Derivation
from skboost.runtime.compiling.compile import Array, inline_kernel, kernel, read_only

PARTS = ("hour", "weekday", "day of month", "day of year", "month")
"""Hours go in quarters, Monday is 0, and days of the year are numbered as in a leap year."""

DAY = 86_400
FARTHEST_TIME = 2.0**53
"""In seconds from 1970. A time beyond it has no parts."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Calendar(Derivation):
    """Parts of the local time. The zone is a table, so every machine reads an instant alike.

    Attributes
    ----------
    parts : tuple of str
        Some of `PARTS`.
    changes : ndarray of int64
        The times at which the zone's clocks change, ascending, in seconds since 1970.
    offsets : ndarray of int64
        The seconds by which they are ahead of UTC: before the first change, and after each.
    """

    kind = "calendar"

    parts: tuple[str, ...]
    changes: Annotated[Array, np.int64]
    offsets: Annotated[Array, np.int64]

    @property
    def n_columns(self) -> int:
        return len(self.parts)

    def is_consistent(self) -> bool:
        return (
            len(self.sources) == 1
            and set(self.parts) <= set(PARTS)
            and len(self.offsets) == len(self.changes) + 1
            and bool((self.changes[1:] > self.changes[:-1]).all())
        )

    def name_columns(self, names: Sequence[str]) -> list[str]:
        return [f"{names[self.sources[0]]}: {part}" for part in self.parts]

    def apply(self, cells: Array) -> Array:
        columns = np.empty((len(cells), len(self.parts)), np.float32)
        _fill_parts(read_only(cells), self.changes, self.offsets, self._positions, columns)
        return columns

    @cached_property
    def _positions(self) -> Array:
        return np.array([PARTS.index(part) for part in self.parts], np.int64)


@kernel
def _fill_parts(times: Array, changes: Array, offsets: Array, parts: Array, out: Array) -> None:
    for row in range(len(times)):
        if not abs(times[row, 0]) < FARTHEST_TIME:
            for column in range(len(parts)):
                out[row, column] = math.nan
            continue
        second = math.floor(times[row, 0])
        second += offsets[_count_up_to(changes, second)]
        day = second // DAY
        month, day_of_month, day_of_year = _find_date(day)
        values = (
            second % DAY // 900 / 4,
            float((day + 3) % 7),
            float(day_of_month),
            float(day_of_year),
            float(month),
        )
        for column in range(len(parts)):
            out[row, column] = values[parts[column]]


@inline_kernel
def _count_up_to(ascending: Array, limit: int) -> int:
    low, high = 0, len(ascending)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if ascending[middle] <= limit else (low, middle)
    return low


def find_date(day: Any) -> tuple[Any, Any, Any]:
    """Return the month, and the day of the month and of the year, of a day since 1970.

    It uses only operators, so it serves both the kernel and an ONNX graph.
    """
    # From 1 March 2000, so that a leap day ends its 400 years and its four years.
    day = (day - 11_017) % 146_097
    day = (day - (day * 4 + 3) // 146_097 * 36_524) % 1461
    day = day - (day * 4 + 3) // 1461 * 365
    # From March on, every five months have 153 days.
    month = (day * 5 + 2) // 153
    return (month + 2) % 12 + 1, day - (month * 153 + 2) // 5 + 1, (day + 60) % 366 + 1


_find_date = inline_kernel(find_date)
