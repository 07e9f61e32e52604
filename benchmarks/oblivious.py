"""Time the `oblivious` plugin beside `hist` and CatBoost's symmetric trees, at the same depth."""

import argparse
from typing import Any

from boosters import BOOSTERS
from fit import QUICK_SCALE, measure
from report import markdown_table
from workloads import WORKLOADS, Data, Workload

SUPPORTED = ["tall", "flags", "missing", "classes", "small", "wide", "flights", "diamonds"]
COLUMNS = {"oblivious": "oblivious", "skboost": "hist", "CatBoost": "CatBoost"}


def oblivious(workload: Workload, data: Data, n_threads: int) -> Any:
    return BOOSTERS["skboost"](workload, data, n_threads).set_params(tree_method="oblivious")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a tenth of the generated rows")
    parser.add_argument("--workloads", nargs="+", choices=SUPPORTED, default=SUPPORTED)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()

    BOOSTERS["oblivious"] = oblivious
    header = ["Seconds (test loss)", *COLUMNS.values(), "oblivious / hist"]
    print(markdown_table([header]), end="")
    for name in options.workloads:
        workload = WORKLOADS[name]
        data = workload.make(QUICK_SCALE if options.quick else 1.0)
        results = measure(workload, data, list(COLUMNS), options.threads, options.repeats)
        cells = [f"{seconds:.3g} ({loss:.4g})" for seconds, loss in results.values()]
        ratio = results["oblivious"].seconds / results["skboost"].seconds
        label = f"{name}, {len(data.y):,} x {data.X.shape[1]}, depth {workload.max_depth}"
        print(f"| {label} | {' | '.join(cells)} | {ratio:.2f} |", flush=True)


if __name__ == "__main__":
    main()
