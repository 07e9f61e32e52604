"""A small table, and a task on it for each kind of objective."""

import numpy as np
import pandas as pd


def make_frame(n_rows=400, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "size": rng.normal(size=n_rows),
            # Few enough digits that new rows fall exactly on thresholds.
            "depth": rng.integers(0, 300, n_rows) / 10,
            "count": rng.integers(0, 3, n_rows).astype(float),
            "colour": pd.Categorical(rng.choice([*"zyxwvu"], n_rows), [*"zyxwvu"]),
            "shop": pd.Categorical(rng.choice([-3, 5, 100, 10**6], n_rows)),
            "grade": pd.Categorical(rng.choice([1, 2, 4, 7, 9], n_rows)),
        }
    )
    signal = X["size"] + np.sin(X["depth"]) + (X["count"] == 0) + X["colour"].isin(["z", "v"])
    signal += (X["shop"] == 5) * 1.0 - X["grade"].isin([2, 9]) + rng.normal(0, 0.1, n_rows)
    return X.mask(rng.random(X.shape) < 0.05), signal.to_numpy()


def make_matrix(n_rows=400, seed=0):
    X, signal = make_frame(n_rows, seed)
    return X[["size", "depth", "count"]].to_numpy(), signal


def _regression(objective, target=lambda signal: signal, **params):
    return "Regressor", {"objective": objective, **params}, target


def _positive(signal):
    return np.exp(signal / 2)


def _grades(signal):
    return np.digitize(signal, [0, 1])


TASKS = {
    "squared": _regression("reg:squarederror"),
    "squared log": _regression("reg:squaredlogerror", _positive),
    "fraction": _regression("reg:logistic", lambda signal: 1 / (1 + np.exp(-signal))),
    "absolute": _regression("reg:absoluteerror"),
    "huber": _regression("reg:pseudohubererror", huber_slope=2.1),
    "quantile": _regression("reg:quantileerror", quantile_alpha=0.1),
    "poisson": _regression("count:poisson", _positive),
    "gamma": _regression("reg:gamma", _positive),
    "tweedie": _regression("reg:tweedie", _positive, tweedie_variance_power=1.2),
    "cox": _regression(
        "survival:cox", lambda signal: _positive(signal) * np.resize([1, 1, -1], len(signal))
    ),
    "log-odds": _regression("binary:logitraw", lambda signal: (signal > 1) * 1.0),
    "two targets": _regression("reg:squarederror", lambda signal: np.c_[signal, 9 - signal**2]),
    "binary": ("Classifier", {}, lambda signal: (signal > 1).astype(int)),
    "hinge": ("Classifier", {"objective": "binary:hinge"}, lambda signal: (signal > 1).astype(int)),
    "multiclass": ("Classifier", {}, _grades),
    "softmax": ("Classifier", {"objective": "multi:softmax"}, _grades),
    "multilabel": ("Classifier", {}, lambda signal: np.c_[signal > 0, signal < 2].astype(int)),
    "ndcg": ("Ranker", {"objective": "rank:ndcg"}, _grades),
    "map": ("Ranker", {"objective": "rank:map"}, lambda signal: (signal > 1).astype(int)),
    "pairwise": ("Ranker", {"objective": "rank:pairwise"}, _grades),
}


def fit_task(name, library, prefix, X, signal, **more):
    """Fit `library.{prefix}Regressor`, or whichever estimator the task needs."""
    kind, params, target = TASKS[name]
    model = getattr(library, prefix + kind)(
        n_estimators=4, max_depth=4, enable_categorical=True, n_jobs=1, **params, **more
    )
    queries = {"qid": np.arange(len(signal)) // 20} if kind == "Ranker" else {}
    return model.fit(X, target(signal), **queries)
