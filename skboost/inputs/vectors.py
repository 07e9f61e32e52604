"""The numbers that accompany each row: regression targets, weights and base margins."""

from typing import Any

import numpy as np
from scipy import sparse

from skboost.inputs.columns import is_null
from skboost.inputs.frames import as_plain_frame
from skboost.inputs.messages import show
from skboost.runtime.compiling.compile import Array, read_only


def check_regression_targets(
    y: Any, n_rows: int, *, name: str = "y", keep: Array | None = None
) -> Array:
    """Return the kept rows' targets as finite float64, of shape (n,) or (n, n_targets)."""
    return _to_finite(as_targets(y, n_rows, name), name, keep)


def check_weights(weights: Any, n_rows: int, *, name: str = "sample_weight") -> Array | None:
    """Return weights as float64 of shape (n_rows,): finite, not negative and not all zero."""
    if weights is None:
        return None
    weights = as_array(weights, name)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(
            f"{name} must have one weight for each row, shape ({n_rows},), not {weights.shape}."
        )
    weights = _to_finite(weights, name)
    if weights.min() < 0:
        row = weights.argmin()
        raise ValueError(f"{name} must not be negative, but is {weights[row]} in row {row}.")
    with np.errstate(over="ignore"):
        total = weights.sum()
    if total == 0:
        raise ValueError(f"{name} is all zero. At least one weight must be non-zero.")
    if total == np.inf:
        raise ValueError(f"The sum of {name} is too large for float64. Scale the weights down.")
    return weights


def check_base_margin(
    margins: Any, n_rows: int, n_outputs: int, *, name: str = "base_margin"
) -> Array | None:
    """Return margins as finite float64 of shape (n_rows, n_outputs)."""
    if margins is None:
        return None
    margins, shape = as_array(margins, name), (n_rows, n_outputs)
    if margins.ndim == 0:
        margins = np.full(shape, margins)
    if margins.shape != shape and (n_outputs > 1 or margins.shape != (n_rows,)):
        raise ValueError(
            f"{name} must have a value for each row and each of the model's outputs, shape "
            f"{shape if n_outputs > 1 else (n_rows,)}, not {margins.shape}."
        )
    return _to_finite(margins.reshape(shape), name)


def as_array(values: Any, name: str) -> Array:
    """Return anything array-like as an array."""
    if sparse.issparse(values):
        return values.toarray()
    if np.ma.is_masked(values):
        raise ValueError(f"{name} has masked values. Drop those rows or fill them in.")
    try:
        array = np.asarray(as_plain_frame(values))
    except ValueError as error:
        raise ValueError(f"{name} must be an array whose rows are equally long: {error}") from error
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported, but {name} is complex.")
    if array.dtype.kind == "U" and isinstance(values, list | tuple):
        # NumPy turns any NaN or number among strings into text.
        cells = np.array(values, object)
        return array if all(isinstance(cell, str) for cell in cells.flat) else cells
    return array


def as_targets(y: Any, n_rows: int, name: str) -> Array:
    """Return targets of any dtype as an array of shape (n_rows,) or (n_rows, n_targets)."""
    if y is None:
        raise ValueError(f"This estimator requires {name} to be passed, but the target y is None.")
    y = as_array(y, name)
    if y.ndim not in (1, 2) or 0 in y.shape[1:]:
        raise ValueError(f"{name} should be a 1d array or have a column per target, not {y.shape}.")
    check_length(len(y), n_rows, name)
    return y


def check_length(length: int, n_rows: int, name: str) -> None:
    """Check that something has an entry for each row."""
    if length != n_rows:
        raise ValueError(
            f"Found inconsistent numbers of samples: X has {n_rows} rows, but {name} has {length}."
        )


def check_finite(values: Array, name: str, keep: Array | None = None) -> None:
    """Check that the rows selected by `keep`, given as `values`, hold no NaN or infinity."""
    # NaN propagates through both reductions, and neither needs a temporary array.
    if np.isfinite(values.min(initial=0)) and np.isfinite(values.max(initial=0)):
        return
    where = tuple(np.argwhere(~np.isfinite(values))[0])
    problem = "NaN" if np.isnan(values[where]) else "infinity"
    row = where[0] if keep is None else np.flatnonzero(keep)[where[0]]
    raise ValueError(
        f"Input {name} contains {problem}, first in row {row}. Drop or mend such rows."
    )


def _to_finite(values: Array, name: str, keep: Array | None = None) -> Array:
    if keep is not None:
        values = values[keep]
    if values.dtype.kind in "Mm":
        raise ValueError(f"{name} must hold numbers, not {values.dtype}. Convert it to seconds.")
    if values.dtype.kind == "O":
        values = np.where(np.frompyfunc(is_null, 1, 1)(values).astype(bool), np.nan, values)
    try:
        floats = np.require(values, np.float64, ["C_CONTIGUOUS", "ALIGNED"])
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} must hold numbers: {show(str(error))}.") from None
    check_finite(floats, name, keep)
    return read_only(floats)
