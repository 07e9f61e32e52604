"""What errors and warnings about user data have in common."""

import inspect
import reprlib
import warnings
from typing import Any

# scikit-learn's callback support wraps a step of `fit`.
_OWN_MODULES = ("skboost.", "sklearn.callback.")
_SHORT = reprlib.Repr()
_SHORT.maxstring = _SHORT.maxother = 80


def show(value: Any) -> str:
    """Quote a user's value, cut to a length that suits a message."""
    return _SHORT.repr(value)


def column_label(names: tuple[str, ...] | None, column: int) -> str:
    """Refer to a column by its name, or else by its position."""
    return f"Column {column if names is None else repr(names[column])}"


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Issue a warning that points at the first caller outside this package."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith(_OWN_MODULES):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
