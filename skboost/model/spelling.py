"""How a column of text spelled its dates, amounts or tags in `fit`, so one cell reads alike."""

from typing import Any, NamedTuple, TypeAlias

DATE_ORDERS = ("dmy", "mdy", "ymd")
DECIMAL_MARKS = (".", ",")


class DateSpelling(NamedTuple):
    """The order of day, month and year in a date such as ``01/02/24``: one of `DATE_ORDERS`."""

    order: str


class AmountSpelling(NamedTuple):
    """The decimal mark of an amount such as ``1.234,50 €``, and its unit or the empty string."""

    decimal: str
    unit: str


class TagSpelling(NamedTuple):
    """The mark that stands between the tags of a cell."""

    separator: str


Spelling: TypeAlias = DateSpelling | AmountSpelling | TagSpelling


def read_spelling(data: Any, kind: str) -> Spelling | None:
    """Rebuild a spelling from its fields, or return None if they do not suit the column's kind."""
    match kind, data:
        case "datetime", {"order": order, **others} if order in DATE_ORDERS and not others:
            return DateSpelling(order)
        case "number", {"decimal": mark, "unit": str(unit), **others} if not others:
            return AmountSpelling(mark, unit) if mark in DECIMAL_MARKS else None
        case "text", {"separator": str(mark), **others} if len(mark) == 1 and not others:
            return TagSpelling(mark)
    return None
