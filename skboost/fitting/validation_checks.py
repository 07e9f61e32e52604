"""Catching a validation set that has skipped the transformers of the training rows."""

from collections.abc import Sequence

import numpy as np

from skboost.datasets.contract import FitData
from skboost.datasets.part import Part
from skboost.inputs.arguments import Arguments
from skboost.inputs.messages import column_label, warn
from skboost.runtime.compiling.compile import Array

_MOST_ROWS, _MOST_COLUMNS = 2048, 128
# The range of fewer rows says little.
_FEWEST_ROWS = 20

_REMEDY = (
    "A Pipeline does not transform validation data unless told to: enable metadata routing, build "
    'it with transform_input=["X_val"], and pass X_val and y_val.'
)


def warn_of_stray_names(name: str) -> None:
    """Warn of a validation set that has column names although the training rows have none."""
    warn(f"{name} has column names but X has none, so it may have skipped a transformer. {_REMEDY}")


def check_validation_sets(data: FitData, given: Sequence[Arguments]) -> None:
    """Refuse a set that is plainly on another scale than the training rows; warn if it may be."""
    others = [
        pair for pair in zip(data.validation, given, strict=True) if pair[0] is not data.training
    ]
    if not others or data.training.n_rows < _FEWEST_ROWS:
        return
    kinds = data.schema.kinds[:_MOST_COLUMNS]
    columns = [column for column, kind in enumerate(kinds) if kind == "number"]
    if not columns:
        return
    (seen,) = data.training.excerpt(_MOST_ROWS, _read_columns, columns)
    for rows, arguments in others:
        (new,) = rows.excerpt(_MOST_ROWS, _read_columns, columns)
        with np.errstate(all="ignore"):
            is_off, is_plain = _compare(seen, new)
        if is_off.any():
            label = column_label(data.schema.names, columns[is_off.argmax()]).removeprefix(
                "Column "
            )
            found = f"{arguments.name('X')} is on another scale than X, as in column {label}, so it"
            if is_plain:
                raise ValueError(f"{found} has skipped a transformer. {_REMEDY}")
            warn(f"{found} may have skipped a transformer. {_REMEDY}")


def _read_columns(part: Part, columns: Sequence[int]) -> tuple[Array]:
    return (np.array(list(part.table.read_columns(columns).values()), np.float64).T,)


def _compare(seen: Array, new: Array) -> tuple[Array, bool]:
    """Return the columns that give evidence, and whether it is plain.

    A set that is merely later in time leaves the range too: but not by far, and only in a few
    columns, or in ones that already drift among the training rows.
    """
    low, high = np.fmin.reduce(seen), np.fmax.reduce(seen)
    (mean, spread), (_, new_spread) = _describe(seen), _describe(new)
    excess = np.maximum(low - new, new - high) / (high - low)
    outside, far, remote = ((excess > gap).mean(axis=0) > 0.5 for gap in (0, 1, 3))
    is_comparable = (high > low) & (_describe(np.diff(seen, axis=0))[1] > spread / 2)
    is_scaled = (np.abs(mean) < 0.1) & (np.abs(spread - 1) < 0.1)
    is_scaled |= (np.abs(low) < 0.01) & (np.abs(high - 1) < 0.01) & (seen % 1 > 0).any(axis=0)
    # Rare values, such as those of a dummy, make a spread erratic.
    is_smooth = (np.diff(np.sort(seen, axis=0), axis=0) > 0).sum(axis=0) >= _FEWEST_ROWS
    is_narrow = is_scaled & (3 * new_spread < spread)
    has_other_spread = (
        is_smooth & (len(new) >= _FEWEST_ROWS) & (is_narrow | (new_spread > 3 * spread))
    )
    is_off = is_comparable & (outside | has_other_spread)
    if (is_remote := is_scaled & remote).any():
        return is_remote, True
    if is_off.sum() >= max(2, is_comparable.sum() / 2):
        return is_off, len(new) >= _FEWEST_ROWS or bool((is_off & far).any())
    is_many = (is_off & outside).sum() >= max(2, is_comparable.sum() / 4)
    return is_off & (far | is_many), False


def _describe(values: Array) -> tuple[Array, Array]:
    """Return the mean and the standard deviation of each column's finite values."""
    is_finite = np.isfinite(values)
    counts = is_finite.sum(axis=0)
    mean = values.sum(axis=0, where=is_finite) / counts
    return mean, np.sqrt(np.square(values - mean).sum(axis=0, where=is_finite) / counts)
