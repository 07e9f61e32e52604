"""Time `fit` on a Dask cluster of one-thread workers, against xgboost.dask and one process."""

import argparse
import logging
import multiprocessing
import statistics
import threading
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import dask
import dask.array as da
import numpy as np
import psutil
from distributed import Client, LocalCluster, wait
from report import markdown_table
from skboost_dask import DaskSKBoostClassifier
from sklearn.metrics import log_loss
from workloads import make_signal
from xgboost.collective import Config
from xgboost.dask import DaskXGBClassifier

from skboost import SKBoostClassifier

N_FEATURES = 28
BLOCKS_PER_WORKER = 4
# Left to guess, XGBoost's tracker would listen on the machine's outside address.
LOOPBACK = Config(tracker_host_ip="127.0.0.1")


def make_block(seed: int, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Return some rows of the "tall" workload's kind. All blocks share one signal."""
    random = np.random.default_rng(seed)
    X = random.standard_normal((n_rows, N_FEATURES), np.float32)
    margins = 3 * make_signal(np.asfortranarray(X), np.random.default_rng(0))
    return X, (margins + random.logistic(size=n_rows) > 0).astype(np.int8)


def spread(client: Client, n_rows: int) -> tuple[da.Array, da.Array]:
    """Make the table on the workers, an equal share on each."""
    workers = sorted(client.nthreads()) * BLOCKS_PER_WORKER
    size, X, y = n_rows // len(workers), [], []
    for seed, worker in enumerate(workers, 1):
        block = dask.delayed(make_block, nout=2)(seed, size)
        X_block = da.from_delayed(block[0], (size, N_FEATURES), np.float32)
        y_block = da.from_delayed(block[1], (size,), np.int8)
        for blocks, each in zip(
            (X, y), client.persist([X_block, y_block], workers=[worker]), strict=True
        ):
            blocks.append(each)
    wait(X + y)
    table = client.persist([da.concatenate(X), da.concatenate(y)])
    wait(table)
    return table[0], table[1]


_table: list[np.ndarray] = []


def fit_locally(params: dict[str, Any], n_rows: int, n_workers: int) -> tuple[Any, float]:
    """Run in a process of its own, which keeps the table, so that the client never holds it."""
    if not _table:
        n_blocks = n_workers * BLOCKS_PER_WORKER
        blocks = [make_block(seed + 1, n_rows // n_blocks) for seed in range(n_blocks)]
        _table.extend(map(np.concatenate, zip(*blocks, strict=True)))
    return timed(lambda: SKBoostClassifier(**params, n_jobs=n_workers).fit(*_table))


def timed(fit: Callable[[], Any]) -> tuple[Any, float]:
    """Return a fitted model, and the seconds that it took."""
    start = time.perf_counter()
    return fit(), time.perf_counter() - start


def measure_memory(fit: Callable[[], Any]) -> float:
    """Return by how many MiB this process, the client and the scheduler, grows at most."""
    process, done = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.005):
            sizes.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        fit()
    finally:
        done.set()
        watcher.join()
    return (max(sizes) - sizes[0]) / 2**20


def compare(client: Client, options: argparse.Namespace) -> None:
    """Fit each booster in turn, after a short fit that is not timed."""
    X, y = spread(client, options.rows)
    small = spread(client, options.rows // 20)
    params = {"max_depth": options.depth, "learning_rate": 0.1}
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        fits: dict[str, Callable[[int, tuple[Any, Any]], tuple[Any, float]]] = {
            "skboost-dask": lambda n, table: timed(
                lambda: DaskSKBoostClassifier(n_estimators=n, **params).fit(*table)
            ),
            "xgboost.dask": lambda n, table: timed(
                lambda: DaskXGBClassifier(n_estimators=n, coll_cfg=LOOPBACK, **params).fit(*table)
            ),
            "skboost": lambda n, table: process.submit(
                fit_locally, params | {"n_estimators": n}, options.rows, options.workers
            ).result(),
        }
        fits = {name: fits[name] for name in options.boosters}
        for fit in fits.values():
            fit(1, small)
        runs = []
        for _ in range(options.repeats):
            runs.append({name: fit(options.trees, (X, y)) for name, fit in fits.items()})
            print(
                *(f"{name} {run[1]:.2f} s" for name, run in runs[-1].items()), sep=", ", flush=True
            )

    X_test, y_test = make_block(0, 50_000)
    rows = [["", "Seconds", "Test loss"]]
    for name, (model, _) in runs[0].items():
        seconds = [run[name][1] for run in runs]
        if name == "xgboost.dask":
            probabilities = model.get_booster().inplace_predict(X_test)
        else:
            probabilities = model.predict_proba(X_test)
        loss = log_loss(y_test, probabilities)
        rows.append([name, f"{statistics.median(seconds):.2f}", f"{loss:.4f}"])
    print(markdown_table(rows))
    if {"skboost", "skboost-dask"} <= fits.keys():
        print("Same model:", runs[0]["skboost"][0].model_ == runs[0]["skboost-dask"][0].model_)
    if "skboost-dask" in fits:
        traffic = client.get_events("skboost")[-1][1]
        for key in ("client_round_trips", "client_bytes", "worker_round_trips", "worker_bytes"):
            print(f"{key} per tree: {traffic[key] / traffic['trees']:,.1f}")
        for table in (small, (X, y)):
            growth = measure_memory(lambda: fits["skboost-dask"](3, table))  # noqa: B023
            print(f"With {len(table[0]):,} rows the client grows by {growth:.1f} MiB")


def main() -> None:
    boosters = ["skboost-dask", "xgboost.dask", "skboost"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--trees", type=int, default=40)
    parser.add_argument("--depth", type=int, default=8)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--boosters", nargs="+", choices=boosters, default=boosters)
    options = parser.parse_args()
    with (
        LocalCluster(
            n_workers=options.workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.ERROR,
        ) as cluster,
        Client(cluster) as client,
    ):
        compare(client, options)


if __name__ == "__main__":
    main()
