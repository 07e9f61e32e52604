"""Showing a fit's progress: a bar for a person who is waiting, or lines when asked for."""

import contextlib
import functools
import multiprocessing
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from skboost.boosting.callbacks import Callback, Progress
from skboost.boosting.monitor import Monitor
from skboost.boosting.validation import ValidationSet
from skboost.inputs.messages import column_label
from skboost.metrics import Metric

_QUIET_SECONDS = 2.0
# Scoring the training rows, for the bar alone, may take this share of the time.
_SCORING_SHARE = 0.02


@contextlib.contextmanager
def make_display(
    verbose: bool | int | None,
    verbosity: int,
    monitor: Monitor,
    watch_training: Callable[[], ValidationSet],
    metric: Metric,
) -> Iterator[list[Callback]]:
    """Provide the callbacks that show a fit, and tidy up after it.

    Parameters
    ----------
    verbose : bool, int or None
        As in `fit`.
    verbosity : int
        As on the estimator.
    monitor : Monitor
        The fit's record.
    watch_training : callable
        Returns the training rows as a validation set. It is called only if they must be scored.
    metric : Metric
        What to show of the training rows if there are no validation sets.

    Yields
    ------
    list of callable
        One callback, or none.
    """
    scores = _Scores(monitor, watch_training, metric)
    if prints_lines(verbose, verbosity):
        yield [_Lines(int(verbose or 1), monitor.n_rounds, scores)]
    elif verbose is None and verbosity == 1 and not is_in_worker():
        with contextlib.closing(_Bar(scores)) as bar:
            yield [bar]
    else:
        yield []


def prints_lines(verbose: bool | int | None, verbosity: int) -> bool:
    """Say whether a fit logs its rounds."""
    return bool(verbose) or (verbose is None and verbosity > 1)


def print_members(members: Sequence[tuple[float, dict[str, Any]]]) -> None:
    """Say what a blend consists of, given each member's weight and "auto" values."""
    for weight, values in members:
        shown = {
            name: value for name, value in values.items() if name not in ("n_estimators", "blend")
        }
        print(f"Member of weight {weight:.2f}:", ", ".join(f"{k}={v}" for k, v in shown.items()))


def print_noise_columns(columns: Sequence[int], names: tuple[str, ...] | None) -> None:
    """Log the columns that a fit leaves out."""
    for column in columns:
        print(
            f"{column_label(names, column)} is left out: neither its means nor splits on it "
            "helped on held-out rows. To keep it, set target_statistics=False.",
            flush=True,
        )


def is_in_worker() -> bool:
    """Say whether other fits may share the screen with this one."""
    is_main_thread = threading.current_thread() is threading.main_thread()
    return multiprocessing.parent_process() is not None or not is_main_thread


class _Scores:
    """Formats a recent round's scores: the validation sets', or else the training rows'."""

    def __init__(
        self, monitor: Monitor, watch_training: Callable[[], ValidationSet], metric: Metric
    ) -> None:
        self._monitor = monitor
        self._watch_training, self._metric = functools.cache(watch_training), metric
        self._n_added = monitor.n_rounds

    def __call__(self, index: int) -> list[str]:
        monitor = self._monitor
        scores = {
            f"{name}-{metric_name}": log[index]
            for name, logs in monitor.history.items()
            for metric_name, log in logs.items()
        }
        if not scores and monitor.keeps_trees:
            scores[f"train-{self._metric.name}"] = self._score_training(index)
        return [f"{name}:{score:.6g}" for name, score in scores.items()]

    def _score_training(self, index: int) -> float:
        rows = self._watch_training()
        for earlier in range(self._n_added, index):
            self._monitor.feed(rows, earlier)
        self._n_added = index + 1
        return self._monitor.score_rounds(rows, [self._metric], range(index, index + 1))[0][0]


class _Lines:
    """Prints the scores of every so many rounds."""

    def __init__(self, period: int, first_round: int, scores: _Scores) -> None:
        self._period, self._next, self._scores = period, first_round, scores

    def __call__(self, progress: Progress) -> None:
        for index in range(self._next, progress.iteration + 1):
            if index % self._period == 0 or index == progress.n_rounds - 1:
                print(f"[{index}]", *self._scores(index), sep="\t", flush=True)
        self._next = progress.iteration + 1


class _Bar:
    """A bar, where tqdm finds a terminal or a notebook. A short fit never imports tqdm."""

    def __init__(self, scores: _Scores) -> None:
        self._scores = scores
        self._bar: Any = None
        self._due: float | None = None

    def __call__(self, progress: Progress) -> None:
        now = time.monotonic()
        # Counted from the first stretch's end, since that one may include compiling.
        self._due = self._due or now + _QUIET_SECONDS
        if now >= self._due and self._bar is None:
            # Without ipywidgets, tqdm warns and falls back on its text bar.
            with warnings.catch_warnings(action="ignore"):
                from tqdm.auto import tqdm
            rounds = {"total": progress.n_rounds, "initial": progress.iteration, "unit": "round"}
            self._bar, now = tqdm(leave=False, disable=None, **rounds), time.monotonic()
        if self._bar is None or self._bar.disable:
            return
        self._bar.update(progress.iteration + 1 - self._bar.n)
        if now >= self._due:
            self._bar.set_postfix_str("".join(self._scores(progress.iteration)[-1:]))
            self._due = now + max(self._bar.mininterval, (time.monotonic() - now) / _SCORING_SHARE)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
