"""Show where a fit's time goes on the GPU: before the first round, in a round, and by kernel.

For the table, a second fit launches each kernel alone and waits for it. That adds some microseconds
to each, about as many as the quickest kernel shows.
"""

import statistics
import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
from boosters import BOOSTERS
from skboost_gpu import GPUHist
from skboost_gpu.device import Device, Launch
from workloads import Data, Workload

from plugins.gpu.benchmarks import stage


def time_kernels(device_type: Any, seconds: dict[str, list[float]]) -> type[Device]:
    """Return a kind of device that notes the time of each kernel."""

    class TimedDevice(device_type):
        def _launch(self, launch: Launch) -> None:
            self._synchronize()
            start = time.perf_counter()
            super()._launch(launch)
            self._synchronize()
            seconds[launch.kernel].append(time.perf_counter() - start)

        def _record(self, launches: list[Launch]) -> Callable[[], object]:
            return lambda: [self._launch(launch) for launch in launches]

    return TimedDevice


def profile(workload: Workload, data: Data) -> None:
    model = BOOSTERS["skboost"](workload, data, stage.N_CORES).set_params(device="cuda")
    model.fit(data.X, data.y)
    ends: list[float] = []
    model.set_params(callbacks=[lambda progress: ends.append(time.perf_counter())])
    total = stage.time_fit(model, data)
    rounds, n_trees = np.diff(ends), model.model_.n_trees
    per_tree = 1000 * statistics.median(rounds) / model.model_.n_outputs
    print(f"The fit takes {total:.3f} s, of which {rounds.sum():.3f} s in rounds after the first.")
    print(f"A tree takes {per_tree:.3f} ms in the median round.\n")

    seconds: dict[str, list[float]] = defaultdict(list)
    device_type = GPUHist._device_type
    GPUHist._device_type = time_kernels(device_type, seconds)
    model.fit(data.X, data.y)
    GPUHist._device_type = device_type
    total = sum(map(sum, seconds.values()))
    print("| Kernel | Runs | Share | ms a tree | Quickest, ms | Slowest, ms |")
    print("|---|--:|--:|--:|--:|--:|")
    for kernel, times in sorted(seconds.items(), key=lambda item: -sum(item[1])):
        cells = (f"{1000 * each:.3f}" for each in (sum(times) / n_trees, min(times), max(times)))
        print(f"| {kernel} | {len(times):,} | {sum(times) / total:.1%} | {' | '.join(cells)} |")


def main() -> None:
    options = stage.make_parser(__doc__, stage.WORKLOADS).parse_args()
    stage.choose_device(options)
    for workload, data in stage.make_workloads(options):
        profile(workload, data)


if __name__ == "__main__":
    main()
