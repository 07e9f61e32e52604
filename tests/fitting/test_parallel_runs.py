"""Pilots and members on a thread each."""

import threading
import time

import numpy as np
import pytest
from sklearn.datasets import make_friedman1

from skboost import SKBoostClassifier, SKBoostRegressor
from skboost.backend import Grower
from skboost.boosting.member import Member
from skboost.fitting import runs, settings
from skboost.methods import Hist
from skboost.runtime.threads.scheduler import Scheduler

X, Y = make_friedman1(600, noise=2, random_state=0)


@pytest.fixture(autouse=True)
def any_number_of_threads(monkeypatch):
    monkeypatch.setattr(settings, "count_threads", int)


@pytest.fixture
def threads(monkeypatch):
    """The threads on which any member grew a stretch."""
    seen, grow_stretch = set(), Member.grow_stretch

    def watch(*arguments):
        seen.add(threading.current_thread())
        time.sleep(0.001)  # Lets another thread start.
        return grow_stretch(*arguments)

    monkeypatch.setattr(Member, "grow_stretch", watch)
    return seen


@pytest.mark.parametrize(
    ("scheduler", "n_jobs", "expected"),
    [((2, 9), 12, (2, 1)), ((16, 9), 3, (3, 5)), ((16, 2), 12, (2, 8)), ((4, 1), 12, (1, 4))],
)
def test_jobs_that_run_at_once_share_the_threads_equally(scheduler, n_jobs, expected):
    scheduler = Scheduler(*scheduler)
    assert (scheduler.count_at_once(n_jobs), scheduler.count_threads(n_jobs)) == expected


@pytest.mark.parametrize(
    ("model", "y"),
    [(SKBoostRegressor, Y), (SKBoostClassifier, np.digitize(Y, [10, 15, 20]))],
    ids=["numbers", "classes"],
)
def test_the_default_model_is_the_same_on_any_number_of_threads(model, y, threads):
    expected = model(n_jobs=1).fit(X, y).model_
    assert len(threads) == 1
    for n_jobs in (2, 16):
        assert model(n_jobs=n_jobs).fit(X, y).model_ == expected
    assert len(threads) > 1


def test_the_members_of_a_given_blend_take_a_thread_each(threads):
    SKBoostRegressor(n_estimators=200, blend=[{"weight": 0.2}] * 3, n_jobs=2).fit(X, Y)
    assert len(threads) > 1


def test_runs_take_turns_if_they_would_need_too_much_memory(threads, monkeypatch):
    monkeypatch.setattr(runs, "_MOST_PARALLEL_BYTES", 10**6)
    SKBoostRegressor(n_jobs=2).fit(X, Y)
    assert threads == {threading.current_thread()}


def test_a_function_objective_is_called_from_the_callers_thread_alone(threads):
    def objective(y, margins):
        return margins - y, np.ones(len(y))

    SKBoostRegressor(objective=objective, eval_metric="rmse", n_jobs=2).fit(X[:60], Y[:60])
    assert threads == {threading.current_thread()}


def test_a_grower_that_does_not_allow_parallel_runs_keeps_one_thread_and_all_of_n_jobs(threads):
    class Plain(Grower):
        def __init__(self, inner):
            self.inner = inner

        def grow(self, gradients, sample):
            return self.inner.grow(gradients, sample)

    class Method(Hist):
        def prepare(self, data, params):
            assert params.n_threads == 2
            return Plain(super().prepare(data, params))

    SKBoostRegressor(tree_method=Method(), n_jobs=2).fit(X[:60], Y[:60])
    assert threads == {threading.current_thread()}


def test_ctrl_c_ends_the_runs_of_other_threads(monkeypatch):
    caller, grow_stretch, counts = threading.current_thread(), Member.grow_stretch, []
    has_started, was_interrupted = threading.Event(), threading.Event()

    def interrupt(*arguments):
        if threading.current_thread() is caller:
            assert has_started.wait(60)
            was_interrupted.set()
            raise KeyboardInterrupt
        has_started.set()
        assert was_interrupted.wait(60)
        time.sleep(0.2)  # Lets the interrupt reach the scheduler.
        counts.append(1)
        return grow_stretch(*arguments)

    monkeypatch.setattr(Member, "grow_stretch", interrupt)
    with pytest.raises(KeyboardInterrupt):
        SKBoostRegressor(n_jobs=2).fit(X, Y)
    assert len(counts) <= 2
