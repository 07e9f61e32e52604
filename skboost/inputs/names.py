"""Columns by name: matching a table to a model, and parameters to a table."""

import numbers
from collections.abc import Iterable
from typing import Any

import numpy as np
from narwhals import dependencies

from skboost.inputs.messages import show, warn
from skboost.model.schema import Schema

_MOST_LISTED = 10
_SELECT = (
    "Pass `X[model.feature_names_in_]`, or `X.select(model.feature_names_in_)` in polars or Arrow."
)
_REORDER = "Pass the columns of fit in their order, or an array."


def check_columns(
    names: tuple[str, ...] | None,
    n_features: int,
    schema: Schema,
    owner: str,
    labels: tuple[str, ...] | None = None,
) -> None:
    """Check that a table has a model's columns, in the words that scikit-learn's users expect.

    `labels` are those of a table without `names`, as in `Schema`.
    """
    given, fitted = names or labels, schema.labels or schema.names
    are_named = names is not None and schema.names is not None and schema.labels is None
    # LightGBM stores a space in a name as an underscore.
    if given != fitted and not (names and _without_spaces(names) == fitted):
        if given and fitted and (are_named or not _only_count_columns(given, fitted)):
            raise ValueError(
                "The feature names should match those that were passed during fit.\n"
                + _describe_mismatch(given, fitted, _SELECT if schema.names else _REORDER)
            )
        if names is None and schema.names is not None:
            warn(f"X does not have valid feature names, but {owner} was fitted with feature names")
        elif names is not None and schema.names is None:
            warn(f"X has feature names, but {owner} was fitted without feature names")
    if n_features != schema.n_features:
        raise ValueError(
            f"X has {n_features} features, but {owner} is expecting {schema.n_features} features "
            "as input."
        )


def _only_count_columns(*both: tuple[str, ...]) -> bool:
    """Say whether one side has just the numbers that pandas gives to the columns of an array."""
    is_default = (labels == tuple(map(str, range(len(labels)))) for labels in both)
    return any(is_default) and set(both[0]).isdisjoint(both[1])


def _without_spaces(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name.replace(" ", "_") for name in names)


def _describe_mismatch(names: tuple[str, ...], fitted: tuple[str, ...], remedy: str) -> str:
    if sorted(names) == sorted(fitted):
        moved = [name for name, other in zip(names, fitted, strict=True) if name != other]
        advice = "Feature names must be in the same order as they were in fit.\n"
        return advice + _bullets("Out of place:", moved) + remedy
    unseen, absent = sorted(set(names) - set(fitted)), sorted(set(fitted) - set(names))
    return _bullets("Feature names unseen at fit time:", unseen) + (
        _bullets("Feature names seen at fit time, yet now missing:", absent) or remedy
    )


def _bullets(heading: str, names: list[str]) -> str:
    shown = names if len(names) <= _MOST_LISTED else [*names[:_MOST_LISTED], "..."]
    return "".join([f"{heading}\n", *(f"- {name}\n" for name in shown)]) if names else ""


def find_columns(
    keys: Iterable[Any], names: tuple[str, ...] | None, n_features: int, parameter: str
) -> list[int]:
    """Turn a parameter's column names or positions into positions."""
    position_of = {name: position for position, name in enumerate(names or ())}
    positions = []
    for key in keys:
        if isinstance(key, str):
            if names is None:
                raise ValueError(
                    f"{parameter} refers to the column {key!r}, but X has no column names. Pass a "
                    'frame (in a Pipeline, call `set_output(transform="pandas")`) or use positions.'
                )
            if key not in position_of:
                raise ValueError(
                    f"{parameter} refers to the column {key!r}, but X has only {show(list(names))}."
                )
            positions.append(position_of[key])
        elif _is_position(key) and 0 <= key < n_features:
            positions.append(int(key))
        else:
            raise ValueError(
                f"{parameter} must refer to columns by name or by a position from 0 to "
                f"{n_features - 1}, not by {show(key)}."
            )
    return positions


def resolve_categorical_features(
    value: Any, names: tuple[str, ...] | None, n_features: int
) -> set[int]:
    """Return the positions of the columns that `categorical_features` lists."""
    if value is None or (isinstance(value, str) and value == "from_dtype"):
        return set()
    if isinstance(value, str | dict) or not isinstance(value, Iterable):
        raise ValueError(
            "categorical_features must be a list of column names or positions, a boolean mask, "
            f'"from_dtype" or None, not {show(value)}.'
        )
    keys = list(value)
    if keys and all(isinstance(key, bool | np.bool_) for key in keys):
        if names and dependencies.is_pandas_series(value) and value.index.inferred_type == "string":
            # A mask such as `X.dtypes == object` says which column each entry is about.
            return set(find_columns(value.index[keys], names, n_features, "categorical_features"))
        if len(keys) != n_features:
            raise ValueError(
                f"categorical_features is a mask of {len(keys)} columns, but X has {n_features}."
            )
        return set(np.flatnonzero(keys).tolist())
    return set(find_columns(keys, names, n_features, "categorical_features"))


def _is_position(key: Any) -> bool:
    return isinstance(key, numbers.Integral) and not isinstance(key, bool)
