import os
import subprocess
import sys
import threading

import pytest

from skboost.runtime.interrupts import check_interrupt
from skboost.runtime.threads.pool import map_tasks

# The compiler stays in `slow` until it is released, as it would in LLVM, where no signal arrives.
SCRIPT = """
import os, signal, threading
from numba.extending import overload
from skboost.runtime.compiling.compile import kernel
from skboost.runtime.threads.pool import map_tasks

signal.signal(signal.SIGINT, signal.default_int_handler)
released, meeting = threading.Event(), threading.Barrier({n_threads})

def slow(): pass

@overload(slow)
def compile_slow():
    if not released.is_set():
        os.kill(os.getpid(), signal.SIGINT)
        print(threading.current_thread() is not threading.main_thread() and released.wait(600))
    return lambda: 5

@kernel
def work(): return slow()

def task(_):
    meeting.wait()
    if {is_caller}:
        work()

try:
    map_tasks(task, {n_threads}, {n_threads})
except KeyboardInterrupt:
    released.set()
    {afterwards}
"""
ON_POOL = "threading.current_thread() is not threading.main_thread()"
IN_CHILD = "print(os.wait()[1]) if os.fork() else os._exit(work() - 5)"


@pytest.mark.skipif(os.name != "posix", reason="sends a signal")
@pytest.mark.parametrize(
    ("n_threads", "is_caller", "afterwards", "expected"),
    [
        (1, "True", "print(work())", ["True", "5"]),
        (2, "True", "pass", ["True"]),
        (3, ON_POOL, "print(work())", ["True", "5"]),
        (1, "True", IN_CHILD, ["True", "0"]),
    ],
    ids=["one thread", "then exit", "only the pool compiles", "then fork"],
)
def test_ctrl_c_does_not_wait_for_the_compiler(n_threads, is_caller, afterwards, expected):
    script = SCRIPT.format(n_threads=n_threads, is_caller=is_caller, afterwards=afterwards)
    output = subprocess.check_output([sys.executable, "-uc", script], text=True, timeout=1200)
    assert output.split() == expected


def test_a_long_task_learns_that_its_caller_has_left_and_later_tasks_do_not():
    meeting, caller = threading.Barrier(2, timeout=600), threading.current_thread()

    def task(_):
        meeting.wait()
        if threading.current_thread() is caller:
            raise KeyError
        while True:
            map_tasks(lambda _: check_interrupt(), 2, 2)

    with pytest.raises(KeyError):
        map_tasks(task, 2, 2)
    map_tasks(lambda _: (meeting.wait(), check_interrupt()), 2, 2)
