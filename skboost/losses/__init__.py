"""Losses: their gradients, links and intercepts."""

from skboost.losses.base import Loss
from skboost.losses.custom import ObjectiveError
from skboost.losses.links import LINKS, Link, find_link
from skboost.losses.objectives import OBJECTIVES, make_loss

__all__ = ["LINKS", "OBJECTIVES", "Link", "Loss", "ObjectiveError", "find_link", "make_loss"]
