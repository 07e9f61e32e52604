"""The boosting loop."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from skboost.backend import Grower, GrownTree, Margins, Sample, Tree, TreeMethodError
from skboost.boosting.callbacks import Callback, Progress
from skboost.boosting.margins import HostMargins
from skboost.boosting.monitor import Monitor, Outcome
from skboost.boosting.sampling import Sampler
from skboost.model.check import check_tree
from skboost.runtime.compile import Array


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """How long to boost, how fast and on which samples.

    Attributes
    ----------
    n_rounds : int
        The total, which includes the rounds of an earlier fit.
    learning_rate, subsample, colsample_bytree : float
        As on the estimator.
    seed : int
        From 0 to 2^63 - 1.
    """

    n_rounds: int
    learning_rate: float
    subsample: float = 1.0
    colsample_bytree: float = 1.0
    seed: int = 0


class Translation(Protocol):
    """Stands between the user's columns and a table that the grower has in their place."""

    n_categories: Array

    def adapt_sample(self, sample: Sample) -> Sample:
        """Turn a sample of the user's columns into one of the grower's."""

    def restore(self, tree: Tree) -> Tree:
        """Turn a tree of the grower's columns into one of the user's."""


def boost(
    grower: Grower,
    margins: Margins,
    monitor: Monitor,
    schedule: Schedule,
    *,
    translation: Translation | None = None,
    callbacks: Sequence[Callback] = (),
    make_estimator: Callable[[Outcome], Any] | None = None,
) -> None:
    """Add rounds to a model until the schedule, early stopping or a callback ends the fit.

    The loop never touches a row, so the rows may live anywhere.

    Parameters
    ----------
    grower : Grower
        Grows trees from the gradients that `margins` returns. The caller closes it.
    margins : Margins
        The training rows' margins under ``monitor.start``.
    monitor : Monitor
        The model to continue, and the validation sets. It collects the new rounds.
    schedule : Schedule
    translation : Translation, optional
        If the grower has other columns than the model.
    callbacks : sequence of callable
    make_estimator : callable, optional
        Turns an `Outcome` into the fitted estimator that `Progress.estimator` returns.
    """
    start = monitor.start
    n_categories = (translation or start.schema).n_categories
    sampler = Sampler(schedule.seed, start.n_features, schedule.colsample_bytree)
    progress = Progress(monitor, schedule.n_rounds, schedule.learning_rate, make_estimator)
    preparations = [each.before_round for each in callbacks if hasattr(each, "before_round")]
    for index in range(start.n_rounds, schedule.n_rounds):
        progress.iteration = index
        for prepare in preparations:
            prepare(progress)

        gradients = margins.compute_gradients(index, schedule.subsample, sampler.rows_key(index))
        samples = sampler.samples(index, start.n_outputs)
        if translation is not None:
            samples = list(map(translation.adapt_sample, samples))
        grown = grower.grow_round(gradients, samples)
        _check_round(grown, start.n_outputs, n_categories, grower, index)
        rate = progress.learning_rate
        trees = [margins.add_tree(output, each, rate) for output, each in enumerate(grown)]
        if type(margins) is not HostMargins:
            _check_stored_trees(trees, n_categories, margins, index)
        monitor.add_round(trees if translation is None else list(map(translation.restore, trees)))

        answers = [callback(progress) for callback in callbacks]
        # Not any truthy answer: a lambda that writes to a file returns a count.
        if monitor.has_stalled or any(each is True or each is np.True_ for each in answers):
            break


def _check_round(
    grown: Sequence[GrownTree], n_outputs: int, n_categories: Array, grower: Grower, index: int
) -> None:
    """Compiled code is about to walk these trees, and it checks no index."""
    try:
        if not isinstance(grown, list | tuple) or len(grown) != n_outputs:
            raise ValueError(f"Expected a list with a tree for each of {n_outputs} outputs.")
        for each in grown:
            if not isinstance(each, GrownTree):
                raise ValueError(f"Expected a GrownTree, not a {type(each).__name__}.")
            check_tree(each.tree, n_categories)
    except ValueError as error:
        raise TreeMethodError(
            f"In round {index}, {type(grower).__name__} returned an invalid tree. {error}"
        ) from None


def _check_stored_trees(
    trees: Sequence[Tree], n_categories: Array, margins: Margins, index: int
) -> None:
    """A plugin's margins make the trees that validation sets walk, and may have changed them."""
    try:
        for tree in trees:
            check_tree(tree, n_categories)
    except ValueError as error:
        raise TreeMethodError(
            f"In round {index}, {type(margins).__name__}.add_tree returned an invalid tree. {error}"
        ) from None
