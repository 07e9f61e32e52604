"""Checked access to the JSON of an XGBoost model, which may be damaged in any way."""

from typing import Any

import numpy as np

from skboost.inputs.messages import show
from skboost.runtime.compiling.compile import Array

_REQUIRED: Any = object()
_NOUNS: dict[type, str] = {dict: "an object", list: "a list", str: "a string"}


def malformed(problem: str) -> ValueError:
    """Make the error for a file that XGBoost could not have written."""
    return ValueError(f"The XGBoost model is malformed: {problem}.")


def get(parent: Any, key: str, kind: type, default: Any = _REQUIRED) -> Any:
    """Return a member of an object: a dict, a list or a string."""
    if not isinstance(parent, dict):
        raise malformed(f"expected an object with the key {key!r}, not {show(parent)}")
    if key not in parent:
        if default is _REQUIRED:
            raise malformed(f"{key!r} is absent")
        return default
    if not isinstance(parent[key], kind):
        raise malformed(f"{key!r} must be {_NOUNS[kind]}")
    return parent[key]


def get_count(parent: Any, key: str, most: int, default: str = _REQUIRED) -> int:
    """Return a count, which XGBoost writes as a string."""
    text = get(parent, key, str, default)
    if not (text.isascii() and text.isdigit() and len(text) < 20 and int(text) <= most):
        raise malformed(f"{key!r} must be a count of at most {most:,}, not {show(text)}")
    return int(text)


def get_numbers(parent: Any, key: str) -> list[float]:
    """Return the finite numbers in a string such as "0.5" or "[2E-1,8E-1]"."""
    text = get(parent, key, str)
    try:
        numbers = [float(part) for part in text.strip("[]()").split(",")]
    except ValueError:
        numbers = [np.nan]
    if not np.isfinite(numbers).all():
        raise malformed(f"{key!r} must hold finite numbers, not {show(text)}")
    return numbers


def get_array(parent: Any, key: str, dtype: type, length: int | None = None) -> Array:
    """Return a list of numbers as an array. A list that must be empty may be absent."""
    values = get(parent, key, list, [] if length == 0 else _REQUIRED)
    is_float = np.issubdtype(dtype, np.floating)
    if length not in (None, len(values)):
        raise malformed(f"{key!r} must have {length:,} entries, not {len(values):,}")
    if not set(map(type, values)) <= ({int, float} if is_float else {int, bool}):
        raise malformed(f"{key!r} must hold {'numbers' if is_float else 'integers'}")
    try:
        with np.errstate(over="ignore"):
            return np.array(values, dtype)
    except OverflowError:
        raise malformed(f"{key!r} holds a number that is too large") from None
