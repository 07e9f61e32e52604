"""A validation set whose rows and margins are on the workers."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from skboost.backend import Array, Forest, MeanMetric, Metric, Tree, Weighting
from skboost.boosting import HostValidation, ValidationSet
from skboost.estimators import HostDataset
from skboost_dask.pieces import Pieces
from skboost_dask.sums import Scores


class _Watched(NamedTuple):
    rows: HostValidation
    weights: Array | None


class ClusterValidation(ValidationSet):
    """Follows a model from `forest` on. `rows` holds a `HostDataset` for each piece."""

    def __init__(self, rows: Pieces, weighting: Weighting, forest: Forest) -> None:
        self._pieces = rows.derive(_watch, forest)
        self._scores = Scores(self._pieces, _score_terms, weighting)

    def add_round(self, trees: Sequence[Tree]) -> None:
        """Have the trees added to the margins, with the next call."""
        self._pieces.change(_add_round, trees)

    def score(self, metrics: Sequence[Metric]) -> list[float]:
        """Score the rows by each metric."""
        return self._scores(metrics)

    def close(self) -> None:
        """Free the margins."""
        self._pieces.forget()


def _watch(number: int, rows: HostDataset, forest: Forest) -> _Watched:
    targets = rows.targets(margins=rows.margins(forest, 1))
    return _Watched(HostValidation(rows.table, targets), rows.weights)


def _add_round(piece: _Watched, trees: Sequence[Tree]) -> None:
    piece.rows.add_round(trees)


def _score_terms(
    piece: _Watched, metrics: Sequence[MeanMetric]
) -> Iterator[tuple[Array, Array | None]]:
    return ((piece.rows.score_terms(metric), piece.weights) for metric in metrics)
