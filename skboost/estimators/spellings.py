"""XGBoost's spellings of what skboost's fit knows by other parameters."""

import copy
from typing import Any, TypeVar

from skboost.parameters.declaration import Parameters

Booster = TypeVar("Booster", bound=Parameters)


def list_pairs(eval_set: Any) -> Any:
    """Put a single (X, y) in a list."""
    is_single = _is_pair(eval_set) and not any(map(_is_pair, eval_set))
    return [eval_set] if is_single else eval_set


def respell(estimator: Booster, X: Any) -> Booster:
    """Return a copy that says by `categorical_features` what `feature_types` asks."""
    respelled = copy.copy(estimator)
    if estimator.feature_types is not None:
        respelled.categorical_features = _mask_categories(estimator, X)
        respelled.feature_types = None
    return respelled


def _mask_categories(estimator: Parameters, X: Any) -> list[bool]:
    if estimator.categorical_features is not None:
        raise ValueError("feature_types and categorical_features are both set. Keep one of them.")
    mask = [kind == "c" for kind in estimator.feature_types]  # type: ignore[union-attr]
    shape: tuple[int, ...] = getattr(X, "shape", ())
    if len(shape) == 2 and shape[1] != len(mask):
        raise ValueError(f"feature_types has {len(mask)} entries, but X has {shape[1]} features.")
    return mask


def _is_pair(value: Any) -> bool:
    return isinstance(value, list | tuple) and len(value) == 2
