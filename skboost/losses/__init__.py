"""Objectives, and the losses that a fit makes of them: gradients, links and intercepts."""

from skboost.losses.custom import ObjectiveError
from skboost.losses.links import LINKS, Link, find_link
from skboost.losses.loss import Loss
from skboost.losses.names import copy_objective, make_loss
from skboost.losses.objective import OBJECTIVE_REGISTRY, Objective

OBJECTIVES = tuple(filter(OBJECTIVE_REGISTRY.is_built_in, OBJECTIVE_REGISTRY.names()))
XGBOOST_OBJECTIVES = tuple(name for name in OBJECTIVES if name != "reg:mape")

__all__ = [
    "LINKS",
    "OBJECTIVES",
    "XGBOOST_OBJECTIVES",
    "Link",
    "Loss",
    "Objective",
    "ObjectiveError",
    "copy_objective",
    "find_link",
    "make_loss",
]
