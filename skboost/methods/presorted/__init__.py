"""Growing trees on sorted lists of entries: all of `exact`, and `hist` on sparse tables."""

from skboost.methods.presorted.grower import PresortedGrower

__all__ = ["PresortedGrower"]
