"""Ordinary uses of the public API. Whatever kernels they call are the ones to compile."""

import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from skboost.estimators.classifier import SKBoostClassifier
from skboost.estimators.ranker import SKBoostRanker
from skboost.estimators.regressor import SKBoostRegressor
from skboost.estimators.survival import SKBoostSurvival
from skboost.precompile.tables import N_ROWS, QUERIES, TABLES, TARGETS, WEIGHTS

# Enough for prediction to change to the kernels for large batches.
_BATCH_ROWS = 120_000

_OBJECTIVES: list[tuple[type, str, str, list[str]]] = [
    (SKBoostRegressor, "reg:squarederror", "number", ["mae", "mape", "mphe", "rmse"]),
    (SKBoostRegressor, "reg:squarederror", "numbers", ["rmse"]),
    (SKBoostRegressor, "reg:squaredlogerror", "share", ["rmsle"]),
    (SKBoostRegressor, "reg:logistic", "share", ["logloss"]),
    (SKBoostRegressor, "reg:absoluteerror", "number", ["mae"]),
    (SKBoostRegressor, "reg:mape", "share", ["mape"]),
    (SKBoostRegressor, "reg:pseudohubererror", "number", ["mphe"]),
    (SKBoostRegressor, "reg:quantileerror", "number", ["quantile"]),
    (SKBoostRegressor, "count:poisson", "grade", ["poisson-nloglik", "poisson-deviance"]),
    (SKBoostRegressor, "reg:gamma", "share", ["gamma-nloglik", "gamma-deviance"]),
    (SKBoostRegressor, "reg:tweedie", "grade", ["tweedie-nloglik", "tweedie-deviance"]),
    (SKBoostClassifier, "binary:logistic", "label", ["auc", "aucpr", "error", "logloss"]),
    (SKBoostClassifier, "binary:logistic", "labels", ["logloss"]),
    (SKBoostClassifier, "binary:logitraw", "label", ["logloss"]),
    (SKBoostClassifier, "binary:hinge", "label", ["error"]),
    (SKBoostSurvival, "survival:cox", "times", ["concordance", "cox-nloglik"]),
    (SKBoostSurvival, "survival:aft", "times", ["aft-nloglik"]),
    (SKBoostClassifier, "multi:softprob", "grade", ["auc", "merror", "mlogloss"]),
    (SKBoostClassifier, "multi:softmax", "grade", ["mlogloss"]),
    (SKBoostRanker, "rank:ndcg", "grade", ["auc", "ndcg@5"]),
    (SKBoostRanker, "rank:map", "label", ["map"]),
    (SKBoostRanker, "rank:pairwise", "grade", ["ndcg"]),
]

_OPTIONS: list[dict[str, Any]] = [
    {"subsample": 0.8, "colsample_bytree": 0.8, "colsample_bylevel": 0.8, "colsample_bynode": 0.8},
    {"monotone_constraints": {0: 1}, "interaction_constraints": [[0, 1], [2, 3]]},
    {"grow_policy": "lossguide", "max_leaves": 40, "max_depth": 0, "early_stopping_rounds": 2},
    {"booster": "dart", "rate_drop": 0.5, "sampling_method": "gradient_based", "subsample": 0.5},
]


class Job(NamedTuple):
    """A fit, and what users then ask of the model."""

    estimator: type
    parameters: dict[str, Any]
    target: str = "number"
    table: str = "rows"
    dtype: type = np.float64
    is_weighted: bool = False
    has_batch: bool = False
    n_copies: int = 1

    def run(self) -> None:
        """Call the job's kernels."""
        X, y = TABLES[self.table](self.dtype), TARGETS[self.target]
        if self.n_copies > 1:
            X, y = X.repeat(self.n_copies, axis=0), y.repeat(self.n_copies, axis=0)
        model = self.estimator(**{"n_estimators": 3, "verbosity": 0} | self.parameters)
        if "categories" in self.table:
            model.set_params(categorical_features=[0])
        arguments: dict[str, Any] = {"sample_weight": WEIGHTS} if self.is_weighted else {}
        if self.estimator is SKBoostRanker:
            arguments["qid"] = QUERIES
        with warnings.catch_warnings(action="ignore"):
            # With a callback, rounds run in Python, through the kernels that tall tables use.
            for callbacks in ([lambda _: None], None):
                model.set_params(callbacks=callbacks).fit(X, y, **arguments)
            model.score(X, y, **arguments)
        for rows in (X, X[:1]):
            getattr(model, "predict_proba", model.predict)(rows)
            model.apply(rows)
            model.shap_values(rows)
        for _ in range(_BATCH_ROWS // N_ROWS if self.has_batch else 0):
            model.predict(X)


def list_jobs() -> Iterator[Job]:
    """Yield the jobs, those with large kernels first, so that all cores finish together."""
    for dtype in (np.float64, np.float32):
        for table in TABLES:
            yield Job(
                SKBoostRegressor, {"n_estimators": 10}, "number", table, dtype, has_batch=True
            )
            for name, value in [("tree_method", "exact"), ("max_bin", 1024)]:
                parameters = {name: value, "target_statistics": False}
                yield Job(SKBoostRegressor, parameters, "number", table, dtype)
            yield Job(SKBoostClassifier, {"target_statistics": True}, "grade", table, dtype, True)
            vectors = {"multi_strategy": "multi_output_tree", "n_estimators": 15}
            yield Job(SKBoostClassifier, vectors, "grade", table, dtype, has_batch=True)
    for estimator, objective, target, metrics in _OBJECTIVES:
        parameters = {"objective": objective, "eval_metric": metrics, "early_stopping_rounds": 2}
        for is_weighted in (False, True):
            yield Job(estimator, parameters, target, is_weighted=is_weighted)
    yield Job(SKBoostRegressor, {}, n_copies=40)  # Long columns are sorted in another way.
    for parameters in _OPTIONS:
        yield Job(SKBoostRegressor, parameters)
    yield Job(SKBoostClassifier, {"scale_pos_weight": 2}, "labels")
    yield Job(SKBoostRegressor, {"objective": "reg:logistic", "scale_pos_weight": 2}, "share")
    yield Job(SKBoostRegressor, {"n_estimators": "auto"}, table="many categories")
    yield Job(SKBoostClassifier, {"n_estimators": "auto"}, "label")
    yield Job(SKBoostClassifier, {"n_estimators": "auto"}, "grade")
    yield Job(SKBoostRanker, {"n_estimators": "auto"}, "grade")
    for target in ("number", "numbers"):
        yield Job(SKBoostRegressor, {"derived_columns": "all"}, target, "text")
