"""Rows that are scored after every round."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

import numpy as np

from skboost.backend import Margins, Targets
from skboost.boosting.margins import HostMargins
from skboost.inputs import Table
from skboost.metrics import MeanMetric, Metric
from skboost.model.predict import add_round
from skboost.model.tree import Tree
from skboost.runtime.compiling.compile import Array


class ValidationSet(ABC):
    """Some rows and their margins, wherever they live.

    Attributes
    ----------
    walks_trees : bool
        False for training rows, whose margins the run keeps anyway.
    """

    walks_trees = True

    @abstractmethod
    def add_round(self, trees: Sequence[Tree]) -> None:
        """Add checked trees to the margins: one for each output, or one of vectors.

        A round of several layers, as in a blend, takes a call for each.
        """

    @abstractmethod
    def score(self, metrics: Sequence[Metric]) -> list[float]:
        """Score the rows by each metric."""

    def score_rounds(
        self,
        rounds: Iterable[Iterable[Sequence[Tree]]],
        margins: Sequence[Array],
        metrics: Sequence[Metric],
    ) -> list[list[float]]:
        """Add the layers of some rounds, and return each metric's score after each round.

        `margins` are the training rows' after each, if several were grown at once.
        """
        scores = []
        for layers in rounds:
            for trees in layers:
                self.add_round(trees)
            scores.append(self.score(metrics))
        return list(map(list, zip(*scores, strict=True)))


class HostValidation(ValidationSet):
    """Rows in host memory.

    Parameters
    ----------
    table : Table
        Encoded like the training rows.
    targets : Targets
        With the margins before the fit's first round.
    n_threads : int

    Attributes
    ----------
    targets : Targets
    margins : ndarray of shape (n_rows, n_outputs)
    """

    def __init__(self, table: Table, targets: Targets, n_threads: int = 1) -> None:
        self._table, self.targets, self._n_threads = table, targets, n_threads
        self.margins = np.zeros((targets.n_rows, targets.loss.n_outputs))
        if targets.initial_margins is not None:
            self.margins[:] = targets.initial_margins

    def add_round(self, trees: Sequence[Tree]) -> None:
        table = self._table
        add_round(trees, table.X, self.margins, table.absent_is_missing, self._n_threads)

    def score(self, metrics: Sequence[Metric]) -> list[float]:
        predictions = self.targets.loss.predict(self.margins, self._n_threads)
        return [
            metric.score(self.targets.rows, self.margins if metric.takes_margins else predictions)
            for metric in metrics
        ]


class TrainingValidation(ValidationSet):
    """The training rows themselves, whose margins the run already keeps.

    Parameters
    ----------
    margins : Margins
    held_out : Targets, optional
        To score only the rows that a fold holds out: `Part.held_out`.
    """

    walks_trees = False

    def __init__(self, margins: Margins, held_out: Targets | None = None) -> None:
        self.margins, self.held_out = margins, held_out

    def add_round(self, trees: Sequence[Tree]) -> None:
        pass

    def score(self, metrics: Sequence[Metric]) -> list[float]:
        if self.held_out is None:
            return [self.margins.score(metric) for metric in metrics]
        return [self.margins.score_rows(metric, self.held_out) for metric in metrics]

    def score_rounds(
        self,
        rounds: Iterable[Iterable[Sequence[Tree]]],
        margins: Sequence[Array],
        metrics: Sequence[Metric],
    ) -> list[list[float]]:
        if not margins:
            return [[score] for score in self.score(metrics)]
        targets, combined = self.held_out, self._combine(margins)
        if targets is None:
            assert isinstance(self.margins, HostMargins)
            targets = self.margins.targets
        return [
            targets.score_each(metric, combined)
            if isinstance(metric, MeanMetric)
            else [targets.score(metric, each) for each in combined]
            for metric in metrics
        ]

    def _combine(self, margins: Sequence[Array]) -> Array:
        return margins[0]


class BlendValidation(TrainingValidation):
    """The rows that a fold holds out, under a weighted sum of several members' margins."""

    held_out: Targets

    def __init__(self, members: Sequence[tuple[float, Margins]], held_out: Targets) -> None:
        super().__init__(members[0][1], held_out)
        self._weights, self._members = zip(*members, strict=True)

    def score(self, metrics: Sequence[Metric]) -> list[float]:
        blended = self._combine([margins.to_host() for margins in self._members])
        return [self.held_out.score(metric, blended) for metric in metrics]

    def _combine(self, margins: Sequence[Array]) -> Array:
        return np.asarray(sum(map(np.multiply, self._weights, margins)))
