import signal
import subprocess
import sys
import threading
import time

import pytest

from skboost.runtime.threads import pool as threads
from skboost.runtime.threads.pool import map_ranges, map_tasks


@pytest.mark.parametrize("n_items", [0, 1, 99, 1000])
def test_ranges_cover_the_items_in_order(n_items):
    parts = map_ranges(lambda start, stop: list(range(start, stop)), n_items, 3, 10)
    assert [item for part in parts for item in part] == list(range(n_items))


def test_tasks_really_overlap():
    meeting = threading.Barrier(3, timeout=600)
    assert sorted(map_tasks(lambda _: meeting.wait(), 3, 3)) == [0, 1, 2]


def test_nested_calls_end_although_the_pool_is_full():
    assert map_tasks(lambda i: sum(map_tasks(lambda j: i * j, 20, 20)), 20, 20)[19] == 19 * 190


def test_an_error_stops_the_tasks_and_leaves_none_running():
    started, ended = [], []

    def task(index):
        if index == 2:
            raise KeyError(index)
        started.append(index)
        time.sleep(0.01)
        ended.append(index)

    with pytest.raises(KeyError):
        map_tasks(task, 10_000, 3)
    assert sorted(started) == sorted(ended)
    assert len(started) < 9000


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="signals one thread")
def test_ctrl_c_while_the_caller_waits_leaves_no_task_running():
    script = """
import signal, threading, time
from skboost.runtime.threads.pool import map_tasks
signal.signal(signal.SIGINT, signal.default_int_handler)
main, meeting, ended = threading.main_thread(), threading.Barrier(2), []
def task(_):
    meeting.wait()
    if threading.current_thread() is not main:
        time.sleep(0.1)
        signal.pthread_kill(main.ident, signal.SIGINT)
        time.sleep(0.1)
        ended.append(True)
try:
    map_tasks(task, 2, 2)
except KeyboardInterrupt:
    print(ended)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[True]"


def test_ctrl_c_while_a_worker_starts_leaves_no_task_running(monkeypatch):
    started, ended, submit = threading.Event(), [], threads._pool.submit

    def interrupted_submit(*arguments):
        submit(*arguments)
        started.wait()
        raise KeyboardInterrupt

    def task(index):
        started.set()
        time.sleep(0.05)
        ended.append(index)

    monkeypatch.setattr(threads._pool, "submit", interrupted_submit)
    with pytest.raises(KeyboardInterrupt):
        map_tasks(task, 10_000, 2)
    assert 0 < len(ended) < 9000


def test_work_is_still_done_after_the_main_thread_has_ended():
    script = """
import atexit, threading
from skboost.runtime.threads.pool import map_tasks
def report(): print(sum(map_tasks(abs, 5, 2)))
def outlive(): threading.main_thread().join(); report()
threading.Thread(target=outlive).start()
atexit.register(report)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["10"] * 2
