"""Constraints and weights of columns, from any of XGBoost's spellings to arrays."""

import ast
import numbers
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from narwhals import dependencies

from skboost.inputs.messages import column_label, show
from skboost.inputs.names import find_columns
from skboost.model.schema import Schema
from skboost.runtime.compiling.compile import Array, read_only

# The least weight, as a share of the greatest. As in XGBoost, a column of weight 0 is still drawn
# when there are too few others.
_LEAST_WEIGHT = 1e-12


def resolve_feature_weights(value: Any, schema: Schema) -> Array | None:
    """Return each column's odds of being sampled, of which the greatest is 1.

    `value` is a sequence with an entry for each column, or a mapping in which absent ones weigh 1.
    """
    if value is None:
        return None
    weights = np.ones(schema.inputs.n_features)
    for column, weight in zip(*_pair_with_columns(value, schema, "feature_weights"), strict=True):
        if not (isinstance(weight, numbers.Real) and 0 <= float(weight) < np.inf):
            raise ValueError(f"feature_weights must be finite and at least 0, not {show(weight)}.")
        weights[column] = weight
    if not weights.any():
        raise ValueError("feature_weights are all 0. Give some column a positive weight.")
    return _spread(np.maximum(weights / weights.max(), _LEAST_WEIGHT), schema)


def resolve_monotone_constraints(value: Any, schema: Schema) -> Array | None:
    """Return each column's direction as int8, or None if all are free.

    `value` is a sequence with an entry for each column, such a tuple as a string, or a mapping
    from column names or positions.
    """
    if value is None:
        return None
    columns, signs = _pair_with_columns(value, schema, "monotone_constraints")
    directions = np.zeros(schema.inputs.n_features, np.int8)
    for column, sign in zip(columns, signs, strict=True):
        if not isinstance(sign, numbers.Real) or sign not in (-1, 0, 1):
            raise ValueError(f"monotone_constraints must be -1, 0 or 1, not {show(sign)}.")
        if sign and (column in schema.codes or column in schema.text_columns):
            what = "categorical" if column in schema.codes else "text"
            raise ValueError(
                f"{column_label(schema.names, column)} is {what}, so it has no order for "
                "monotone_constraints to keep. Encode it as numbers, or leave it free."
            )
        directions[column] = float(sign)
    return _spread(directions, schema) if directions.any() else None


def _spread(by_input: Array, schema: Schema) -> Array:
    """Give each derived column the entry of its first source."""
    sources = [each.sources[0] for each in schema.derived for _ in range(each.n_columns)]
    return read_only(np.concatenate([by_input, by_input[..., sources]], axis=-1))


def _pair_with_columns(
    value: Any, schema: Schema, parameter: str
) -> tuple[Iterable[int], list[Any]]:
    schema = schema.inputs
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
    entries = list(value)
    if len(entries) not in (0, schema.n_features):
        raise ValueError(
            f"{parameter} has {len(entries)} entries, but X has {schema.n_features} columns. "
            "Give one for each column, or use a dict."
        )
    return range(len(entries)), entries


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
    inputs = schema.inputs
    listed = [find_columns(group, inputs.names, inputs.n_features, parameter) for group in groups]
    # The parts of a column that is in no group may still follow each other.
    alone = {each.sources[0] for each in schema.derived}.difference(*listed)
    listed += [[column] for column in sorted(alone)]
    members = np.zeros((len(listed), inputs.n_features), np.bool_)
    for row, group in zip(members, listed, strict=True):
        row[group] = True
    return None if members.all(axis=1).any() else _spread(members, schema)


def _parse(text: str, parameter: str) -> Any:
    try:
        return ast.literal_eval(text.strip() or "()")
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        raise ValueError(f"{parameter} cannot be parsed: {show(text)}. Pass a list.") from None


def _is_collection(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)
