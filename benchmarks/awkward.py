"""The default fit on awkward generated tables, beside a constant model and XGBoost's default.

    python benchmarks/awkward.py [--seeds 10] [NAME ...]

It fails if, on any table, the mean test loss is over 3% above the constant's or 5% above XGBoost's.
"""

import argparse
import functools
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xgboost
from scipy import signal, special
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import log_loss, root_mean_squared_error

from skboost import SKBoostClassifier, SKBoostRegressor

MOST_OVER_CONSTANT, MOST_OVER_XGBOOST = 1.03, 1.05
N_TEST = 4000
Generator = np.random.Generator


class Table(NamedTuple):
    """Rows of which the first `n_train` are to train on. Labels are booleans."""

    X: Any
    y: Any
    n_train: int


def signal_of(X: Any) -> Any:
    return X[:, 0] + np.sin(2 * X[:, 1]) + X[:, 2] * X[:, 3] / 2


def plain(
    rng: Generator, n_rows: int, strength: float, log_odds: float | None = None, n_columns: int = 10
) -> Table:
    """Independent rows, with labels if `log_odds` is given."""
    X = rng.normal(size=(n_rows + N_TEST, n_columns))
    margins = strength * signal_of(X)
    if log_odds is None:
        return Table(X, margins + rng.normal(size=len(X)), n_rows)
    y = rng.random(len(X)) < special.expit(margins + log_odds)
    y[:2] = False, True
    return Table(X, y, n_rows)


def duplicated(rng: Generator, log_odds: float | None) -> Table:
    X, y, n_rows = plain(rng, 1500, 0.3, log_odds)
    rows = np.r_[rng.permutation(np.tile(np.arange(n_rows), 4)), n_rows : len(y)]
    return Table(X[rows], y[rows], 4 * n_rows)


def grouped(rng: Generator, log_odds: float | None, *, has_ids: bool, shuffles: bool) -> Table:
    """Five rows for each customer, with one target. The test rows are of new customers."""
    X, y, n_rows = plain(rng, 1000, 0.7, log_odds, 6)
    owners = np.arange(len(y) * 5) // 5
    if shuffles:
        rng.shuffle(owners[: 5 * n_rows])
    rows = X[owners]
    rows[:, 3:] += rng.normal(size=(len(rows), 3))
    frame = pd.DataFrame(rows, columns=list("abcdef"))
    if has_ids:
        frame["customer"] = pd.Categorical(owners.astype(str))
    return Table(frame, y[owners], 5 * n_rows)


def wander(rng: Generator, *shape: int) -> Any:
    memory = 0.99
    return signal.lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=shape), axis=0)


def drifting(rng: Generator, strength: float) -> Table:
    """Rows in time order, whose noise and useless columns wander."""
    X = np.c_[rng.normal(size=(6000, 4)), wander(rng, 6000, 5)]
    return Table(X, strength * signal_of(X) + wander(rng, 6000), 4000)


def sorted_by_target(rng: Generator, log_odds: float | None) -> Table:
    X, y, n_rows = plain(rng, 3000, 2, log_odds)
    rows = np.r_[np.argsort(y[:n_rows]), n_rows : len(y)]
    return Table(X[rows], y[rows], n_rows)


def heavy_tailed(rng: Generator, strength: float) -> Table:
    X, _, n_rows = plain(rng, 2000, 0)
    return Table(np.exp(X), strength * signal_of(X) + rng.standard_t(2, len(X)), n_rows)


def with_ids(rng: Generator, log_odds: float | None) -> Table:
    X, y, n_rows = plain(rng, 2000, 1, log_odds, 4)
    frame = pd.DataFrame(X, columns=list("abcd"))
    frame["number"] = frame.index
    frame["key"] = pd.Categorical([f"k{row}" for row in range(len(y))])
    frame["branch"] = pd.Categorical(rng.integers(200, size=len(y)).astype(str))
    return Table(frame, y, n_rows)


def list_tables() -> dict[str, Callable[[Generator], Table]]:
    bind, tables = functools.partial, {}
    for task, log_odds in {"numbers": None, "labels": 0.0}.items():
        for n_rows in (10, 20, 40, 150, 400):
            for kind, strength in {"noise": 0, "weak": 0.5, "strong": 4}.items():
                make = bind(plain, n_rows=n_rows, strength=strength, log_odds=log_odds)
                tables[f"{n_rows} rows, {kind}, {task}"] = make
        tables |= {
            f"all noise, {task}": bind(plain, n_rows=3000, strength=0, log_odds=log_odds),
            f"wide, {task}": bind(
                plain, n_rows=100, strength=0.5, log_odds=log_odds, n_columns=200
            ),
            f"duplicated, {task}": bind(duplicated, log_odds=log_odds),
            f"grouped, {task}": bind(grouped, log_odds=log_odds, has_ids=False, shuffles=True),
            f"grouped in order, {task}": bind(
                grouped, log_odds=log_odds, has_ids=False, shuffles=False
            ),
            f"grouped with IDs, {task}": bind(
                grouped, log_odds=log_odds, has_ids=True, shuffles=True
            ),
            f"ID columns, {task}": bind(with_ids, log_odds=log_odds),
            f"sorted by target, {task}": bind(sorted_by_target, log_odds=log_odds),
        }
    return tables | {
        "imbalanced": bind(plain, n_rows=3000, strength=1, log_odds=-5.5),
        "imbalanced noise": bind(plain, n_rows=1000, strength=0, log_odds=-4.5),
        "drifting": bind(drifting, strength=1),
        "drifting noise": bind(drifting, strength=0),
        "heavy-tailed": bind(heavy_tailed, strength=1),
        "heavy-tailed noise": bind(heavy_tailed, strength=0),
    }


def measure(table: Table) -> list[float]:
    """Return the test losses of skboost, a constant and XGBoost."""
    X, y, n_train = table
    peer = {"enable_categorical": True, "n_jobs": 1}
    if y.dtype == bool:
        models = [SKBoostClassifier(n_jobs=1), DummyClassifier(), xgboost.XGBClassifier(**peer)]
    else:
        models = [SKBoostRegressor(n_jobs=1), DummyRegressor(), xgboost.XGBRegressor(**peer)]
    fitted = [model.fit(X[:n_train], y[:n_train]) for model in models]
    X, y = X[n_train:], y[n_train:]
    if y.dtype == bool:
        return [log_loss(y, model.predict_proba(X)[:, 1].astype(float)) for model in fitted]
    return [root_mean_squared_error(y, model.predict(X)) for model in fitted]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="run the tables whose names contain one of these")
    parser.add_argument("--seeds", type=int, default=10)
    options, n_failed = parser.parse_args(), 0
    print("| Table | Test loss | Over a constant's | Over XGBoost's |\n|---|---|---|---|")
    for name, make in list_tables().items():
        if any(part in name for part in options.names or [""]):
            losses = [measure(make(np.random.default_rng(seed))) for seed in range(options.seeds)]
            own, constant, peer = np.mean(losses, axis=0)
            fails = own > MOST_OVER_CONSTANT * constant or own > MOST_OVER_XGBOOST * peer
            n_failed += fails
            row = f"| {name} | {own:.3f} | {own / constant:.3f} | {own / peer:.3f} |"
            print(row + " FAILED" * int(fails), flush=True)
    return int(n_failed > 0)


if __name__ == "__main__":
    sys.exit(main())
