"""What the fits of one fold of a search need to do only once."""

import copy
import dataclasses
import functools
import itertools
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from scipy import sparse

from skboost.backend import Grower, TrainingData, TreeMethod, TreeParams
from skboost.parameters.declaration import Parameters
from skboost.parameters.methods import choose_tree_method
from skboost.storage.state import FitState


class StepMemory:
    """A `Pipeline`'s ``memory`` for fits on the same rows, with the same transformers.

    It answers a fit's nth call with the first fit's nth result, and so hashes nothing.
    """

    def __init__(self) -> None:
        self._results: list[Any] = []

    def __sklearn_clone__(self) -> Self:
        return self

    def cache(self, function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
        """Wrap the function by which one fit of the pipeline fits each transformer."""
        steps = itertools.count()

        def recall(*arguments: Any, **keywords: Any) -> Any:
            if (step := next(steps)) == len(self._results):
                self._results.append(function(*arguments, **keywords))
            return self._results[step]

        return recall


class SharedBins:
    """Keeps the table that was binned last, and lends it to fits that would bin the same."""

    def __init__(self) -> None:
        self._kept: tuple[object, TrainingData, Grower] | None = None

    def prepare(self, method: TreeMethod, data: TrainingData, params: TreeParams) -> Grower:
        """Stand in for `TreeMethod.prepare`."""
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

    def close(self) -> None:
        """Free the table."""
        if self._kept is not None:
            self._kept[2].close()
            self._kept = None


class SharedRounds:
    """Serves fits that differ in `n_estimators` alone, from the longest. That must come first."""

    def __init__(self, bins: SharedBins) -> None:
        self._bins = bins
        self._longest: FitState | None = None

    def fit(self, settings: Parameters, train: Callable[[Parameters], FitState]) -> FitState:
        """Return what ``train(settings)`` would. It may change `settings`."""
        n_rounds, longest = _count_independent_rounds(settings), self._longest
        if n_rounds is not None and longest is not None and n_rounds <= longest.forest.n_rounds:
            return _cut(longest, n_rounds)
        method = choose_tree_method(settings.tree_method, settings.device)
        # A copy of the same class keeps the method's name and capabilities, in messages too.
        settings.tree_method = copy.copy(method)
        settings.tree_method.__dict__["prepare"] = functools.partial(self._bins.prepare, method)
        if settings.verbosity == 1:
            settings.verbosity = 0  # The search has a bar of its own.
        state = train(settings)
        if n_rounds is not None:
            self._longest = state
        return state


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
