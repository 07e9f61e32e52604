"""Callbacks: functions that watch a fit and steer it.

A callback takes a `Progress` after every round, and returns True to stop the fit. If it has a
method ``before_round``, that gets the `Progress` before every round.
"""

import math
import numbers
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from skboost.boosting.monitor import History, Monitor, Outcome
from skboost.metrics import Metric
from skboost.model.forest import Forest

# By default, all checkpoints together may take this many seconds, plus this share of the fit's
# time.
_FREE_SAVING_SECONDS = 0.25
_SAVING_SHARE = 0.1
_DEFAULT_INTERVAL = 100


class Progress:
    """What a callback sees of a running fit. The loop makes it.

    Attributes
    ----------
    iteration : int
        The current round, from 0. A warm start counts on from the earlier fit.
    n_rounds : int
        The number of rounds that the fit aims for.
    """

    __slots__ = (
        "_learning_rate",
        "_make_estimator",
        "_monitor",
        "_saves_repaid",
        "iteration",
        "n_rounds",
    )
    _learning_rate: float

    def __init__(
        self,
        monitor: Monitor,
        n_rounds: int,
        learning_rate: float,
        make_estimator: Callable[[Outcome], Any] | None = None,
    ) -> None:
        self._monitor, self._make_estimator = monitor, make_estimator
        self.iteration, self.n_rounds = monitor.n_rounds, n_rounds
        self.learning_rate = learning_rate
        # The time from which another checkpoint keeps saving within its share of the fit.
        self._saves_repaid = time.monotonic() - _FREE_SAVING_SECONDS / _SAVING_SHARE

    @property
    def learning_rate(self) -> float:
        """The rate of the next round to be grown. Assign to it to change it."""
        return self._learning_rate

    @learning_rate.setter
    def learning_rate(self, rate: float) -> None:
        if not (isinstance(rate, numbers.Real) and 0 <= float(rate) < math.inf):
            raise ValueError(
                f"learning_rate must be a finite number of at least 0, but in round "
                f"{self.iteration} it was set to {rate!r}."
            )
        self._learning_rate = float(rate)

    @property
    def evals_result(self) -> History:
        """For each validation set and each metric, the scores so far."""
        return self._monitor.history

    @property
    def metrics(self) -> tuple[Metric, ...]:
        """The metrics that score the validation sets. Early stopping watches the last."""
        return tuple(self._monitor.metrics)

    @property
    def best_iteration(self) -> int | None:
        """The best round so far, or None without early stopping."""
        return self._monitor.best_iteration

    def model(self) -> Forest:
        """Return all the rounds grown so far."""
        return self._monitor.forest()

    def estimator(self) -> Any:
        """Return a copy of the estimator, fitted as it would be if the fit stopped now."""
        if self._make_estimator is None:
            raise ValueError("This fit has no estimator. Use Progress.model() for its trees.")
        return self._make_estimator(self._monitor.outcome())


Callback: TypeAlias = Callable[[Progress], bool | None]


@dataclass(frozen=True)
class LearningRateScheduler:
    """A callback that sets each round's learning rate.

    Parameters
    ----------
    learning_rates : sequence of float, or callable
        A rate for every round, or a function from the round, counted from 0, to its rate.
    """

    __module__ = "skboost.boosting"

    learning_rates: Sequence[float] | Callable[[int], float]

    def before_round(self, progress: Progress) -> None:
        """Set the rate of the round that is about to be grown."""
        rates = self.learning_rates
        if callable(rates):
            progress.learning_rate = rates(progress.iteration)
        elif len(rates) >= progress.n_rounds:
            progress.learning_rate = rates[progress.iteration]
        else:
            raise ValueError(
                f"LearningRateScheduler has {len(rates)} rates, but the fit has "
                f"{progress.n_rounds} rounds. Give a rate for each, or a function."
            )

    def __call__(self, progress: Progress) -> None:
        pass


@dataclass(frozen=True)
class Checkpoint:
    """A callback that saves the model as it grows, with `save_model`.

    To resume, load the file and fit it with ``warm_start=True``. It goes on saving to that file.

    Parameters
    ----------
    path : str or path
        The file, which each checkpoint replaces atomically.
    interval : int, optional
        The number of rounds between checkpoints. By default 100, but as each one writes the whole
        model, those are skipped that would start while saving has taken over a tenth of the time.
    """

    __module__ = "skboost.boosting"

    path: str | os.PathLike[str]
    interval: int | None = None

    def __post_init__(self) -> None:
        interval = self.interval
        if interval is not None and not (isinstance(interval, numbers.Integral) and interval > 0):
            raise ValueError(f"interval must be a positive integer or None, not {interval!r}.")

    def __call__(self, progress: Progress) -> None:
        n_rounds, start = progress.iteration + 1, time.monotonic()
        if n_rounds % (self.interval or _DEFAULT_INTERVAL):
            return
        if self.interval or start >= progress._saves_repaid:
            progress.estimator().save_model(self.path)
            progress._saves_repaid += (time.monotonic() - start) / _SAVING_SHARE
