"""Where pickles of format 1 look for the stand-ins of a model that came from a file."""

from skboost.storage.stored_parameters import AbsentCallable, AbsentTreeMethod

__all__ = ["AbsentCallable", "AbsentTreeMethod"]
