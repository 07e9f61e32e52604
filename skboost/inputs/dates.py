"""Dates that arrived as text, as CSV and JSON readers leave them."""

import datetime
import math
import re
from collections.abc import Collection, Iterable

from skboost.inputs.messages import show
from skboost.inputs.text import PLACEHOLDERS
from skboost.model.schema import Category

_NO_DATE = PLACEHOLDERS | {"nat", "none", "<na>", "unknown", "0000-00-00", "0000-00-00 00:00:00"}
# Not from `calendar`, whose names follow the locale.
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name[:length]: month
    for month, name in enumerate(_MONTH_NAMES.split(), 1)
    for length in (3, 4, None)
}

_CLOCK = (
    r"(?:(?:t|,? )(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|gmt|(?P<sign>[+-])(?P<hours>\d\d)(?::?(?P<minutes>\d\d))?)?)?"
)
_RECENT_YEAR = r"(?P<year>(?:19|20)\d\d)"
_SPELLINGS = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        r"(?P<year>\d{4})-(?P<month>\d\d)-(?P<day>\d\d)" + _CLOCK,
        _RECENT_YEAR + r"([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?)" + _CLOCK,
        _RECENT_YEAR + r"-(?P<month>\d\d)",
        _RECENT_YEAR + r"-?q(?P<quarter>[1-4])",
        _RECENT_YEAR + r"-w(?P<week>\d\d)",
        r"(?P<day>\d\d?)[- ]?(?P<month>[a-z]{3,9})[- ]?(?P<year>\d{4})" + _CLOCK,
        r"(?P<month>[a-z]{3,9})\.? (?P<day>\d\d?),? (?P<year>\d{4})" + _CLOCK,
        r"(?P<month>[a-z]{3,9})[- ]" + _RECENT_YEAR,
    )
]
# One test spares a column of a million identifiers all the others.
_ANY_SPELLING = re.compile(rf"\d{{4}}[-/.q]|(?:\d\d?[- ]?)?(?:{'|'.join(_MONTHS)})", re.ASCII)
# The order of day and month is open, or the century.
_AMBIGUOUS = re.compile(
    r"(?:[0-3]?\d([-/])[0-3]?\d\1(?:\d\d|\d{4})|[0-3]?\d\.[0-3]?\d\.\d{4}|[0-3]\d\.[01]\d\.\d\d"
    rf"|\d\d?[- ]?(?:{'|'.join(_MONTHS)})[- ]?\d\d){_CLOCK}",
    re.ASCII,
)
_PLAIN_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d:\d\d(?:\.\d{1,6})?Z?)?", re.ASCII)
_EPOCH = datetime.datetime(1970, 1, 1)
_EPOCH_IN_UTC = _EPOCH.replace(tzinfo=datetime.UTC)


def parse_date(cell: Category) -> float | None:
    """Return the seconds since 1970 that a cell spells, NaN for a placeholder, or else None."""
    if not isinstance(cell, str):
        return None
    try:
        if _PLAIN_ISO.fullmatch(cell):
            return to_seconds(datetime.datetime.fromisoformat(cell))
        text = cell.strip().lower()
        for spelling in _SPELLINGS if _ANY_SPELLING.match(text) else ():
            if match := spelling.fullmatch(text):
                return _read_fields(match.groupdict(""))
    except ValueError:
        pass
    return math.nan if cell.strip().lower() in _NO_DATE else None


def to_seconds(moment: datetime.datetime) -> float:
    """Return the seconds since 1970, with the bits that a datetime column gives."""
    elapsed = moment - (_EPOCH if moment.utcoffset() is None else _EPOCH_IN_UTC)
    return elapsed.days * 86400 + elapsed.seconds + elapsed.microseconds / 1e6


def parse_dates(cells: Iterable[Category | None]) -> list[float] | None:
    """Return each cell's seconds, if some are dates and the others missing or placeholders."""
    seconds = []
    for cell in cells:
        if (parsed := math.nan if cell is None else parse_date(cell)) is None:
            return None
        seconds.append(parsed)
    return None if all(map(math.isnan, seconds)) else seconds


def refuse_unreadable_dates(values: Collection[Category], label: str) -> None:
    """Refuse a column of mostly dates, since as categories all later dates would be unseen."""
    seconds = {value: parse_date(value) for value in values}
    strays = [value for value, parsed in seconds.items() if parsed is None]
    n_dates = sum(parsed is not None and parsed == parsed for parsed in seconds.values())
    ambiguous = [stray for stray in strays if _AMBIGUOUS.fullmatch(str(stray).strip().lower())]
    if 2 * (n_dates + len(ambiguous)) > n_dates + len(strays):
        problem = "in an ambiguous spelling, such as" if ambiguous else "but also"
        raise ValueError(
            f"{label} holds dates {problem} {show(sorted(map(str, ambiguous or strays))[:3])}. "
            "Convert it to datetimes, as with `pandas.to_datetime(column, format=...)`, or list "
            "it in categorical_features."
        )


def _read_fields(fields: dict[str, str]) -> float:
    """Raise ValueError unless the fields that a spelling matched make a date."""

    def number(name: str, default: int = 0) -> int:
        return int(fields.get(name) or default)

    year, hour = number("year"), number("hour")
    if "week" in fields:
        return to_seconds(datetime.datetime.fromisocalendar(year, number("week"), 1))
    if "quarter" in fields:
        return to_seconds(datetime.datetime(year, 3 * number("quarter") - 2, 1))
    if half := fields.get("half"):
        hour = hour % 12 + 12 * (half == "pm")
    month = _MONTHS.get(fields["month"]) or number("month")
    moment = datetime.datetime(
        year, month, number("day", 1), hour, number("minute"), number("second")
    )
    offset = 3600 * number("hours") + 60 * number("minutes")
    nanoseconds = int(fields.get("fraction", "")[:9].ljust(9, "0"))
    return (
        to_seconds(moment) + (offset if fields.get("sign") == "-" else -offset) + nanoseconds / 1e9
    )
