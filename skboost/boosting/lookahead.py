"""Growing a small table's rounds ahead of the loop, many in one compiled call."""

from collections import deque
from typing import Self

import numpy as np

from skboost.backend import CompiledGrower, Grower, Margins, Sample, Tree
from skboost.backend.growth.stretch import Course, has_compiled_gradients
from skboost.boosting.margins import HostMargins
from skboost.boosting.schedule import Schedule
from skboost.runtime.compile import Array

# The margins of every round of a stretch are kept.
_MOST_MARGINS = 2**19


class Lookahead:
    """Hands out the rounds of a stretch in turn, so that the loop cannot tell them from others.

    Attributes
    ----------
    most_rounds : int
        The most samples for `run`.
    """

    def __init__(self, grower: CompiledGrower, margins: HostMargins, subsample: float) -> None:
        self._grower, self._margins, self._subsample = grower, margins, subsample
        self.most_rounds = min(grower.longest_stretch, _MOST_MARGINS // grower.n_rows)
        self._waiting: deque[tuple[Tree, Array]] = deque()
        self._history = np.empty((0, grower.n_rows))

    @classmethod
    def of(cls, grower: Grower, margins: Margins, schedule: Schedule) -> Self | None:
        """Return None unless a round is one plain tree, and no subclass may expect to see it."""
        if type(grower) is not CompiledGrower or type(margins) is not HostMargins:
            return None
        if schedule.dropout or schedule.samples_by_gradient or schedule.num_parallel_tree > 1:
            return None
        is_fit = has_compiled_gradients(margins.targets.loss) and grower.longest_stretch > 1
        return cls(grower, margins, schedule.subsample) if is_fit else None

    def __len__(self) -> int:
        return len(self._waiting)

    def run(self, learning_rate: float, samples: list[Sample], row_keys: list[int]) -> None:
        """Grow a round for each sample, or for the first few, from the margins as they are."""
        if len(self._history) <= len(samples):
            self._history = np.empty((1 + len(samples), self._grower.n_rows))
        history, targets = self._history, self._margins.targets
        history[0] = self._margins.to_host()[:, 0]
        course = Course(targets, history, learning_rate, self._subsample, samples, row_keys)
        self._waiting.extend(zip(self._grower.grow_stretch(course), history[1:], strict=False))

    def take(self) -> Tree:
        """Return the next round's tree, and add it to the margins."""
        tree, margins = self._waiting.popleft()
        self._margins.restart(margins)
        return tree
