"""The record of a fit: its trees, their scores, and whether to stop early."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from skboost.boosting.validation import ValidationSet
from skboost.metrics import Metric
from skboost.model.forest import Forest
from skboost.model.tree import Tree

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
    best_loss : float
        `best_score` with the sign that makes less better; infinite if there is none.
    """

    forest: Forest
    best_iteration: int | None
    best_score: float | None
    evals_result: History
    best_loss: float = math.inf


class Monitor:
    """Collects a fit's rounds and scores them. The last metric on the last set decides stopping.

    Parameters
    ----------
    start : Forest
        The model to continue: for a fresh fit, an intercept and no trees.
    validation_sets : sequence of ValidationSet
        With the margins of `start`.
    metrics : sequence of Metric
    patience : int
        Stop after this many rounds without a better score; 0 for never.
    history : dict, optional
        The `evals_result` of `start`. Earlier rounds that it does not cover are logged as NaN.
    """

    def __init__(
        self,
        start: Forest,
        validation_sets: Sequence[ValidationSet] = (),
        metrics: Sequence[Metric] = (),
        patience: int = 0,
        history: Mapping[str, Mapping[str, Sequence[float]]] | None = None,
    ) -> None:
        if patience and not (validation_sets and metrics):
            raise ValueError("Early stopping needs a validation set and a metric.")
        self.start = start
        self.n_rounds = start.n_rounds
        self.best_iteration: int | None = None
        self.best_score: float | None = None
        self._trees: list[Tree] = []
        self._metrics, self._patience = metrics, patience
        self._sets = {f"validation_{index}": rows for index, rows in enumerate(validation_sets)}
        self.history: History = {
            name: {
                metric.name: _pad((history or {}).get(name, {}).get(metric.name, ()), self.n_rounds)
                for metric in metrics
            }
            for name in self._sets
        }
        if patience and self.n_rounds:
            # The earlier fit's rounds are kept whatever happens, so theirs is the score to beat.
            self._consider(*validation_sets[-1].score(metrics[-1:]))

    def add_round(self, trees: Sequence[Tree]) -> None:
        """Record and score a round's trees."""
        self._trees += trees
        self.n_rounds += 1
        for name, rows in self._sets.items():
            rows.add_round(trees)
            scores = rows.score(self._metrics)
            for log, score in zip(self.history[name].values(), scores, strict=True):
                log.append(float(score))
        if self._patience:
            self._consider(scores[-1])

    @property
    def has_stalled(self) -> bool:
        """Whether early stopping ends the fit."""
        best = self.best_iteration
        return best is not None and self.n_rounds - 1 - best >= self._patience

    def trees(self, round_index: int) -> list[Tree]:
        """Return the trees of one of this fit's own rounds."""
        first = (round_index - self.start.n_rounds) * self.start.n_outputs
        return self._trees[first : first + self.start.n_outputs]

    def forest(self, n_rounds: int | None = None) -> Forest:
        """Return the rounds so far, or the first `n_rounds` of them."""
        n_new = (self.n_rounds if n_rounds is None else n_rounds) - self.start.n_rounds
        return self.start.extend(self._trees[: n_new * self.start.n_outputs])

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
            best_loss=math.inf if self.best_score is None else self._rank(self.best_score),
        )

    def _consider(self, score: float) -> None:
        if self.best_score is None or self._rank(score) < self._rank(self.best_score):
            self.best_iteration, self.best_score = self.n_rounds - 1, float(score)

    def _rank(self, score: float) -> float:
        if math.isnan(score):
            return math.inf
        return -score if self._metrics[-1].greater_is_better else score


def _pad(scores: Sequence[float], n_rounds: int) -> list[float]:
    return [*scores[:n_rounds], *[math.nan] * (n_rounds - len(scores))]
