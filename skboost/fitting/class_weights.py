"""From `class_weight` and `scale_pos_weight` to one factor for each class."""

import math
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np

from skboost.datasets.contract import Dataset
from skboost.inputs.messages import show
from skboost.losses import Loss
from skboost.runtime.compiling.compile import Array

# Pairs of labels whose second is clearly the positive class.
_SIGNED_LABELS = {
    ("0", "1"),
    ("-1", "1"),
    ("f", "t"),
    ("false", "true"),
    ("n", "y"),
    ("no", "yes"),
    ("neg", "pos"),
    ("negative", "positive"),
}
# Closer to balance, the larger class may change from fold to fold.
_CLEAR_MAJORITY = 1.2


def weigh_classes(
    class_weight: Any, scale_pos_weight: float, classes: Array | None, loss: Loss, rows: Dataset
) -> Array | None:
    """Return each class's factor, or None if neither parameter is set."""
    if class_weight is None and scale_pos_weight == 1:
        return None
    if classes is None:
        return np.array([1.0, scale_pos_weight])
    # A model of a single class still has a positive and a negative weight.
    factors, totals = np.ones(max(len(classes), 2)), rows.total_classes()[: len(classes)]
    if class_weight is not None:
        if loss.n_targets > 1:
            raise ValueError(
                "class_weight does not apply to multilabel targets. Use scale_pos_weight."
            )
        if isinstance(class_weight, str) and class_weight == "balanced":
            factors[: len(classes)] = _balance(totals)
        else:
            factors[: len(classes)] = _look_up(class_weight, classes.tolist())
    if scale_pos_weight != 1 and len(classes) > 2:
        raise ValueError(
            f"scale_pos_weight takes two classes, but y has {len(classes)}. Use class_weight."
        )
    if scale_pos_weight != 1 and len(classes) == 2:
        _check_positive_class(scale_pos_weight, classes.tolist(), totals)
    factors[1] *= scale_pos_weight
    if not factors[np.flatnonzero(totals)].any():
        raise ValueError("class_weight and scale_pos_weight give every row a weight of zero.")
    return factors


def _check_positive_class(scale_pos_weight: float, labels: list[Any], totals: Array) -> None:
    """Refuse to add to an imbalance where only the labels' order says which class is positive."""
    favoured = int(scale_pos_weight > 1)
    if totals[favoured] <= _CLEAR_MAJORITY * totals[1 - favoured]:
        return
    if tuple(str(label).lower().removesuffix(".0") for label in labels) not in _SIGNED_LABELS:
        meant, literal = ({label: np.asarray(scale_pos_weight).item()} for label in labels)
        raise ValueError(
            f"scale_pos_weight weighs {show(labels[1])}, the label that sorts last, and so would "
            f"favour {show(labels[favoured])}, which is already the majority. Name the class "
            f"instead: class_weight={show(meant)}, or {show(literal)} if you mean that."
        )


def _balance(totals: Array) -> Array:
    # The new rows of a warm start may lack a class.
    is_present = totals > 0
    return totals.sum() / (is_present.sum() * np.where(is_present, totals, np.inf))


def _look_up(class_weight: Any, labels: list[Any]) -> list[float]:
    if not isinstance(class_weight, Mapping) or not all(
        isinstance(weight, numbers.Real) and 0 <= float(weight) < math.inf
        for weight in class_weight.values()
    ):
        raise ValueError(
            f"class_weight={show(class_weight)} is not valid. Set it to 'balanced', None, or a "
            "dict from labels to finite weights of at least 0."
        )
    # A fold may lack a listed class; but if one of its own is also unlisted, a key is mistyped.
    unknown = [label for label in class_weight if label not in labels]
    if unknown and any(label not in class_weight for label in labels):
        raise ValueError(
            f"class_weight lists {show(unknown)}, but the classes of y are {show(labels)}."
        )
    return [class_weight.get(label, 1.0) for label in labels]
