"""The boosting loop and its parts, for callbacks and for plugins that drive a fit themselves."""

from skboost.boosting.callbacks import Checkpoint, LearningRateScheduler, Progress
from skboost.boosting.capabilities import require_capabilities
from skboost.boosting.display import make_display
from skboost.boosting.loop import Schedule, boost
from skboost.boosting.margins import HostMargins, choose_gradient_grids
from skboost.boosting.monitor import Monitor, Outcome
from skboost.boosting.sampling import hold_out
from skboost.boosting.validation import HostValidation, TrainingValidation, ValidationSet

__all__ = [
    "Checkpoint",
    "HostMargins",
    "HostValidation",
    "LearningRateScheduler",
    "Monitor",
    "Outcome",
    "Progress",
    "Schedule",
    "TrainingValidation",
    "ValidationSet",
    "boost",
    "choose_gradient_grids",
    "hold_out",
    "make_display",
    "require_capabilities",
]
