import numpy as np
import pytest

from skboost.runtime.compile import kernel
from skboost.runtime.task_queue import claim_task, finish_task, post_tasks, share_tasks


@kernel
def _add_up_steps(queue, table, step):
    """Each task sums the whole of the step before, so any task that is late or lost shows."""
    while True:
        task = claim_task(queue)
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
    table[0] = 1
    share_tasks(lambda queue, _: _add_up_steps(queue, table, step), 1, n_threads)
    assert table[-1].tolist() == [pow(7, len(table) - 1, 1009)] * 7
