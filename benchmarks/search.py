"""Time a whole grid search over a scaler and a booster, with its refit.

    python benchmarks/search.py [--threads N] [--repeats N]

The grid has 50 to 400 rounds and two depths, on three folds of 15,000 generated rows.
"""

import argparse
import statistics
import time
from typing import Any

from report import markdown_table
from sklearn.datasets import make_classification
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier

from skboost import SKBoostClassifier, SKBoostSearchCV

GRID = {"boost__n_estimators": [50, 100, 200, 400], "boost__max_depth": [4, 6]}
SEARCHES = {
    "XGBoost, GridSearchCV": (XGBClassifier, GridSearchCV),
    "skboost, GridSearchCV": (SKBoostClassifier, GridSearchCV),
    "skboost, SKBoostSearchCV": (SKBoostClassifier, SKBoostSearchCV),
}


def make_search(name: str, n_threads: int, grid: dict[str, list[int]]) -> Any:
    booster, search = SEARCHES[name]
    steps = [("scale", StandardScaler()), ("boost", booster(learning_rate=0.1, n_jobs=n_threads))]
    return search(Pipeline(steps), grid, cv=3, scoring="neg_log_loss")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    X, y = make_classification(15_000, 20, n_informative=10, flip_y=0.05, random_state=0)
    times: dict[str, list[tuple[float, float]]] = {name: [] for name in SEARCHES}
    losses = {}
    for name in SEARCHES:
        make_search(name, options.threads, {"boost__n_estimators": [2]}).fit(X, y)
    for _ in range(options.repeats):
        for name in SEARCHES:
            wall, cpu = time.perf_counter(), time.process_time()
            losses[name] = -make_search(name, options.threads, GRID).fit(X, y).best_score_
            times[name].append((time.perf_counter() - wall, time.process_time() - cpu))
    medians = {
        name: [statistics.median(each) for each in zip(*runs, strict=True)]
        for name, runs in times.items()
    }
    slowest = medians["XGBoost, GridSearchCV"][0]
    rows = [
        [name, f"{wall:.3g}", f"{slowest / wall:.1f}x", f"{cpu:.3g}", f"{losses[name]:.4f}"]
        for name, (wall, cpu) in medians.items()
    ]
    print(markdown_table([["", "Seconds", "Over XGBoost", "CPU seconds", "Best log loss"], *rows]))


if __name__ == "__main__":
    main()
