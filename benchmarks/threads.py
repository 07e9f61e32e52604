"""Measure what a second thread gives, and how much of a fit only one thread can do."""

import contextlib
import statistics
import threading
import time
from collections.abc import Iterator
from typing import Any

import boosters
from report import markdown_table
from workloads import WORKLOADS

REPEATS = 3


@contextlib.contextmanager
def time_shared_work() -> Iterator[list[float]]:
    """Collect the durations of the calls in which skboost hands work to several threads."""
    from skboost.runtime.threads import pool, task_queue

    durations: list[float] = []

    def timed(function: Any, count_threads: Any) -> Any:
        def call(*arguments: Any) -> Any:
            start = time.perf_counter()
            result = function(*arguments)
            is_main = threading.current_thread() is threading.main_thread()
            if is_main and count_threads(*arguments) > 1:
                durations.append(time.perf_counter() - start)
            return result

        return call

    originals = pool.map_tasks, task_queue.Team.run
    pool.map_tasks = timed(pool.map_tasks, lambda task, *counts: min(counts))
    task_queue.Team.run = timed(task_queue.Team.run, lambda team, _: len(team.work))
    try:
        yield durations
    finally:
        pool.map_tasks, task_queue.Team.run = originals


def main() -> None:
    rows = [["Workload", "1 thread, seconds", "2 threads, seconds", "Speed-up", "Serial share"]]
    for name in ("tall", "lossguide", "small"):
        workload = WORKLOADS[name]
        data = workload.make(1.0)
        boosters.skboost(workload, data, 2).fit(data.X[:5000], data.y[:5000])
        seconds: dict[int, list[float]] = {1: [], 2: []}
        alone = []
        for _ in range(REPEATS):
            for n_threads, times in seconds.items():
                model = boosters.skboost(workload, data, n_threads)
                with time_shared_work() as shared:
                    start = time.perf_counter()
                    model.fit(data.X, data.y)
                    times.append(time.perf_counter() - start)
            alone.append(seconds[2][-1] - sum(shared))
        one, two, serial = map(statistics.median, (seconds[1], seconds[2], alone))
        rows.append([name, f"{one:.3g}", f"{two:.3g}", f"{one / two:.2f}", f"{serial / one:.1%}"])
    print(markdown_table(rows))


if __name__ == "__main__":
    main()
