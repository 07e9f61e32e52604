"""One cluster for each run of these tests, which leaves nothing to the tests that follow."""

import contextlib
import functools
import gc
import os
from pathlib import Path
from unittest import mock

import dask
import pytest
from distributed import Client

from plugins.dask.tests.layouts import make_numbers, regressor, spread, start_cluster

_FOLDER = Path(__file__).parent
_PATIENCE = 600
_SETTINGS = {
    # After a worker dies, this timer closes its nanny if the worker is just then absent again.
    "distributed.deploy.lost-worker-timeout": "1h",
    # Its sampling threads take a share of the cores all the time.
    "distributed.worker.profile.enabled": False,
    # A stolen task leaves a copy of its block, which survives the worker that a test kills.
    "distributed.scheduler.work-stealing": False,
    "skboost.worker-timeout": _PATIENCE,
}
# Dask leaves connections to the collector when a peer dies. skboost opens none of its own.
_DASKS_LITTER = [
    "ignore:unclosed (<socket.socket|transport):ResourceWarning",
    "ignore:coroutine '(?!StepRunner).*' was never awaited:RuntimeWarning",
]
_cleanup = contextlib.ExitStack()


def pytest_itemcollected(item):
    item.add_marker(pytest.mark.filterwarnings(*_DASKS_LITTER))


@pytest.hookimpl(trylast=True)
def pytest_runtest_teardown(nextitem):
    """A fixture's scope is a module, which is slow, or the session, which is too long."""
    if nextitem is None or _FOLDER not in nextitem.path.parents:
        _start_shared_cluster.cache_clear()
        _cleanup.close()
        gc.collect()


@functools.cache
def _start_shared_cluster():
    # Nannies set OMP_NUM_THREADS and more in this process, for their workers to inherit.
    _cleanup.enter_context(mock.patch.dict(os.environ))
    _cleanup.enter_context(dask.config.set(_SETTINGS))
    cluster = _cleanup.enter_context(start_cluster(n_workers=3, threads_per_worker=2))
    # A nanny cannot close while it restarts a worker.
    _cleanup.callback(cluster.wait_for_workers, 3, _PATIENCE)
    # One worker compiles the kernels, and the others then find them in the cache.
    with Client(cluster):
        X, y = make_numbers(50)
        regressor(n_estimators=1).fit(spread(X, [50]), spread(y, [50]))
    return cluster


@pytest.fixture
def cluster():
    """Three workers, also after a test that killed one."""
    cluster = _start_shared_cluster()
    cluster.wait_for_workers(3, _PATIENCE)
    return cluster


@pytest.fixture
def client(cluster):
    """The current client, for one test alone: a default one would run other tests' graphs."""
    with Client(cluster) as client:
        yield client
