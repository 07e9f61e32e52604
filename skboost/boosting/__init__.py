"""Callbacks, and the parts of the boosting loop that a plugin runs where its rows live."""

from skboost.boosting.callbacks import Checkpoint, LearningRateScheduler, Progress
from skboost.boosting.margins import HostMargins, choose_gradient_grids
from skboost.boosting.sampling import hold_out
from skboost.boosting.validation import HostValidation, ValidationSet
from skboost.features.category_sums import CategoryTally

__all__ = [
    "CategoryTally",
    "Checkpoint",
    "HostMargins",
    "HostValidation",
    "LearningRateScheduler",
    "Progress",
    "ValidationSet",
    "choose_gradient_grids",
    "hold_out",
]
