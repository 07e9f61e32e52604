"""Time a whole GridSearchCV, of 18 fits and a refit, on the diamonds table."""

import statistics
import time
from dataclasses import replace

from boosters import BOOSTERS
from report import markdown_table
from sklearn.model_selection import GridSearchCV
from workloads import WORKLOADS

LIBRARIES = ["skboost", "XGBoost", "LightGBM", "hessboost"]
GRID = {"max_depth": [4, 6, 8], "learning_rate": [0.05, 0.2]}
REPEATS = 3


def main() -> None:
    # The depth is the grid's deepest, so that LightGBM's limit on leaves never binds.
    workload = replace(WORKLOADS["diamonds"], n_trees=200, max_depth=8)
    data = workload.make(1.0)
    seconds: dict[str, list[float]] = {name: [] for name in LIBRARIES}
    scores = {}
    for name in LIBRARIES:
        BOOSTERS[name](workload, data, 2).fit(data.X, data.y).predict(data.X)
    for _ in range(REPEATS):
        for name in LIBRARIES:
            search = GridSearchCV(BOOSTERS[name](workload, data, 2), GRID, cv=3)
            start = time.perf_counter()
            search.fit(data.X, data.y)
            seconds[name].append(time.perf_counter() - start)
            scores[name] = search.score(data.X_test, data.y_test)
    cells = [f"{statistics.median(seconds[name]):.3g} ({scores[name]:.4f})" for name in LIBRARIES]
    print(markdown_table([["", *LIBRARIES], ["Seconds (test R2)", *cells]]))


if __name__ == "__main__":
    main()
