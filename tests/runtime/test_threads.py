import subprocess
import sys
import threading
import time

import numpy as np
import pytest

from skboost.runtime.board import claim_task, finish_task, post_tasks, run_team
from skboost.runtime.compile import kernel
from skboost.runtime.threads import map_ranges, map_tasks


@pytest.mark.parametrize("n_items", [0, 1, 99, 1000])
def test_ranges_cover_the_items_in_order(n_items):
    parts = map_ranges(lambda start, stop: list(range(start, stop)), n_items, 3, 10)
    assert [item for part in parts for item in part] == list(range(n_items))


def test_tasks_really_overlap():
    meeting = threading.Barrier(3, timeout=60)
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


@kernel
def _add_up_steps(board, table, step):
    """Each task sums the whole of the step before, so any task that is late or lost shows."""
    while True:
        task = claim_task(board)
        if task < 0:
            return
        if step[0] > 0:
            for earlier in range(table.shape[1]):
                table[step[0], task] += table[step[0] - 1, earlier]
            table[step[0], task] %= 1009
        if finish_task(board):
            step[0] += 1
            post_tasks(board, table.shape[1] if step[0] < len(table) else 0)


@pytest.mark.parametrize("n_threads", [1, 2, 6])
def test_a_team_does_each_task_once_and_each_step_in_turn(n_threads):
    table, step = np.zeros((20_000, 7), np.int64), np.zeros(1, np.int64)
    table[0] = 1
    run_team(lambda board, _: _add_up_steps(board, table, step), n_threads)
    assert table[-1].tolist() == [pow(7, len(table) - 1, 1009)] * 7


def test_work_is_still_done_after_the_main_thread_has_ended():
    script = """
import atexit, threading
from skboost.runtime.threads import map_tasks
def report(): print(sum(map_tasks(abs, 5, 2)))
def outlive(): threading.main_thread().join(); report()
threading.Thread(target=outlive).start()
atexit.register(report)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["10"] * 2
