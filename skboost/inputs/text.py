"""Numbers that arrived as text, as when one stray cell stops a CSV reader from parsing a column."""

import math
import re
from collections.abc import Collection, Sequence

from skboost.inputs.messages import show, warn
from skboost.model.schema import Category

# A leading zero marks a code, such as a postcode.
_NUMBER = re.compile(r"[+-]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")
_FORMATTED_NUMBER = re.compile(r"[+-]?[$€£]? ?[0-9]+([.,'\s][0-9]+)*\s?[%$€£]?")
_PLACEHOLDERS = frozenset({"", "-", "--", ".", "?", "n/a", "#n/a", "na", "nan", "null", "missing"})

_MANY_NUMBERS = 10
_STRAY_SHARE = 0.05


def parse_number(value: Category) -> float:
    """Return the number that a value spells, or NaN."""
    if not isinstance(value, str):
        return value
    text = value.strip()
    return float(text) if _NUMBER.fullmatch(text) or text in ("inf", "-inf") else math.nan


def holds_numbers(values: Collection[Category], label: str) -> bool:
    """Say whether a column of text is numbers but for a few cells, and warn if it is in doubt.

    Only distinct values count, so that repeating a row cannot change the answer.
    """
    strays = find_strays(values)
    n_numbers = len(values) - len(strays)
    if not strays:
        # Whole numbers written as text are the usual way to say "these are identifiers".
        has_fractions = any(parse_number(value) % 1 for value in values)
        if n_numbers < _MANY_NUMBERS or not has_fractions:
            return False
        warn(
            f"{label} holds numbers as text, such as {show(min(map(str, values)))}, and is read as "
            "numbers. Convert it to a numeric dtype, or list it in categorical_features."
        )
        return True
    if all(stray.isdigit() for stray in strays):
        return False
    formatted = [stray for stray in strays if _is_formatted_number(stray)]
    n_placeholders = sum(stray.strip().lower() in _PLACEHOLDERS for stray in strays)
    if n_numbers >= _MANY_NUMBERS:
        if len(strays) - n_placeholders <= max(2, _STRAY_SHARE * n_numbers):
            return True
    elif n_numbers > len(strays) == n_placeholders + len(formatted):
        return True
    if n_numbers + len(formatted) >= max(_MANY_NUMBERS, len(values) / 2):
        example = (formatted or strays)[0]
        warn(
            f"{label} looks numeric, but cells such as {show(example)} are not plain numbers, "
            f"so it is read as {len(values):,} categories. Convert it to numbers (see the "
            "`thousands` and `decimal` options of read_csv), or list it in categorical_features."
        )
    return False


def find_strays(values: Collection[Category]) -> list[str]:
    """Return the values that are not numbers, sorted."""
    return sorted(v for v in values if isinstance(v, str) and math.isnan(parse_number(v)))


def warn_of_strays(values: Collection[Category], label: str) -> None:
    """Warn if a column that is read as numbers has cells that are not."""
    if strays := find_strays(values):
        warn(
            f"{label} is read as numbers, but it also holds {show(strays)}; such cells count as "
            "missing. Convert it to a numeric dtype, or list it in categorical_features."
        )


def _is_formatted_number(text: str) -> bool:
    return not text.isdigit() and _FORMATTED_NUMBER.fullmatch(text.strip()) is not None


def warn_if_all_words(categories: Sequence[Category], label: str) -> None:
    """Warn that numbers, such as an encoder's codes, can match none of these categories."""
    if categories and all(math.isnan(parse_number(value)) for value in categories):
        warn(
            f"{label} held categories such as {show(categories[0])} in fit, but now holds numbers, "
            "which are all read as missing. Pass the categories themselves, not their codes."
        )
