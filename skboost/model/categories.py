"""Finding a cell among a column's categories, however it is spelled."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property, lru_cache
from typing import Literal, TypeAlias

import numpy as np

Category: TypeAlias = str | int | float
Sort: TypeAlias = Literal["number", "numeral", "word"]
"""What a category is. A numeral is a string that spells a number."""

# A leading zero marks a code, such as a postcode.
_NUMBER = re.compile(r"[+-]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")
_WHOLE_NUMBER = re.compile(r"([+-]?[0-9]{1,20})(\.0)?")
_TRUTH_VALUES = {"false": 0, "true": 1}


def parse_number(value: Category) -> float:
    """Return the number that a value spells, or NaN."""
    if not isinstance(value, str):
        return value
    text = value.strip()
    return float(text) if _NUMBER.fullmatch(text) or text in ("inf", "-inf") else math.nan


class Lookup:
    """The codes of one column's categories, and the other spellings that fit each.

    `dropped` names the sorts of any categories that were left out when the model was stored. They
    still decide whether the column holds text or numbers.
    """

    def __init__(
        self, values: tuple[Category, ...], is_literal: bool, dropped: tuple[Sort, ...] = ()
    ) -> None:
        self.values, self.dropped = values, dropped
        self.codes = {value: code for code, value in enumerate(values)}
        self._is_literal = is_literal

    def find(self, cell: Category) -> list[int]:
        """Return the code of the category that equals a cell, or else of all that it may spell."""
        if cell in self.codes:
            return [self.codes[cell]]
        if not self.values:
            return []
        if self._is_literal:
            if isinstance(cell, str) and self.has_text:
                return []
            return self._by_plain_number.get(parse_number(cell), [])[:1]
        if not isinstance(cell, str):
            return self._by_number.get(_number_key(cell), [])
        # Two texts are not compared as numbers: "1.10" is not version "1.1", nor "0e1" hash "0e2".
        if (codes := self._by_text.get(_text_key(cell))) or not self.has_numbers:
            return codes or []
        codes = self._by_number.get(_number_key(cell), [])
        return [code for code in codes if not isinstance(self.values[code], str)]

    @cached_property
    def has_text(self) -> bool:
        """Whether any category is a string."""
        has_dropped_text = "word" in self.dropped or "numeral" in self.dropped
        return has_dropped_text or any(isinstance(value, str) for value in self.values)

    @property
    def has_only_words(self) -> bool:
        """Whether there are categories, and no number can match one."""
        return bool(self.values) and not self._by_number and set(self.dropped) <= {"word"}

    @cached_property
    def has_numbers(self) -> bool:
        """Whether any category is a number."""
        return "number" in self.dropped or not all(isinstance(value, str) for value in self.values)

    @cached_property
    def _by_text(self) -> dict[Category, list[int]]:
        return _index(_text_key(v) if isinstance(v, str) else math.nan for v in self.values)

    @cached_property
    def _by_number(self) -> dict[Category, list[int]]:
        return _index(map(_number_key, self.values))

    @cached_property
    def _by_plain_number(self) -> dict[Category, list[int]]:
        return _index(map(parse_number, self.values))


def spelled_number(text: str) -> float:
    """Return the number that a CSV reader makes of a category, or NaN."""
    key = _text_key(text)
    return parse_number(key) if isinstance(key, str) else key


def find_sort(value: Category) -> Sort:
    """Say what sort of category a value is."""
    if not isinstance(value, str):
        return "number"
    return "word" if math.isnan(spelled_number(value)) else "numeral"


@lru_cache(1024)  # A stored model meets the categories that it dropped again and again.
def _text_key(text: str) -> str | int:
    """Drop what typing and exporting change: case, spaces, the form of accents, and padding."""
    text = " ".join(unicodedata.normalize("NFC", text).casefold().split())
    whole = _WHOLE_NUMBER.fullmatch(text)
    return int(whole[1]) if whole else _TRUTH_VALUES.get(text, text)


def _number_key(value: Category) -> float:
    """Give a fraction the same key in float32 as in float64."""
    number = spelled_number(value) if isinstance(value, str) else value
    return float(np.float32(number)) if abs(number) < 2**24 and number % 1 else number


def _index(keys: Iterable[Category]) -> dict[Category, list[int]]:
    codes = defaultdict(list)
    for code, key in enumerate(keys):
        if key == key:
            codes[key].append(code)
    return dict(codes)
