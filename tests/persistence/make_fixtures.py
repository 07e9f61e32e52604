"""Write the fixtures of the current format: `python tests/persistence/make_fixtures.py`.

They stand for the files that users have, so once a format is released they are never made again.
"""

import dataclasses
import json
import os
import pickle
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.metrics import mean_absolute_error
from sklearn.model_selection import KFold

from skboost import (
    SKBoostClassifier,
    SKBoostRanker,
    SKBoostRegressor,
    SKBoostSurvival,
    from_xgboost,
    load_model,
)
from skboost.boosting import Checkpoint, LearningRateScheduler
from skboost.methods import Exact, Hist

FOLDER = Path(__file__).resolve().parent / "fixtures"


def make_table(n_rows=240):
    """Return columns of every kind, and labels. No random generator can change them."""
    row = np.arange(n_rows)
    X = pd.DataFrame(
        {
            "größe[0]<1": np.where(row % 7 == 0, np.nan, row * 37 % 101 / 10),
            'city:"x"': np.array(["Oslo", "Łódź", "東京", "a,b", "nan", None])[row * 5 % 6],
            "since": pd.Timestamp("2024-01-01") + pd.to_timedelta(row * 13 % 50, unit="D"),
        }
    )
    level = (
        (X.iloc[:, 0] > 5) * 1 + X.iloc[:, 1].isin(["Łódź", "東京"]) + (X["since"] > "2024-02-01")
    )
    return X, np.array(["low", "mid", "hög"])[level.clip(0, 2)]


def make_model():
    X, y = make_table()
    model = SKBoostClassifier(
        n_estimators=3,
        learning_rate=0.5,
        max_depth=3,
        early_stopping_rounds=2,
        eval_metric=["merror", "mlogloss"],
        class_weight={"low": 2.0},
        target_statistics=True,
        interaction_constraints=[(0, 1, 2)],
        random_state=2**62 + 1,
    )
    return model.fit(X[40:], y[40:], X_val=X[:40], y_val=y[:40])


