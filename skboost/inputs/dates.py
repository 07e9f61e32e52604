"""Dates that arrived as text, as CSV and JSON readers leave them."""

import datetime
import math
import re
from collections.abc import Collection, Iterable

from skboost.inputs.messages import show
from skboost.inputs.text import PLACEHOLDERS
from skboost.model.schema import Category
from skboost.model.spelling import DATE_ORDERS, DateSpelling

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
    r"(?:(?:t|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    r"[ \u202f]?(?P<half>[ap]m)?"
    r" ?(?:z|utc|gmt|(?P<sign>[+-])(?P<hours>\d\d)(?::?(?P<minutes>\d\d))?)?)?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? )?"
_DAY = r"(?P<day>\d\d?)(?:\.|st|nd|rd|th)?"
_RECENT_YEAR = r"(?P<year>(?:19|20)\d\d)"
_SPELLINGS = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        r"(?P<year>\d{4})-(?P<month>\d\d)-(?P<day>\d\d)" + _CLOCK,
        _RECENT_YEAR + r"([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?)" + _CLOCK,
        _RECENT_YEAR + r"-(?P<month>\d\d)",
        _RECENT_YEAR + r"-?q(?P<quarter>[1-4])",
        _RECENT_YEAR + r"-w(?P<week>\d\d)",
        _WEEKDAY + _DAY + r"[- /]?(?P<month>[a-z]{3,9})[- /]?(?P<year>\d{4})" + _CLOCK,
        _WEEKDAY + r"(?P<month>[a-z]{3,9})\.? " + _DAY + r",? (?P<year>\d{4})" + _CLOCK,
        r"(?P<month>[a-z]{3,9})[- ]" + _RECENT_YEAR,
    )
]
# A quick first test, so that a column of a million identifiers skips the slower ones.
_ANY_SPELLING = re.compile(
    rf"\d{{4}}[-/.q]|{_WEEKDAY}(?:{_DAY}[- /]?)?(?:{'|'.join(_MONTHS)})", re.ASCII
)
# Dates that leave open the order of their fields, or the century.
_OPEN_SPELLINGS = [
    re.compile(rf"(?P<date>{pattern}){_CLOCK}", re.ASCII)
    for pattern in (
        r"(?P<first>\d\d?)(?P<mark>[-/])(?P<middle>\d\d?)(?P=mark)(?P<last>\d\d|\d{4})",
        r"(?P<first>\d\d?)\. ?(?P<middle>\d\d?)\. ?(?P<last>\d{4})",
        # Without its zeros, 1.2.10 is likelier a version.
        r"(?P<first>\d\d)\.(?P<middle>[0-3]\d)\.(?P<last>\d\d)",
        rf"(?P<first>\d\d?)[- /]?(?P<middle>{'|'.join(_MONTHS)})[- /]?(?P<last>\d\d)",
    )
]
_ANY_OPEN_SPELLING = re.compile(r"\d\d?[-/. a-z]", re.ASCII)
# A year of two digits between these may be a birth in the last century or a due date in this one.
_LAST_YEAR_OF_2000S, _FIRST_YEAR_OF_1900S = 39, 69
_MOST_DAYS_OF_MONTH = 20
_PLAIN_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d:\d\d(?:\.\d{1,6})?Z?)?", re.ASCII)
_EPOCH = datetime.datetime(1970, 1, 1)
_EPOCH_IN_UTC = _EPOCH.replace(tzinfo=datetime.UTC)


def parse_date(cell: Category, order: str | None = None) -> float | None:
    """Return the seconds since 1970 that a cell spells, NaN for a placeholder, or else None.

    A date such as ``01/02/2024`` is read only if its `order` is given.
    """
    if not isinstance(cell, str):
        return None
    try:
        if _PLAIN_ISO.fullmatch(cell):
            return to_seconds(datetime.datetime.fromisoformat(cell))
        text = cell.strip().lower()
        for spelling in _SPELLINGS if _ANY_SPELLING.match(text) else ():
            if match := spelling.fullmatch(text):
                return _read_fields(match.groupdict(""))
        if order and (match := _match_open_date(text)):
            return _read_fields(_assign_fields(match.groupdict(""), order))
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


