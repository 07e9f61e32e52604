"""Lost workers and interrupted fits."""

import concurrent.futures
import functools
import gc
import itertools
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import pytest
from distributed import Client, futures_of
from skboost_dask import DataLostError
from skboost_dask.grower import ClusterGrower
from skboost_dask.runner import StepRunner

from plugins.dask.tests.layouts import (
    assemble,
    assert_same_fit,
    classifier,
    count_recoveries,
    in_round,
    in_thirds,
    make_frame,
    make_numbers,
    regressor,
    spread,
    start_cluster,
    wait_until,
)

X, Y = make_numbers()
THIRDS = (1000, 1000, 1000)


def kill_holder(client, collection, block=0):
    """Return a function that kills the process of this cluster's worker that holds a block."""

    def kill():
        future = sorted(futures_of(collection), key=lambda each: each.key[1:])[block]
        worker = client.who_has([future])[future.key][0]
        os.kill(client.run(os.getpid, workers=[worker])[worker], signal.SIGKILL)

    return kill


def draw_unseeded(n_rows):
    return np.random.default_rng().random((n_rows, 3))


def list_live_runners():
    """Return the number of threads of each runner that holds rows in this process."""
    gc.collect()
    return [each.n_threads for each in gc.get_objects() if type(each) is StepRunner and each.store]


def live_runners(client):
    return [each for found in client.run(list_live_runners).values() for each in found]


def keys_held(client):
    return {key for keys in client.has_what().values() for key in keys}


@pytest.mark.parametrize("block", [0, 2], ids=["the root", "another worker"])
def test_a_killed_workers_rows_are_rebuilt_and_the_model_is_the_same(client, block):
    frame, target = make_frame()
    labels, sizes = np.digitize(target, [0, 1]), (500, 1000, 1500)
    model = classifier(n_estimators=8, subsample=0.7, early_stopping_rounds=8)
    local = model.to_local().fit(frame, labels)
    X, y = spread(frame, sizes).persist(), spread(labels, sizes)
    n_recoveries = count_recoveries(client)
    model.set_params(callbacks=[in_round(3, kill_holder(client, X, block))])
    assert_same_fit(model.fit(X, y), local)
    assert count_recoveries(client) > n_recoveries


def test_a_worker_may_be_lost_while_pilots_run(client, monkeypatch):
    frame, target = make_frame(600)
    model = regressor(n_estimators="auto", objective="reg:absoluteerror", max_depth=2)
    model.set_params(learning_rate=0.5, min_child_weight=1, reg_lambda=1, colsample_bynode=1)
    local, X = model.to_local().fit(frame, target), in_thirds(frame).persist()
    kill, add_tree, calls = kill_holder(client, X), ClusterGrower.add_tree, itertools.count()

    def add_and_kill(*arguments):
        if next(calls) == 3:
            kill()
        return add_tree(*arguments)

    monkeypatch.setattr(ClusterGrower, "add_tree", add_and_kill)
    n_recoveries = count_recoveries(client)
    assert_same_fit(model.fit(X, in_thirds(target)), local)
    assert count_recoveries(client) > n_recoveries


def test_scattered_rows_cannot_be_rebuilt(client):
    scattered = assemble(client.scatter([X], hash=False), X, [len(X)])
    model = regressor(callbacks=[in_round(1, kill_holder(client, scattered))])
    with pytest.raises(DataLostError, match="no graph to rebuild it from"):
        model.fit(scattered, in_thirds(Y))
    assert not hasattr(model, "model_")


def test_rows_that_come_back_different_are_refused(client):
    blocks = [client.submit(draw_unseeded, size, pure=False) for size in THIRDS]
    unseeded = assemble(blocks, X[:, :3], THIRDS).persist()
    model = regressor(callbacks=[in_round(1, kill_holder(client, unseeded))])
    with pytest.raises(DataLostError, match="rebuilt differ"):
        model.fit(unseeded, in_thirds(Y))


def test_an_error_in_the_graph_is_the_users_own(client, tmp_path):
    block = dask.delayed(np.load)(tmp_path / "absent.npy")
    with pytest.raises(FileNotFoundError, match=r"absent\.npy"):
        regressor().fit(assemble([block], X, [len(X)]), in_thirds(Y))


def fit_while_the_last_worker_leaves():
    with (
        start_cluster(n_workers=1, threads_per_worker=1, processes=False) as cluster,
        Client(cluster) as client,
    ):

        def remove_the_worker():
            cluster.scale(0)
            wait_until(lambda: not client.nthreads())
            dask.config.set({"skboost.worker-timeout": "1s"})

        model = regressor(callbacks=[in_round(1, remove_the_worker)])
        with pytest.raises(DataLostError, match="no worker has been able"):
            model.fit(da.from_array(X), da.from_array(Y))


def test_a_cluster_without_workers_does_not_hang():
    # A worker that leaves in the middle of a fit would leave its threads and sockets here.
    script = f"import {__name__} as tests; tests.fit_while_the_last_worker_leaves()"
    command = [sys.executable, "-W", "error", "-c", script]
    subprocess.run(command, cwd=Path(__file__).parents[3], check=True, timeout=1200)


@pytest.mark.parametrize("error", [KeyboardInterrupt, RuntimeError], ids=["Ctrl-C", "callback"])
def test_an_interrupted_fit_frees_the_workers_and_keeps_the_users_data(client, error, monkeypatch):
    persisted, lazy = da.from_array(X, chunks=(1000, 5)).persist(), da.from_array(Y, 700) + 1
    users_keys = {future.key for future in futures_of(persisted)}
    during = []

    def press_ctrl_c(*arguments):
        monkeypatch.undo()
        raise KeyboardInterrupt

    def interrupt():
        during.extend(live_runners(client))
        if error is RuntimeError:
            raise RuntimeError("stop")
        # It arrives while the fit waits for the workers, which are growing the next tree.
        monkeypatch.setattr(concurrent.futures, "wait", press_ctrl_c)

    model = regressor(callbacks=[in_round(1, interrupt)])
    with pytest.raises(error) as kept_traceback:
        model.fit(persisted, lazy)
    wait_until(lambda: keys_held(client) == users_keys and not live_runners(client))
    assert during
    assert kept_traceback.type is error
    assert not hasattr(model, "model_")
    assert np.array_equal(persisted.compute(), X, equal_nan=True)


@pytest.mark.parametrize(("n_jobs", "n_threads"), [(None, 2), (1, 1), (-2, 1), (64, 2)])
def test_a_fit_keeps_to_its_workers_threads(client, n_jobs, n_threads):
    wait_until(lambda: not live_runners(client))
    during = []
    callbacks = [in_round(0, lambda: during.extend(live_runners(client)))]
    regressor(n_estimators=1, n_jobs=n_jobs, callbacks=callbacks).fit(in_thirds(X), in_thirds(Y))
    assert set(during) == {n_threads}


def test_eight_fits_at_once_do_not_wait_for_each_other(client):
    def fit(first_worker):
        with client.as_current():
            place = functools.partial(spread, sizes=(500, 1000, 1500), first_worker=first_worker)
            return regressor(n_estimators=10).fit(place(X), place(Y))

    local = regressor(n_estimators=10).to_local().fit(X, Y)
    with ThreadPoolExecutor(8) as pool:
        for model in pool.map(fit, range(8)):
            assert_same_fit(model, local)
