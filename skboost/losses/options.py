"""Checks of the options that objectives and metrics share."""

import numbers
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike


def check_number(name: str, value: Any, holds: Callable[[Any], Any], wanted: str) -> float:
    """Return an option as a float, so that kernels compile once, or raise a ValueError."""
    if not (isinstance(value, numbers.Real) and holds(value)):
        raise ValueError(f"{name} must be {wanted}; got {value!r}.")
    return float(value)


def check_positive(name: str, value: Any) -> float:
    """Return a positive, finite number."""
    return check_number(name, value, lambda x: 0 < x < np.inf, "positive and finite")


def check_power(name: str, value: Any) -> float:
    """Return the power of a Tweedie distribution."""
    return check_number(name, value, lambda x: 1 <= x < 2, "at least 1 and below 2")


def check_flag(name: str, value: Any) -> bool:
    """Return True or False."""
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False; got {value!r}.")
    return bool(value)


def check_levels(name: str, value: ArrayLike) -> tuple[float, ...]:
    """Return the levels of one or more quantiles."""
    try:
        levels = np.atleast_1d(np.asarray(value, np.float64))
    except (TypeError, ValueError):
        levels = np.empty(0)
    if levels.ndim != 1 or len(levels) == 0 or not all(a < b for a, b in pairwise([0, *levels, 1])):
        raise ValueError(
            f"{name} must be a number strictly between 0 and 1, or an increasing list of them; "
            f"got {value!r}."
        )
    return tuple(levels.tolist())
