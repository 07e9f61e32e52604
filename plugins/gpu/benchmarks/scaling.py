"""Time hist on more and more of the cores that a GPU's host has. It fails if the models differ."""

import statistics
import sys
from dataclasses import replace

from boosters import BOOSTERS

from plugins.gpu.benchmarks import stage

N_ROUNDS = 20


def main() -> None:
    parser = stage.make_parser(__doc__, ["million", "wide", "classes"])
    counts = [count for count in (1, 2, 4, 8, 16) if count <= stage.N_CORES]
    parser.add_argument("--threads", nargs="+", type=int, default=counts)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    for workload, data in stage.make_workloads(options, N_ROUNDS):
        BOOSTERS["skboost"](replace(workload, n_trees=1), data, stage.N_CORES).fit(data.X, data.y)
        print("| Threads | Median seconds | Speed-up |\n|--:|--:|--:|")
        medians, forests = [], []
        for n_threads in options.threads:
            model = BOOSTERS["skboost"](workload, data, n_threads)
            times = [stage.time_fit(model, data) for _ in range(options.repeats)]
            medians.append(statistics.median(times))
            forests.append(model.model_)
            print(f"| {n_threads} | {medians[-1]:.3f} | {medians[0] / medians[-1]:.2f} |")
            if forests[-1] != forests[0]:
                sys.exit(f"{n_threads} threads grew another model.")


if __name__ == "__main__":
    main()
