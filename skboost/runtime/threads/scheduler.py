"""Dividing a fit's threads among jobs that do not depend on each other."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from skboost.runtime.threads.pool import map_tasks

Item = TypeVar("Item")
Result = TypeVar("Result")


class Scheduler(NamedTuple):
    """Runs as many jobs at once as it may, and shares the threads equally among those.

    A job's result must not depend on its number of threads.

    Attributes
    ----------
    n_threads : int
    most_at_once : int
        With 1, jobs take turns on the calling thread, and each has all the threads.
    """

    n_threads: int = 1
    most_at_once: int = 1

    def count_at_once(self, n_jobs: int) -> int:
        """Return how many of so many jobs run at the same time."""
        return max(min(self.n_threads, self.most_at_once, n_jobs), 1)

    def count_threads(self, n_jobs: int) -> int:
        """Return the threads that each of so many jobs may use."""
        return self.n_threads // self.count_at_once(n_jobs)

    def map(self, job: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """Return a job's result for each item. They start in order, so put long ones first."""
        n_items = len(items)
        return map_tasks(lambda index: job(items[index]), n_items, self.count_at_once(n_items))
