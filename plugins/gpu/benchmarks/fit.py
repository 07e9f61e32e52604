"""Time `fit` from host memory, binning included, for gpu_hist and its peers. It needs a GPU.

All grow depthwise trees on 256 bins, with a learning rate of 0.1 and an L2 penalty of 1. Runs are
interleaved, after a small fit that is not timed. A peer that cannot run is listed with the reason.
"""

import argparse
import statistics
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

import joblib
import numpy as np
from skboost_gpu import GPUHist
from sklearn.metrics import log_loss

from skboost import SKBoostClassifier

TEST_ROWS = 200_000
WARM_UP_ROWS = 200_000
N_THREADS = joblib.cpu_count()


def make_table(n_rows: int, n_features: int) -> tuple[np.ndarray, np.ndarray]:
    """Return normal float32 columns, and labels from products and waves of pairs of them."""
    random = np.random.default_rng(0)
    X = random.standard_normal((n_rows, n_features), np.float32)
    margin = np.zeros(n_rows)
    for first, second in random.integers(0, n_features, (20, 2)):
        a, b = X[:, first].copy(), X[:, second].copy()
        margin += random.normal(size=3) @ [a * b, np.sin(2 * a + b), b / 2]
    margin *= 3 / margin.std()
    return X, (margin + random.logistic(size=n_rows) > 0).astype(np.int32)


def _xgboost_style(n_trees: int, depth: int, device: str) -> dict[str, Any]:
    return {
        "n_estimators": n_trees,
        "max_depth": depth,
        "max_leaves": 0,
        "grow_policy": "depthwise",
        "learning_rate": 0.1,
        "max_bin": 256,
        "reg_lambda": 1.0,
        "min_child_weight": 1.0,
        "subsample": 1.0,
        "colsample_bynode": 1.0,
        "tree_method": "hist",
        "device": device,
        "n_jobs": N_THREADS,
    }


def skboost(n_trees: int, depth: int, device: str) -> Any:
    return SKBoostClassifier(**_xgboost_style(n_trees, depth, device), verbosity=0)


def xgboost(n_trees: int, depth: int, device: str) -> Any:
    from xgboost import XGBClassifier

    return XGBClassifier(**_xgboost_style(n_trees, depth, device))


def bonsai(n_trees: int, depth: int, device: str) -> Any:
    from bonsai import BonsaiClassifier

    return BonsaiClassifier(
        n_iters=n_trees,
        learning_rate=0.1,
        max_depth=depth,
        max_leaves=2**depth,
        grower="depthwise",
        device=device,
        n_threads=N_THREADS,
        params={"tree.min_data_in_leaf": 1},
    )


def py_boost(n_trees: int, depth: int, device: str) -> Any:
    from py_boost import GradientBoosting

    model = GradientBoosting(
        "bce", ntrees=n_trees, lr=0.1, max_depth=depth, min_data_in_leaf=1, verbose=n_trees + 1
    )
    model.predict_proba = model.predict
    return model


BOOSTERS: dict[str, tuple[Callable[[int, int, str], Any], str]] = {
    "gpu_hist": (skboost, "cuda"),
    "hist": (skboost, "cpu"),
    "XGBoost-CPU": (xgboost, "cpu"),
    "XGBoost-GPU": (xgboost, "cuda"),
    "bonsai-gbt-GPU": (bonsai, "cuda"),
    "py-boost": (py_boost, "cuda"),
}


def warm_up(model: Any, X: np.ndarray, y: np.ndarray) -> None:
    """Fit, and raise if XGBoost warns that it fell back: that would pass for a time on the GPU."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.fit(X, y)
    for message in (str(warning.message) for warning in caught):
        if "from GPU to CPU" in message or "not compiled with CUDA" in message:
            raise RuntimeError(message)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--features", type=int, default=100)
    parser.add_argument("--trees", type=int, default=100)
    parser.add_argument("--depth", type=int, default=8)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--boosters", nargs="+", choices=BOOSTERS, default=list(BOOSTERS))
    options = parser.parse_args()
    if "gpu_hist" in options.boosters and (reason := GPUHist().why_unavailable()):
        sys.exit(f"gpu_hist cannot run here. {reason}")

    X, y = make_table(options.rows + TEST_ROWS, options.features)
    X, X_test, y, y_test = X[:-TEST_ROWS], X[-TEST_ROWS:], y[:-TEST_ROWS], y[-TEST_ROWS:]
    seconds: dict[str, list[float]] = {}
    for name in options.boosters:
        make, device = BOOSTERS[name]
        try:
            warm_up(make(2, options.depth, device), X[:WARM_UP_ROWS], y[:WARM_UP_ROWS])
            seconds[name] = []
        except Exception as error:
            if make is skboost:
                raise
            print(f"{name} does not run here: {error!r}", flush=True)

    models = {}
    for _ in range(options.repeats):
        for name, times in seconds.items():
            make, device = BOOSTERS[name]
            models[name] = make(options.trees, options.depth, device)
            start = time.perf_counter()
            models[name].fit(X, y)
            times.append(time.perf_counter() - start)
            print(f"{name}: {times[-1]:.2f} s", flush=True)

    print(f"\n{len(X):,} x {options.features}, {options.trees} trees of depth {options.depth}")
    print(f"{N_THREADS} CPU threads, median of {options.repeats}\n")
    print("| Booster | Seconds | Against the first | Test log loss |\n|---|--:|--:|--:|")
    medians = {name: statistics.median(times) for name, times in seconds.items()}
    for name, median in medians.items():
        loss = log_loss(y_test, models[name].predict_proba(X_test)[:, -1])
        print(
            f"| {name} | {median:.2f} | {median / next(iter(medians.values())):.1f}x | {loss:.4f} |"
        )
    if {"gpu_hist", "hist"} <= models.keys():
        if models["gpu_hist"].model_ != models["hist"].model_:
            sys.exit("gpu_hist and hist grew different models.")
        print("\ngpu_hist and hist grew the same model.")


if __name__ == "__main__":
    main()
