import pytest
from distributed import Client

from plugins.dask.tests.layouts import make_numbers, regressor, spread, start_cluster


@pytest.fixture(scope="session")
def cluster():
    with start_cluster(n_workers=3, threads_per_worker=2) as cluster:
        # One worker compiles the kernels, and the others then find them in the cache.
        with Client(cluster):
            X, y = make_numbers(50)
            regressor(n_estimators=1).fit(spread(X, [50]), spread(y, [50]))
        yield cluster


@pytest.fixture
def client(cluster):
    """The current client, for one test alone: a default one would run other tests' graphs."""
    with Client(cluster) as client:
        client.wait_for_workers(3, timeout=60)
        yield client
