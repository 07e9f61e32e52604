"""Time `fit` from host memory, binning included, for gpu_hist and for its peers on the GPU.

Runs are interleaved, after a short fit that is not timed. A peer that cannot run is listed with the
reason. It fails if gpu_hist and hist, which runs once on all cores, grow different models.
"""

import statistics
import sys
import warnings
from dataclasses import replace
from typing import Any

from boosters import BOOSTERS
from sklearn.metrics import log_loss
from workloads import Data, Workload

from plugins.gpu.benchmarks import stage

PEERS = ("XGBoost", "bonsai-gbt")
WARM_UP_ROWS = 200_000


def make_model(name: str, device: str, workload: Workload, data: Data) -> Any:
    return BOOSTERS[name](workload, data, stage.N_CORES).set_params(device=device)


def warm_up(name: str, device: str, workload: Workload, data: Data) -> None:
    """Fit, and raise if XGBoost warns that it fell back: that would pass for a time on the GPU."""
    model = make_model(name, device, replace(workload, n_trees=2), data)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.fit(data.X[:WARM_UP_ROWS], data.y[:WARM_UP_ROWS])
    for message in (str(warning.message) for warning in caught):
        if "from GPU to CPU" in message or "not compiled with CUDA" in message:
            raise RuntimeError(message)


def compare(workload: Workload, data: Data, peers: list[str], device: str, repeats: int) -> bool:
    """Print a workload's times, and say whether gpu_hist grew the model of hist."""
    entrants = {"gpu_hist": ("skboost", "cuda"), "hist": ("skboost", "cpu")}
    for entrant in entrants.values():
        warm_up(*entrant, workload, data)
    for peer in peers:
        try:
            warm_up(peer, device, workload, data)
            entrants[f"{peer} on {device}"] = peer, device
        except Exception as error:
            print(f"{peer} does not run here: {error!r}")

    seconds: dict[str, list[float]] = {name: [] for name in entrants}
    models = {}
    for name in [*(name for _ in range(repeats) for name in entrants if name != "hist"), "hist"]:
        models[name] = make_model(*entrants[name], workload, data)
        seconds[name].append(stage.time_fit(models[name], data))
        print(f"{name}: {seconds[name][-1]:.3f} s")

    print("\n| Booster | Median seconds | Against gpu_hist | Test log loss |\n|---|--:|--:|--:|")
    medians = {name: statistics.median(times) for name, times in seconds.items()}
    for name, median in medians.items():
        loss = log_loss(data.y_test, models[name].predict_proba(data.X_test))
        print(f"| {name} | {median:.3f} | {median / medians['gpu_hist']:.1f}x | {loss:.4f} |")
    is_same = models["gpu_hist"].model_ == models["hist"].model_
    print(f"\ngpu_hist and hist grew {'the same model' if is_same else 'DIFFERENT models'}.")
    return is_same


def main() -> None:
    parser = stage.make_parser(__doc__, ["tall", "wide", "classes"])
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    stage.choose_device(options)
    device = "cpu" if options.rehearse else "cuda"
    are_same = [
        compare(workload, data, options.peers, device, options.repeats)
        for workload, data in stage.make_workloads(options)
    ]
    if not all(are_same):
        sys.exit("gpu_hist and hist grew different models.")


if __name__ == "__main__":
    main()
