"""Targets and offsets of several columns, whose labels must follow the model's outputs."""

from collections.abc import Sequence
from typing import Any

from skboost.estimators.side_columns import list_columns
from skboost.inputs.arguments import Arguments
from skboost.inputs.frames import as_plain_frame
from skboost.inputs.messages import show
from skboost.storage.state import FitState

Labels = tuple[str, ...] | None


def settle_target_labels(sets: Sequence[Arguments], earlier: FitState | None) -> Labels:
    """Return the labels of a fit's targets, and check the targets and offsets of each set."""
    labels = (earlier and earlier.target_labels) or _read_labels(sets[0].y)
    for each in sets:
        _check_order(each.y, labels, each.name("y"))
        _check_order(each.base_margin, labels, each.name("base_margin"))
    return labels


def check_output_labels(values: Any, state: FitState, name: str) -> None:
    """Refuse a frame whose columns are a model's targets or classes in another order."""
    if state.forest.n_outputs > 1:
        classes = None if state.classes is None else tuple(map(str, state.classes))
        _check_order(values, state.target_labels or classes, name)


def _check_order(values: Any, expected: Labels, name: str) -> None:
    labels = _read_labels(values)
    if labels and expected and labels != expected and sorted(labels) == sorted(expected):
        raise ValueError(
            f"{name} has the columns {show(list(labels))}, but the model's outputs are "
            f"{show(list(expected))}. Put them in the same order."
        )


def _read_labels(values: Any) -> Labels:
    labels = list_columns(as_plain_frame(values))
    return tuple(map(str, labels)) if len(labels) > 1 else None
