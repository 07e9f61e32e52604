"""A fit's rows in this process."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from skboost import boosting
from skboost.backend import Grower, Margins, Targets, TrainingData, TreeMethod, TreeParams
from skboost.boosting.capabilities import require_capabilities
from skboost.datasets.contract import Dataset, Start
from skboost.datasets.device import DeviceTable, DeviceValidation
from skboost.inputs import Table
from skboost.losses import Loss
from skboost.model.forest import Forest
from skboost.runtime.compile import Array
from skboost.runtime.grid import Weighting


@dataclass(frozen=True, kw_only=True, eq=False)
class HostDataset(Dataset):
    """A whole table in this process, or one partition of a table.

    For a partition, `total_classes` and `sum_categories` return a share that adds exactly to the
    others', and `prepare` and `targets` give what that partition's rows would get in the whole.

    Attributes
    ----------
    loss : Loss
    table : Table
    y : ndarray of shape (n_rows,) or (n_rows, n_targets)
        Numbers, or class codes.
    weights, base_margin, queries : ndarray or None
    first_row, weighting
        As on `Targets`.
    """

    loss: Loss
    table: Table
    y: Array
    weights: Array | None = None
    base_margin: Array | None = None
    queries: Array | None = None
    first_row: int = 0
    weighting: Weighting | None = None

    @property
    def n_rows(self) -> int:
        return len(self.y)

    @property
    def has_base_margin(self) -> bool:
        return self.base_margin is not None

    def take(self, rows: Array) -> Self:
        """Select rows by a mask, as a table of their own."""
        return type(self)(
            loss=self.loss,
            table=self.table.take(rows),
            y=self.y[rows],
            weights=select_rows(self.weights, rows),
            base_margin=select_rows(self.base_margin, rows),
            queries=select_rows(self.queries, rows),
        )

    def strata(self) -> Array:
        """Return the rows' strata for `hold_out`: their classes, if each has just one."""
        has_classes = self.loss.n_classes is not None and self.y.ndim == 1
        return self.y if has_classes else np.zeros(self.n_rows, np.int32)

    def split(self, fraction: float, seed: int) -> tuple[Self, Self] | None:
        if self.queries is None:
            held = boosting.hold_out(self.strata(), fraction, seed)
        else:
            queries, units = np.unique(self.queries, return_inverse=True)
            held = boosting.hold_out(np.zeros(len(queries), np.int32), fraction, seed)[units]
        return (self.take(~held), self.take(held)) if held.any() else None

    def total_classes(self) -> Array:
        weights = self.weights
        if weights is not None:
            weights = (self.weighting or Weighting.of(weights, self.n_rows)).round_weights(weights)
        columns = self.y.reshape(self.n_rows, -1).T
        n_classes = self.loss.n_classes or 0
        return np.sum([np.bincount(codes, weights, n_classes) for codes in columns], axis=0)

    def estimate_intercept(self, class_weights: Array | None) -> Array:
        return self.targets(class_weights).estimate_intercept()

    def find_target_range(self) -> tuple[Array, Array]:
        y = self.y.reshape(self.n_rows, -1)
        return y.min(axis=0), y.max(axis=0)

    def sum_categories(self, tally: boosting.CategoryTally) -> list[Array]:
        return tally.sum_rows(self.table.read_columns(tally.columns), self.targets())

    def targets(self, class_weights: Array | None = None, margins: Array | None = None) -> Targets:
        """Return all but the features."""
        return Targets(
            loss=self.loss,
            y=self.y,
            weights=self.weights,
            class_weights=class_weights,
            groups=self.queries,
            initial_margins=margins,
            first_row=self.first_row,
            weighting=self.weighting,
        )

    def margins(self, forest: Forest, n_threads: int) -> Array:
        """Return the rows' margins under a model: a single row of them, if all are alike."""
        table, base_margin = self.table, self.base_margin
        if forest.n_rounds == 0:
            return forest.intercept if base_margin is None else base_margin
        if isinstance(table, DeviceTable):
            return table.predict_margins(forest, base_margin)
        return forest.predict_margins(
            table.X,
            base_margin=base_margin,
            absent_is_missing=table.absent_is_missing,
            n_jobs=n_threads,
        )

    def prepare(self, start: Start, n_threads: int) -> tuple[TrainingData, Targets]:
        """Return the table on which trees are grown, and the targets with their margins."""
        forest, statistics, first = start.forest, start.statistics, start.first_cross_fitted_round
        wide = self
        if statistics is not None:
            wide = replace(self, table=statistics.encode_table(self.table, self.first_row))
        if statistics is None or first == forest.n_rounds:
            margins = self.margins(forest, n_threads)
        else:
            if first:
                wide = replace(wide, base_margin=self.margins(forest[:first], n_threads))
            margins = wide.margins(statistics.replay(forest[first:]), n_threads)
        data = TrainingData(
            X=wide.table.X,
            n_categories=(statistics or forest.schema).n_categories,
            weights=self.weights,
            absent_is_missing=wide.table.absent_is_missing,
        )
        return data, self.targets(start.class_weights, margins)

    @contextlib.contextmanager
    def open(
        self, start: Start, method: TreeMethod, params: TreeParams
    ) -> Iterator[tuple[Grower, Margins]]:
        data, targets = self.prepare(start, params.n_threads)
        require_capabilities(method, data, params)
        with method.prepare(data, params) as grower:
            yield grower, grower.keep_margins(targets) or boosting.HostMargins(targets, params)

    @contextlib.contextmanager
    def watch(self, forest: Forest, n_threads: int) -> Iterator[boosting.ValidationSet]:
        targets = self.targets(margins=self.margins(forest, n_threads))
        if isinstance(self.table, DeviceTable):
            yield DeviceValidation(self.table, targets, forest.schema)
        else:
            yield boosting.HostValidation(self.table, targets, n_threads)


def select_rows(array: Array | None, rows: Array | None) -> Array | None:
    """Apply a mask, where there is one and something to apply it to."""
    return array if array is None or rows is None else np.compress(rows, array, axis=0)
