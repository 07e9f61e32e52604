"""What the benchmarks of check_on_gpu.sh share: their tables, their options and their clock."""

import argparse
import gc
import sys
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import joblib
from skboost_gpu import GPUHist
from workloads import Data, Workload, dense

from plugins.gpu.tests.emulator import EmulatedDevice

N_CORES = joblib.cpu_count()
WORKLOADS = {
    "million": Workload("1,000,000 x 28", dense(1_000_000, 28), max_depth=8),
    "tall": Workload("10,000,000 x 100", dense(10_000_000, 100), max_depth=8),
    "wide": Workload("200,000 x 1,000", dense(200_000, 1000), max_depth=6),
    "classes": Workload(
        "1,000,000 x 50, 7 classes", dense(1_000_000, 50, n_classes=7), max_depth=8
    ),
}
_EMULATED_SCALE = 0.0005


def make_parser(description: str | None, workloads: Iterable[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--rehearse", action="store_true", help="tiny fits, on the emulator")
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(workloads))
    return parser


def choose_device(options: argparse.Namespace) -> None:
    """Put gpu_hist on the emulator if that is asked for, and otherwise insist on a GPU."""
    if options.rehearse:
        print("On the emulator: these times say nothing of a GPU.")
        GPUHist._device_type = EmulatedDevice
    elif reason := GPUHist().why_unavailable():
        sys.exit(f"gpu_hist cannot run here. {reason}")


def make_workloads(
    options: argparse.Namespace, n_rounds: int = 100
) -> Iterator[tuple[Workload, Data]]:
    """Make each table in turn, and print its heading."""
    for name in options.workloads:
        workload = replace(WORKLOADS[name], n_trees=n_rounds)
        if options.rehearse:
            workload = replace(workload, n_trees=2, max_depth=3)
        data = workload.make(_EMULATED_SCALE if options.rehearse else 1.0)
        shape = f"{len(data.X):,} x {data.X.shape[1]:,}, {data.n_classes} classes"
        print(f"\n{name}: {shape}, {workload.n_trees} rounds of depth {workload.max_depth}\n")
        yield workload, data


def time_fit(model: Any, data: Data) -> float:
    """Return the seconds of a fit from host memory, binning included."""
    gc.collect()
    start = time.perf_counter()
    model.fit(data.X, data.y)
    return time.perf_counter() - start
