"""Callbacks, and the parts of the boosting loop that a plugin runs where its rows live."""

from skboost.boosting.callbacks import Checkpoint, LearningRateScheduler, Progress
from skboost.boosting.leaves.base import ConstantLeaves
from skboost.boosting.leaves.quantiles import set_leaf_values
from skboost.boosting.leaves.vectors import VectorLeaves, fit_vectors, with_vectors
from skboost.boosting.margins import GradientGrids, HostMargins, choose_gradient_grids
from skboost.boosting.schedule import Schedule
from skboost.boosting.trackers import MLflowLogger, OptunaPruning
from skboost.boosting.validation import HostValidation, ValidationSet

__all__ = [
    "Checkpoint",
    "ConstantLeaves",
    "GradientGrids",
    "HostMargins",
    "HostValidation",
    "LearningRateScheduler",
    "MLflowLogger",
    "OptunaPruning",
    "Progress",
    "Schedule",
    "ValidationSet",
    "VectorLeaves",
    "choose_gradient_grids",
    "fit_vectors",
    "set_leaf_values",
    "with_vectors",
]
