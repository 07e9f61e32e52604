"""Sharing the many short steps of one compiled job among threads.

A trip through the pool costs about 50 microseconds, and a tree has dozens of steps. So each thread
enters compiled code once and runs this loop::

    if thread == 0:
        start_job(queue, n_first_tasks)
    while True:
        task = claim_task(queue, thread)
        if task < 0:
            return
        run(task)
        if finish_task(queue):
            post_tasks(queue, plan_next_step())

Whoever finishes a step's last task plans the next step, alone. No thread waits for another to
arrive, so the job ends however many of them turn up: a busy pool cannot deadlock it. Helpers stay
in the loop for a moment after a job, and so are at hand if the next follows soon.

Task ``i`` waits in lane ``i % n_lanes``, and a thread empties its own lane before it helps in the
others. So the same thread tends to get the same part of each step, and finds it in its own cache.
"""

import ctypes
import functools
import sys
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future

import llvmlite.binding
import numpy as np
from numba import types

from skboost.runtime.compiling.compile import Array, inline_kernel
from skboost.runtime.compiling.intrinsics import atomic_add, atomic_load, atomic_replace
from skboost.runtime.threads.pool import join_workers, start_workers

# Positions in a queue. What idle threads poll is a cache line away from what busy ones write.
# JOBS counts starts and ends, so it is odd while one runs. LINGERS: helpers wait for another job.
POSTED, FIRST_OF_STEP, JOBS, CLOSED, LINGERS, FINISHED = 0, 1, 2, 3, 4, 16
# The ticket of each lane's next task follows, two cache lines apart.
FIRST_LANE, LANE_STRIDE = 32, 16
# Each thread checks every lane once a step, so more lanes would cost time.
_MOST_LANES = 16
POLLS_BEFORE_YIELD = 4096
# About a millisecond.
POLLS_BEFORE_LEAVING = POLLS_BEFORE_YIELD + 2048

if sys.platform == "win32":
    _system_yield = ctypes.windll.kernel32.SwitchToThread
else:
    _system_yield = ctypes.CDLL(None).sched_yield
# Linked by name, because code that holds an address cannot be cached.
llvmlite.binding.add_symbol("skboost_yield", ctypes.cast(_system_yield, ctypes.c_void_p).value)
_yield_core = types.ExternalFunction("skboost_yield", types.int32())


# For each calling thread, a weak reference to the team whose helpers may still be polling.
_latest = threading.local()


class Team:
    """Runs one job after another, on the calling thread and on helpers from the pool.

    Parameters
    ----------
    n_threads : int
    n_queues : int
        One for each kind of job. With several, helpers use `wait_for_job` until they are dismissed.

    Attributes
    ----------
    queues : ndarray
    queue : ndarray
        The first of them.
    work : list of callable
        For the owner to fill: what each thread calls to enter the loop.
    """

    def __init__(self, n_threads: int = 1, n_queues: int = 1) -> None:
        size = FIRST_LANE + LANE_STRIDE * min(n_threads, _MOST_LANES)
        self.queues = np.zeros((n_queues, size), np.int64)
        self.queue = self.queues[0]
        self.work: list[Callable[[], object]] = []
        self._helpers: dict[int, Future[None]] = {}

    def run(self, n_woken: int) -> None:
        """Do a job: on all threads if the last was this team's too, else on `n_woken`."""
        if len(self.work) > 1:
            self._call_helpers(n_woken)
        try:
            self.work[0]()
        except BaseException:
            self.dismiss()
            raise
        if self._helpers and self.queue[CLOSED]:
            self.dismiss()

    def dismiss(self) -> None:
        """Wait for the helpers to leave, and raise the error of any that failed."""
        if self._helpers:
            self.queues[:, CLOSED] = 1
            errors = join_workers(list(self._helpers.values()))
            self._helpers, self.queues[:, CLOSED] = {}, 0
            for error in filter(None, errors):
                raise error

    def _call_helpers(self, n_woken: int) -> None:
        latest = _latest.team() if hasattr(_latest, "team") else None
        if latest is not self:
            _latest.team = weakref.ref(self)
            if latest is not None:
                latest.queue[LINGERS] = 0  # This team needs the cores now.
            self.queue[LINGERS] = len(self.queues) == 1
        for thread in range(1, len(self.work) if latest is self else n_woken):
            if thread not in self._helpers or self._helpers[thread].done():
                helper = self._helpers[thread] = Future()
                start_workers(functools.partial(self._help, thread), [helper])

    def _help(self, thread: int) -> None:
        try:
            self.work[thread]()
        except BaseException:
            # The others would wait for ever for this thread's task.
            self.queues[:, CLOSED] = 1
            raise


