"""What the kind of an estimator adds to the parameters that all kinds share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from skboost.losses import Loss
from skboost.runtime.compiling.compile import Array


@dataclass(frozen=True, kw_only=True, eq=False)
class Task:
    """Classification, regression or ranking.

    Attributes
    ----------
    owner : str
        What messages call the estimator.
    make_loss : callable
        Takes the classes, or None, and the number of columns of `y`.
    has_classes : bool
        Whether `y` holds labels rather than numbers.
    class_weight : dict, "balanced" or None
        As on the classifier.
    """

    owner: str
    make_loss: Callable[[Array | None, int], Loss]
    has_classes: bool = False
    class_weight: Any = None
