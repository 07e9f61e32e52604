"""The boosting loop and its parts, for callbacks and for plugins that drive a fit themselves."""

from skboost.boosting.callbacks import Checkpoint, LearningRateScheduler, Progress
from skboost.boosting.capabilities import require_capabilities
from skboost.boosting.display import make_display
from skboost.boosting.loop import Schedule, boost
from skboost.boosting.margins import HostMargins, choose_gradient_grids
from skboost.boosting.monitor import Monitor, Outcome
from skboost.boosting.plan import Plan, can_split, choose_plan
from skboost.boosting.sampling import hold_out
from skboost.boosting.statistics import TargetStatistics
from skboost.boosting.tally import CategoryTally
from skboost.boosting.validation import HostValidation, TrainingValidation, ValidationSet

__all__ = [
    "CategoryTally",
    "Checkpoint",
    "HostMargins",
    "HostValidation",
    "LearningRateScheduler",
    "Monitor",
    "Outcome",
    "Plan",
    "Progress",
    "Schedule",
    "TargetStatistics",
    "TrainingValidation",
    "ValidationSet",
    "boost",
    "can_split",
    "choose_gradient_grids",
    "choose_plan",
    "hold_out",
    "make_display",
    "require_capabilities",
]
