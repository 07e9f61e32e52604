"""Category codes, which depend on nothing but the set of values seen in `fit`."""

import graphlib
import math
import re
from collections.abc import Collection, Iterable
from itertools import chain, pairwise

import numpy as np

from skboost.inputs.columns import EXACT_IN_FLOAT32, Column, to_category
from skboost.inputs.messages import show
from skboost.model.categories import Category, Lookup, spelled_number
from skboost.runtime.compiling.compile import Array

Order = tuple[Category, ...]

_INTERVAL_OF_FLOATS = re.compile(r"[(\[]-?[0-9]+\.0, -?[0-9]+\.0[)\]]")


def sort_categories(values: Iterable[Category]) -> tuple[Category, ...]:
    """Put values in the order of their codes: numbers ascending, then strings by code point."""
    distinct = set(values)
    strings = {value for value in distinct if isinstance(value, str)}
    return (*sorted(distinct - strings), *sorted(strings))


def merge_orders(orders: Collection[Order], label: str) -> Order:
    """Return the one ranking of all levels that agrees with the ordered dtype of every part."""
    if len(orders) == 1:
        return next(iter(orders))
    if all(order == sort_categories(order) for order in orders):
        return sort_categories(chain(*orders))
    steps = {step for order in orders for step in pairwise(order)}
    sorter = graphlib.TopologicalSorter[Category](dict.fromkeys(chain(*orders), ()))
    for lower, higher in steps:
        sorter.add(higher, lower)
    try:
        merged = tuple(sorter.static_order())
        if steps.issuperset(pairwise(merged)):
            return merged
    except graphlib.CycleError:
        pass
    raise ValueError(
        f"{label} is ordered differently in parts of the table: {show(sorted(orders, key=str))}. "
        "Give all parts one dtype, or list it in categorical_features."
    )


def find_code(cell: Category | None, lookup: Lookup) -> float:
    """Return a cell's code, or NaN if it is missing or matches no single category."""
    codes = [] if cell is None else lookup.find(cell)
    if not codes and isinstance(cell, str) and _INTERVAL_OF_FLOATS.fullmatch(cell):
        # Beside a gap, pandas turns the interval (0, 3] into (0.0, 3.0].
        codes = lookup.find(cell.replace(".0", ""))
    return codes[0] if len(codes) == 1 else math.nan


def encode_categories(column: Column, lookup: Lookup) -> Array:
    """Return each cell's code as a float, and NaN for one that is missing or was never seen."""
    column = column.with_levels()
    levels = column.levels or []
    dtype = np.float32 if len(lookup.values) <= EXACT_IN_FLOAT32 else np.float64
    codes = np.array([lookup.codes.get(level, math.nan) for level in levels], dtype)  # type: ignore[arg-type]
    if np.isnan(codes[:-1]).any():
        for position in np.flatnonzero(np.isnan(codes) & column.used_levels()).tolist():
            codes[position] = find_code(levels[position], lookup)
    return codes.take(column.values)


def find_new_categories(values: Iterable[Category], lookup: Lookup) -> tuple[Category, ...]:
    """Return the values that match no category, typed like the categories where they can be."""
    new = [value for value in values if math.isnan(find_code(value, lookup))]
    if lookup.has_text != lookup.has_numbers:
        new = list(map(str if lookup.has_text else _as_number, new))
    return sort_categories(value for value in new if value not in lookup.codes)


def _as_number(value: Category) -> Category:
    number = to_category(spelled_number(value)) if isinstance(value, str) else None
    return value if number is None else number


def codes_for_words(lookup: Lookup, label: str) -> str:
    """Say that numbers, such as an encoder's codes, can match none of a column's categories."""
    return (
        f"{label} held categories such as {show(lookup.values[0])} in fit, but now holds numbers. "
        "Pass the categories themselves, not their codes, and any new category as a string."
    )


def encode_codes(column: Column, n_codes: int, label: str) -> Array:
    """Return numbers as the codes that they are, with the last for any that is out of range."""
    if column.kind == "category" or any(isinstance(level, str) for level in column.levels or ()):
        raise ValueError(
            f"{label} holds categories, but the imported model knows them only by their codes. "
            "Pass the codes that it was trained on, as numbers with NaN for a missing value."
        )
    values = column.values
    if column.levels is not None:
        values = np.array(column.levels, np.float64).take(values)
    return np.where(
        values < 0, n_codes - 1, np.floor(values.astype(np.float64)).clip(0, n_codes - 1)
    ).astype(np.float32)
