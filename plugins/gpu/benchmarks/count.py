"""Count what fits and predictions ask of a GPU, and time the host's part. It needs no GPU.

The real driver runs on calls of CuPy that return at once, and every tree is full. So the time is
all of skboost's and the plugin's Python, and none of CuPy's, CUDA's or the GPU's.

Run it from the repository's root: python -m plugins.gpu.benchmarks.count
"""

import argparse
import statistics
import time
from collections import Counter
from typing import Any, ClassVar

import numpy as np
from skboost_gpu import GPUHist

from plugins.gpu.tests.dry_run import DryDevice, make_empty_table
from skboost import SKBoostClassifier

N_ROUNDS, N_VALIDATION_ROWS, N_PREDICTIONS = 200, 100_000, 5
DEFAULT_FIT_ROWS = 50_000
COLUMNS = ("launches", "kernels", "waits", "bytes uploaded", "bytes downloaded")


class CountedDevice(DryDevice):
    """Adds up what all the devices of a fit are asked for."""

    opened: ClassVar[list[DryDevice]] = []

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.opened.append(self)

    @classmethod
    def total(cls) -> Counter[str]:
        return sum((device.counts for device in cls.opened), Counter())


def count_round(X: Any, n_classes: int = 2, validation: Any = None, **parameters: Any) -> list[str]:
    """Return the counts of a fit's last round, and the median time for each tree."""
    times, totals = [], []

    def note(progress: Any) -> None:
        times.append(time.thread_time())
        if progress.iteration >= N_ROUNDS - 2:
            totals.append(CountedDevice.total())

    CountedDevice.opened.clear()
    model = SKBoostClassifier(n_estimators=N_ROUNDS, device="cuda", callbacks=[note], verbosity=0)
    model.set_params(**parameters).fit(X, np.arange(X.shape[0]) % n_classes, eval_set=validation)
    counts = totals[1] - totals[0]
    seconds = statistics.median(np.diff(times)) / model.model_.n_outputs
    gigabytes = sum(device.bytes_allocated for device in CountedDevice.opened) / 1e9
    return [*(f"{counts[name]:,}" for name in COLUMNS), f"{1000 * seconds:.2f}", f"{gigabytes:.1f}"]


def count_default_fit(n_features: int) -> tuple[SKBoostClassifier, dict[str, float]]:
    """Fit a host table with all defaults, and count how often it is binned and crosses the bus."""
    X = np.random.default_rng(0).standard_normal((DEFAULT_FIT_ROWS, n_features), np.float32)
    CountedDevice.opened.clear()
    model = SKBoostClassifier(device="cuda", verbosity=0).fit(X, X[:, 0] > 0)
    launches = [launch for device in CountedDevice.opened for launch in device.launches]
    tables = [launch.arguments[0] for launch in launches if launch.kernel == "bin_dense"]
    return model, {
        "Runs of the boosting loop in a default fit": sum(
            any(launch.kernel == "start_tree" for launch in device.launches)
            for device in CountedDevice.opened
        ),
        "Uploads and binnings of X in that fit": sum(int(t["n_rows"][0]) for t in tables) / len(X),
    }


def count_forest_uploads(model: SKBoostClassifier) -> int:
    """Count the predictions on a device array that upload more than a byte for each node."""
    X, n_uploads = make_empty_table(1000, model.n_features_in_), 0
    for _ in range(N_PREDICTIONS):
        CountedDevice.opened.clear()
        model.decision_function(X)
        n_uploads += CountedDevice.total()["bytes uploaded"] > len(model.model_.nodes)
    return n_uploads


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--features", type=int, default=100)
    parser.add_argument("--depth", type=int, default=8)
    options = parser.parse_args()
    GPUHist._device_type = CountedDevice
    X, depth = make_empty_table(options.rows, options.features), options.depth
    rows = np.zeros((N_VALIDATION_ROWS, options.features), np.float32)
    rounds: dict[str, dict[str, Any]] = {
        f"Depth {depth}": {},
        "with rows and columns sampled": {"subsample": 0.8, "colsample_bynode": 0.5},
        "with 7 classes": {"n_classes": 7},
        f"with {len(rows):,} validation rows": {"validation": [(rows, np.arange(len(rows)) % 2)]},
        f"Lossguide, {2**depth} leaves": {
            "grow_policy": "lossguide",
            "max_depth": 0,
            "max_leaves": 2**depth,
        },
    }
    print(f"One round on {options.rows:,} x {options.features}\n")
    names = ["Round", *map(str.capitalize, COLUMNS), "Host ms a tree", "GPU memory, GB"]
    print(f"| {' | '.join(names)} |\n|---|{'--:|' * (len(names) - 1)}")
    for name, parameters in rounds.items():
        print(f"| {name} | {' | '.join(count_round(X, **{'max_depth': depth} | parameters))} |")

    model, counts = count_default_fit(options.features)
    counts[f"Uploads of the forest in {N_PREDICTIONS} predictions"] = count_forest_uploads(model)
    print()
    for name, count in counts.items():
        print(f"{name}: {count:.3g}")


if __name__ == "__main__":
    main()
