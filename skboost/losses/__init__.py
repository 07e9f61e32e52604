"""Objectives, and the losses that a fit makes of them: gradients, links and intercepts."""

from skboost.losses.base import Loss
from skboost.losses.custom import ObjectiveError
from skboost.losses.links import LINKS, Link, find_link
from skboost.losses.names import built_in_objectives, copy_objective, make_loss
from skboost.losses.objective import Objective

OBJECTIVES = tuple(built_in_objectives())

__all__ = [
    "LINKS",
    "OBJECTIVES",
    "Link",
    "Loss",
    "Objective",
    "ObjectiveError",
    "built_in_objectives",
    "copy_objective",
    "find_link",
    "make_loss",
]