def make_odd_table(n_rows=240):
    """Return columns whose reading has changed from one release to another, and targets."""
    row = np.arange(n_rows)
    X = pd.DataFrame(
        {
            "size": pd.Categorical.from_codes(row % 3, ["S", "M", "L", "XL"], ordered=True),
            "day": [f"2024-01-{1 + each % 4:02}" for each in row],
            "answer": np.array(["yes", "no"])[row // 5 % 2],
            "amount": [str(each * 7 % 90 / 4) for each in row],
            "wait": pd.to_timedelta(row * 11 % 17, unit="h"),
            "blank": np.nan,
        }
    )
    y = (row % 3 == 1) + (row % 4 == 2) + row // 5 % 2 + (row * 7 % 90 > 40) + (row * 11 % 17 > 8)
    return X, y + (row % 3 == 1) * 1.0


def make_spreadsheet(n_rows=240):
    """Return text with a spelling to remember, categories that no tree needs, and targets."""
    row = np.arange(n_rows)
    X = pd.DataFrame(
        {
            "day": [f"{1 + each % 28:02}/{1 + each % 5:02}/2024" for each in row],
            "amount": [f"${each * 37 % 101 * 25.5:,.2f}" for each in row],
            "city": np.array(["Oslo", "oslo", "Rome", "Lima", "7"])[row // 3 % 5],
            "mail": [f"{each}@example.org" for each in row],
        }
    )
    return X, (row % 5 > 1) + (row * 37 % 101 > 50) * 2.0 + (row // 3 % 5 == 0)


def make_raw_table(n_rows=600):
    """Return times, text, tags and numbers from which every kind of column is derived."""
    row = np.arange(n_rows)
    placed = pd.date_range("2024-01-01", periods=n_rows, freq="7h", tz="Europe/Oslo")
    verdicts = np.array(["late", "fine", "broken"])[row * 7 % 11 % 3]
    X = pd.DataFrame(
        {
            "placed": placed,
            "note": [f"Parcel {n} came today and was {each}" for n, each in enumerate(verdicts)],
            "tags": [["gift", "bulky", "sale"][: 1 + each * 5 % 13 % 3] for each in row],
            "paid": row * 37 % 101 / 10,
            "owed": row * 53 % 97 / 10,
        }
    )
    y = 5.0 * (placed.day_of_week >= 5) + 4 * (verdicts == "broken") + 3 * (row * 5 % 13 % 3 == 2)
    return X, y + 9 * (X["paid"] > X["owed"])


def make_matrix(n_rows=240):
    row = np.arange(n_rows)
    X = np.c_[row * 37 % 101 / 10, row * 5 % 7, row % 3].astype(float)
    return X, X[:, 0] / 4 + (X[:, 1] == 3) + (X[:, 2] == 0)


def make_rows(name):
    """Return the rows on which a fixture's predictions are recorded, and what goes with them."""
    X, y = make_matrix(12)
    if name == "odd-columns":
        X = make_odd_table(12)[0]
        X.loc[0, ["size", "day", "answer"]] = ["XL", "2024-02-01", "NO"]
        X.loc[1, "answer"] = " yes"
    elif name == "spreadsheet":
        X = make_spreadsheet(12)[0]
        X.loc[0, ["day", "city"]] = ["01/04/2024", "ROME"]
    elif name == "derived":
        X = make_raw_table(24)[0]
    elif name in ("target-statistics", "checkpoint"):
        X = make_table(12)[0]
    elif name in ("sparse", "from-xgboost"):
        X = sparse.csr_matrix(X)
    return X, {"base_margin": y / 9} if name == "base-margin" else {}


def record(model, name):
    X, options = make_rows(name)
    calls = {"margins": {"output_margin": True}, "predictions": {}}
    found = {key: model.predict(X, **options, **more).tolist() for key, more in calls.items()}
    if name == "survival":
        found["curves"] = model.predict_survival_function(X, [3, 4]).tolist()
    if name == "interval":
        found["intervals"] = model.predict_interval(X).tolist()
    return found


def make_interval_model():
    """Return a model with intervals, whose second forest is cut short to keep its files small."""
    model = SKBoostRegressor(coverage=0.8, n_estimators=2, max_depth=2).fit(*make_matrix())
    state = model._state
    model._state = dataclasses.replace(state, interval_forest=state.interval_forest[:2])
    return model


def make_default_model():
    """Return a model of a default fit, which records its choices, cut short like the above."""
    model = SKBoostRegressor(objective="reg:tweedie", cv=KFold(3)).fit(*make_matrix())
    model._state = dataclasses.replace(
        model._state,
        forest=model.model_[:2],
        best_iteration=None,
        evals_result={},
    )
    return model


def make_models():
    """Return a fitted model of each kind, by name. It writes files to the working folder."""
    import xgboost

    (X, y), small = make_matrix(), {"n_estimators": 2, "max_depth": 2}
    grades, row = np.digitize(y, [1, 2]), np.arange(len(y))
    imported = xgboost.XGBRegressor(feature_types=[*"qcq"], enable_categorical=True, **small)
    callbacks = [LearningRateScheduler([0.5, 0.2]), Checkpoint("each-round.json", 1)]
    quantiles = {"objective": "reg:quantileerror", "quantile_alpha": [0.1, 0.9]}
    members = [
        {"weight": 0.25, "linear_tree": True},
        {"weight": 0.5, "multi_strategy": "multi_output_tree"},
    ]
    models = {
        "binary": SKBoostClassifier(tree_method=Hist(histogram_cache_bytes=999), **small),
        "multilabel": SKBoostClassifier(tree_method=Exact(), **small),
        "quantiles": SKBoostRegressor(**quantiles, **small),
        "callbacks": SKBoostRegressor(
            callbacks=callbacks, eval_metric=mean_absolute_error, **small
        ),
    }
    for model, target in zip(models.values(), [y > 2, X > 1, y, y], strict=True):
        model.fit(X, target, eval_set=[(X[:40], target[:40])])
    stop = [Checkpoint("checkpoint.json", 2), lambda progress: progress.iteration == 1]
    SKBoostClassifier(callbacks=stop, max_depth=2).fit(*make_table())
    document = json.loads(Path("each-round.json").read_bytes())
    document["parameters"]["tree_method"] = {"tree_method": {"name": "gone", "options": {"a": 1}}}
    Path("absent.json").write_text(json.dumps(document))
    return models | {
        "ranker": SKBoostRanker(**small).fit(X, grades, qid=row // 20),
        "base-margin": SKBoostRegressor(objective="count:poisson", **small).fit(
            X, y, base_margin=row % 4 / 9
        ),
        "sparse": SKBoostRegressor(missing=0, **small).fit(sparse.csr_matrix(X), np.c_[y, -y]),
        "odd-columns": SKBoostRegressor(n_estimators=2, max_depth=5).fit(*make_odd_table()),
        "spreadsheet": SKBoostRegressor(n_estimators=2, max_depth=3).fit(*make_spreadsheet()),
        "derived": SKBoostRegressor(derived_columns="all", n_estimators=3, max_depth=5).fit(
            *make_raw_table()
        ),
        "default": make_default_model(),
        "target-statistics": make_model(),
        "from-xgboost": from_xgboost(imported.fit(sparse.csr_matrix(X), y)),
        "blend": SKBoostRegressor(blend=members, **small).fit(X, np.c_[y, y * y]),
        "dart": SKBoostRegressor(booster="dart", one_drop=True, **small).fit(X, y),
        "survival": SKBoostSurvival(**small).fit(X, np.c_[y, np.where(row % 3, y, np.inf)] + 2),
        "interval": make_interval_model(),
        "checkpoint": load_model("checkpoint.json"),
        "absent-code": load_model("absent.json"),
    }


def make_other_objects(model):
    """Return what else users pickle: a model's trees, and the plugins' classes."""
    from skboost_dask import DaskSKBoostClassifier, DaskSKBoostRegressor
    from skboost_gpu import GPUHist
    from skboost_oblivious import Oblivious

    plugins = [Oblivious(), GPUHist(), DaskSKBoostClassifier(), DaskSKBoostRegressor()]
    return {"forest": model.model_, "plugins": plugins}


def write_fixtures():
    models = make_models()
    models["binary"].save_model("version.json")
    folder = FOLDER / f"format-{json.loads(Path('version.json').read_bytes())['format_version']}"
    folder.mkdir()
    for name, model in models.items():
        model.save_model(folder / f"{name}.json")
    for name, thing in (models | make_other_objects(models["multilabel"])).items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(thing, protocol=4))
    expected = {name: record(model, name) for name, model in models.items()}
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        os.chdir(scratch)
        write_fixtures()