def is_open_date(cell: Category) -> bool:
    """Say whether a cell has the form of a date that only its whole column can settle."""
    return _match_open_date(cell) is not None


def list_open_days(values: Iterable[Category]) -> frozenset[str] | None:
    """Return the open dates without their times, if there are some and all else is dates too.

    They are all that `settle_dates` needs of a column, and few however long it is.
    """
    days = set()
    for value in values:
        if match := _match_open_date(value):
            days.add(match["date"])
        elif parse_date(value) is None:
            return None
    return frozenset(days) or None


def settle_dates(values: Collection[Category], label: str) -> DateSpelling | None:
    """Return the one order that reads a column's open dates, or None if it has no such dates."""
    days = sorted(filter(None, map(_match_open_date, values)), key=lambda match: match[0])
    if not days:
        return None
    orders = [o for o in DATE_ORDERS if all(parse_date(day[0], o) is not None for day in days)]
    if "ymd" in orders and len(orders) > 1:
        # 13/01/24 is valid either way, but only days run through nearly all of 1 to 31.
        firsts, lasts = ({int(day[field]) for day in days} for field in ("first", "last"))
        if _are_days(lasts) and 2 * len(firsts) <= len(lasts):
            orders = ["ymd"]
        elif _are_days(firsts) and 2 * len(lasts) <= len(firsts):
            orders.remove("ymd")
    if len(orders) == 1:
        return DateSpelling(orders[0])
    problem = (
        "in an ambiguous spelling"
        if orders
        else "that no one order of day and month reads, or whose century is open"
    )
    raise _unreadable_dates(f"{problem}, such as", _find_examples(days), label)


def refuse_unreadable_dates(values: Collection[Category], label: str) -> None:
    """Refuse a column of mostly dates, since as categories all later dates would be unseen."""
    strays, n_dates = [], 0
    for value in values:
        seconds = 0.0 if is_open_date(value) else parse_date(value)
        n_dates += seconds is not None and seconds == seconds
        if seconds is None:
            strays.append(str(value))
            if 2 * len(strays) >= len(values):
                return
    if n_dates > len(strays):
        raise _unreadable_dates("but also", sorted(strays)[:3], label)


def _match_open_date(cell: Category) -> re.Match[str] | None:
    if not isinstance(cell, str) or not _ANY_OPEN_SPELLING.match(text := cell.strip().lower()):
        return None
    match = next(filter(None, (spelling.fullmatch(text) for spelling in _OPEN_SPELLINGS)), None)
    # A bank's sort code, such as 40-47-84, has the form too.
    fields = match.group("first", "middle", "last") if match else ()
    return match if sum(field in _MONTHS or int(field) <= 31 for field in fields) >= 2 else None


def _assign_fields(fields: dict[str, str], order: str) -> dict[str, str]:
    """Name the three fields of an open date; raise ValueError if they cannot be in this order."""
    if fields["middle"] in _MONTHS:
        if order != "dmy":
            raise ValueError("A month's name follows the day.")
    elif order == "ymd" and len(fields["first"]) == 1:
        raise ValueError("A year has two digits or four.")
    texts = dict(zip(order, (fields["first"], fields["middle"], fields["last"]), strict=True))
    year = int(texts["y"])
    if len(texts["y"]) == 2:
        if _LAST_YEAR_OF_2000S < year < _FIRST_YEAR_OF_1900S:
            raise ValueError("The century is open.")
        year += 2000 if year <= _LAST_YEAR_OF_2000S else 1900
    return fields | {"year": str(year), "month": texts["m"], "day": texts["d"]}


def _are_days(numbers: set[int]) -> bool:
    return len(numbers) >= _MOST_DAYS_OF_MONTH and max(numbers) >= 30


def _find_examples(days: list[re.Match[str]]) -> list[str]:
    """Return, for day first and month first, a date that rules it out, or else the first date."""
    examples = (
        next((day[0] for day in days if parse_date(day[0], order) is None), days[0][0])
        for order in ("dmy", "mdy")
    )
    return sorted(set(examples))


def _unreadable_dates(problem: str, cells: list[str], label: str) -> ValueError:
    return ValueError(
        f"{label} holds dates {problem} {show(cells)}. Convert it to datetimes, as with "
        "`pandas.to_datetime(column, format=...)`, or list it in categorical_features."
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
