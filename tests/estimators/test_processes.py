import contextlib
import functools
import os
import shutil
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone

import skboost
from skboost import SKBoostClassifier, SKBoostRegressor
from skboost.backend.growth import grower
from skboost.runtime.threads import pool as threads
from skboost.runtime.threads import task_queue
from tests.estimators import doubles

# A table large enough that a fit uses its threads.
PRELUDE = """
import os, signal, sys, threading, traceback
import numpy as np
from skboost import SKBoostRegressor
X = np.random.default_rng(0).normal(size=(250_000, 4))
y = X.sum(axis=1)
"""
on_each_cpu_method = pytest.mark.parametrize("tree_method", ["hist", "exact", "oblivious"])
needs_posix = pytest.mark.skipif(os.name != "posix", reason="uses fork, signals or file modes")


def run(script, **options):
    """Run a script in a process of its own, and return the words that it prints."""
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(script)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=1200, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout.split()


@needs_posix
@on_each_cpu_method
def test_a_forked_child_fits_the_same_model(tree_method):
    script = f"""
    def fit():
        model = SKBoostRegressor(n_estimators=3, n_jobs=2, tree_method={tree_method!r})
        return model.fit(X, y).predict(X)

    expected = fit()
    if os.fork() == 0:
        signal.alarm(600)
        os._exit(0 if np.array_equal(fit(), expected) else 1)
    print(os.wait()[1])
    """
    assert run(script) == ["0"]


def test_eight_threads_fit_predict_and_explain_as_one_does(X, grades, tree_method):
    X, grades = np.tile(X, (5, 1)), np.tile(grades, 5)
    template = SKBoostClassifier(n_estimators=4, subsample=0.8, tree_method=tree_method)
    shared = clone(template).fit(X, grades)

    def work(seed):
        own = clone(template).set_params(random_state=seed).fit(X, grades)
        return own.predict_proba(X), shared.predict_proba(X), shared.shap_values(X[:200])

    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(work, range(8)))
    for seed, result in enumerate(results):
        for actual, expected in zip(result, work(seed), strict=True):
            assert_array_equal(actual, expected)


@needs_posix
@pytest.mark.parametrize("is_writable", [True, False])
def test_a_parallel_search_works_on_an_empty_cache(tmp_path, is_writable):
    package, home = tmp_path / "skboost", tmp_path / "home"
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(skboost.__file__).parent, package, ignore=ignore)
    if not is_writable:
        # Root writes to read-only folders, but nobody can make a folder where a file is.
        for folder in [package, *filter(Path.is_dir, package.rglob("*"))]:
            (folder / "__pycache__").touch()
        home.touch()
    places = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(home))
    # All kernels share one kind of cache, so where it saves nothing the core's few are enough.
    methods = '"hist", "exact", "oblivious"' if is_writable else "doubles.Stumps()"
    shutil.copy(doubles.__file__, tmp_path)
    script = f"""
    import doubles, skboost
    from sklearn.model_selection import GridSearchCV
    grid = dict(n_estimators=[1, 5], tree_method=[{methods}])
    search = GridSearchCV(SKBoostRegressor(), grid, cv=2, n_jobs=2, refit=False)
    short, long = search.fit(X[:500], y[:500]).cv_results_["mean_test_score"].reshape(2, -1)
    print(skboost.__path__[0], (long > short).all())
    """
    environment = os.environ | places | {"NUMBA_OPT": "0"}  # It compiles sooner.
    assert run(script, cwd=tmp_path, env=environment) == [str(package), "True"]


def count_fit_threads(**params):
    class Spy(doubles.Stumps):
        def prepare(self, data, params):
            seen.append(params.n_threads)
            return super().prepare(data, params)

    seen = []
    SKBoostRegressor(n_estimators=1, tree_method=Spy(), **params).fit([[0], [1]], [0, 1])
    return seen[0]


def test_the_thread_count_respects_the_quota_and_omp_num_threads(monkeypatch):
    # joblib's count is the one that reads the container's quota and the affinity.
    monkeypatch.setattr(joblib, "cpu_count", lambda: 6)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert [count_fit_threads(n_jobs=n_jobs) for n_jobs in (None, -2, 2, 64)] == [6, 5, 2, 6]
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    assert count_fit_threads() == 3


