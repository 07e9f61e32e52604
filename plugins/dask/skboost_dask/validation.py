"""Scores of rows whose margins are on the workers."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import numpy as np

from skboost.backend import Array, Targets, Tree
from skboost.backend.toolkit import Forest, MeanMetric, Metric, Weighting
from skboost.boosting import HostValidation, ValidationSet
from skboost.estimators import ExactSums, Part, start_from
from skboost_dask.parts import ClusterParts


class Scored(Protocol):
    """A part's rows that are to be scored."""

    def read_scored(self) -> tuple[Targets, Array]:
        """Return their targets, all of positive weight, and their margins."""


class ClusterScores(ValidationSet):
    """Scores parts, each of them `Scored`, whose margins something else keeps up.

    A mean over rows is summed where the rows are. For any other metric, the root collects the
    targets and the margins.
    """

    def __init__(self, parts: ClusterParts, weighting: Weighting) -> None:
        self.parts, self._weighting = parts, weighting
        self._sums: dict[tuple[Metric, ...], ExactSums] = {}

    def add_round(self, trees: Sequence[Tree]) -> None:
        """Do nothing."""

    def score(self, metrics: Sequence[Metric]) -> list[float]:
        """Score the rows by each metric."""
        scores: dict[Metric, float] = {}
        if means := tuple(each for each in metrics if isinstance(each, MeanMetric)):
            terms = functools.partial(_score_terms, means)
            sums = self._sums.setdefault(means, ExactSums(terms, self._weighting))
            scores = {
                m: m.finish(mean) for m, mean in zip(means, sums.means(self.parts), strict=True)
            }
        if others := [each for each in metrics if each not in scores]:
            whole = self.parts.on_root(_score_whole, others, self._weighting)
            scores.update(zip(others, whole, strict=True))
        return [scores[each] for each in metrics]


class ClusterValidation(ClusterScores):
    """Follows a model from `forest` on. Each value of `rows` is a `Part`."""

    def __init__(self, rows: ClusterParts, weighting: Weighting, forest: Forest) -> None:
        super().__init__(rows.keep(_WatchedRows, forest), weighting)

    def add_round(self, trees: Sequence[Tree]) -> None:
        """Have the trees added to the margins, with the next call."""
        self.parts.change(_WatchedRows.add_round, trees)

    def close(self) -> None:
        """Free the rows and their margins."""
        self.parts.forget()


class _WatchedRows(HostValidation):
    def __init__(self, part: Part, forest: Forest) -> None:
        super().__init__(part.table, start_from(part, forest).targets())

    def read_scored(self) -> tuple[Targets, Array]:
        return self.targets, self.margins


def _score_terms(
    metrics: Sequence[MeanMetric], part: Scored
) -> Iterator[tuple[Array, Array | None]]:
    targets, margins = part.read_scored()
    return ((targets.score_terms(metric, margins), targets.weights) for metric in metrics)


def _score_whole(parts: ClusterParts, metrics: list[Metric], weighting: Weighting) -> list[float]:
    losses, *columns = zip(*parts.collect(_list_scored), strict=True)
    joined: list[Any] = [None if each[0] is None else np.concatenate(each) for each in columns]
    y, weights, groups, margins = joined
    if weights is not None and np.all(weights == 1):
        weights = None
    targets = Targets(loss=losses[0], y=y, weights=weights, groups=groups, weighting=weighting)
    return [targets.score(metric, margins) for metric in metrics]


def _list_scored(part: Scored) -> tuple[Any, ...]:
    targets, margins = part.read_scored()
    return targets.loss, targets.y, targets.weights, targets.groups, margins
