"""Lost workers and interrupted fits."""

import functools
import gc
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import pytest
from distributed import Client, futures_of
from distributed.actor import ActorFuture
from skboost_dask import DataLostError
from skboost_dask.member import Member

from plugins.dask.tests.layouts import (
    assemble,
    assert_same_fit,
    classifier,
    in_thirds,
    make_frame,
    make_numbers,
    regressor,
    spread,
    start_cluster,
)

X, Y = make_numbers()
THIRDS = (1000, 1000, 1000)


def in_round(index, action):
    """Return a callback that acts once, after a round."""

    def callback(progress):
        if progress.iteration == index and not callback.has_acted:
            callback.has_acted = True
            action()

    callback.has_acted = False
    return callback


def kill_holder(client, collection, block=0):
    """Return a function that kills the process of this cluster's worker that holds a block."""

    def kill():
        future = sorted(futures_of(collection), key=lambda each: each.key[1:])[block]
        worker = client.who_has([future])[future.key][0]
        os.kill(client.run(os.getpid, workers=[worker])[worker], signal.SIGKILL)

    return kill


def draw_unseeded(n_rows):
    return np.random.default_rng().random((n_rows, 3))


def actions_logged(client):
    return [event["action"] for _, event in client.get_events("skboost")]


def wait_until(condition):
    deadline = time.monotonic() + 600
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def list_live_members():
    """Return the number of threads of each member that holds rows in this process."""
    gc.collect()
    return [each.n_threads for each in gc.get_objects() if type(each) is Member and each.store]


def live_members(client):
    return [each for found in client.run(list_live_members).values() for each in found]


def keys_held(client):
    return {key for keys in client.has_what().values() for key in keys}


@pytest.mark.parametrize("block", [0, 2], ids=["the root", "another member"])
def test_a_killed_workers_rows_are_rebuilt_and_the_model_is_the_same(client, block):
    frame, target = make_frame()
    labels, sizes = np.digitize(target, [0, 1]), (500, 1000, 1500)
    model = classifier(n_estimators=8, subsample=0.7, early_stopping_rounds=8)
    local = model.to_local().fit(frame, labels)
    X, y = spread(frame, sizes).persist(), spread(labels, sizes)
    n_recoveries = actions_logged(client).count("recover")
    model.set_params(callbacks=[in_round(3, kill_holder(client, X, block))])
    assert_same_fit(model.fit(X, y), local)
    assert actions_logged(client).count("recover") > n_recoveries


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
        during.extend(live_members(client))
        if error is RuntimeError:
            raise RuntimeError("stop")
        # It arrives while the fit waits for the workers, which are growing the next tree.
        monkeypatch.setattr(ActorFuture, "result", press_ctrl_c)

    model = regressor(callbacks=[in_round(1, interrupt)])
    with pytest.raises(error) as kept_traceback:
        model.fit(persisted, lazy)
    wait_until(lambda: keys_held(client) == users_keys and not live_members(client))
    assert during
    assert kept_traceback.type is error
    assert not hasattr(model, "model_")
    assert np.array_equal(persisted.compute(), X, equal_nan=True)


@pytest.mark.parametrize(("n_jobs", "n_threads"), [(None, 2), (1, 1), (-2, 1), (64, 2)])
def test_a_fit_keeps_to_its_workers_threads(client, n_jobs, n_threads):
    wait_until(lambda: not live_members(client))
    during = []
    callbacks = [in_round(0, lambda: during.extend(live_members(client)))]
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
