"""Thresholds and values for libraries that round every feature to float32."""

import numpy as np

from skboost.inputs.columns import EXACT_IN_FLOAT32
from skboost.inputs.messages import column_label, warn
from skboost.model.forest import Forest
from skboost.model.tree import LEAF
from skboost.runtime.compile import Array

_LIMITS = np.finfo(np.float32)
_DECIMAL_TOLERANCE = 1e-12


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
    sizes = [np.abs(tree.values).max() for tree in forest.trees] * np.abs(forest.tree_weights)
    size = max(sizes.max(initial=0), np.abs(forest.intercept).max())
    if size and not float(_LIMITS.smallest_normal) <= size <= float(_LIMITS.max):
        raise ValueError(
            f"The model's outputs have a magnitude of {size:.3g}, outside the range of the float32 "
            f"of {consumer}. Rescale y and fit again."
        )


def check_fits_float32(forest: Forest, consumer: str, advice: str) -> None:
    """Refuse a model that float32 cannot hold, and warn of columns whose integers it merges."""
    check_outputs_fit_float32(forest, consumer)
    splits = forest.nodes[(forest.nodes["feature"] != LEAF) & (forest.nodes["category_words"] == 0)]
    sizes = np.abs(splits["threshold"])
    is_tiny = (sizes > 0) & (sizes < float(_LIMITS.smallest_normal))
    splits = splits[is_tiny | ((sizes > EXACT_IN_FLOAT32) & (sizes < np.inf))]
    # A threshold that lies where rounding changes loses nothing. Imported ones all do.
    conditions = next_float32(narrow_thresholds(splits["threshold"]), np.inf)
    splits = splits[widen_conditions(conditions) != splits["threshold"]]
    for column in np.unique(splits["feature"]).tolist():
        label = column_label(forest.schema.names, column)
        sizes = np.abs(splits["threshold"][splits["feature"] == column])
        for size in (sizes.min(), sizes.max()):
            if not 1 < size < float(_LIMITS.max):
                raise ValueError(
                    f"{label} is split at a magnitude of {size:.3g}, outside the range of the "
                    f"float32 of {consumer}. {advice}"
                )
        warn(
            f"{label} is split at a magnitude of {size:.3g}, where the float32 of {consumer} has "
            f"steps of {np.spacing(np.float32(size)):g}. Rows that close to a threshold may be "
            f"predicted differently. {advice}"
        )