@inline_kernel
def start_job(queue: Array, n_tasks: int) -> None:
    """Post a job's first step."""
    atomic_add(queue, JOBS, 1)
    post_tasks(queue, n_tasks)


@inline_kernel
def wait_for_job(queues: Array) -> int:
    """Wait until one of a team's queues has a job and return its index, or -1 once dismissed."""
    polls = 0
    while not is_closed(queues[0]):
        for index in range(len(queues)):
            if atomic_load(queues[index], JOBS) % 2 == 1:
                return index
        polls += 1
        if polls > POLLS_BEFORE_YIELD:
            _yield_core()
    return -1


@inline_kernel
def is_closed(queue: Array) -> bool:
    """Say whether the helpers were dismissed, or one of them failed and left its job undone."""
    return atomic_load(queue, CLOSED) != 0


@inline_kernel
def claim_task(queue: Array, thread: int) -> int:
    """Wait for a task and return its index within the step, or -1 when it is time to leave."""
    polls, exhausted = 0, 0
    while not is_closed(queue):
        posted = atomic_load(queue, POSTED)
        if posted > exhausted:
            ticket = _claim_ticket(queue, thread, posted)
            if ticket >= 0:
                return ticket - queue[FIRST_OF_STEP]
            exhausted = posted
            continue
        stays = thread > 0 and polls < POLLS_BEFORE_LEAVING and atomic_load(queue, LINGERS) != 0
        if not stays and atomic_load(queue, JOBS) % 2 == 0:
            break
        polls += 1
        if polls > POLLS_BEFORE_YIELD:
            # With more threads than cores, the one that we wait for may need this core.
            _yield_core()
    return -1


@inline_kernel
def _claim_ticket(queue: Array, thread: int, posted: int) -> int:
    n_lanes = (len(queue) - FIRST_LANE) // LANE_STRIDE
    for offset in range(n_lanes):
        lane = FIRST_LANE + LANE_STRIDE * ((thread + offset) % n_lanes)
        ticket = atomic_load(queue, lane)
        while ticket < posted:
            if atomic_replace(queue, lane, ticket, ticket + n_lanes):
                return ticket
            ticket = atomic_load(queue, lane)
    return -1


@inline_kernel
def finish_task(queue: Array) -> bool:
    """Report a task as done, and say whether it was the last of its step."""
    # Read first: once our task counts as finished, another thread may post the next step.
    posted = atomic_load(queue, POSTED)
    return atomic_add(queue, FINISHED, 1) + 1 == posted


@inline_kernel
def post_tasks(queue: Array, n_tasks: int) -> None:
    """Open the next step. A step of no tasks ends the job."""
    queue[FIRST_OF_STEP] = queue[FINISHED]
    if n_tasks > 0:
        for lane in range((len(queue) - FIRST_LANE) // LANE_STRIDE):
            queue[FIRST_LANE + LANE_STRIDE * lane] = queue[FINISHED] + lane
        atomic_add(queue, POSTED, n_tasks)
    else:
        atomic_add(queue, JOBS, 1)


@inline_kernel
def take_turn(n_arrived: Array, n_served: Array, lock: int) -> int:
    """Wait until all who came to a lock earlier have called `pass_turn`; return their number."""
    turn = atomic_add(n_arrived, lock, 1)
    while atomic_load(n_served, lock) < turn:
        _yield_core()
    return turn


@inline_kernel
def pass_turn(n_served: Array, lock: int) -> None:
    """Let the next thread at a lock go on."""
    atomic_add(n_served, lock, 1)
