"""Growing trees on sorted lists of entries: all of `exact`, and `hist` on sparse tables."""

from skboost.methods.presorted.entries import sort_table
from skboost.methods.presorted.growth import prepare_sorted

__all__ = ["prepare_sorted", "sort_table"]
