"""Numbers as spreadsheets format them, such as ``1,016.68``, ``($103.00)`` or ``1 234,50 €``."""

import math
import re
from collections.abc import Collection
from typing import NamedTuple

from skboost.model.categories import Category
from skboost.model.spelling import DECIMAL_MARKS, AmountSpelling

_CURRENCY = re.compile(
    r"[A-Z]{0,2}[$¢-¥฿₠-₿]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|BRL|MXN|ZAR"
    r"|Rs\.?|kr\.?|zł|Kč"
)
_SUFFIX = rf"\s?(?:[%‰]|°[CF]?|{_CURRENCY.pattern}|[kKM]|[kmc][gml]|lbs?)|\s[^\W\d]{{1,4}}"
_AMOUNT = re.compile(
    rf"(?P<before>\(?[+\u2212-]?(?:(?P<prefix>{_CURRENCY.pattern})\s*)?[(\u2212-]?)"
    r"(?P<digits>[.,]?[0-9](?:[.,'\u2019\s]?[0-9])*(?:[eE][+-][0-9]+)?)"
    rf"(?P<after>\)?(?P<suffix>{_SUFFIX})?[)-]?)"
)
# Excel's accounting format shows zero as a dash, and German prices show no cents as one.
_DASH_FOR_ZERO = re.compile(
    rf"^({_CURRENCY.pattern})\s*-$|^-\s*({_CURRENCY.pattern})$|(?<=[0-9]),-"
)
_NOT_SIGNS = re.compile(r"[^()+\u2212-]")
# Accountants put a loss in brackets, and some ledgers put its sign last.
_SIGNS = {"": 1.0, "+": 1.0, "-": -1.0, "\u2212": -1.0, "()": -1.0}
# Groups have three digits, or two as in India, so that a version or a network address is no number.
_DIGITS = {
    mark: re.compile(
        rf"(?P<whole>0?|[1-9][0-9]*|[1-9][0-9]{{0,2}}(?:[{other}'\u2019\s][0-9]{{3}})+{indian})"
        rf"(?:[{mark}](?P<fraction>[0-9]+))?(?P<exponent>[eE][+-][0-9]+)?"
    )
    for mark, other, indian in [(".", ",", "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"), (",", ".", "")]
}
_SEPARATORS = re.compile(r"[^0-9]")


class Amount(NamedTuple):
    """A cell's unit, and its value under each decimal mark that can read it."""

    unit: str
    values: dict[str, float]

    @property
    def form(self) -> tuple[object, ...]:
        """All that `settle_amounts` asks of the cell: amounts of one form settle alike."""
        sizes = [abs(value) for value in self.values.values()]
        return self.unit, *self.values, sizes[0] == 0, sizes[0] == sizes[-1], sizes[0] > sizes[-1]

    def read(self, spelling: AmountSpelling) -> float:
        """Return the value, or NaN if the cell is spelled otherwise."""
        value = self.values.get(spelling.decimal, math.nan)
        # 12 among dollars is 12 dollars, but 0.5 among percentages may be 50%.
        implies_unit = not self.unit and (value == 0 or _CURRENCY.fullmatch(spelling.unit))
        return value if self.unit == spelling.unit or implies_unit else math.nan


def parse_amount(cell: Category) -> Amount | None:
    """Take a cell apart, or return None if it is not the text of a number in any spelling."""
    if not isinstance(cell, str):
        return None
    text = cell.strip()
    match = _AMOUNT.fullmatch(_DASH_FOR_ZERO.sub(_write_zero, text) if "-" in text else text)
    if match is None or (sign := _SIGNS.get(_find_signs(match))) is None:
        return None
    values = {}
    for mark, pattern in _DIGITS.items():
        if digits := pattern.fullmatch(match["digits"]):
            whole, fraction, exponent = digits.groups("")
            values[mark] = sign * float(f"{_SEPARATORS.sub('', whole)}.{fraction}{exponent}")
    unit = (match["prefix"] or "") + (match["suffix"] or "").strip()
    return Amount(unit, values) if values else None


def settle_amounts(amounts: Collection[Amount]) -> AmountSpelling | None:
    """Return the spelling of a column's amounts, if just one reading fits them all."""
    unit = max(amount.unit for amount in amounts)
    fitting = [
        spelling
        for spelling in (AmountSpelling(mark, unit) for mark in DECIMAL_MARKS)
        if not any(math.isnan(amount.read(spelling)) for amount in amounts)
    ]
    if len(fitting) > 1:
        # Nobody writes a fraction of a pound or a dollar as $1,234.
        is_english = unit in ("$", "£")
        pairs = ([abs(amount.values[mark]) for mark in DECIMAL_MARKS] for amount in amounts)
        if not all(point == comma or (is_english and point > comma) for point, comma in pairs):
            return None
    return fitting[0] if fitting else None


def is_measure(spelling: AmountSpelling) -> bool:
    """Say whether the unit alone shows that cells are quantities, however few there are."""
    return spelling.unit == "%" or _CURRENCY.fullmatch(spelling.unit) is not None


def _write_zero(dash: re.Match[str]) -> str:
    return ",00" if dash[0] == ",-" else dash[0].replace("-", "0")


def _find_signs(match: re.Match[str]) -> str:
    return _NOT_SIGNS.sub("", match["before"] + match["after"])
