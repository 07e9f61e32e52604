"""Time an install from source, and a script that imports a booster, fits a tiny table and predicts.

Run it where skboost's dependencies and XGBoost are installed. It installs this checkout itself.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from report import markdown_table

ROOT = Path(__file__).parents[1]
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
REPEATS = 5


def run(folder: Path, *arguments: str | Path) -> float:
    """Return the seconds that Python takes, with a folder as its first path and its cache."""
    environment = os.environ | {"PYTHONPATH": str(folder), "NUMBA_CACHE_DIR": str(folder / "cache")}
    start = time.perf_counter()
    subprocess.run([sys.executable, *arguments], cwd=folder.parent, env=environment, check=True)
    return time.perf_counter() - start


def install(folder: Path, levels: str) -> float:
    """Return the seconds that pip takes to install the checkout into a folder."""
    shutil.rmtree(ROOT / "build/lib", ignore_errors=True)
    options = ["--quiet", "--no-deps", f"--config-settings=levels={levels}", f"--target={folder}"]
    return run(folder, "-m", "pip", "install", *options, ROOT)


def time_scripts(installed: Path, n_repeats: int) -> list[float]:
    """Return the medians of a first run, XGBoost's run and a later run, each in a new copy."""
    runs = []
    for repeat in range(n_repeats):
        copy = shutil.copytree(installed, installed.with_suffix(f".{repeat}"))
        runs.append([run(copy, "-c", script) for script in (OURS, THEIRS, OURS)])
    return list(map(statistics.median, zip(*runs, strict=True)))


def main() -> None:
    rows = [["Kernels", "Install, seconds", "Run", "skboost, seconds", "XGBoost, seconds", "Ratio"]]
    with tempfile.TemporaryDirectory() as work:
        for name, levels, n_repeats in [("precompiled", "own", REPEATS), ("on use", "none", 1)]:
            seconds = install(Path(work, levels), levels)
            first, theirs, later = time_scripts(Path(work, levels), n_repeats)
            for when, ours in (("first", first), ("later", later)):
                figures = [f"{figure:.2f}" for figure in (ours, theirs, ours / theirs)]
                rows.append([name, f"{seconds:.0f}", when, *figures])
    print(markdown_table(rows))


if __name__ == "__main__":
    main()
