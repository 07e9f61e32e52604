"""Time a script that imports a booster, fits a tiny table and predicts, in a new process."""

import os
import statistics
import subprocess
import sys
import tempfile
import time

from report import markdown_table

SCRIPT = """
import numpy as np
from {} import {} as Booster
X = np.random.default_rng(0).normal(size=(200, 4))
Booster().fit(X, X[:, 0] > X[:, 1]).predict_proba(X)
"""
OURS, THEIRS = (
    SCRIPT.format("skboost", "SKBoostClassifier"),
    SCRIPT.format("xgboost", "XGBClassifier"),
)
REPEATS = 3


def run(script: str, cache: str) -> float:
    """Return the seconds that a script takes with a given compile cache."""
    start = time.perf_counter()
    environment = os.environ | {"NUMBA_CACHE_DIR": cache}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
    return time.perf_counter() - start


def main() -> None:
    runs = []
    for _ in range(REPEATS):
        with tempfile.TemporaryDirectory() as cache:
            runs.append([run(script, cache) for script in (OURS, THEIRS, OURS)])
    cold, theirs, warm = map(statistics.median, zip(*runs, strict=True))
    rows = [["Compile cache", "skboost, seconds", "XGBoost, seconds", "Ratio"]]
    for name, ours in (("empty", cold), ("filled", warm)):
        rows.append([name, f"{ours:.2f}", f"{theirs:.2f}", f"{ours / theirs:.2f}"])
    print(markdown_table(rows))


if __name__ == "__main__":
    main()
