"""Measure the peak memory that `fit` adds, and its time, at two sizes. It needs Linux."""

import multiprocessing
import re
import time
from pathlib import Path

import boosters
import numpy as np
from report import markdown_table
from workloads import WORKLOADS, Data

N_FEATURES = 28


def read_status(field: str) -> int:
    """Return one of the kernel's figures for this process, in bytes."""
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def measure(n_rows: int) -> tuple[float, int]:
    """Return the seconds of a fit, and the rise of the peak resident size during it."""
    random = np.random.default_rng(0)
    X = random.standard_normal((n_rows, N_FEATURES), np.float32)
    y = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + X[:, 3] + random.logistic(size=n_rows) > 0
    model = boosters.skboost(WORKLOADS["tall"], Data(X, y, X, y, 2), 2)
    model.fit(X[:5000], y[:5000])
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before, start = read_status("VmRSS"), time.perf_counter()
    model.fit(X, y)
    return time.perf_counter() - start, read_status("VmHWM") - before


def main() -> None:
    rows = [["Rows", "Seconds", "Peak added, MB", "As a share of X"]]
    for n_rows in (500_000, 5_000_000):
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            seconds, added = pool.apply(measure, [n_rows])
        share = added / (4 * n_rows * N_FEATURES)
        rows.append([f"{n_rows:,}", f"{seconds:.3g}", f"{added / 1e6:.0f}", f"{share:.2f}"])
    print(markdown_table(rows))


if __name__ == "__main__":
    main()
