"""Focal, ordinal and mean-and-spread objectives for skboost, with metrics for the last two."""

from skboost_objectives.focal import Focal
from skboost_objectives.normal import Normal, NormalCRPS
from skboost_objectives.ordinal import Ordinal, QuadraticKappa

__all__ = ["Focal", "Normal", "NormalCRPS", "Ordinal", "QuadraticKappa"]
