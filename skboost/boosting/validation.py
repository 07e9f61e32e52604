"""Rows that are scored after every round."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from skboost.backend import Margins, Targets
from skboost.inputs import Table
from skboost.metrics import MeanMetric, Metric
from skboost.model.predict import add_round
from skboost.model.tree import Tree
from skboost.runtime.compile import Array


class ValidationSet(ABC):
    """Some rows and their margins, wherever they live."""

    @abstractmethod
    def add_round(self, trees: Sequence[Tree]) -> None:
        """Add a round's trees, one for each output, to the margins. They have been checked."""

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
    """

    def __init__(self, table: Table, targets: Targets, n_threads: int = 1) -> None:
        self._table, self._targets, self._n_threads = table, targets, n_threads
        self._margins = np.zeros((targets.n_rows, targets.loss.n_outputs))
        if targets.initial_margins is not None:
            self._margins[:] = targets.initial_margins

    def add_round(self, trees: Sequence[Tree]) -> None:
        table = self._table
        add_round(trees, table.X, self._margins, table.absent_is_missing, self._n_threads)

    def score(self, metrics: Sequence[Metric]) -> list[float]:
        predictions = self._targets.loss.predict(self._margins, self._n_threads)
        return [metric.score(self._targets.rows, predictions) for metric in metrics]

    def score_terms(self, metric: MeanMetric) -> Array:
        """Return `Targets.score_terms`, for rows that are one partition of a validation set."""
        return self._targets.score_terms(metric, self._margins, self._n_threads)


class TrainingValidation(ValidationSet):
    """The training rows themselves, whose margins the loop already keeps.

    Parameters
    ----------
    margins : Margins
    """

    def __init__(self, margins: Margins) -> None:
        self._margins = margins

    def add_round(self, trees: Sequence[Tree]) -> None:
        pass

    def score(self, metrics: Sequence[Metric]) -> list[float]:
        return [self._margins.score(metric) for metric in metrics]
