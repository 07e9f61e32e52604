"""A fit's rows on a cluster: what the core cannot do through their parts alone."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from skboost.backend import Array, TreeParams
from skboost.backend.toolkit import Forest
from skboost.boosting import Schedule, ValidationSet
from skboost.estimators import Dataset, Fold, Part, PreparedRows, Run
from skboost_dask.binning import Binning, bin_part, choose_binning
from skboost_dask.grower import ClusterGrower
from skboost_dask.histograms import Setup
from skboost_dask.parts import ClusterParts
from skboost_dask.quantiles import GroupedValues, select_quantiles
from skboost_dask.rows import GrowingRows
from skboost_dask.validation import ClusterScores, ClusterValidation


class ClusterDataset(Dataset):
    """A table whose parts are on the workers."""

    parts: ClusterParts

    def estimate_intercept(self) -> Array:
        """Find quantiles without bringing the targets together, as the core would."""
        loss = self.loss
        targets = [self.parts.derive(_read_target, output) for output in range(loss.n_outputs)]
        return np.concatenate(
            [
                each.on_root(select_quantiles, 1, loss.leaf_level(i))
                for i, each in enumerate(targets)
            ]
        )

    @contextlib.contextmanager
    def prepare(
        self, method: Any, params: TreeParams, n_categories: Array
    ) -> Iterator[PreparedRows]:
        binning = self.parts.on_root(choose_binning, self.n_rows, n_categories, params)
        binned = self.parts.keep(bin_part, binning)
        yield _PreparedRows(self, binned, binning, int(method.histogram_cache_bytes))
        binned.forget()

    def watch(
        self, forest: Forest, params: TreeParams
    ) -> contextlib.AbstractContextManager[ValidationSet]:
        return contextlib.closing(ClusterValidation(self.parts, self.weighting, forest))


class _PreparedRows(PreparedRows):
    def __init__(
        self, rows: ClusterDataset, binned: ClusterParts, binning: Binning, cache_bytes: int
    ) -> None:
        self._rows, self._binned = rows, binned
        self._binning, self._cache_bytes = binning, cache_bytes

    @contextlib.contextmanager
    def open(
        self, params: TreeParams, schedule: Schedule, fold: Fold | None, grown: Forest | None
    ) -> Iterator[Run]:
        if schedule.linear_tree:
            raise ValueError("A cluster cannot fit linear leaves. Set linear_tree=False.")
        rows, has_vectors = self._rows, schedule.has_vector_leaves(self._rows.loss.n_outputs)
        growing = self._binned.keep(GrowingRows, params, fold, has_vectors)
        weighting = (fold and fold.kept) or rows.weighting
        setup = Setup(params, *self._binning, rows.loss, weighting, self._cache_bytes, has_vectors)
        with ClusterGrower(growing, rows.parts, setup, grown) as grower:
            held = fold and fold.held
            yield Run(grower, grower, ClusterScores(growing, held) if held else None)


def _read_target(part: Part, output: int) -> GroupedValues:
    rows = part.targets().rows
    y, weights = rows.y[output % len(rows.y)], part.loss.leaf_weights(rows, output)
    return GroupedValues(y, np.zeros(part.n_rows, np.int32), weights)
