"""Plain data: what strict JSON keeps exactly, and how to check it on the way back in."""

import math
import reprlib
from collections.abc import Collection
from typing import Any

import numpy as np

from skboost.runtime.compiling.compile import Array

# Strict JSON has no such numbers, and a bare string could be a category of its own.
_NOT_FINITE = [{"number": "nan"}, {"number": "inf"}, {"number": "-inf"}]


def write_scalar(value: Any) -> Any:
    """Spell out a float that is not finite, and leave anything else as it is."""
    if isinstance(value, float) and not math.isfinite(value):
        return {"number": str(float(value))}
    return value


def read_scalar(value: Any) -> Any:
    """Undo `write_scalar`."""
    return float(value["number"]) if isinstance(value, dict) and value in _NOT_FINITE else value


def write_numbers(numbers: Array) -> list[Any]:
    """Turn a vector into a list."""
    values = numbers.tolist()
    return values if np.isfinite(numbers).all() else list(map(write_scalar, values))


def read_numbers(values: Any, dtype: Any, name: str) -> Array:
    """Undo `write_numbers`. NumPy alone would parse text, round fractions and wrap large values."""
    wanted = {int, float} if np.dtype(dtype).kind == "f" else {int}
    kinds = set(map(type, expect(values, list, name)))
    if dict in kinds:
        values = list(map(read_scalar, values))
        kinds = set(map(type, values))
    if not kinds <= wanted:
        odd = next(value for value in values if type(value) not in wanted)
        what = "numbers" if float in wanted else "integers"
        raise ValueError(f"{name} must hold {what}, not {reprlib.repr(odd)}.")
    try:
        with np.errstate(over="raise"):
            return np.array(values, dtype)
    except (OverflowError, FloatingPointError):
        raise ValueError(f"{name} holds a number that is out of range.") from None


def expect(value: Any, kind: type, name: str) -> Any:
    """Return a value if it is of exactly this type, so that True is not taken for 1."""
    if type(value) is not kind:
        raise ValueError(f"{name} must be of type {kind.__name__}, not {reprlib.repr(value)}.")
    return value


def expect_keys(
    data: Any, name: str, required: Collection[str], optional: Collection[str] = ()
) -> dict[str, Any]:
    """Return a dict if it has all the required keys and no unknown one."""
    expect(data, dict, name)
    if absent := [key for key in required if key not in data]:
        raise ValueError(f"{name} lacks the key {absent[0]!r}.")
    if unknown := [key for key in data if key not in required and key not in optional]:
        raise ValueError(
            f"{name} has the unknown key {reprlib.repr(unknown[0])}. If a newer skboost wrote it, "
            "upgrade."
        )
    return data
