"""Sharing the many short steps of one compiled job among threads.

A trip through the pool costs about 50 microseconds, and a tree has dozens of steps. So each thread
enters compiled code once and runs this loop::

    while True:
        task = claim_task(queue)
        if task < 0:
            return
        run(task)
        if finish_task(queue):
            post_tasks(queue, plan_next_step())

Whoever finishes a step's last task plans the next step, alone. No thread waits for another to
arrive, so the job ends however many of them turn up: a busy pool cannot deadlock it.
"""

import ctypes
import sys
from collections.abc import Callable

import llvmlite.binding
import numpy as np
from numba import types

from skboost.runtime.compile import Array, inline_kernel
from skboost.runtime.intrinsics import atomic_add, atomic_load, atomic_replace
from skboost.runtime.threads import map_tasks

# Counters that only grow. What idle threads poll is a cache line away from what busy ones write.
CLAIMED, POSTED, FIRST_OF_STEP, CLOSED, FINISHED = 0, 1, 2, 3, 16
POLLS_BEFORE_YIELD = 4096

if sys.platform == "win32":
    _system_yield = ctypes.windll.kernel32.SwitchToThread
else:
    _system_yield = ctypes.CDLL(None).sched_yield
# Linked by name, because code that holds an address cannot be cached.
llvmlite.binding.add_symbol("skboost_yield", ctypes.cast(_system_yield, ctypes.c_void_p).value)
_yield_core = types.ExternalFunction("skboost_yield", types.int32())


def share_tasks(work: Callable[[Array, int], None], n_tasks: int, n_threads: int) -> None:
    """Post a first step of `n_tasks`, and call ``work(queue, thread)`` on up to `n_threads`."""
    queue = np.zeros(FINISHED + 1, np.int64)
    queue[POSTED] = n_tasks

    def join(thread: int) -> None:
        try:
            work(queue, thread)
        finally:
            # After an error, the others would wait for ever for this thread's task.
            queue[CLOSED] = 1

    map_tasks(join, n_threads, n_threads)


@inline_kernel
def claim_task(queue: Array) -> int:
    """Wait for a task and return its index within the step, or -1 once the job is over."""
    polls = 0
    while atomic_load(queue, CLOSED) == 0:
        ticket = atomic_load(queue, CLAIMED)
        if ticket < atomic_load(queue, POSTED):
            if atomic_replace(queue, CLAIMED, ticket, ticket + 1):
                return ticket - queue[FIRST_OF_STEP]
        elif polls < POLLS_BEFORE_YIELD:
            polls += 1
        else:
            # With more threads than cores, the one that we wait for may need this core.
            _yield_core()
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
        atomic_add(queue, POSTED, n_tasks)
    else:
        atomic_add(queue, CLOSED, 1)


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
