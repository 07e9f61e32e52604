"""Times to an event, in the forms that users hold them, as a lower and an upper bound."""

import re
from typing import Any

import narwhals as nw
import numpy as np

from skboost.inputs.frames import as_plain_frame
from skboost.inputs.messages import show
from skboost.runtime.compiling.compile import Array

_FORMS = (
    "Pass a structured array or a frame with an event indicator and a time, as scikit-survival's "
    "Surv.from_arrays makes, or the two columns 'lower' and 'upper' of each time's bounds."
)
# Indicators' names, in lower case and with a space between their words.
_MEANS_CENSORED = re.compile(r"((is|was) ?)?(right ?)?censored( (flag|indicator))?")
_MEANS_EVENT = re.compile(r"((is|was) ?)?(un|not |non ?)censored")
# Public tables use `cens` and `censor` both ways, and an event may be a recovery or a signup.
_MAY_MEAN_CENSORED = re.compile(
    r"(?<!li)cens|cnsr|alive|living|survived|survivor|survives|\b(no|not|non|still|free|without|active"
    r"|ongoing|running|retained|stayed|working|unobserved|noevent|eventfree|lost)\b"
)


def read_survival_targets(y: Any, name: str = "y") -> Array:
    """Return bounds of shape (n_rows, 2), whose upper one is -1 if the event is yet to come."""
    columns = _split_columns(y, name)
    lower, upper = _find_bounds(columns, name)
    for holds, problem in [
        (~np.isnan(lower + upper), "a missing time. Drop such rows; an open upper bound is inf"),
        (np.minimum(lower, upper) >= 0, "a negative time. Times count from 0"),
        (lower < np.inf, "an infinite time. Give the time at which the row was censored"),
        (lower <= upper, "an upper bound below the lower"),
    ]:
        if not holds.all():
            row = int(holds.argmin())
            values = ", ".join(str(column[row]) for column in columns.values())
            raise ValueError(f"Row {row} of {name} ({values}) has {problem}.")
    if len(lower) and (upper == np.inf).all():
        raise ValueError(f"All rows of {name} are censored. At least one must have had its event.")
    if len(lower) and not lower.any():
        raise ValueError(f"All rows of {name} are left-censored or at time 0: none shows a wait.")
    # The sign marks censoring, so a time of -0.0 must lose its own.
    return np.stack([lower + 0.0, np.where(upper == np.inf, -1.0, upper + 0.0)], axis=1)


def _split_columns(y: Any, name: str) -> dict[str | int, Array]:
    frame = nw.from_native(as_plain_frame(y), eager_only=True, pass_through=True)
    columns: dict[str | int, Array] = {}
    if isinstance(frame, nw.DataFrame):
        columns = {key: frame.get_column(key).to_numpy() for key in frame.columns}
    elif (array := np.asarray(y)).dtype.names and array.ndim == 1:
        columns = {key: array[key] for key in array.dtype.names}
    elif array.ndim == 2:
        columns = dict(enumerate(array.T))
    if len(columns) != 2:
        raise ValueError(f"{name} must have two columns. {_FORMS}")
    return columns


def _find_bounds(columns: dict[str | int, Array], name: str) -> tuple[Array, Array]:
    numbers = {key: _as_numbers(column, key, name) for key, column in columns.items()}
    lower, upper = (
        [column for key, column in numbers.items() if word in str(key).lower()]
        for word in ("lower", "upper")
    )
    if len(lower) == len(upper) == 1:
        return lower[0], upper[0]
    flags = [key for key, column in columns.items() if column.dtype == bool] or [
        key for key, column in numbers.items() if np.isin(column, (0, 1)).all()
    ]
    if not any(isinstance(key, str) for key in columns):
        # Without names, a column of 0 and 1 could be an indicator or a bound.
        if any(numbers[key].any() for key in flags):
            raise ValueError(f"{name} has a column of 0 and 1, but no names. {_FORMS}")
        first, second = numbers.values()
        return first, second
    if len(flags) != 1:
        raise ValueError(
            f"Of the columns {show(list(columns))} of {name}, exactly one must be an event "
            f"indicator: all True or False, or all 1 or 0. {_FORMS}"
        )
    has_event = numbers.pop(flags[0]) == _find_event_value(flags[0], name)
    (times,) = numbers.values()
    return times, np.where(has_event, times, np.inf)


def _find_event_value(key: str | int, name: str) -> int:
    """Return what an indicator of this name holds where the event happened."""
    words = " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", str(key))).lower()
    if _MEANS_CENSORED.fullmatch(words):
        return 0
    if _MAY_MEAN_CENSORED.search(words) and not _MEANS_EVENT.fullmatch(words):
        raise ValueError(
            f"Column {show(key)} of {name} may mark the rows that had their event, or those that "
            "did not. Name it 'event' if 1 or True means that it happened, or else 'censored'."
        )
    return 1


def _as_numbers(column: Array, key: str | int, name: str) -> Array:
    problem = ValueError(
        f"Column {show(key)} of {name} must hold numbers, not {column.dtype}. Give times in a "
        "unit such as days."
    )
    if column.dtype.kind in "mMc":
        raise problem
    try:
        return column.astype(np.float64)
    except (TypeError, ValueError):
        raise problem from None
