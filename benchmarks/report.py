"""The tables and the chart of the fit benchmark."""

import statistics
from pathlib import Path
from typing import NamedTuple

from boosters import BOOSTERS
from workloads import DENSE, WORKLOADS

PEERS = (("XGBoost", "LightGBM"), ("bonsai-gbt", "hessboost"))


class Result(NamedTuple):
    """One library on one workload."""

    seconds: float
    loss: float


Results = dict[str, dict[str, Result]]


def markdown_table(rows: list[list[str]]) -> str:
    """Format rows, of which the first is the header."""
    lines = [rows[0], ["---"] * len(rows[0]), *rows[1:]]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _speedup(row: dict[str, Result], peers: tuple[str, ...]) -> float | None:
    times = [row[name].seconds for name in peers if name in row]
    return min(times) / row["skboost"].seconds if times and "skboost" in row else None


def format_tables(results: Results, caveat: str) -> str:
    """Return seconds with test losses, and then skboost's speed-ups."""
    boosters = [name for name in BOOSTERS if any(name in row for row in results.values())]
    times = [["Seconds (test loss)", *boosters]]
    for workload, row in results.items():
        cells = {name: f"{seconds:.3g} ({loss:.4g})" for name, (seconds, loss) in row.items()}
        label = f"**{workload}**: {WORKLOADS[workload].description}"
        times.append([label, *(cells.get(name, "") for name in boosters)])

    speedups = [["Speed-up over the faster of", *results, "geometric mean, first seven"]]
    for peers in PEERS:
        ratios = {workload: _speedup(row, peers) for workload, row in results.items()}
        dense = [ratio for workload in DENSE if (ratio := ratios.get(workload))]
        mean = statistics.geometric_mean(dense) if len(dense) == len(DENSE) else None
        cells = [f"{ratio:.2f}" if ratio else "" for ratio in (*ratios.values(), mean)]
        speedups.append([" and ".join(peers), *cells])
    return f"{caveat}\n\n{markdown_table(times)}\n{markdown_table(speedups)}".lstrip()


def draw_chart(results: Results, n_threads: int, caveat: str, path: Path) -> None:
    """Draw a panel of bars for each of the first eight workloads."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 4.4), layout="constrained")
    figure.suptitle(f"Seconds to fit on {n_threads} threads (shorter is faster)\n{caveat}".rstrip())
    boosters = list(BOOSTERS)
    panels = figure.subplots(2, 4, sharey=True).flat
    for axes, (workload, row) in zip(panels, results.items(), strict=False):
        colours = ["#e8710a" if name == "skboost" else "#9aa5b1" for name in row]
        seconds = [result.seconds for result in row.values()]
        bars = axes.barh([boosters.index(name) for name in row], seconds, color=colours)
        axes.bar_label(bars, fmt="%.3g", padding=2, fontsize=8)
        axes.set_title(f"{workload}: {WORKLOADS[workload].description}", fontsize=9, loc="left")
        axes.set(xticks=[], xlim=(0, 1.2 * max(seconds)), ylim=(len(boosters) - 0.5, -0.5))
        axes.set_yticks(range(len(boosters)), boosters, fontsize=9)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "skboost"}):
        figure.savefig(path, metadata={"Date": None})
