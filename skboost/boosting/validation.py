"""Rows that are scored after every round."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from skboost.backend import Margins, Targets
from skboost.inputs import Table
from skboost.metrics import Metric
from skboost.model.predict import add_round
from skboost.model.tree import Tree


class ValidationSet(ABC):
    """Some rows and their margins, wherever they live."""

    @abstractmethod
    def add_round(self, trees: Sequence[Tree]) -> None:
        """Add checked trees to the margins: one for each output, or one of vectors.

        A round of several layers, as in a blend, takes a call for each.
        """

    @abstractmethod
    def score(self, metrics: Sequence[Metric]) -> list[float]:
        """Score the rows by each metric."""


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
    """The training rows themselves, whose margins the loop already keeps.

    Parameters
    ----------
    margins : Margins
    held_out : Targets, optional
        To score only the rows that a fold holds out: `Part.held_out`.
    """

    def __init__(self, margins: Margins, held_out: Targets | None = None) -> None:
        self.margins, self.held_out = margins, held_out

    def add_round(self, trees: Sequence[Tree]) -> None:
        pass

    def score(self, metrics: Sequence[Metric]) -> list[float]:
        if self.held_out is None:
            return [self.margins.score(metric) for metric in metrics]
        return [self.margins.score_rows(metric, self.held_out) for metric in metrics]


class BlendValidation(ValidationSet):
    """The rows that a fold holds out, under a weighted sum of several members' margins."""

    def __init__(self, members: Sequence[tuple[float, Margins]], held_out: Targets) -> None:
        self._members, self._held_out = members, held_out

    def add_round(self, trees: Sequence[Tree]) -> None:
        pass

    def score(self, metrics: Sequence[Metric]) -> list[float]:
        blended = np.asarray(sum(weight * margins.to_host() for weight, margins in self._members))
        return [self._held_out.score(metric, blended) for metric in metrics]
