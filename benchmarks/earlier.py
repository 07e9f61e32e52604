"""Time `fit` in this checkout and in an earlier commit, in alternating fresh processes.

    python benchmarks/earlier.py 1225d7b [--workloads tall classes] [--threads N] [--repeats N]

Each process has its own layout of memory, which can move a time by a tenth, so several are run.
The commit's kernels are compiled once, and kept with its files in the temporary folder.
"""

import argparse
import io
import os
import pickle
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from boosters import skboost
from report import markdown_table
from workloads import REAL, WORKLOADS

ROOT = Path(__file__).resolve().parents[1]


def check_out(commit: str) -> Path:
    """Return a folder with the commit's package. `commit` may also be such a folder."""
    if Path(commit, "skboost").is_dir():
        return Path(commit).resolve()
    name = subprocess.check_output(["git", "rev-parse", commit], cwd=ROOT, text=True).strip()
    folder = Path(tempfile.gettempdir(), f"skboost-{name}")
    if not folder.exists():
        archive = subprocess.check_output(["git", "archive", name, "skboost"], cwd=ROOT)
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folder, filter="data")
    return folder


def time_in_process(package: Path, name: str, data: Path, n_threads: int) -> float:
    """Return the seconds of a fit by the package in a folder."""
    call = f"import earlier; earlier.print_time({name!r}, {str(data)!r}, {n_threads})"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(package), *sys.path[:1]])}
    return float(subprocess.check_output([sys.executable, "-P", "-c", call], env=environment))


def print_time(name: str, path: str, n_threads: int) -> None:
    """Print the lesser time of two fits: on one thread, CPU time, which varies less."""
    workload, data = (WORKLOADS | REAL)[name], pickle.loads(Path(path).read_bytes())
    clock, seconds = time.process_time if n_threads == 1 else time.perf_counter, []
    for n_trees in (2, workload.n_trees, workload.n_trees):
        model, start = skboost(replace(workload, n_trees=n_trees), data, n_threads), clock()
        model.fit(data.X, data.y)
        seconds.append(clock() - start)
    print(min(seconds[1:]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit")
    names = WORKLOADS | REAL
    parser.add_argument("--workloads", nargs="+", choices=names, default=["tall", "classes"])
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()

    packages = ROOT, check_out(options.commit)
    header = ["Median seconds (least to most)", "This checkout", options.commit, "Ratio"]
    print(markdown_table([header]), end="")
    with tempfile.TemporaryDirectory() as folder:
        for name in options.workloads:
            data = Path(folder, "data")
            data.write_bytes(pickle.dumps(names[name].make(1.0)))
            runs = [
                [time_in_process(package, name, data, options.threads) for package in packages]
                for _ in range(options.repeats)
            ]
            sides = list(zip(*runs, strict=True))
            own, earlier = map(statistics.median, sides)
            cells = [f"{statistics.median(s):.3g} ({min(s):.3g} to {max(s):.3g})" for s in sides]
            print(f"| {name} | {' | '.join(cells)} | {own / earlier:.2f} |", flush=True)


if __name__ == "__main__":
    main()
