"""What the fits of one fold of a search need to do only once."""

import contextlib
import dataclasses
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from skboost.backend import Grower, TrainingData, TreeMethod, TreeParams
from skboost.boosting.capabilities import require_capabilities
from skboost.datasets.contract import Dataset, PreparedRows
from skboost.datasets.host import HostDataset, HostPreparedRows
from skboost.parameters.declaration import Parameters
from skboost.runtime.compiling.compile import Array
from skboost.storage.state import FitState


class BinCache:
    """Keeps the table that was binned last, and lends it to fits that would bin the same."""

    def __init__(self) -> None:
        self._kept: tuple[object, TrainingData, Grower] | None = None

    @contextlib.contextmanager
    def prepare(
        self, rows: Dataset, method: TreeMethod, params: TreeParams, n_categories: Array
    ) -> Iterator[PreparedRows]:
        """Do what `Dataset.prepare` does. Only a table in memory is kept."""
        if not isinstance(rows, HostDataset):
            with rows.prepare(method, params, n_categories) as prepared:
                yield prepared
            return
        data = rows.part.training_data(n_categories)
        require_capabilities(method, data, params)
        lend = partial(self._lend, method, data)
        with lend(params) as grower:
            yield HostPreparedRows(rows.part, len(n_categories), lend, params, grower)

    def close(self) -> None:
        """Free the table."""
        if self._kept is not None:
            self._kept[2].close()
            self._kept = None

    def _lend(self, method: TreeMethod, data: TrainingData, params: TreeParams) -> Grower:
        options = repr(method.get_params())
        key = type(method), options, params.max_bin, params.n_threads, params.device
        if self._kept is None or self._kept[0] != key or not _is_same_table(self._kept[1], data):
            self.close()
            self._kept = key, data, method.prepare(data, params)
        grower = self._kept[2]
        if (lent := grower.for_params(params)) is not None:
            return lent
        self._kept = None
        return grower


class SearchCache:
    """Serves fits that differ in `n_estimators` alone, from the longest. That must come first."""

    def __init__(self, bins: BinCache) -> None:
        self.bins = bins
        self._longest: FitState | None = None

    def find(self, settings: Parameters) -> FitState | None:
        """Return the fit with these settings, if it is the start of the one that was kept."""
        n_rounds, longest = _count_independent_rounds(settings), self._longest
        if n_rounds is None or longest is None or n_rounds > longest.forest.n_rounds:
            return None
        return _cut(longest, n_rounds)

    def keep(self, settings: Parameters, state: FitState) -> None:
        """Remember a fit, if shorter ones can be cut from it."""
        if _count_independent_rounds(settings) is not None:
            self._longest = state


def _count_independent_rounds(settings: Parameters) -> int | None:
    """Return the number of rounds, if the model is sure to be the start of any longer one."""
    if isinstance(settings.n_estimators, str) or settings.booster != "gbtree":
        return None
    if settings.callbacks or settings.early_stopping_rounds or getattr(settings, "coverage", None):
        return None
    return int(settings.n_estimators)


def _cut(state: FitState, n_rounds: int) -> FitState:
    return dataclasses.replace(
        state,
        forest=state.forest[:n_rounds],
        chosen=state.chosen | {"n_estimators": n_rounds},
        evals_result={
            rows: {metric: log[:n_rounds] for metric, log in logs.items()}
            for rows, logs in state.evals_result.items()
        },
    )


def _is_same_table(first: TrainingData, second: TrainingData) -> bool:
    """Compare the values: many parameters, such as the seed of target statistics, change them."""
    if type(first.X) is not type(second.X) or first.absent_is_missing != second.absent_is_missing:
        return False
    if not (isinstance(first.X, np.ndarray) or sparse.issparse(first.X)):
        return False
    return all(map(_has_same_bits, _list_arrays(first), _list_arrays(second)))


def _list_arrays(data: TrainingData) -> list[Any]:
    X = data.X
    arrays = [X] if isinstance(X, np.ndarray) else [X.indptr, X.indices, X.data]
    return [data.n_categories, np.empty(0) if data.weights is None else data.weights, *arrays]


def _has_same_bits(first: Any, second: Any) -> bool:
    bits = f"u{first.itemsize}"
    return first.dtype == second.dtype and np.array_equal(first.view(bits), second.view(bits))
