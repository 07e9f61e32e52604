"""Thresholds and values for libraries that round every feature to float32."""

from typing import NamedTuple

import numpy as np

from skboost.inputs.columns import EXACT_IN_FLOAT32
from skboost.inputs.messages import column_label
from skboost.model.forest import Forest
from skboost.model.tree import LEAF
from skboost.runtime.compiling.compile import Array

_LIMITS = np.finfo(np.float32)
_DECIMAL_TOLERANCE = 1e-12
# The most of a column's range that may lie within a float32 step of its thresholds. The second
# share is for numbers below 2^24, where whole numbers are still exact.
_NEGLIGIBLE_SHARE, _NEGLIGIBLE_SHARE_OF_FRACTIONS = 5e-5, 0.02


class Fault(NamedTuple):
    """Why float32 would misread a column."""

    message: str
    is_out_of_range: bool


def to_float32(values: Array) -> Array:
    """Round to the nearest float32; what is too large becomes infinite."""
    with np.errstate(over="ignore"):
        return values.astype(np.float32)


def next_float32(values: Array, towards: float) -> Array:
    """Return each float32's neighbour."""
    with np.errstate(over="ignore"):
        return np.nextafter(values, np.float32(towards))


def narrow_thresholds(thresholds: Array) -> Array:
    """Return the largest float32 that each float64 threshold sends left."""
    nearest = to_float32(thresholds)
    goes_left = nearest <= thresholds
    # A threshold of 0.2, between 0.1 and 0.3, is itself a likely value of a float64 column. The
    # float32 nearest to 0.2 then stands for it, and goes where 0.2 goes.
    decimals = nearest.astype(str).astype(np.float64)
    is_decimal = np.isclose(decimals, thresholds, rtol=_DECIMAL_TOLERANCE, atol=0)
    goes_left[is_decimal] = (decimals <= thresholds)[is_decimal]
    return np.where(goes_left, nearest, next_float32(nearest, -np.inf))


def widen_conditions(conditions: Array) -> Array:
    """Return the float64 t for which ``x <= t`` exactly when ``float32(x) < condition``."""
    halfway = (next_float32(conditions, -np.inf).astype(np.float64) + conditions) / 2
    with np.errstate(over="ignore"):
        return np.where(to_float32(halfway) < conditions, halfway, np.nextafter(halfway, -np.inf))


def check_outputs_fit_float32(forest: Forest, consumer: str) -> None:
    """Refuse a model whose outputs float32 would turn into infinities or zeros."""
    sizes = np.abs(forest.tree_weights) * [np.abs(tree.values).max() for tree in forest.trees]
    size = max(sizes.max(initial=0), np.abs(forest.intercept).max())
    if size and not float(_LIMITS.smallest_normal) <= size <= float(_LIMITS.max):
        raise ValueError(
            f"The model's outputs have a magnitude of {size:.3g}, outside the range of the float32 "
            f"of {consumer}. Rescale y and fit again."
        )


def find_float32_fault(forest: Forest, consumer: str, *, rounds_rows: bool = True) -> Fault | None:
    """Describe a column that a consumer of float32 thresholds would misread, if there is one.

    `rounds_rows` says whether that consumer rounds the rows to float32 too.
    """
    splits = forest.nodes[(forest.nodes["feature"] != LEAF) & (forest.nodes["category_words"] == 0)]
    splits = splits[np.isfinite(splits["threshold"])]
    inexact = splits[_may_misroute(splits["threshold"], rounds_rows)]
    fault = None
    for column in np.unique(inexact["feature"]).tolist():
        start = f"{column_label(forest.schema.names, column)} is split at a magnitude of"
        sizes = np.unique(np.abs(inexact["threshold"][inexact["feature"] == column]))
        for size in sizes[[0, -1]]:
            if not float(_LIMITS.smallest_normal) <= size < float(_LIMITS.max):
                message = f"{start} {size:.3g}, outside the range of the float32 of {consumer}."
                return Fault(message, is_out_of_range=True)
        steps = np.spacing(sizes.astype(np.float32))
        spread = np.ptp(splits["threshold"][splits["feature"] == column])
        if fault is None and (
            steps[sizes > EXACT_IN_FLOAT32].sum() > _NEGLIGIBLE_SHARE * spread
            or steps.sum() > _NEGLIGIBLE_SHARE_OF_FRACTIONS * spread > 0
        ):
            message = (
                f"{start} {sizes[-1]:.3g}, where the float32 of {consumer} has steps of "
                f"{steps[-1]:g}, so rows that close to a threshold would be predicted differently."
            )
            fault = Fault(message, is_out_of_range=False)
    return fault


def _may_misroute(thresholds: Array, rounds_rows: bool) -> Array:
    """Say which thresholds have likely values so close by that float32 would move them across."""
    sizes, nearest = np.abs(thresholds), to_float32(thresholds)
    is_normal = (float(_LIMITS.smallest_normal) <= sizes) & (sizes <= EXACT_IN_FLOAT32)
    # Rows of float32, and so all small whole numbers, give thresholds on or halfway between steps.
    is_safe = (sizes == 0) | (is_normal & (np.frexp(sizes)[0] * 2**25 % 1 == 0))
    # Thresholds from XGBoost lie exactly where rounding changes, so rounded rows keep their sides.
    conditions = np.where(nearest <= thresholds, next_float32(nearest, np.inf), nearest)
    is_on_edge = widen_conditions(conditions) == thresholds
    is_safe |= is_on_edge & (rounds_rows | (sizes <= EXACT_IN_FLOAT32))
    return ~is_safe


def align_thresholds(thresholds: Array) -> Array:
    """Return float64 thresholds that keep short decimals on their side when rounded to float32.

    A row of 0.7 goes left of a threshold of 0.7, but right of its nearest float32, 0.69999999. Such
    a threshold moves by under a step, past no float32, to where it rounds the other way.
    """
    nearest = to_float32(thresholds)
    decimals = nearest.astype(str).astype(np.float64)
    is_decimal = np.isclose(decimals, thresholds, rtol=_DECIMAL_TOLERANCE, atol=0)
    goes_left = decimals <= thresholds
    is_crossed = is_decimal & (goes_left != (decimals <= nearest)) & (decimals != nearest)
    other = np.where(goes_left, next_float32(nearest, np.inf), next_float32(nearest, -np.inf))
    with np.errstate(invalid="ignore"):
        moved = np.nextafter((nearest.astype(np.float64) + other) / 2, other.astype(np.float64))
    return np.where(is_crossed, moved, thresholds)
