"""The record of a fit: its trees, their scores, and whether to stop early."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from skboost.boosting.rounds import GrowingForest, Stretch
from skboost.boosting.validation import ValidationSet
from skboost.metrics import Metric
from skboost.model.forest import Forest
from skboost.runtime.compiling.compile import Array

History: TypeAlias = dict[str, dict[str, list[float]]]


@dataclass(frozen=True, kw_only=True, eq=False)
class Outcome:
    """What a fit yields.

    Attributes
    ----------
    forest : Forest
        With early stopping, it ends at the best round.
    best_iteration, best_score : int and float, or None without early stopping
    evals_result : dict
        For each validation set and each metric, every round's score.
    """

    forest: Forest
    best_iteration: int | None
    best_score: float | None
    evals_result: History


class Stopping(NamedTuple):
    """When to stop early.

    Attributes
    ----------
    rows : ValidationSet
    metric : Metric
        Neither need be among those that are logged.
    patience : int
        Stop after this many rounds without a better score.
    least_rounds : int
        No shorter model counts as the best.
    least_gain : float
        By how much a score must improve on the best.
    least_share : float
        The same, as a share of the best score, or of all that the fit has gained if that is less.
    """

    rows: ValidationSet
    metric: Metric
    patience: int
    least_rounds: int = 0
    least_gain: float = 0.0
    least_share: float = 0.0


class Monitor:
    """Collects a fit's rounds, logs their scores, and says when to stop.

    Parameters
    ----------
    start : Forest
        The model to continue: for a fresh fit, an intercept and no trees.
    validation_sets : sequence of ValidationSet
        With the margins of `start`.
    metrics : sequence of Metric
    stopping : Stopping, optional
    history : dict, optional
        The `evals_result` of `start`. Earlier rounds that it does not cover are logged as NaN.
    keeps_trees : bool
        False if only the scores are wanted. Trees are then kept only for rows that walk them.

    Attributes
    ----------
    losses : list of float
        The scores of `stopping`, signed so that less is better: of `start`, then of each round.
    """

    def __init__(
        self,
        start: Forest,
        validation_sets: Sequence[ValidationSet] = (),
        metrics: Sequence[Metric] = (),
        stopping: Stopping | None = None,
        history: Mapping[str, Mapping[str, Sequence[float]]] | None = None,
        *,
        keeps_trees: bool = True,
    ) -> None:
        self.start = start
        self.n_rounds = start.n_rounds
        self.best_iteration: int | None = None
        self.best_score: float | None = None
        self.losses: list[float] = []
        self._best_loss = math.inf
        self._forest = GrowingForest(start)
        self.metrics, self._stopping = metrics, stopping
        self._sets = {f"validation_{index}": rows for index, rows in enumerate(validation_sets)}
        watched = [*validation_sets, *([stopping.rows] if stopping else [])]
        self.keeps_trees = keeps_trees or any(rows.walks_trees for rows in watched)
        self._stretch_start, self._stretch_margins = self.n_rounds, list[Array]()
        self.history: History = {
            name: {
                metric.name: _pad((history or {}).get(name, {}).get(metric.name, ()), self.n_rounds)
                for metric in metrics
            }
            for name in self._sets
        }
        if stopping is not None:
            # A warm start always keeps the earlier rounds, so new ones must beat their score.
            is_logged = stopping.rows in validation_sets and self.n_rounds
            scores = stopping.rows.score(
                self._add_stopping_metric(metrics[-1:] if is_logged else ())
            )
            self._track_best(stopping, self.n_rounds, scores[-1], scores[0])

    def add_stretch(self, stretch: Stretch) -> None:
        """Record and score some rounds."""
        for new in stretch.rounds if self.keeps_trees else ():
            self._forest.append(new)
        self._stretch_start, self._stretch_margins = self.n_rounds, stretch.margins
        indices = range(self.n_rounds, self.n_rounds + stretch.n_rounds)
        self.n_rounds, stopping, shown = indices.stop, self._stopping, None
        for name, rows in self._sets.items():
            stops = stopping is not None and rows is stopping.rows
            metrics = self._add_stopping_metric(self.metrics) if stops else self.metrics
            scores = self.score_rounds(rows, metrics, indices)
            for log, own in zip(self.history[name].values(), scores, strict=False):
                log += map(float, own)
            if stops:
                decisive, shown = scores[-1], scores[len(self.metrics) - 1]
        if stopping is not None:
            if shown is None:
                decisive = shown = self.score_rounds(stopping.rows, [stopping.metric], indices)[0]
            for index, score, logged in zip(indices, decisive, shown, strict=True):
                self._track_best(stopping, index + 1, score, logged)
                if self._has_stalled_by(index + 1):
                    break

    def score_rounds(
        self, rows: ValidationSet, metrics: Sequence[Metric], indices: range
    ) -> list[list[float]]:
        """Add rounds of the last stretch to some rows, and return each metric's score of each."""
        own = slice(indices.start - self._stretch_start, indices.stop - self._stretch_start)
        margins = [each[own] for each in self._stretch_margins]
        return rows.score_rounds(map(self._forest.additions, indices), margins, metrics)

    @property
    def has_stalled(self) -> bool:
        """Whether early stopping ends the fit."""
        return self._has_stalled_by(self.n_rounds)

    def _has_stalled_by(self, n_rounds: int) -> bool:
        if self._stopping is None or self.best_iteration is None:
            return False
        return n_rounds - 1 - self.best_iteration >= self._stopping.patience

    def count_certain_rounds(self, n_total: int) -> int:
        """Return how many more of so many rounds will run, whatever their scores."""
        if self._stopping is None:
            return n_total - self.n_rounds
        best = self.n_rounds if self.best_iteration is None else self.best_iteration
        return min(best + 1 + self._stopping.patience, n_total) - self.n_rounds

    def feed(self, rows: ValidationSet, round_index: int) -> None:
        """Add one of this fit's own rounds to the margins of some rows."""
        for trees in self._forest.additions(round_index):
            rows.add_round(trees)

    def forest(self, n_rounds: int | None = None) -> Forest:
        """Return the model so far, or as it was after `n_rounds`."""
        return self._forest.freeze(self.n_rounds if n_rounds is None else n_rounds)

    def outcome(self) -> Outcome:
        """Return what the fit yields if it ends now."""
        return Outcome(
            forest=self.forest(None if self.best_iteration is None else self.best_iteration + 1),
            best_iteration=self.best_iteration,
            best_score=self.best_score,
            evals_result={
                name: {metric: list(log) for metric, log in logs.items()}
                for name, logs in self.history.items()
            },
        )

    def _add_stopping_metric(self, metrics: Sequence[Metric]) -> Sequence[Metric]:
        assert self._stopping is not None
        metric = self._stopping.metric
        return metrics if metrics and metrics[-1] is metric else [*metrics, metric]

    def _track_best(self, stopping: Stopping, n_rounds: int, score: float, logged: float) -> None:
        """Note the score of the model of `n_rounds`. `logged` is what `best_score` would report."""
        loss = -score if stopping.metric.greater_is_better else score
        self.losses.append(math.inf if math.isnan(loss) else loss)
        best, least_gain = self._best_loss, stopping.least_gain
        if stopping.least_share and math.isfinite(best):
            least_gain += stopping.least_share * min(abs(best), max(self.losses[0] - best, 0))
        is_better = self.best_score is None or loss < best - least_gain
        if is_better and n_rounds >= max(stopping.least_rounds, 1):
            self.best_iteration, self._best_loss = n_rounds - 1, self.losses[-1]
            self.best_score = float(logged)


def _pad(scores: Sequence[float], n_rounds: int) -> list[float]:
    return [*scores[:n_rounds], *[math.nan] * (n_rounds - len(scores))]
