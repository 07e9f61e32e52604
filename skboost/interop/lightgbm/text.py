"""Checked access to the text of a LightGBM model, which may be damaged in any way."""

import json
import re
from typing import Any, NamedTuple

import numpy as np

from skboost.runtime.compiling.compile import Array


def malformed(problem: str) -> ValueError:
    """Make the error for a file that LightGBM could not have written."""
    return ValueError(f"The LightGBM model is malformed: {problem}.")


class Section(dict[str, str]):
    """The values of some lines of the form key=value."""

    def __missing__(self, key: str) -> str:
        raise malformed(f"{key!r} is absent")

    def numbers(self, key: str, dtype: type, length: int | None = None) -> Array:
        """Return a value that lists numbers. A list that must be empty may be absent."""
        words = self.get(key, "").split() if length == 0 else self[key].split()
        try:
            numbers: Array = np.array(words, dtype)
        except (ValueError, OverflowError):
            raise malformed(f"{key!r} must hold numbers of the type {np.dtype(dtype)}") from None
        if length not in (None, len(numbers)):
            raise malformed(f"{key!r} must have {length:,} entries, not {len(numbers):,}")
        return numbers

    def count(self, key: str, least: int, most: int = 2**31) -> int:
        """Return a value that is one integer."""
        if not least <= (number := int(self.numbers(key, np.int64, 1)[0])) <= most:
            raise malformed(f"{key!r} must lie between {least} and {most:,}")
        return number


class ModelText(NamedTuple):
    """A model's sections, and the categories of each column that had a category dtype."""

    header: Section
    trees: list[Section]
    parameters: Section
    categories: list[list[Any]]


def parse_model(text: str) -> ModelText:
    """Divide a model's text into its parts."""
    text = text.replace("\r\n", "\n")
    if not text.startswith("tree\n"):
        raise ValueError("It is not a LightGBM model: those are text, whose first line is 'tree'.")
    body, _, rest = text.partition("\nend of trees\n")
    if "\nend of parameters" not in rest:
        raise malformed("it is cut short")
    header, *trees = (
        Section(line.partition("=")[::2] for line in part.split("\n"))
        for part in body.split("\nTree=")
    )
    parameters = Section(re.findall(r"^\[(\w+): (.*)\]$", rest, re.MULTILINE))
    try:
        categories = json.loads(rest.partition("\npandas_categorical:")[2] or "null") or []
    except (ValueError, RecursionError):
        categories = None
    if not isinstance(categories, list) or not all(map(_are_categories, categories)):
        raise malformed("'pandas_categorical' must hold lists of distinct strings or numbers")
    return ModelText(header, trees, parameters, categories)


def _are_categories(values: Any) -> bool:
    return (
        isinstance(values, list)
        and all(isinstance(value, str | int | float) and value == value for value in values)
        and len(set(values)) == len(values)
    )
