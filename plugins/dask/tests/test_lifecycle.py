"""Clusters that idle, scale, retire workers and spill in the middle of a fit."""

import contextlib
import gc
import time
import tracemalloc

import dask
import dask.array as da
import numpy as np
import pytest
from distributed import Client, futures_of, wait

from plugins.dask.tests.layouts import (
    assemble,
    assert_same_fit,
    classifier,
    count_recoveries,
    in_round,
    in_thirds,
    make_numbers,
    regressor,
    start_cluster,
    wait_until,
)

X, Y = make_numbers()


@contextlib.contextmanager
def own_cluster(n_workers, **options):
    """Workers in this process, which start at once and have its kernels."""
    cluster = start_cluster(n_workers=n_workers, threads_per_worker=1, processes=False, **options)
    with cluster, Client(cluster) as client:
        yield cluster, client


def check_fit_with(action, placed):
    model = regressor(callbacks=[in_round(1, action)]).fit(*placed)
    assert_same_fit(model, regressor().to_local().fit(X, Y))


def test_a_cluster_that_trains_is_not_idle():
    with own_cluster(2) as (cluster, _):

        def outlast_the_timeout():
            """It is set only now, since a slow machine may take longer than that to begin."""
            cluster.scheduler.idle_timeout = 0.1
            time.sleep(1)
            cluster.scheduler.idle_timeout = None

        check_fit_with(outlast_the_timeout, (in_thirds(X), in_thirds(Y)))
        wait_until(lambda: cluster.scheduler.idle_since)


def test_an_adaptive_cluster_spares_the_workers_that_train():
    with own_cluster(4) as (cluster, client):
        placed, left = (in_thirds(X), in_thirds(Y)), []

        def scale_down():
            cluster.adapt(minimum=1, maximum=4, interval="20ms", wait_count=1)
            wait_until(lambda: len(client.nthreads()) < 4)
            time.sleep(0.3)
            left.append(len(client.nthreads()))

        check_fit_with(scale_down, placed)
        assert (left, count_recoveries(client)) == ([3], 0)


@pytest.mark.parametrize("index", [0, 1], ids=["the root", "another worker"])
@pytest.mark.parametrize("way", ["close_gracefully", "retire_workers"])
def test_a_closing_worker_hands_over_even_rows_without_a_graph(way, index):
    with own_cluster(2) as (cluster, client):
        workers = list(cluster.workers.values())
        blocks = [
            client.scatter([rows], [worker.address])[0]
            for rows, worker in zip((X[:1000], X[1000:]), workers, strict=True)
        ]

        def close():
            if way == "retire_workers":
                assert client.retire_workers([workers[index].address])
            else:
                cluster.sync(workers[index].close_gracefully)

        check_fit_with(close, (assemble(blocks, X, (1000, 2000)), da.from_array(Y, 1000)))
        assert count_recoveries(client) > 0
        assert len(client.nthreads()) == 1


def spill_everything(dask_worker):
    while dask_worker.data.fast:
        dask_worker.data.evict()


def test_once_its_rows_are_spilled_a_worker_holds_only_bins_and_margins(tmp_path):
    def measure(n_rows):
        X = da.random.default_rng(0).random((n_rows, 28), np.float32, chunks=(n_rows // 4, 28))
        X, y = client.persist([X, X[:, 0] + X[:, 1] > 1])
        wait(futures_of([X, y]))
        held = []

        def spill():
            client.run(spill_everything)
            gc.collect()
            held.append(tracemalloc.get_traced_memory()[0])

        model = classifier(max_depth=3, callbacks=[in_round(1, spill)]).fit(X, y)
        assert_same_fit(model, classifier(max_depth=3).to_local().fit(*dask.compute(X, y)))
        return held[0]

    with own_cluster(1, memory_limit="1TB", local_directory=tmp_path) as (_, client):
        measure(4000)
        tracemalloc.start()
        try:
            few, many = measure(4000), measure(404_000)
        finally:
            tracemalloc.stop()
    assert 60 < (many - few) / 400_000 <= 106


def test_a_worker_without_room_reads_its_rows_back_for_each_pass(tmp_path):
    settings = {f"distributed.worker.memory.{each}": False for each in ("spill", "pause")}
    with (
        dask.config.set(settings | {"distributed.worker.memory.target": 0.01}),
        own_cluster(2, memory_limit="1MB", local_directory=tmp_path) as (cluster, _),
    ):
        placed = in_thirds(X), in_thirds(Y)
        assert all(worker.data.slow for worker in cluster.workers.values())
        check_fit_with(lambda: None, placed)
