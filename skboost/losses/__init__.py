"""Losses: their gradients, links and intercepts."""

from skboost.losses.base import Loss
from skboost.losses.custom import ObjectiveError
from skboost.losses.links import LINKS, Link
from skboost.losses.objectives import OBJECTIVES, make_loss

__all__ = ["LINKS", "OBJECTIVES", "Link", "Loss", "ObjectiveError", "make_loss"]
