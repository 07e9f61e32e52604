"""The process's one pool of threads.

There is no OpenMP and no Numba threading layer: one aborts on concurrent calls, the other hangs
in forked children.
"""

import functools
import os
import threading
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import joblib
from threadpoolctl import ThreadpoolController

from skboost.runtime.interrupts import delegate, settle

Result = TypeVar("Result")

# Several ranges a thread, so that one delayed by other work on its core does not hold up the rest.
_RANGES_PER_THREAD = 4

_pool: ThreadPoolExecutor


def _reset_pool() -> None:
    global _pool
    # The pool starts a thread only when none is idle, so the limit costs nothing.
    _pool = ThreadPoolExecutor(max(os.cpu_count() or 1, 8), thread_name_prefix="skboost")


_reset_pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_pool)


def count_threads(n_jobs: int | None) -> int:
    """Turn `n_jobs` into a number of threads that the process may really use.

    A positive value is capped by the CPU quota and affinity. 0 and -1 take all of those cores, -2
    all but one, and so on. None takes the value of `joblib.parallel_config`, or else -1. All but a
    positive value respect the limits on OpenMP: OMP_NUM_THREADS, which joblib sets in its workers,
    and `threadpool_limits`.
    """
    if n_jobs == 1:
        return 1
    available = joblib.cpu_count()
    if n_jobs is not None and n_jobs > 0:
        return min(n_jobs, available)
    available = min([available, *_find_openmp_limits()])
    if n_jobs is None:
        # Under a hint such as prefer="threads", joblib would answer 1 whatever was configured.
        _, n_jobs = joblib.parallel.get_active_backend(prefer=None, require=None)
    if n_jobs is not None and n_jobs > 0:
        return min(n_jobs, available)
    return max(1, available + 1 + (n_jobs or -1))


def _find_openmp_limits() -> Iterator[int]:
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if limit.isdecimal() and int(limit) > 0:
        yield int(limit)
    for runtime in _find_openmp_runtimes():
        if runtime.num_threads < runtime.dynlib.omp_get_num_procs():
            yield runtime.num_threads


# The search takes milliseconds, and scikit-learn has loaded its runtime before any fit.
@functools.cache
def _find_openmp_runtimes() -> list[Any]:
    # threadpoolctl warns of OpenMP runtimes that crash when used together, but skboost uses none.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return ThreadpoolController().select(user_api="openmp").lib_controllers


def map_tasks(task: Callable[[int], Result], n_tasks: int, n_threads: int) -> list[Result]:
    """Call ``task(index)`` for each index, on the calling thread and the pool's.

    The caller works too and never waits for a thread that has not started, so calls may nest or
    overlap. After an error or Ctrl-C no further task starts, and none is left running.

    Parameters
    ----------
    task : callable
        Takes the task's index. To run in parallel it spends its time in kernels.
    n_tasks : int
        The number of calls.
    n_threads : int
        The most threads to use, the caller included.

    Returns
    -------
    list
        The results, in the order of the indices.
    """
    if min(n_tasks, n_threads) <= 1:
        return [task(index) for index in range(n_tasks)]
    results: dict[int, Result] = {}
    waiting = list(reversed(range(n_tasks)))
    lock = threading.Lock()

    def work() -> None:
        try:
            while True:
                with lock:
                    if not waiting:
                        return
                    index = waiting.pop()
                results[index] = task(index)
        finally:
            with lock:
                waiting.clear()

    # Made here, since Ctrl-C inside `submit` would lose the pool's future of a running worker.
    workers: list[Future[None]] = [Future() for _ in range(min(n_tasks, n_threads) - 1)]
    caller_left = threading.Event()
    try:
        start_workers(delegate(work, caller_left), workers)
        work()
        errors = join_workers(workers)
    except BaseException:
        # Ctrl-C may also arrive outside `work`, while the workers start or are waited for.
        caller_left.set()
        with lock:
            waiting.clear()
        join_workers(workers)
        raise
    for error in errors:
        if error is not None:
            raise error
    return [results[index] for index in range(n_tasks)]


def join_workers(workers: list[Future[None]]) -> list[BaseException | None]:
    """Cancel the workers that have not started, wait for the others, and return their errors."""
    return [worker.exception() for worker in workers if not worker.cancel()]


def start_workers(work: Callable[[], None], workers: list[Future[None]]) -> None:
    """Have the pool call `work` once for each future, unless that is cancelled first."""
    try:
        for worker in workers:
            _pool.submit(settle, worker, work)
    except RuntimeError as error:
        # Python closes every pool when the main thread ends, while other threads and exit handlers
        # may still fit or predict. Their calling thread then does all the work.
        if "shutdown" not in str(error):
            raise


def map_ranges(
    task: Callable[[int, int], Result], n_items: int, n_threads: int, min_items: int
) -> list[Result]:
    """Cover ``range(n_items)`` with calls of ``task(start, stop)``, in parallel where that pays.

    Parameters
    ----------
    task : callable
        Takes the bounds of a range.
    n_items : int
        The number of rows, columns or other items.
    n_threads : int
        The most threads to use, the caller included.
    min_items : int
        The shortest range worth a thread. Waking one costs about 50 microseconds, so choose a few
        hundred microseconds of work.

    Returns
    -------
    list
        The results, in the order of the ranges.
    """
    if n_threads <= 1 or n_items < 2 or n_items < 2 * min_items:
        return [task(0, n_items)]
    n_ranges = min(n_items // max(min_items, 1), _RANGES_PER_THREAD * n_threads)
    if n_ranges > n_threads:
        n_ranges -= n_ranges % n_threads
    bounds = [n_items * index // n_ranges for index in range(n_ranges + 1)]
    return map_tasks(lambda index: task(bounds[index], bounds[index + 1]), n_ranges, n_threads)
