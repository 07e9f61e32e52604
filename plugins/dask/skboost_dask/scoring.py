"""The estimators' `score`, without bringing any rows to the client."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier, is_regressor

from skboost.backend import Array
from skboost.estimators import Arguments, check_regression_targets
from skboost.objectives import load_objective
from skboost_dask.coordinator import Coordinator
from skboost_dask.parts import ClusterParts
from skboost_dask.tables import RawPart, open_tables, select_weighing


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


def score_on_cluster(model: Any, given: Arguments, n_jobs: int | None) -> float:
    """Return the `score` of a local estimator on Dask collections."""
    with Coordinator(n_jobs) as coordinator:
        parts = select_weighing(open_tables(coordinator, [given])[0], given)
        if is_classifier(model):
            right, total = parts.reduce(np.add, _count_right, model)
            return float(right / total)
        if not (is_regressor(model) and _scores_by_r2(model.objective)):
            return parts.on_root(_score_whole, model)
        moments = parts.reduce(_Moments.merge, _find_moments, model)
    # As in scikit-learn, a constant target scores 1 if it is met exactly, and otherwise 0.
    pairs = zip(moments.residual_squares, moments.total_squares, strict=True)
    return float(np.mean([1 - miss / total if total else miss == 0 for miss, total in pairs]))


def _scores_by_r2(objective: Any) -> bool:
    """Say whether a regressor is known to predict one centre, not quantiles or a distribution."""
    if not isinstance(objective, str):
        return objective is None
    try:
        objective = load_objective(objective)
    except ValueError:  # A model predicts without its plugin.
        return False
    is_centre = np.ravel(objective.leaf_quantiles).tolist() in ([], [0.5])
    return (
        is_centre and isinstance(objective.link, str) and not hasattr(objective, "quantile_alpha")
    )


def _count_right(part: RawPart, model: Any) -> Array:
    given = part.given
    total = part.n_rows if given.sample_weight is None else given.sample_weight.sum()
    accuracy = model.score(given.X, given.y, given.sample_weight, base_margin=given.base_margin)
    return np.array([accuracy * total, total])


def _find_moments(part: RawPart, model: Any) -> _Moments:
    predictions, y, weights, _ = _predict(part, model)
    y, predictions = y.reshape(part.n_rows, -1), predictions.reshape(part.n_rows, -1)
    if predictions.shape != y.shape:
        raise ValueError(f"y has {y.shape[1]} column(s), but the model {predictions.shape[1]}.")
    weights = np.ones(part.n_rows) if weights is None else weights
    mean = np.average(y, axis=0, weights=weights)
    squares = (weights @ np.square(y - centre) for centre in (mean, predictions))
    return _Moments(weights.sum(), mean, *squares)


def _predict(part: RawPart, model: Any) -> tuple[Any, ...]:
    given = part.given
    predictions = model.predict(given.X, base_margin=given.base_margin)
    y = check_regression_targets(given.y, part.n_rows)
    return predictions, y, given.sample_weight, given.qid


def _score_whole(parts: ClusterParts, model: Any) -> float:
    """Apply the model's own `score` to the predictions that the root has collected."""
    columns = zip(*parts.collect(_predict, model), strict=True)
    predictions, y, weights, qid = (None if c[0] is None else np.concatenate(c) for c in columns)
    model.predict = lambda X, **options: X
    return model.score(predictions, y, weights, **({} if qid is None else {"qid": qid}))
