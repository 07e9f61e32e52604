"""The columns of a LightGBM model, which its text describes only in part."""

import math
import re
from dataclasses import replace
from typing import Any

import narwhals as nw
import numpy as np

from skboost.inputs.columns import to_category
from skboost.inputs.messages import show
from skboost.interop.imported import MAX_CODES
from skboost.interop.lightgbm.text import ModelText, malformed
from skboost.interop.lightgbm.trees import IS_CATEGORICAL, NAN_IS_MISSING, ZERO_IS_MISSING
from skboost.model.schema import Kind, Schema
from skboost.model.tree import Tree

_RANGE_OF_CODES = re.compile(r"\[\d{1,9}:(\d{1,9})\]")


def read_schema(model: ModelText, trees: list[Tree], X: Any) -> Schema:
    """Describe the columns. `X` is None, or a frame like that of training."""
    names, ranges = (model.header[key].split(" ") for key in ("feature_names", "feature_infos"))
    if not len(set(names)) == len(names) == len(ranges):
        raise malformed("it must have a distinct name and a range for each column")
    n_codes = _count_codes(model, ranges, trees)
    if X is None:
        framed = _infer_category_dtypes(model, ranges, n_codes)
    else:
        names, framed = _read_frame(X, names)
    pairs = zip(framed, model.categories, strict=False)
    if len(framed) != len(model.categories) or any(n_codes.get(j, 0) > len(v) for j, v in pairs):
        raise _ask_for_frame(model)
    kinds: dict[int, Kind] = dict.fromkeys(n_codes, "code")
    categories: dict[int, Any] = {column: range(count + 1) for column, count in n_codes.items()}
    for column, values in zip(framed, model.categories, strict=True):
        kinds[column] = "category" if column in n_codes else "ordered"
        categories[column] = list(map(to_category, values))
    # LightGBM calls unnamed columns Column_0, Column_1 and so on, or 0, 1 in a frame.
    is_made_up = all(name.removeprefix("Column_") == str(j) for j, name in enumerate(names))
    schema = Schema.from_columns(
        len(names),
        categories=categories,
        kinds=kinds,
        names=None if is_made_up else tuple(names),
        missing=_read_marker(model, trees, kinds, categories),
    )
    return replace(schema, reads_like_lightgbm=True)


def drop_lowest_levels(schema: Schema, trees: list[Tree]) -> tuple[Schema, list[Tree]]:
    """Make each ordered column's lowest level missing, as `zero_as_missing` does to its code 0."""
    levels = {column: values[1:] for column, values in schema.levels.items()}
    trees = [tree.copy() for tree in trees]
    for tree in trees:
        tree.nodes["threshold"][np.isin(tree.nodes["feature"], list(levels))] -= 1
    return schema.with_columns(dict.fromkeys(levels, "ordered"), levels), trees


def _count_codes(model: ModelText, ranges: list[str], trees: list[Tree]) -> dict[int, int]:
    """Return one more than the largest code that is tested, for each categorical column."""
    declared = re.findall(r"\d{1,9}", model.parameters.get("categorical_feature", ""))
    n_codes = {
        column: 0
        for column, text in enumerate(ranges)
        if (str(column) in declared if text == "none" else not text.startswith("["))
    }
    for tree in trees:
        for node in np.flatnonzero(tree.nodes["category_words"]).tolist():
            column, codes = int(tree.nodes["feature"][node]), tree.left_categories(node)
            n_codes[column] = max(n_codes.get(column, 0), int(codes.max(initial=-1)) + 1)
    if sum(n_codes.values()) > MAX_CODES:
        raise ValueError(f"The LightGBM model's splits use more than {MAX_CODES:,} category codes.")
    return n_codes


def _read_frame(X: Any, names: list[str]) -> tuple[list[str], list[int]]:
    """Return a frame's column names, and the positions of those with a category dtype."""
    frame = nw.from_native(X, pass_through=True)
    dtypes = frame.collect_schema() if isinstance(frame, nw.DataFrame | nw.LazyFrame) else {}
    if [str(name).replace(" ", "_") for name in dtypes] != names:
        raise ValueError(f"X must be a data frame with the model's columns, {show(names)}.")
    framed = [j for j, dtype in enumerate(dtypes.values()) if dtype in (nw.Categorical, nw.Enum)]
    return list(map(str, dtypes)), framed


def _infer_category_dtypes(
    model: ModelText, ranges: list[str], n_codes: dict[int, int]
) -> list[int]:
    """Return the positions of the columns that had a category dtype, unless that is in doubt.

    They are usually the categorical columns. But an ordered dtype is split as numbers, and a
    categorical column may hold plain integers. The text does not tell these cases apart.
    """
    columns = sorted(n_codes) if model.categories else []
    if len(columns) != len(model.categories):
        raise _ask_for_frame(model)
    bounds = [-1, *columns, len(ranges)]
    for index, values in enumerate(model.categories):
        n_used = (
            max(map(int, re.findall(r"(?<![-\d])\d{1,9}", ranges[columns[index]])), default=0) + 1
        )
        if n_used > len(values):
            raise _ask_for_frame(model)
        # Strings in the wrong column are refused by `predict`. Numbers would be misread silently.
        if any(isinstance(value, str) for value in values) or values == list(range(len(values))):
            continue
        for text in ranges[bounds[index] + 1 : bounds[index + 2]]:
            codes = _RANGE_OF_CODES.fullmatch(text)
            if codes and n_used / 2 < int(codes[1]) + 1 <= len(values):
                raise _ask_for_frame(model)
    return columns


def _ask_for_frame(model: ModelText) -> ValueError:
    return ValueError(
        f"The LightGBM model lists the categories of {len(model.categories)} column(s), but not "
        "which those are. Pass X, a data frame with the dtypes of training."
    )


def _read_marker(
    model: ModelText, trees: list[Tree], kinds: dict[int, Kind], categories: dict[int, Any]
) -> float:
    """Return the number that stands for a missing value: 0 with `zero_as_missing`, else NaN."""
    rules = {
        rule for tree in model.trees for rule in tree.numbers("decision_type", np.int32).tolist()
    }
    if not any(rule & ZERO_IS_MISSING for rule in rules):
        return math.nan
    if (
        any(rule & NAN_IS_MISSING and not rule & IS_CATEGORICAL for rule in rules)
        or any(tree.terms is not None for tree in trees)
        # The lowest level of an ordered column is missing in any case.
        or any(0 in values[int(kinds[j] == "ordered") :] for j, values in categories.items())
    ):
        raise ValueError(
            "The LightGBM model has zero_as_missing=True, yet takes 0 for a value in a category, a "
            "linear leaf or some of its trees. In skboost, a marker holds for the whole model."
        )
    return 0.0
