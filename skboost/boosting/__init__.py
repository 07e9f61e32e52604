"""Callbacks, and the parts of the boosting loop that a plugin runs where its rows live."""

from skboost.boosting.callbacks import Checkpoint, LearningRateScheduler, Progress
from skboost.boosting.margins import GradientGrids, HostMargins, choose_gradient_grids
from skboost.boosting.refit import set_leaf_values
from skboost.boosting.trackers import MLflowLogger, OptunaPruning
from skboost.boosting.validation import HostValidation, ValidationSet

__all__ = [
    "Checkpoint",
    "GradientGrids",
    "HostMargins",
    "HostValidation",
    "LearningRateScheduler",
    "MLflowLogger",
    "OptunaPruning",
    "Progress",
    "ValidationSet",
    "choose_gradient_grids",
    "set_leaf_values",
]
