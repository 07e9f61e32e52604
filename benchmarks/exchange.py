"""Measure checkpoints, exports, imported models and SHAP interactions. It needs Linux."""

import argparse
import multiprocessing
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from memory import read_status
from predict import time_calls
from report import markdown_table
from workloads import dense

from skboost import SKBoostRegressor, from_lightgbm, from_xgboost
from skboost.boosting import Checkpoint

Table = list[list[str]]


def compare(name: str, ours: Any, theirs: Any, n_rows: int) -> list[str]:
    """Time two calls that must give the same numbers, in microseconds for each row."""
    assert np.allclose(ours(), theirs(), atol=1e-4)
    seconds = time_calls({"ours": ours, "theirs": theirs}, 3)
    cells = [f"{1e6 * seconds[key] / n_rows:.3g}" for key in ("ours", "theirs")]
    return [name, *cells, f"{seconds['theirs'] / seconds['ours']:.1f}x"]


def checkpoints(n_threads: int) -> Table:
    data, rows = dense(2000, 10)(1.0), [["Rounds", "Seconds", "With a Checkpoint", "One save"]]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.json"
        for n_rounds in (1000, 3000, 9000):
            model = SKBoostRegressor(n_estimators=n_rounds, learning_rate=0.01, n_jobs=n_threads)
            saving = SKBoostRegressor(**model.get_params() | {"callbacks": [Checkpoint(path)]})
            calls = {
                "plain": partial(model.fit, data.X, data.y),
                "saving": partial(saving.fit, data.X, data.y),
                "save": partial(model.save_model, path),
            }
            rows.append([f"{n_rounds:,}", *(f"{s:.3g}" for s in time_calls(calls, 1).values())])
    return rows


def export_categories(model: SKBoostRegressor) -> list[str]:
    import xgboost  # noqa: F401  Its library is no part of the export.

    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before, start = read_status("VmRSS"), time.perf_counter()
    booster = model.to_xgboost()
    seconds, added = time.perf_counter() - start, read_status("VmHWM") - before
    return [f"{seconds:.3g}", f"{added / 1e6:.0f}", f"{len(booster.save_raw()) / 1e6:.0f}"]


def categories(n_threads: int) -> Table:
    rows = [["Categories", "to_xgboost, seconds", "Peak added, MB", "Booster, MB"]]
    for n_categories in (10_000, 100_000):
        random = np.random.default_rng(0)
        shops = random.integers(n_categories, size=4 * n_categories)
        X = pd.DataFrame({"shop": shops.astype(str), "size": random.normal(size=len(shops))})
        y = np.sin(shops) + X["size"] + random.normal(size=len(shops))
        options = {"n_estimators": 30, "target_statistics": True, "n_jobs": n_threads}
        model = SKBoostRegressor(**options).fit(X, y)
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            rows.append([f"{n_categories:,}", *pool.apply(export_categories, [model])])
    return rows


def imports(n_threads: int) -> Table:
    from lightgbm import LGBMRegressor
    from xgboost import XGBRegressor

    data = dense(20_000, 28)(1.0)
    targets = data.y[:, np.newaxis] * np.sin(data.X[:, :26])
    originals = {
        "LightGBM, 100 trees": (LGBMRegressor(verbose=-1), data.y),
        "LightGBM, linear leaves": (LGBMRegressor(linear_tree=True, verbose=-1), data.y),
        "XGBoost, 30 trees of 26 outputs": (
            XGBRegressor(n_estimators=30, multi_strategy="multi_output_tree", max_bin=32),
            targets,
        ),
    }
    rows = [["Imported model, µs a row", "skboost", "Its own library", "Ratio"]]
    for name, (original, y) in originals.items():
        original.set_params(n_jobs=n_threads).fit(data.X, y)
        convert = from_lightgbm if name.startswith("LightGBM") else from_xgboost
        model = convert(original).set_params(n_jobs=n_threads)
        calls = [partial(each.predict, data.X) for each in (model, original)]
        rows.append(compare(name, *calls, len(data.X)))
    return rows


def interactions(n_threads: int) -> Table:
    from xgboost import DMatrix

    data = dense(20_000, 28)(1.0)
    X, rows = data.X[:256], [["SHAP interactions, µs a row", "skboost", "XGBoost", "Ratio"]]
    for n_trees, depth in ((100, 6), (20, 9)):
        model = SKBoostRegressor(n_estimators=n_trees, max_depth=depth, n_jobs=n_threads)
        booster = model.fit(data.X, data.y).to_xgboost()
        booster.set_param("nthread", n_threads)
        ours = partial(model.model_.shap_interaction_values, X, n_jobs=n_threads)
        theirs = partial(booster.predict, DMatrix(X), pred_interactions=True, strict_shape=True)
        rows.append(compare(f"{n_trees} trees of depth {depth}", ours, theirs, len(X)))
    return rows


def main() -> None:
    jobs = {job.__name__: job for job in (checkpoints, categories, imports, interactions)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", nargs="+", choices=jobs, default=list(jobs))
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    for name in options.jobs:
        print(markdown_table(jobs[name](options.threads)), flush=True)


if __name__ == "__main__":
    main()
