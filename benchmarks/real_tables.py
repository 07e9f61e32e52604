"""Time 200 rounds of depth 6 on real frames of 700 to 40,000 rows, beside XGBoost and LightGBM."""

import argparse
import statistics

from fit import measure
from report import markdown_table
from workloads import REAL

COLUMNS = ["skboost", "XGBoost", "LightGBM"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=REAL, default=list(REAL))
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()

    print(markdown_table([["Seconds (test loss)", *COLUMNS, "Speed-up over the faster"]]), end="")
    ratios = []
    for name in options.tables:
        data = REAL[name].make(1.0)
        results = measure(REAL[name], data, COLUMNS, options.threads, options.repeats)
        own, *peers = (result.seconds for result in results.values())
        ratios.append(min(peers) / own)
        cells = [f"{seconds:.3g} ({loss:.4g})" for seconds, loss in results.values()]
        label = f"{name}, {len(data.y):,} x {data.X.shape[1]}"
        print(f"| {label} | {' | '.join(cells)} | {ratios[-1]:.2f} |", flush=True)
    print(f"\nGeometric mean {statistics.geometric_mean(ratios):.2f}, least {min(ratios):.2f}.")


if __name__ == "__main__":
    main()
