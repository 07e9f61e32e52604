"""What users do, written apart from the build's own jobs, and with tables of real sizes.

As a script, it fails if a kernel has to be compiled or is taken from a cache.
"""

import hashlib
import pickle
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from skboost import SKBoostClassifier, SKBoostRanker, SKBoostRegressor, load_model
from skboost.runtime.compiling import cache

N_ROWS = 20_000
random = np.random.default_rng(0)


def use(model, X):
    """Yield what a model gives for one row and for many, also after saving."""
    with tempfile.TemporaryDirectory() as folder:
        model.save_model(Path(folder, "model.json"))
        copies = [load_model(Path(folder, "model.json")), pickle.loads(pickle.dumps(model))]
    for each in [model, *copies]:
        yield from (each.predict(X[:1]), getattr(each, "predict_proba", each.predict)(X))
    yield from (model.shap_values(X[:20]), model.apply(X[:20]), model.feature_importances_)
    yield list(model.staged_predict(X[:20]))[-1]


def fit_at_defaults():
    for estimator, load in [
        (SKBoostClassifier, load_breast_cancer),
        (SKBoostRegressor, load_diabetes),
    ]:
        X, y = load(return_X_y=True, as_frame=True)
        yield from use(estimator().fit(X, y), X)
    X, y = load_digits(n_class=3, return_X_y=True)
    yield from use(SKBoostClassifier().fit(X.astype(np.uint8), y), X)
    frame = pd.DataFrame(X.astype(np.float32))
    model = SKBoostClassifier(n_estimators=50, multi_strategy="multi_output_tree").fit(frame, y)
    yield model.predict_proba(pd.concat([frame] * 200))


def fit_each_kind_of_table():
    numbers = random.normal(size=(N_ROWS, 40))
    y = numbers[:, 0] + numbers[:, 1] * numbers[:, 2]
    frame = pd.DataFrame(
        {
            "amount": np.where(numbers[:, 3] > 1, np.nan, numbers[:, 0]),
            "count": random.integers(100, size=N_ROWS),
            "flag": numbers[:, 1] > 0,
            "colour": pd.Categorical(random.choice(["red", "green", "blue"], N_ROWS)),
            "store": [f"store {round(100 * value)}" for value in numbers[:, 0]],
            "day": pd.date_range("2020-01-01", periods=N_ROWS, freq="h"),
        }
    )
    words = sparse.random(N_ROWS, 2000, density=0.002, format="csc", random_state=0)
    one_hot = OneHotEncoder().fit_transform(frame[["count", "colour"]])
    tables = [numbers, np.asfortranarray(numbers), numbers[:, ::2], words, one_hot]
    for X in [frame, *tables, *(table.astype(np.float32) for table in tables)]:
        yield from use(SKBoostRegressor(n_estimators=25, max_depth=5).fit(X, y), X)
        yield SKBoostClassifier(n_estimators=2, tree_method="exact").fit(X, y > 0).predict(X)
    yield from use(SKBoostClassifier(n_estimators=2, max_bin=512).fit(frame, y > 0), frame)
    model = SKBoostClassifier(n_estimators=2, target_statistics=False)
    yield from use(model.fit(frame, frame["colour"]), frame)


def fit_each_objective():
    X = random.normal(size=(2000, 5))
    share = 1 / (1.5 + X[:, 0] ** 2)
    weights, offsets = random.integers(3, size=len(X)), X[:, 1] / 10
    for objective in [
        *("reg:squarederror", "reg:squaredlogerror", "reg:logistic", "reg:absoluteerror"),
        *("reg:pseudohubererror", "reg:quantileerror", "count:poisson", "reg:gamma", "reg:tweedie"),
    ]:
        model = SKBoostRegressor(n_estimators=3, objective=objective)
        yield from use(model.fit(X, share.astype(np.float32), eval_set=[(X[:99], share[:99])]), X)
        model.fit(X, share, sample_weight=weights, base_margin=offsets)
        yield model.predict(X, base_margin=offsets)
    model = SKBoostRegressor(objective="reg:quantileerror", quantile_alpha=[0.1, 0.9])
    yield from use(model.set_params(n_estimators=3).fit(X, share), X)
    yield from use(SKBoostRegressor(n_estimators=3).fit(X, X[:, :2]), X)
    yield from use(SKBoostClassifier(n_estimators=3).fit(X, X[:, :2] > 0), X)
    for objective in ["rank:ndcg", "rank:map", "rank:pairwise"]:
        model = SKBoostRanker(n_estimators=3, objective=objective, early_stopping_rounds=1)
        yield from use(model.fit(X, X[:, 0] > 1, qid=np.arange(len(X)) // 25), X)


def tune_and_continue():
    X, y = load_breast_cancer(return_X_y=True)
    for parameters in [
        {"subsample": 0.5, "colsample_bytree": 0.5, "colsample_bynode": 0.5, "random_state": 7},
        {"reg_alpha": 1, "reg_lambda": 0, "gamma": 1, "learning_rate": 1, "max_delta_step": 1},
        {"monotone_constraints": {0: -1}, "interaction_constraints": [[0, 1, 2]]},
        {"grow_policy": "lossguide", "max_leaves": 31, "max_depth": None, "missing": 0},
        {"class_weight": "balanced", "eval_metric": ["auc", "aucpr"], "early_stopping_rounds": 2},
        {"scale_pos_weight": 3, "eval_metric": "error", "early_stopping_rounds": 2},
    ]:
        model = SKBoostClassifier(n_estimators=5, **parameters).fit(X, y)
        yield from use(model, X)
    model = SKBoostClassifier(n_estimators=5, warm_start=True).fit(X, y)
    yield from use(model.set_params(n_estimators=8).fit(X, y), X)
    pipeline = make_pipeline(StandardScaler(), SKBoostClassifier(n_estimators=5))
    search = GridSearchCV(pipeline, {"skboostclassifier__max_depth": np.arange(2, 4)}, cv=2)
    yield search.fit(X, y).predict_proba(X)


def fit_tall_tables():
    X = random.normal(size=(120_000, 3))
    grades, weights = np.digitize(X[:, 0], [-1, 1]), random.random(len(X))
    for parameters, y in [
        ({"class_weight": "balanced", "subsample": 0.5}, grades > 0),
        ({}, grades),
        ({"multi_strategy": "multi_output_tree"}, grades),
    ]:
        model = SKBoostClassifier(n_estimators=2, **parameters)
        yield model.fit(X, y).predict_proba(X[:99])
        yield model.fit(X, y, sample_weight=weights).predict_proba(X[:99])
    yield SKBoostRegressor(n_estimators=2).fit(X, X[:, :2]).predict(X[:99])


def run_all():
    """Return a digest of all results."""
    digest = hashlib.sha256()
    for job in (
        fit_at_defaults,
        fit_each_kind_of_table,
        fit_each_objective,
        fit_tall_tables,
        tune_and_continue,
    ):
        for result in job():
            digest.update(repr(np.ravel(result)[:5000].tolist()).encode())
    return digest.hexdigest()


if __name__ == "__main__":
    # Only a kernel that the package lacks is looked for in the cache.
    cache.FunctionCache = lambda function: sys.exit(f"{function.__name__} is not precompiled.")
    print(run_all())
