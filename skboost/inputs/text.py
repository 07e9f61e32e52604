"""Numbers that arrived as text, as when one stray cell stops a CSV reader from parsing a column."""

import math
import re
from collections import defaultdict
from collections.abc import Collection

from skboost.inputs.amounts import is_measure, parse_amount, settle_amounts
from skboost.inputs.messages import show, warn
from skboost.model.categories import Category, parse_number
from skboost.model.spelling import AmountSpelling

PLACEHOLDERS = frozenset({"", "-", "--", ".", "?", "n/a", "#n/a", "na", "nan", "null", "missing"})

_IDENTIFIER = re.compile(r"0[0-9]+|(?=.*[0-9]).*[^\W\d].*")

_MANY_NUMBERS = 10
_FEW_STRAYS = 2
_STRAY_SHARE = 0.05


def find_amount_spelling(values: Collection[Category]) -> AmountSpelling | None:
    """Return how a column formats its numbers, if it does so and that leaves one reading."""
    amounts, n_others, is_formatted = [], 0, False
    for text in (value for value in values if isinstance(value, str)):
        if amount := parse_amount(text):
            amounts.append(amount)
            is_formatted = is_formatted or math.isnan(parse_number(text))
        elif not is_placeholder(text):
            n_others += 1
            # Digits that are no number have a leading zero, which marks a code.
            if text.isdigit() or not are_few(n_others, len(values)):
                return None
    if not is_formatted or (spelling := settle_amounts(amounts)) is None:
        return None
    if len(amounts) >= _MANY_NUMBERS:
        return spelling
    # A few cells such as 1,2 or 5 A may as well be answers or codes.
    has_groups = any(len(each.values) == 1 and abs(each.read(spelling)) >= 1000 for each in amounts)
    return spelling if not n_others and (is_measure(spelling) or has_groups) else None


def sample_amounts(values: Collection[Category]) -> frozenset[str] | None:
    """Return enough cells to settle a column of formatted amounts, or None if it has others."""
    forms, is_formatted = defaultdict[object, list[str]](list), False
    for text in (value for value in values if isinstance(value, str)):
        if amount := parse_amount(text):
            is_plain = not math.isnan(parse_number(text))
            is_formatted = is_formatted or not is_plain
            if len(alike := forms[amount.form, is_plain]) < _MANY_NUMBERS:
                alike.append(text)
        elif not is_placeholder(text):
            return None
    return frozenset().union(*forms.values()) if is_formatted else None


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
    others = [stray for stray in strays if not is_placeholder(stray)]
    if any(map(str.isdigit, others)) and not _has_fractions(values):
        return False
    formatted = list(filter(parse_amount, others))
    if n_numbers >= _MANY_NUMBERS:
        has_few = are_few(len(others), n_numbers)
    else:
        has_few = n_numbers > len(strays) and others == formatted
    if has_few and len(formatted) <= _FEW_STRAYS:
        return True
    if n_numbers + len(formatted) >= max(_MANY_NUMBERS, len(values) / 2):
        n_identifiers = sum(bool(_IDENTIFIER.fullmatch(v)) for v in set(others) - set(formatted))
        if 2 * n_identifiers <= len(others):
            raise _unreadable_numbers(formatted or others, label)
    return False


def are_few(n_strays: int, n_values: int) -> bool:
    """Say whether so many distinct cells are exceptions among so many, not a second kind."""
    return n_strays <= max(_FEW_STRAYS, _STRAY_SHARE * n_values)


def is_placeholder(cell: Category) -> bool:
    """Say whether a cell is what people type for a missing value."""
    return isinstance(cell, str) and cell.strip().lower() in PLACEHOLDERS


def _find_strays(values: Collection[Category]) -> list[str]:
    return sorted(v for v in values if isinstance(v, str) and math.isnan(parse_number(v)))


def _has_fractions(values: Collection[Category]) -> bool:
    return any(parse_number(value) % 1 > 0 for value in values)


def _unreadable_numbers(cells: list[str], label: str) -> ValueError:
    return ValueError(
        f"{label} looks numeric, but cells such as {show(cells[:3])} are not numbers of one "
        "spelling and unit, or can be read in two ways. Convert it to numbers (see the "
        "`thousands`, `decimal` and `na_values` options of read_csv), or list it in "
        "categorical_features."
    )
