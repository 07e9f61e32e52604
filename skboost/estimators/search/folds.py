"""The scores of some families of candidates on one fold.

Each family is a `GridSearchCV` of its own, so scikit-learn does all indexing, routing and scoring.
Only the fits are cut short, by what they share.
"""

import contextlib
import itertools
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from sklearn import get_config
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from skboost.estimators.base import BaseBooster
from skboost.estimators.search.candidates import Family
from skboost.fitting.search_cache import BinCache, SearchCache


class Scores(NamedTuple):
    """How a family did on a fold.

    Attributes
    ----------
    fold : int
    family : Family
    results : dict or ValueError
        The ``cv_results_``, or the error if there are none, as when every fit failed.
    scorer : callable, dict or None
        The ``scorer_``.
    notices : list of (str, type)
        The warnings, for the main process to issue.
    """

    fold: int
    family: Family
    results: dict[str, Any] | ValueError
    scorer: Any
    notices: list[tuple[str, type[Warning]]]


@dataclass(frozen=True)
class OneFold:
    """A splitter with one fold of another. It accepts the metadata that the other does."""

    splitter: Any
    index: int
    rows: tuple[Any, Any]

    def __sklearn_clone__(self) -> "OneFold":
        return self

    def split(self, X: Any, y: Any = None, **metadata: Any) -> Iterator[tuple[Any, Any]]:
        yield self.rows

    def get_n_splits(self, X: Any = None, y: Any = None, **metadata: Any) -> int:
        return 1

    def get_metadata_routing(self) -> Any:
        return get_routing_for_object(self.splitter)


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


@dataclass(frozen=True, kw_only=True, eq=False)
class Evaluation:
    """What is the same for all folds and candidates.

    Attributes
    ----------
    estimator : estimator
    X, y, metadata
        The arguments of the search's `fit`.
    options : dict
        Parameters of `GridSearchCV`.
    """

    estimator: Any
    X: Any
    y: Any
    metadata: dict[str, Any]
    options: dict[str, Any]

    def run(self, fold: OneFold, families: list[Family]) -> Iterator[Scores]:
        """Score families that agree on the earlier steps of a pipeline."""
        memory = StepMemory()
        with contextlib.closing(BinCache()) as bins:
            for family in families:
                estimator = clone(self.estimator).set_params(**clone(family.params, safe=False))
                metadata = self.metadata | _share(estimator, memory, bins)
                yield self._score(estimator, metadata, fold, family)

    def run_all(self, fold: OneFold, families: list[Family]) -> list[Scores]:
        """Do `run` in a worker."""
        return list(self.run(fold, families))

    def _score(
        self, estimator: Any, metadata: dict[str, Any], fold: OneFold, family: Family
    ) -> Scores:
        grid: Any = family.grid or [{}] * len(family.indices)
        search = GridSearchCV(estimator, grid, cv=fold, refit=False, **self.options)
        with warnings.catch_warnings(record=True) as caught:
            # The search gives this warning once itself, for the mean scores.
            warnings.filterwarnings("ignore", "One or more of the .* scores are non-finite")
            try:
                results = search.fit(self.X, self.y, **metadata).cv_results_
            except ValueError as error:
                if search.error_score == "raise":
                    raise
                results = error
        notices = [(str(each.message), each.category) for each in caught]
        return Scores(fold.index, family, results, getattr(search, "scorer_", None), notices)


def _share(estimator: Any, memory: StepMemory, bins: BinCache) -> dict[str, Any]:
    """Set up a clone to reuse work, and return the further arguments for its `fit`."""
    is_pipeline = isinstance(estimator, Pipeline)
    step, booster = estimator.steps[-1] if is_pipeline else (None, estimator)
    # Another kind of estimator might write to the rows that it gets.
    if not (isinstance(booster, BaseBooster) and has_fit_parameter(booster, "search_cache")):
        return {}
    if booster.verbosity == 1:
        booster.verbosity = 0  # The search has a bar of its own.
    if not is_pipeline:
        name = "search_cache"
    else:
        # With routing this is an alias, so that a booster in an earlier step does not get it.
        name = "last_step_cache" if _routes() else f"{step}__search_cache"
        estimator.memory = estimator.memory or memory
    if _routes():
        booster.set_fit_request(search_cache=name if is_pipeline else True)
    return {name: SearchCache(bins)}


def _routes() -> bool:
    return get_config()["enable_metadata_routing"]
