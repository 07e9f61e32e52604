"""Numbers that arrived as text, as when one stray cell stops a CSV reader from parsing a column."""

import math
import re
from collections.abc import Collection

from skboost.inputs.messages import show, warn
from skboost.model.categories import Category, parse_number

PLACEHOLDERS = frozenset({"", "-", "--", ".", "?", "n/a", "#n/a", "na", "nan", "null", "missing"})

_CURRENCY = r"(?:[A-Z]{0,2}[$€£¥₹₩₽]|USD|EUR|GBP|CHF)"
# Groups have three digits, or two as in India, so that a version or a network address is no number.
_DIGITS = r"(?:[0-9]+|[1-9][0-9]{0,2}(?:[.,'\u2019\s][0-9]{3})+|[0-9]{1,2}(?:,[0-9]{2})+,[0-9]{3})"
_UNIT = rf"\s?(?:%|°[CF]?|{_CURRENCY}|[kKM]|[kmc][gml]|lbs?)|\s[^\W\d]{{1,4}}"
_FORMATTED_NUMBER = re.compile(
    rf"\(?[+\u2212-]?(?:{_CURRENCY}\s?)?-?{_DIGITS}(?:[.,][0-9]+)?(?:{_UNIT})?[)-]?"
)
_IDENTIFIER = re.compile(r"0[0-9]+|(?=.*[0-9]).*[^\W\d].*")

_MANY_NUMBERS = 10
_FEW_STRAYS = 2
_STRAY_SHARE = 0.05


def holds_numbers(values: Collection[Category], label: str) -> bool:
    """Say whether a column of text is numbers but for a few cells; refuse it if that is in doubt.

    Only distinct values count, so that repeating a row cannot change the answer.
    """
    strays = _find_strays(values)
    n_numbers = len(values) - len(strays)
    if not strays:
        # Whole numbers written as text are the usual way to say "these are identifiers".
        if n_numbers < _MANY_NUMBERS or not _has_fractions(values):
            return False
        warn(
            f"{label} holds numbers as text, such as {show(min(map(str, values)))}, and is read as "
            "numbers. Convert it to a numeric dtype, or list it in categorical_features."
        )
        return True
    others = [stray for stray in strays if stray.strip().lower() not in PLACEHOLDERS]
    if any(map(str.isdigit, others)) and not _has_fractions(values):
        return False
    formatted = list(filter(_is_formatted_number, others))
    if n_numbers >= _MANY_NUMBERS:
        are_few = len(others) <= max(_FEW_STRAYS, _STRAY_SHARE * n_numbers)
    else:
        are_few = n_numbers > len(strays) and others == formatted
    if are_few and len(formatted) <= _FEW_STRAYS:
        return True
    if n_numbers + len(formatted) >= max(_MANY_NUMBERS, len(values) / 2):
        n_identifiers = sum(bool(_IDENTIFIER.fullmatch(v)) for v in set(others) - set(formatted))
        if 2 * n_identifiers <= len(others):
            raise _unreadable_numbers(formatted or others, label)
    return False


def check_strays(values: Collection[Category], label: str, *, may_refuse: bool) -> None:
    """Name the other cells in a column of numbers, and refuse numbers in another format."""
    strays = _find_strays(values)
    formatted = list(filter(_is_formatted_number, strays))
    if may_refuse and len(formatted) > min(_FEW_STRAYS, len(values) - len(strays)):
        raise _unreadable_numbers(formatted, label)
    if strays:
        warn(
            f"{label} is read as numbers, but it also holds {show(strays)}; such cells count as "
            "missing. Convert it to a numeric dtype, or list it in categorical_features."
        )


def _find_strays(values: Collection[Category]) -> list[str]:
    return sorted(v for v in values if isinstance(v, str) and math.isnan(parse_number(v)))


def _has_fractions(values: Collection[Category]) -> bool:
    return any(parse_number(value) % 1 > 0 for value in values)


def _is_formatted_number(text: str) -> bool:
    return not text.isdigit() and _FORMATTED_NUMBER.fullmatch(text.strip()) is not None


def _unreadable_numbers(cells: list[str], label: str) -> ValueError:
    return ValueError(
        f"{label} looks numeric, but cells such as {show(cells[:3])} are not plain numbers. "
        "Convert it to numbers (see the `thousands`, `decimal` and `na_values` options of "
        "read_csv), or list it in categorical_features."
    )
