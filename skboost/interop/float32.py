"""Thresholds and values for libraries that round every feature to float32."""

import numpy as np

from skboost.inputs.columns import EXACT_IN_FLOAT32
from skboost.inputs.messages import column_label
from skboost.model.forest import Forest
from skboost.model.tree import LEAF
from skboost.runtime.compiling.compile import Array

_LIMITS = np.finfo(np.float32)
_DECIMAL_TOLERANCE = 1e-12
# Of a column's range, within a float32 step of its thresholds. Any measured column has about this.
_NEGLIGIBLE_SHARE = 5e-5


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


def find_float32_fault(forest: Forest, consumer: str) -> tuple[str, bool] | None:
    """Name a column that float32 would misread, and say whether it is out of range altogether."""
    splits = forest.nodes[(forest.nodes["feature"] != LEAF) & (forest.nodes["category_words"] == 0)]
    splits = splits[np.isfinite(splits["threshold"])]
    sizes = np.abs(splits["threshold"])
    is_tiny = (sizes > 0) & (sizes < float(_LIMITS.smallest_normal))
    odd = splits[is_tiny | (sizes > EXACT_IN_FLOAT32)]
    # A threshold that lies where rounding changes loses nothing. Those from XGBoost all do.
    conditions = next_float32(narrow_thresholds(odd["threshold"]), np.inf)
    odd = odd[widen_conditions(conditions) != odd["threshold"]]
    fault = None
    for column in np.unique(odd["feature"]).tolist():
        start = f"{column_label(forest.schema.names, column)} is split at a magnitude of"
        sizes = np.unique(np.abs(odd["threshold"][odd["feature"] == column]))
        for size in sizes[[0, -1]]:
            if not 1 < size < float(_LIMITS.max):
                return f"{start} {size:.3g}, outside the range of the float32 of {consumer}.", True
        steps = np.spacing(sizes.astype(np.float32))
        spread = np.ptp(splits["threshold"][splits["feature"] == column])
        if fault is None and steps.sum() > _NEGLIGIBLE_SHARE * spread:
            fault = (
                f"{start} {sizes[-1]:.3g}, where the float32 of {consumer} has steps of "
                f"{steps[-1]:g}, so rows that close to a threshold would be predicted differently.",
                False,
            )
    return fault
