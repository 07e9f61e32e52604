"""Time `fit`, binning included, for skboost and its peers. Runs are interleaved."""

import argparse
import gc
import statistics
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from boosters import BOOSTERS
from report import Result, draw_chart, format_tables
from sklearn.metrics import log_loss, root_mean_squared_error
from threadpoolctl import threadpool_limits
from workloads import WORKLOADS, Data, Workload

QUICK_SCALE = 0.1
QUICK_SPARSE_TREES = 2
QUICK_CAVEAT = (
    f"Quick run: generated tables have {QUICK_SCALE:.0%} of the rows stated, "
    f"and sparse has {QUICK_SPARSE_TREES} trees."
)


def measure_loss(model: Any, data: Data) -> float:
    """Return the log loss or the RMSE on the test set."""
    if data.n_classes:
        return log_loss(data.y_test, model.predict_proba(data.X_test))
    return root_mean_squared_error(data.y_test, model.predict(data.X_test))


def measure(
    workload: Workload, data: Data, boosters: list[str], n_threads: int, repeats: int
) -> dict[str, Result]:
    """Fit each library in turn, `repeats` times over, after a first fit that is not timed."""
    boosters = [name for name in boosters if BOOSTERS[name](workload, data, n_threads) is not None]
    seconds: dict[str, list[float]] = {name: [] for name in boosters}
    losses = {}
    for name in boosters:
        model = BOOSTERS[name](replace(workload, n_trees=1), data, n_threads)
        model.fit(data.X[:5000], data.y[:5000])
    for _ in range(repeats):
        for name in boosters:
            model = BOOSTERS[name](workload, data, n_threads)
            gc.collect()
            time.sleep(0.1)  # OpenMP's threads spin for a while after the previous fit.
            with threadpool_limits(n_threads):
                start = time.perf_counter()
                model.fit(data.X, data.y)
                seconds[name].append(time.perf_counter() - start)
            if name not in losses:
                losses[name] = measure_loss(model, data)
    return {name: Result(statistics.median(seconds[name]), losses[name]) for name in boosters}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a tenth of the generated rows")
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--boosters", nargs="+", choices=BOOSTERS, default=list(BOOSTERS))
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--output", type=Path, help="a folder for fit.md and fit.svg")
    options = parser.parse_args()

    results = {}
    for name in options.workloads:
        workload = WORKLOADS[name]
        if options.quick and name == "sparse":
            workload = replace(workload, n_trees=QUICK_SPARSE_TREES)
        data = workload.make(QUICK_SCALE if options.quick else 1.0)
        results[name] = measure(workload, data, options.boosters, options.threads, options.repeats)
        cells = (f"{key} {r.seconds:.3f} s ({r.loss:.4f})" for key, r in results[name].items())
        print(f"{name}: {', '.join(cells)}", flush=True)
    caveat = QUICK_CAVEAT if options.quick else ""
    tables = format_tables(results, caveat)
    print(f"\n{tables}")
    if options.output:
        options.output.mkdir(parents=True, exist_ok=True)
        (options.output / "fit.md").write_text(tables, encoding="utf-8")
        draw_chart(results, options.threads, caveat, options.output / "fit.svg")


if __name__ == "__main__":
    main()
