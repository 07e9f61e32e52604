"""Warnings of mistakes that raise no error but spoil a model."""

from typing import Any

import numpy as np
from scipy import sparse

from skboost.inputs import Table
from skboost.inputs.messages import column_label, warn
from skboost.model.schema import Schema
from skboost.runtime.compile import Array

_MOST_ROWS = 2048
_MOST_COLUMNS = 256
# The range of fewer rows says little.
_FEWEST_ROWS = 20

_REMEDY = (
    "A Pipeline does not transform validation data unless told to: enable metadata routing, build "
    'it with transform_input=["X_val"], and pass X_val and y_val.'
)


def warn_of_stray_names(name: str) -> None:
    """Warn of a validation set that has column names although the training rows have none."""
    warn(f"{name} has column names but X has none, so it may have skipped a transformer. {_REMEDY}")


def warn_if_out_of_range(training: Table, validation: Table, schema: Schema, name: str) -> None:
    """Warn if most validation rows lie outside the range of the training rows.

    After a split by time, the few columns that follow the clock lie just outside. So it takes a
    quarter of the columns, or one that is further out than the range is wide.
    """
    seen, new = _sample(training.X), _sample(validation.X)
    if seen is None or new is None or len(seen) < _FEWEST_ROWS:
        return
    low, high = np.fmin.reduce(seen), np.fmax.reduce(seen)
    with np.errstate(all="ignore"):
        excess = np.maximum(low - new, new - high) / (high - low)
    is_judged = (high > low) & (np.array(schema.kinds[: len(low)]) == "number")
    outside, far_outside = (is_judged & ((excess > gap).mean(axis=0) > 0.5) for gap in (0, 1))
    n_judged = is_judged.sum()
    if far_outside.any() or outside.sum() >= max(n_judged / 4, min(n_judged, 2), 1):
        column = column_label(schema.names, int(outside.argmax())).removeprefix("Column ")
        warn(
            f"Most rows of {name} lie outside the training range, as in column {column}, so it "
            f"may have skipped a transformer. {_REMEDY}"
        )


def warn_of_absent_base_margin(name: str = "base_margin") -> None:
    """Warn that a model that is fitted with `base_margin` is applied without it."""
    warn(
        f"The model is fitted with base_margin, but {name} was not passed, so the intercept stands "
        "in for it and predictions are likely to be off. Pass zeros if you mean no offset."
    )


def warn_if_too_light(weights: Array | None, min_child_weight: float | str) -> None:
    """Warn if there are rows enough to split, but they weigh less than two leaves."""
    least = 1.0 if isinstance(min_child_weight, str) else min_child_weight
    if weights is None or len(weights) < _FEWEST_ROWS * max(least, 1):
        return
    if weights.max() < 2 * least and weights.sum() < 2 * least:
        warn(
            f"sample_weight adds up to {weights.sum():.3g}. A weight counts as that many rows in "
            "min_child_weight and reg_lambda, so the trees will learn little or nothing. Scale "
            "sample_weight to a mean of 1, or lower both."
        )


def _sample(X: Any) -> Array | None:
    """Return a small dense part of a table, or None if it is not on the host."""
    if not (isinstance(X, np.ndarray) or sparse.issparse(X)):
        return None
    part = X[:: -(-X.shape[0] // _MOST_ROWS), :_MOST_COLUMNS]
    return part if isinstance(part, np.ndarray) else part.toarray()
