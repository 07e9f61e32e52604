"""Time prediction and SHAP values for skboost, XGBoost and hessboost. Runs are interleaved.

Each library fits its own model with equal parameters, and is called through its estimator.
"""

import argparse
import os
import statistics
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from boosters import BOOSTERS
from report import markdown_table
from workloads import WORKLOADS, Workload, dense

LIBRARIES = ["skboost", "XGBoost", "hessboost"]
BATCH_ROWS = 100_000
SINGLE_ROWS = 300
SHAP_ROWS = 256

_PLAIN = dense(100_000, 28)
MODELS = {
    "100": Workload("100 trees of depth 6", _PLAIN, n_trees=100),
    "500": Workload("500 trees of depth 6", _PLAIN, n_trees=500),
    "deep": Workload("300 trees of depth 8", _PLAIN, n_trees=300, max_depth=8),
    "lossguide": Workload("100 trees of 255 leaves", _PLAIN, 0, max_leaves=255, n_trees=100),
    "missing": Workload("100 trees, 20% missing", dense(100_000, 28, missing=0.2), n_trees=100),
    "classes": Workload("40 rounds of 7 classes", dense(100_000, 28, n_classes=7)),
    "flights": replace(WORKLOADS["flights"], description="100 trees, flights frame", n_trees=100),
}


def take_rows(X: Any, rows: np.ndarray) -> Any:
    return X[rows] if isinstance(X, np.ndarray) else X.iloc[rows]


def predict_each(model: Any, tables: list[Any]) -> None:
    predict = getattr(model, "predict_proba", model.predict)
    for X in tables:
        predict(X)


def explain(library: str, model: Any, X: Any) -> None:
    if library == "skboost":
        model.shap_values(X)
    elif library == "XGBoost":
        from xgboost import DMatrix

        model.get_booster().predict(DMatrix(X, enable_categorical=True), pred_contribs=True)
    else:
        model.get_booster().predict(X, pred_contribs=True)


def time_calls(calls: dict[str, Callable[[], None]], repeats: int) -> dict[str, float]:
    """Return each call's median seconds, after one call that is not timed."""
    seconds: dict[str, list[float]] = {library: [] for library in calls}
    for _ in range(repeats + 1):
        for library, call in calls.items():
            time.sleep(0.05)  # The last library's threads spin for a while after their work.
            start = time.perf_counter()
            call()
            seconds[library].append(time.perf_counter() - start)
    return {library: statistics.median(times[1:]) for library, times in seconds.items()}


def measure(workload: Workload, libraries: list[str], n_threads: int, repeats: int) -> list[Any]:
    """Return microseconds for each row: in a batch, alone, and explained."""
    data = workload.make(1.0)
    models = {
        library: BOOSTERS[library](workload, data, n_threads).fit(data.X, data.y)
        for library in libraries
    }
    batch = take_rows(data.X_test, np.arange(BATCH_ROWS) % len(data.X_test))
    singles = [take_rows(batch, np.array([row])) for row in range(SINGLE_ROWS)]
    explained = take_rows(batch, np.arange(SHAP_ROWS))
    jobs = [
        (BATCH_ROWS, lambda library, model: predict_each(model, [batch])),
        (SINGLE_ROWS, lambda library, model: predict_each(model, singles)),
        (SHAP_ROWS, lambda library, model: explain(library, model, explained)),
    ]
    results = []
    for n_rows, job in jobs:
        calls = {library: partial(job, library, model) for library, model in models.items()}
        seconds = time_calls(calls, repeats)
        results.append({library: 1e6 * seconds[library] / n_rows for library in libraries})
    return results


def format_cells(times: dict[str, float]) -> list[str]:
    """Show each time, and each peer's as a multiple of skboost's."""
    return [
        np.format_float_positional(value, 3, fractional=False, trim="-")
        + ("" if library == "skboost" else f" ({value / times['skboost']:.1f}x)")
        for library, value in times.items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--peers", nargs="*", choices=LIBRARIES[1:], default=LIBRARIES[1:])
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    os.environ["RAYON_NUM_THREADS"] = str(options.threads)  # hessboost's pool of threads.

    libraries = ["skboost", *options.peers]
    tables = [[[f"{job}, µs a row", *libraries]] for job in ("Batch", "One row", "SHAP")]
    for workload in map(MODELS.get, options.models):
        results = measure(workload, libraries, options.threads, options.repeats)
        for table, times in zip(tables, results, strict=True):
            table.append([workload.description, *format_cells(times)])
    print(*map(markdown_table, tables), sep="\n")


if __name__ == "__main__":
    main()
