"""Giving each training row the derived columns that the other folds would give it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from skboost.datasets.part import Part
from skboost.model.derived import Derivation
from skboost.runtime.compiling.compile import Array


class Fitted(NamedTuple):
    """A derivation of all the rows and, if it is cross-fitted, one without each fold."""

    overall: Derivation
    without_folds: Sequence[Derivation] = ()

    def apply(self, cells: Array, folds: Array) -> Array:
        """Return the columns of training rows, given the cells that `Derivation.apply` takes."""
        if not self.without_folds:
            return self.overall.apply(cells)
        columns = np.empty((len(folds), self.overall.n_columns), np.float32)
        for fold, derivation in enumerate(self.without_folds):
            rows = np.flatnonzero(folds == fold)
            columns[rows] = derivation.apply(cells[rows])
        return columns

    def apply_to_part(self, part: Part) -> Array:
        """Return the columns of a part of the training rows."""
        assert part.statistic_folds is not None
        return self.apply(part.table.read_sources(self.overall), part.statistic_folds)
