"""Consecutive rows of a table, in memory: all of it, a partition on a worker, or a batch."""

import dataclasses
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import stats

from skboost.backend import Targets, TrainingData
from skboost.inputs import Table
from skboost.losses import Loss
from skboost.runtime.compiling.compile import Array
from skboost.runtime.numerics.grid import Weighting

_BY_ROW = ("y", "weights", "base_margin", "queries", "groups", "places", "sides", "statistic_folds")

KEPT, HELD_OUT = 1, -1
"""The values of `Part.sides`."""


class Fold(NamedTuple):
    """The rows whose `Part.places` lie in ``[start, stop)``. A fit holds them out by zero weights.

    Attributes
    ----------
    start, stop : float
    splits_counts : bool
        Whether a row stands for as many observations as it weighs, each held out on its own.
    kept, held : Weighting or None
        Those of the whole table's two sides, once `Dataset.cut_fold` has summed them.
    split : int or None
        For a split of the user's `cv`, its column of `Part.sides`, which then decides instead.
    """

    start: float = 0.0
    stop: float = 0.0
    splits_counts: bool = False
    kept: Weighting | None = None
    held: Weighting | None = None
    split: int | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class Part:
    """Checked and encoded rows, none of zero weight.

    Reading gives the fields up to `groups`, and the stages of a fit fill in the others.

    Attributes
    ----------
    loss : Loss
    table : Table
    y : ndarray of shape (n_rows,) or (n_rows, n_targets)
        Numbers, or class codes.
    weights, base_margin, queries : ndarray or None
    groups : ndarray or None
        As from `check_groups`.
    first_row, weighting, class_weights, initial_margins
        As on `Targets`.
    places : ndarray of float32, or None
        For each row, a number that decides which `Fold` holds it out.
    sides : ndarray of int8, shape (n_rows, n_splits), or None
        Whether each split of `cv` trains on a row (1), holds it out (-1) or does without it (0).
    statistic_folds : ndarray of int8, or None
        For each row, the fold that its target statistics leave out.
    """

    loss: Loss
    table: Table
    y: Array
    weights: Array | None = None
    base_margin: Array | None = None
    queries: Array | None = None
    groups: Array | None = None
    first_row: int = 0
    weighting: Weighting | None = None
    class_weights: Array | None = None
    initial_margins: Array | None = None
    places: Array | None = None
    sides: Array | None = None
    statistic_folds: Array | None = None

    @property
    def n_rows(self) -> int:
        """The number of rows."""
        return len(self.y)

    def replace(self, **changes: Any) -> Self:
        """Return a copy with other values for some fields."""
        return dataclasses.replace(self, **changes)

    def take(self, rows: Array) -> Self:
        """Select rows by their positions."""
        arrays = {name: each[rows] for name, each in self.arrays_by_row().items()}
        return self.replace(table=self.table.take(rows), **arrays)

    def arrays_by_row(self) -> dict[str, Array]:
        """Return the fields that have an entry for each row, but for the table."""
        has_own_margins = self.initial_margins is not None and self.initial_margins.ndim == 2
        names = _BY_ROW + ("initial_margins",) * has_own_margins
        return {name: each for name in names if (each := getattr(self, name)) is not None}

    def training_data(self, n_categories: Array) -> TrainingData:
        """Return the features, for a tree method."""
        return TrainingData(
            X=self.table.X,
            n_categories=n_categories,
            weights=self.weights,
            absent_is_missing=self.table.absent_is_missing,
        )

    def targets(self, fold: Fold | None = None) -> Targets:
        """Return all but the features, to train on. The rows of `fold` weigh nothing."""
        if fold is None:
            return self._make_targets(self.weights, self.weighting)
        return self._make_targets(self.split_weights(fold)[0], fold.kept)

    def held_out(self, fold: Fold) -> Targets:
        """Return all but the features, to score. Only the rows of `fold` weigh anything."""
        return self._make_targets(self.split_weights(fold)[1], fold.held)

    def split_weights(self, fold: Fold) -> tuple[Array, Array]:
        """Return each row's weight outside a fold and inside it."""
        weights = np.ones(self.n_rows) if self.weights is None else self.weights
        if fold.split is not None:
            assert self.sides is not None
            sides = self.sides[:, fold.split]
            return weights * (sides == KEPT), weights * (sides == HELD_OUT)
        assert self.places is not None
        places = self.places.astype(np.float64)
        if fold.splits_counts:
            # Draw how many of a row's observations are held out. A weight of 1 gives the same
            # result as the other branch.
            levels = np.maximum((places - fold.stop) % 1, 2.0**-30)
            held = stats.binom.ppf(levels, weights, fold.stop - fold.start)
        else:
            held = weights * ((fold.start <= places) & (places < fold.stop))
        return weights - held, held

    def starting_margins(self) -> Array:
        """Return `initial_margins` as losses take them, of shape (n_outputs, n_rows)."""
        margins = np.zeros((self.loss.n_outputs, self.n_rows))
        if self.initial_margins is not None:
            margins.T[:] = self.initial_margins
        return margins

    def _make_targets(self, weights: Array | None, weighting: Weighting | None) -> Targets:
        return Targets(
            loss=self.loss,
            y=self.y,
            weights=weights,
            class_weights=self.class_weights,
            groups=self.queries,
            initial_margins=self.initial_margins,
            first_row=self.first_row,
            weighting=weighting,
        )
