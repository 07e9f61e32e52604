"""Callbacks, and the parts of the boosting loop that a plugin runs where its rows live."""

from skboost.boosting.callbacks import Checkpoint, LearningRateScheduler, Progress
from skboost.boosting.margins import GradientGrids, HostMargins, choose_gradient_grids
from skboost.boosting.refit import set_leaf_values
from skboost.boosting.schedule import Schedule
from skboost.boosting.trackers import MLflowLogger, OptunaPruning
from skboost.boosting.validation import HostValidation, ValidationSet
from skboost.boosting.vector_leaves import VectorMargins, fit_vectors, with_vectors

__all__ = [
    "Checkpoint",
    "GradientGrids",
    "HostMargins",
    "HostValidation",
    "LearningRateScheduler",
    "MLflowLogger",
    "OptunaPruning",
    "Progress",
    "Schedule",
    "ValidationSet",
    "VectorMargins",
    "choose_gradient_grids",
    "fit_vectors",
    "set_leaf_values",
    "with_vectors",
]
