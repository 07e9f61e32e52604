"""Monotone and interaction constraints, from any of XGBoost's spellings to arrays."""

import ast
import numbers
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from narwhals import dependencies

from skboost.inputs.messages import column_label, show
from skboost.inputs.names import find_columns
from skboost.model.schema import Schema
from skboost.runtime.compile import Array, read_only


def resolve_monotone_constraints(value: Any, schema: Schema) -> Array | None:
    """Return each column's direction as int8, or None if all are free.

    `value` is a sequence with an entry for each column, such a tuple as a string, or a mapping
    from column names or positions.
    """
    if value is None:
        return None
    columns, signs = _pair_signs(value, schema)
    directions = np.zeros(schema.n_features, np.int8)
    for column, sign in zip(columns, signs, strict=True):
        if not isinstance(sign, numbers.Real) or sign not in (-1, 0, 1):
            raise ValueError(f"monotone_constraints must be -1, 0 or 1, not {show(sign)}.")
        if sign and schema.categories[column] is not None:
            raise ValueError(
                f"{column_label(schema.names, column)} is categorical, so it has no order for "
                "monotone_constraints to keep. Encode it as numbers, or leave it free."
            )
        directions[column] = float(sign)
    return read_only(directions) if directions.any() else None


def _pair_signs(value: Any, schema: Schema) -> tuple[Iterable[int], list[Any]]:
    parameter = "monotone_constraints"
    if isinstance(value, str):
        value = _parse(value, parameter)
        # XGBoost writes one column's constraint as "(1)".
        value = [value] if isinstance(value, int) else value
    if dependencies.is_pandas_series(value):
        value = value.to_dict()
    if isinstance(value, Mapping):
        return find_columns(value, schema.names, schema.n_features, parameter), [*value.values()]
    if not _is_collection(value):
        raise ValueError(f"{parameter} must be a sequence or a dict, not {show(value)}.")
    signs = list(value)
    if len(signs) not in (0, schema.n_features):
        raise ValueError(
            f"{parameter} has {len(signs)} entries, but X has {schema.n_features} columns. Give 0 "
            "for each free column, or use a dict."
        )
    return range(len(signs)), signs


def resolve_interaction_constraints(value: Any, schema: Schema) -> Array | None:
    """Return a boolean row of members for each group, or None if nothing is constrained.

    `value` is a list of lists of column names or positions, or such a list as a string. As in
    XGBoost, a column that is in no group can be split on but interacts with no other.
    """
    parameter = "interaction_constraints"
    if value is None:
        return None
    if isinstance(value, str):
        value = _parse(value, parameter)
    groups: list[Any] = list(value) if _is_collection(value) else [None]
    if not all(map(_is_collection, groups)):
        raise ValueError(
            f"{parameter} must be a list of lists of columns, such as [[0, 1], [2, 3]], not "
            f"{show(value)}."
        )
    if not groups:
        return None
    listed = [find_columns(group, schema.names, schema.n_features, parameter) for group in groups]
    members = np.zeros((len(listed), schema.n_features), np.bool_)
    for row, group in zip(members, listed, strict=True):
        row[group] = True
    return None if members.all(axis=1).any() else read_only(members)


def _parse(text: str, parameter: str) -> Any:
    try:
        return ast.literal_eval(text.strip() or "()")
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        raise ValueError(f"{parameter} cannot be parsed: {show(text)}. Pass a list.") from None


def _is_collection(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)
