"""Time small fits with other losses than squared error and log loss, beside XGBoost.

Each has 200 rounds of depth 3 or 6, on generated rows of 10 columns.
"""

import argparse
import itertools
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import xgboost
from report import markdown_table

from skboost import SKBoostRegressor

N_ROUNDS = 200
OBJECTIVES: dict[str, dict[str, Any]] = {
    "survival:cox": {},
    "survival:aft": {},
    "reg:absoluteerror": {},
    "reg:quantileerror": {"quantile_alpha": [0.05, 0.95]},
    "count:poisson": {},
    "reg:tweedie": {},
}


def make_fits(objective: str, n_rows: int, depth: int, n_threads: int) -> list[Callable[[], Any]]:
    """Return skboost's fit and XGBoost's. A third of the survival times are censored."""
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows, 10))
    y = np.ceil(10 * np.exp(X[:, 0] / 2 + np.sin(X[:, 1]) + random.normal(size=n_rows) / 2))
    if objective.startswith("survival"):
        y[::3] *= -1
    settings = OBJECTIVES[objective] | {"objective": objective, "max_depth": depth}
    settings |= {"learning_rate": 0.1, "reg_lambda": 1, "min_child_weight": 1}
    settings |= {"colsample_bynode": 1.0, "n_jobs": n_threads}

    def fit_xgboost() -> Any:
        labels = {"label": y}
        if objective == "survival:aft":  # Its estimators cannot take the bounds.
            labels = {"label_lower_bound": abs(y), "label_upper_bound": np.where(y > 0, y, np.inf)}
        return xgboost.train(settings, xgboost.DMatrix(X, **labels), N_ROUNDS)

    return [lambda: SKBoostRegressor(n_estimators=N_ROUNDS, **settings).fit(X, y), fit_xgboost]


def measure(fit: Callable[[], Any], n_threads: int) -> float:
    """Return a fit's milliseconds: on one thread, of CPU time, which varies less."""
    clock = time.process_time if n_threads == 1 else time.perf_counter
    time.sleep(0.02)  # OpenMP's threads spin for a while after the previous fit.
    start = clock()
    fit()
    return 1000 * (clock() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()

    print(markdown_table([["Least milliseconds", "skboost", "XGBoost", "Speed-up"]]), end="")
    for objective, (n_rows, depth) in itertools.product(OBJECTIVES, [(500, 3), (5000, 6)]):
        fits = make_fits(objective, n_rows, depth, options.threads)
        runs = [[measure(fit, options.threads) for fit in fits] for _ in range(options.repeats)]
        own, peer = np.min(runs, axis=0)
        label = f"{objective}, {n_rows:,} rows, depth {depth}"
        print(f"| {label} | {own:.0f} | {peer:.0f} | {peer / own:.2f} |", flush=True)


if __name__ == "__main__":
    main()
