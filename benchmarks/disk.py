"""Fit Parquet files that are never in memory, against XGBoost's external memory. Needs Linux."""

import argparse
import contextlib
import multiprocessing
import re
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from report import markdown_table

N_COLUMNS = 50
FILE_ROWS = 1_000_000
TEST_ROWS = 20_000
SETTINGS = {"max_depth": 6, "learning_rate": 0.3, "max_bin": 256}

Predict = Callable[[pa.Table], np.ndarray]


def make_rows(n_rows: int, seed: int) -> pa.Table:
    """Return float64 columns, and a target `y` that depends on ten of them."""
    rng = np.random.default_rng(seed)
    X = rng.random((N_COLUMNS, n_rows))
    y = np.sin(6 * X[:5] * X[5:10]).sum(axis=0) + rng.normal(0, 0.5, n_rows)
    return pa.table({f"x{index}": column for index, column in enumerate(X)} | {"y": y})


def fit_skboost(folder: Path, n_rounds: int, **options: Any) -> Predict:
    from skboost import SKBoostRegressor

    model = SKBoostRegressor(n_estimators=n_rounds, verbosity=0, **SETTINGS, **options)
    return model.fit(ds.dataset(folder), "y").predict


def fit_xgboost(folder: Path, n_rounds: int) -> Predict:
    import xgboost

    class Files(xgboost.DataIter):
        """A file at a time, since XGBoost advises large batches."""

        def reset(self) -> None:
            self.paths = iter(sorted(folder.iterdir()))

        def next(self, input_data: Callable[..., None]) -> bool:
            if path := next(self.paths, None):
                table = pq.read_table(path)
                input_data(data=table.drop_columns("y"), label=table["y"].to_numpy())
            return path is not None

    with tempfile.TemporaryDirectory() as cache:
        files = Files(cache_prefix=f"{cache}/pages")
        files.reset()
        rows = xgboost.ExtMemQuantileDMatrix(files, max_bin=SETTINGS["max_bin"])
        booster = xgboost.train(SETTINGS, rows, n_rounds)
        del rows
    return booster.inplace_predict


@contextlib.contextmanager
def watch_memory() -> Iterator[list[int]]:
    """Sample the bytes that this process holds, without those of mapped files."""
    samples, is_done = [], threading.Event()

    def sample() -> None:
        while not is_done.wait(0.02):
            status = Path("/proc/self/status").read_text()
            samples.append(1024 * int(re.findall(r"RssAnon:\s+(\d+)", status)[0]))

    threading.Thread(target=sample, daemon=True).start()
    yield samples
    is_done.set()


def measure(fit: Callable[[Path, int], Predict], folder: Path, n_rounds: int) -> list[str]:
    """Return a fit's seconds, processor seconds, peak memory and test error."""
    start, processor_start = time.perf_counter(), time.process_time()
    with watch_memory() as samples:
        predict = fit(folder, n_rounds)
    seconds, processor = time.perf_counter() - start, time.process_time() - processor_start
    test = make_rows(TEST_ROWS, 0)
    error = np.sqrt(np.mean((predict(test.drop_columns("y")) - test["y"].to_numpy()) ** 2))
    return [f"{seconds:.0f}", f"{processor:.0f}", f"{max(samples) / 1e9:.2f}", f"{error:.4f}"]


def write_files(folder: Path, n_rows: int) -> None:
    for number, start in enumerate(range(0, n_rows, FILE_ROWS), 1):
        rows = make_rows(min(FILE_ROWS, n_rows - start), number)
        pq.write_table(rows, folder / f"{number:04}.parquet", use_dictionary=False)


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    fits: dict[str, Callable[[Path, int], Predict]] = {
        "skboost": fit_skboost,
        "skboost, early stopping": partial(fit_skboost, early_stopping_rounds=10),
        "XGBoost": fit_xgboost,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000_000, help="each takes 408 bytes of disk")
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument("--boosters", nargs="+", choices=fits, default=list(fits))
    options = parser.parse_args()
    heading = f"{options.rows:,} rows, {options.rounds} rounds"
    rows = [[heading, "Seconds", "Processor seconds", "Peak GB", "Test RMSE"]]
    with tempfile.TemporaryDirectory() as folder:
        write_files(Path(folder), options.rows)
        for name in options.boosters:
            rows.append([name, *in_new_process(measure, fits[name], Path(folder), options.rounds)])
    print(markdown_table(rows))


if __name__ == "__main__":
    main()
