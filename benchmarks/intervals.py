"""Compare 90% prediction intervals with MAPIE's around LightGBM, at their defaults on one thread.

    python benchmarks/intervals.py [FOLDER] [--rows N]

The tables and the split are those of defaults.py, less the classifications. MAPIE runs as
conformalised quantiles, with a quarter of the rows to calibrate, and as CV+ on absolute errors.
"""

import argparse
import logging
import time
import warnings
from pathlib import Path

import numpy as np
from default_tables import Split, read_folder, read_packaged, split
from lightgbm import LGBMRegressor
from mapie.regression import ConformalizedQuantileRegressor, CrossConformalRegressor
from report import markdown_table

from skboost import SKBoostRegressor

COVERAGE = 0.9


def by_skboost(data: Split) -> np.ndarray:
    model = SKBoostRegressor(coverage=COVERAGE, n_jobs=1, verbosity=0)
    return model.fit(data.X, data.y).predict_interval(data.X_test)


def by_quantiles(data: Split) -> np.ndarray:
    booster = LGBMRegressor(objective="quantile", alpha=0.5, n_jobs=1, verbose=-1)
    cut = len(data.y) * 3 // 4
    model = ConformalizedQuantileRegressor(booster, COVERAGE).fit(data.X[:cut], data.y[:cut])
    model.conformalize(data.X[cut:], data.y[cut:])
    return model.predict_interval(data.X_test)[1][:, :, 0]


def by_errors(data: Split) -> np.ndarray:
    model = CrossConformalRegressor(LGBMRegressor(n_jobs=1, verbose=-1), COVERAGE, random_state=0)
    return model.fit_conformalize(data.X, data.y).predict_interval(data.X_test)[1][:, :, 0]


METHODS = {"skboost": by_skboost, "MAPIE, quantiles": by_quantiles, "MAPIE, CV+": by_errors}


def measure(data: Split) -> np.ndarray:
    """Return each method's coverage, and its mean width and CPU time as multiples of skboost's."""
    results = []
    for method in METHODS.values():
        start = time.process_time()
        low, high = method(data).T
        held = np.mean((low <= data.y_test) & (data.y_test <= high))
        results.append([held, np.mean(high - low), time.process_time() - start])
    return np.array(results) / [1, *results[0][1:]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--rows", type=int, default=20_000, help="the most rows of a table")
    options = parser.parse_args()
    logging.disable(logging.INFO)
    warnings.simplefilter("ignore")
    results = {}
    for name, table in read_folder(options.folder) if options.folder else read_packaged():
        data = split(table.sample(min(options.rows, len(table)), random_state=0))
        if data.is_regression:
            results[name] = measure(data)
    results["Mean"] = np.mean(list(results.values()), axis=0)
    rows = [
        [name, *(f"{held:.1%}, {width:.2f}, {seconds:.2f}" for held, width, seconds in result)]
        for name, result in results.items()
    ]
    print(markdown_table([["Coverage, width, time", *METHODS], *rows]))


if __name__ == "__main__":
    main()
