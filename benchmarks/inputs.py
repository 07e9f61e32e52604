"""What it costs to predict one row in each form, and to refuse a wrong kind of target."""

import json
import statistics
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from report import markdown_table

from skboost import SKBoostClassifier, SKBoostRegressor

N_ROWS = 20_000
N_LEVELS = 100_000
N_CALLS = 100
REPEATS = 15


def compare(heading: str, calls: dict[str, Callable[[], object]]) -> str:
    """Tabulate the median processor time of interleaved calls, and its ratio to the first."""
    runs: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(REPEATS):
        for name, call in calls.items():
            start = time.process_time()
            for _ in range(N_CALLS):
                call()
            runs[name].append((time.process_time() - start) / N_CALLS * 1e6)
    medians = {name: statistics.median(times) for name, times in runs.items()}
    first = next(iter(medians.values()))
    rows = [[name, f"{median:.0f}", f"{median / first:.2f}"] for name, median in medians.items()]
    return markdown_table([[heading, "µs", "Ratio"], *rows])


def one_record(rng: np.random.Generator) -> str:
    """Predict 8 floats, 4 integers, a flag, 6 strings and a date with 100 trees of depth 6."""
    X = pd.DataFrame(
        {f"amount_{j}": rng.normal(size=N_ROWS) for j in range(8)}
        | {f"count_{j}": rng.poisson(5, N_ROWS) for j in range(4)}
        | {f"word_{j}": rng.choice([*"abcdefghijkl"], N_ROWS) for j in range(6)}
        | {"flag": rng.random(N_ROWS) < 0.5}
        | {"placed": pd.date_range("2024-01-01", periods=N_ROWS, freq="h")}
    )
    numbers = np.column_stack([X[name].factorize(sort=True)[0] for name in X]).astype(float)
    y = (numbers / numbers.std(axis=0)).sum(axis=1)
    model, plain = (
        SKBoostRegressor(n_estimators=100, max_depth=6).fit(table, y) for table in (X, numbers)
    )
    record = json.loads(X[:1].to_json(orient="records", date_format="iso"))[0]
    calls = {
        "NumPy row, for a model of numbers": partial(plain.predict, numbers[:1]),
        "dict": partial(model.predict, record),
        "pandas frame made of the dict": lambda: model.predict(pd.DataFrame([record])),
    }
    return compare("One row of 20 columns", calls)


def long_category_dtype(rng: np.random.Generator) -> str:
    """Predict a row that is sliced from a frame, and so lists all of its categories."""
    users = [f"user {number}" for number in range(N_LEVELS)]
    X = pd.DataFrame({"user": pd.Categorical(users), "amount": rng.normal(size=N_LEVELS)})
    model = SKBoostRegressor(n_estimators=100).fit(X, X["amount"])
    text = X[:1].astype({"user": str})
    forms = {
        "pandas string": text,
        "pandas category": X[:1],
        "polars string": pl.from_pandas(text),
        "polars enum": pl.from_pandas(text).cast({"user": pl.Enum(users)}),
        "Arrow string": pa.table(text),
        "Arrow dictionary": pa.table(X)[:1],
    }
    calls = {name: partial(model.predict, row) for name, row in forms.items()}
    return compare(f"One row of {N_LEVELS:,} categories", calls)


def many_labels(rng: np.random.Generator) -> str:
    """Give a classifier 30,000 distinct labels in 300,000 rows."""
    X, y = rng.normal(size=(300_000, 10)), np.arange(300_000) % 30_000
    start = time.process_time()
    try:
        SKBoostClassifier().fit(X, y)
    except ValueError as error:
        return f"Refused after {time.process_time() - start:.3f} s: {error}"
    raise AssertionError("The labels were accepted.")


if __name__ == "__main__":
    for benchmark in (one_record, long_category_dtype, many_labels):
        print(benchmark(np.random.default_rng(0)))