def test_a_fit_calls_for_threads_only_if_it_is_large_and_may_have_them(tree_method, monkeypatch):
    X = np.random.default_rng(0).normal(size=(70_000, 4))
    calls, submit = [], threads._pool.submit
    monkeypatch.setattr(threads._pool, "submit", lambda *work: calls.append(work) or submit(*work))

    def uses_threads(n_rows, n_cores, omp_num_threads):
        monkeypatch.setattr(joblib, "cpu_count", lambda: n_cores)
        monkeypatch.setenv("OMP_NUM_THREADS", omp_num_threads)
        calls.clear()
        model = SKBoostRegressor(n_estimators=1, max_depth=2, tree_method=tree_method)
        model.fit(X[:n_rows], X[:n_rows, 0])
        return bool(calls)

    assert uses_threads(len(X), n_cores=2, omp_num_threads="")
    assert not uses_threads(len(X), n_cores=2, omp_num_threads="1")
    assert not uses_threads(len(X), n_cores=1, omp_num_threads="")
    assert not uses_threads(200, n_cores=2, omp_num_threads="")


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="sets the CPU affinity")
def test_small_work_workers_and_one_allowed_core_get_one_thread():
    script = """
    import joblib
    from skboost.runtime.threads.pool import count_threads
    SKBoostRegressor(n_estimators=3).fit(X[:200], y[:200]).predict(X[:200])
    print(threading.active_count())
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(cores)[:1])
    SKBoostRegressor(n_estimators=3).fit(X, y).predict(X)
    print(threading.active_count())
    os.sched_setaffinity(0, sorted(cores)[:2])
    print(*joblib.Parallel(n_jobs=2)([joblib.delayed(count_threads)(None)]))
    """
    environment = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}
    assert run(script, env=environment) == ["1", "1", "1"]


@needs_posix
@on_each_cpu_method
def test_ctrl_c_stops_a_fit_within_a_round_and_leaves_no_work_running(tree_method):
    script = f"""
    from skboost.runtime.interrupts import settle
    signal.signal(signal.SIGINT, signal.default_int_handler)
    rounds, sent_after = [], []

    def interrupt():
        os.kill(os.getpid(), signal.SIGINT)
        sent_after.append(len(rounds))

    def watch(progress):
        rounds.append(progress.iteration)
        if progress.iteration == 2:
            timer.start()

    timer = threading.Timer(0.05, interrupt)
    model = SKBoostRegressor(n_estimators=10_000, n_jobs=2, callbacks=[watch])
    model.set_params(tree_method={tree_method!r})
    try:
        model.fit(X, y)
    except KeyboardInterrupt:
        timer.join()
    stacks = map(traceback.walk_stack, sys._current_frames().values())
    frames = [frame for stack in stacks for frame, _ in stack]
    # A thread that has reported its result may still be on its way back to the pool.
    frames = [frame for frame in frames if frame.f_code is not settle.__code__]
    busy = [frame for frame in frames if "skboost" in frame.f_globals["__name__"]]
    print(len(rounds) - sent_after[0] <= 1, len(busy), hasattr(model, "model_"))
    """
    assert run(script) == ["True", "0", "False"]


@pytest.mark.parametrize("callbacks", [None, [lambda progress: None]], ids=["compiled", "python"])
def test_ctrl_c_at_any_line_of_the_grower_leaves_no_thread_working(callbacks, monkeypatch):
    X = np.random.default_rng(0).normal(size=(10_000, 32))
    model = SKBoostRegressor(n_estimators=3, max_depth=2, n_jobs=2, callbacks=callbacks)
    files, teams, helpers = {grower.__file__, task_queue.__file__}, [], []

    def start_workers(work, workers):
        teams.append(work.func.__self__)
        helpers.extend(workers)
        threads.start_workers(work, workers)

    def fit(watch):
        def trace(frame, event, _):
            # `close` is what waits for the threads, so it is not interrupted.
            if frame.f_code is grower.CompiledGrower.close.__code__:
                sys.settrace(None)
            elif frame.f_code.co_filename in files:
                if event == "line" and helpers:
                    watch((frame.f_code, frame.f_lineno))
                return trace
            return None

        helpers.clear()
        earlier = sys.gettrace()
        sys.settrace(trace)
        try:
            clone(model).fit(X, X[:, 0])
        finally:
            sys.settrace(earlier)

    def interrupt(wanted, line):
        if line == wanted:
            raise KeyboardInterrupt

    monkeypatch.setattr(joblib, "cpu_count", lambda: 2)
    monkeypatch.setattr(task_queue, "start_workers", start_workers)
    lines = set()
    fit(lines.add)
    assert lines
    for line in lines:
        try:
            with contextlib.suppress(KeyboardInterrupt):
                fit(functools.partial(interrupt, line))
            assert all(helper.done() for helper in helpers), line
        finally:
            while teams:
                teams.pop().dismiss()


def test_an_error_in_a_callback_leaves_the_earlier_model(X, y):
    def fail(progress):
        raise RuntimeError("stop")

    model = SKBoostRegressor(n_estimators=2, warm_start=True).fit(X, y, eval_set=[(X, y)])
    forest = model.model_
    with pytest.raises(RuntimeError, match="stop"):
        model.set_params(n_estimators=4, callbacks=[fail]).fit(X, y, eval_set=[(X, y)])
    assert model.model_ is forest
    assert len(model.evals_result_["validation_0"]["rmse"]) == 2
