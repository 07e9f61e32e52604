"""Category codes, which depend on nothing but the set of values seen in `fit`."""

import math
from collections.abc import Iterable

import numpy as np

from skboost.inputs.columns import EXACT_IN_FLOAT32, Column
from skboost.inputs.text import parse_number
from skboost.model.schema import Category
from skboost.runtime.compile import Array


def sort_categories(values: Iterable[Category]) -> tuple[Category, ...]:
    """Put values in the order of their codes: numbers ascending, then strings by code point."""
    distinct = set(values)
    strings = {value for value in distinct if isinstance(value, str)}
    return (*sorted(distinct - strings), *sorted(strings))


def encode_categories(column: Column, codes: dict[Category, int]) -> Array:
    """Return each cell's code as a float, and NaN for one that is missing or was never seen."""
    levelled = column.with_levels()
    levels = levelled.levels or []
    if column.levels is None and codes and isinstance(next(reversed(codes)), str):
        # A CSV reader makes 1 of "1" in any file that happens to lack the column's words.
        codes = {parse_number(value): code for value, code in reversed(codes.items())} | codes
    elif codes and not isinstance(next(reversed(codes)), str):
        levels = [level if level is None else parse_number(level) for level in levels]
    dtype = np.float32 if len(codes) <= EXACT_IN_FLOAT32 else np.float64
    lookup = np.array([codes.get(level, math.nan) for level in levels], dtype)  # type: ignore[arg-type]
    return lookup.take(levelled.values)


def encode_codes(column: Column, n_codes: int, label: str) -> Array:
    """Return numbers as the codes that they are, with the last for any that is out of range."""
    if column.kind == "category" or any(isinstance(level, str) for level in column.levels or ()):
        raise ValueError(
            f"{label} holds categories, but the imported model knows them only by their codes. "
            "Pass the codes that XGBoost was trained on, as numbers with NaN for a missing value."
        )
    values = column.values
    if column.levels is not None:
        values = np.array(column.levels, np.float64).take(values)
    return np.where(
        values < 0, n_codes - 1, np.floor(values.astype(np.float64)).clip(0, n_codes - 1)
    ).astype(np.float32)
