"""Growing a small table's rounds ahead of the loop, many in one compiled call."""

from collections.abc import Sequence
from time import perf_counter
from typing import Self

import numpy as np

from skboost.backend import CompiledGrower, Grower, Margins, Sample, Targets, Tree
from skboost.backend.growth.stretch import Course
from skboost.boosting.margins import HostMargins
from skboost.boosting.schedule import Schedule
from skboost.boosting.validation import TrainingValidation
from skboost.boosting.vector_leaves import VectorMargins
from skboost.metrics import MeanMetric, Metric

# The margins of every round of a stretch are kept.
_MOST_MARGINS = 2**19
# Ctrl-C waits for a stretch to end. A short one shows how many rounds fit in this time.
_SECONDS, _FIRST_ROUNDS = 0.1, 4


class Lookahead:
    """Hands out the rounds of a stretch in turn, so that the loop cannot tell them from others.

    Attributes
    ----------
    margins : HostMargins
    trees_per_round : int
    most_rounds : int
        The most to ask of the next `run`. No model depends on it.
    """

    def __init__(self, grower: CompiledGrower, margins: HostMargins, subsample: float) -> None:
        self._grower, self.margins, self._subsample = grower, margins, subsample
        self._has_vectors = type(margins) is VectorMargins
        n_outputs = margins.targets.loss.n_outputs
        self.trees_per_round = 1 if self._has_vectors else n_outputs
        self._limit = min(
            grower.longest_stretch(self.trees_per_round),
            _MOST_MARGINS // (grower.n_rows * n_outputs),
        )
        self.most_rounds = min(self._limit, _FIRST_ROUNDS)
        self._history = np.empty((0, n_outputs, grower.n_rows))
        self._rounds: list[list[Tree]] = []
        self._n_taken = 0
        self._scores: dict[tuple[Metric, Targets], list[float]] = {}

    @classmethod
    def of(cls, grower: Grower, margins: Margins, schedule: Schedule) -> Self | None:
        """Return None unless the rounds are plain, and no subclass may expect to see them."""
        if type(grower) is not CompiledGrower or type(margins) not in (HostMargins, VectorMargins):
            return None
        assert isinstance(margins, HostMargins)
        if schedule.dropout or schedule.samples_by_gradient or schedule.num_parallel_tree > 1:
            return None
        if margins.targets.loss.kernel is None:
            return None
        ahead = cls(grower, margins, schedule.subsample)
        return ahead if ahead.most_rounds > 1 else None

    @property
    def is_used_up(self) -> bool:
        """Whether `take` has nothing left."""
        return self._n_taken == len(self._rounds)

    def run(self, learning_rate: float, samples: list[Sample], row_keys: list[int]) -> None:
        """Grow a round for each key, or for the first few, from the margins as they are."""
        if len(self._history) <= len(row_keys):
            self._history = np.empty((1 + len(row_keys), *self._history.shape[1:]))
        self._history[0] = self.margins.to_host().T
        course = Course(
            targets=self.margins.targets,
            margins=self._history,
            has_vectors=self._has_vectors,
            learning_rate=learning_rate,
            subsample=self._subsample,
            samples=samples,
            row_keys=row_keys,
        )
        start = perf_counter()
        self._rounds, self._n_taken, self._scores = self._grower.grow_stretch(course), 0, {}
        n_in_time = _SECONDS * len(self._rounds) / max(perf_counter() - start, 1e-6)
        self.most_rounds = max(1, min(int(n_in_time), self._limit))

    def take(self) -> list[Tree] | None:
        """Add the next round to the margins and return its trees, or None to leave it to others."""
        if self.is_used_up:
            self._rounds, self._n_taken = [], 0
            return None
        self._n_taken += 1
        self.margins.restart(self._history[self._n_taken])
        return self._rounds[self._n_taken - 1]

    def score(self, metric: Metric, targets: Targets) -> float:
        """Do `Margins.score_rows`, if possible for all the rounds of the stretch at once."""
        if not (self._n_taken and isinstance(metric, MeanMetric)):
            return self.margins.score_rows(metric, targets)
        if (metric, targets) not in self._scores:
            margins = self._history[1 : 1 + len(self._rounds)].swapaxes(1, 2)
            self._scores[metric, targets] = targets.score_each(metric, margins)
        return self._scores[metric, targets][self._n_taken - 1]


class LookaheadValidation(TrainingValidation):
    """The rows that a fold holds out, under the margins of a `Lookahead`."""

    held_out: Targets

    def __init__(self, lookahead: Lookahead, held_out: Targets) -> None:
        super().__init__(lookahead.margins, held_out)
        self._lookahead = lookahead

    def score(self, metrics: Sequence[Metric]) -> list[float]:
        return [self._lookahead.score(metric, self.held_out) for metric in metrics]
