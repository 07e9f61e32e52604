import functools
import time

import numpy as np
import pytest

from skboost.runtime.compiling.compile import kernel
from skboost.runtime.threads.task_queue import Team, claim_task, finish_task, post_tasks, start_job


@kernel
def _add_up_steps(queue, thread, table, step):
    """Each task sums the whole of the step before, so any task that is late or lost shows."""
    if thread == 0:
        start_job(queue, 1)
    while True:
        task = claim_task(queue, thread)
        if task < 0:
            return
        if step[0] > 0:
            for earlier in range(table.shape[1]):
                table[step[0], task] += table[step[0] - 1, earlier]
            table[step[0], task] %= 1009
        if finish_task(queue):
            step[0] += 1
            post_tasks(queue, table.shape[1] if step[0] < len(table) else 0)


@pytest.mark.parametrize("n_threads", [1, 2, 6])
def test_threads_do_each_task_once_and_each_step_in_turn(n_threads):
    table, step = np.zeros((20_000, 7), np.int64), np.zeros(1, np.int64)
    team = Team(n_threads)
    for thread in range(n_threads):
        team.work.append(functools.partial(_add_up_steps, team.queue, thread, table, step))
    for first in range(1, 5):
        table[0], table[1:], step[0] = first, 0, 0
        team.run(n_threads)
        assert table[-1].tolist() == [first * pow(7, len(table) - 1, 1009) % 1009] * 7
        time.sleep(0.05 * (first % 2))  # Helpers have left before every other job.
    team.dismiss()


@kernel
def _wait_for_ever(queue):
    start_job(queue, 1)
    while claim_task(queue, 0) >= 0:
        pass


def test_a_helpers_error_ends_the_job_and_reaches_the_caller():
    team = Team()
    team.work += [functools.partial(_wait_for_ever, team.queue), lambda: 1 / 0]
    with pytest.raises(ZeroDivisionError):
        team.run(2)
