"""The estimators' `score`, without bringing any rows to the client."""

from typing import Any, NamedTuple

import numpy as np

from skboost.backend import Array
from skboost.estimators import Arguments, check_regression_targets
from skboost_dask.tables import RawPiece, open_tables
from skboost_dask.team import Team


class _Moments(NamedTuple):
    """Of each target: the weight, the mean, and the squares around it and the predictions."""

    weight: float
    mean: Array
    total_squares: Array
    residual_squares: Array

    def merge(self, other: "_Moments") -> "_Moments":
        weight, shift = self.weight + other.weight, other.mean - self.mean
        between = np.square(shift) * (self.weight / weight * other.weight)
        return _Moments(
            weight,
            self.mean + shift * (other.weight / weight),
            self.total_squares + other.total_squares + between,
            self.residual_squares + other.residual_squares,
        )


def score_accuracy(model: Any, given: Arguments) -> float:
    """Return the `score` of a local classifier on Dask collections."""
    with Team(model.n_jobs) as team:
        right, total = open_tables(team, [given])[0].reduce(np.add, _count_right, model)
    return float(right / total)


def score_r2(model: Any, given: Arguments) -> float:
    """Return the `score` of a local regressor on Dask collections."""
    with Team(model.n_jobs) as team:
        moments = open_tables(team, [given])[0].reduce(_Moments.merge, _find_moments, model)
    # As in scikit-learn, a constant target scores 1 if it is met exactly, and otherwise 0.
    pairs = zip(moments.residual_squares, moments.total_squares, strict=True)
    return float(np.mean([1 - miss / total if total else miss == 0 for miss, total in pairs]))


def _count_right(piece: RawPiece, model: Any) -> Array:
    given = piece.given
    total = piece.n_rows if given.sample_weight is None else given.sample_weight.sum()
    accuracy = model.score(given.X, given.y, given.sample_weight, base_margin=given.base_margin)
    return np.array([accuracy * total, total])


def _find_moments(piece: RawPiece, model: Any) -> _Moments:
    given, n_rows = piece.given, piece.n_rows
    y = check_regression_targets(given.y, n_rows).reshape(n_rows, -1)
    predictions = model.predict(given.X, base_margin=given.base_margin).reshape(n_rows, -1)
    if predictions.shape != y.shape:
        raise ValueError(f"y has {y.shape[1]} column(s), but the model {predictions.shape[1]}.")
    weights = np.ones(n_rows) if given.sample_weight is None else given.sample_weight
    mean = np.average(y, axis=0, weights=weights)
    squares = (weights @ np.square(y - centre) for centre in (mean, predictions))
    return _Moments(weights.sum(), mean, *squares)
