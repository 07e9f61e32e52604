"""The check of resources measures a method alone, whatever else its process does."""

import gc
import os
import threading

import pytest

from skboost.testing import ConformanceError, check_tree_method
from tests.testing import wrong_methods as wrong


class Job:
    """A thread, two open files and some memory."""

    def __init__(self):
        self.descriptors, self.done, self.memory = os.pipe(), threading.Event(), bytes(2**15)
        self.thread = threading.Thread(target=self.done.wait)
        self.thread.start()

    def end(self):
        self.done.set()
        self.thread.join()
        for descriptor in self.descriptors:
            os.close(descriptor)


class Bystander:
    """Unrelated work, which acts during each fit and each full collection so that none misses."""

    def __init__(self, n_jobs, step):
        self.jobs, self.step, self.n_steps = [Job() for _ in range(n_jobs)], step, 0

    def act(self):
        self.step(self.jobs, self.n_steps)
        self.n_steps += 1


def wind_down(jobs, _):
    jobs.pop().end()


def flicker(jobs, _):
    jobs.pop().end() if jobs else jobs.append(Job())


def take_turns(jobs, _):
    jobs.append(Job())
    jobs.pop(0).end()


def wake_up(jobs, n_steps):
    if 2 <= n_steps < 6:
        jobs.append(Job())


@pytest.fixture(
    params=[(30, wind_down), (0, flicker), (2, take_turns), (0, wake_up)],
    ids=lambda param: param[1].__name__,
)
def bystander(request, monkeypatch):
    bystander, alter_data = Bystander(*request.param), wrong.Faithful.alter_data
    monkeypatch.setattr(
        wrong.Faithful, "alter_data", lambda *arguments: bystander.act() or alter_data(*arguments)
    )
    # Only the young objects, since a full collection of the tests' heap is slow.
    collect = gc.collect
    monkeypatch.setattr(gc, "collect", lambda: bystander.act() or collect(1))
    yield bystander
    for job in bystander.jobs:
        job.end()
    wrong.release_hoard()


def test_a_sound_method_is_not_blamed(bystander):
    check_tree_method(wrong.Faithful(), checks=["resources_freed"])
    assert bystander.n_steps > 6


@pytest.mark.parametrize(
    ("method", "report"),
    [
        (wrong.LeaksMemory, "more bytes"),
        (wrong.LeaksAThread, "leaves 1 more threads"),
        (wrong.LeaksAFile, "leaves 1 more open files"),
        (wrong.LeavesItsFileToTheCollector, "open files outlive close"),
    ],
)
def test_a_leak_is_not_hidden(bystander, method, report):
    with pytest.raises(ConformanceError, match=report):
        check_tree_method(method(), checks=["resources_freed"])
