"""Tables, ways to spread them over a cluster, and the comparison with a local fit."""

import itertools
import logging
import time

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import LocalCluster, get_client, wait
from skboost_dask import DaskSKBoostClassifier, DaskSKBoostRanker, DaskSKBoostRegressor

N_ROWS = 3000
UNEVEN = (0, 1, 1400, 0, 2, 597, 1000, 0)


def start_cluster(**options):
    """Without an address of its own, even a scheduler with no dashboard takes port 8787."""
    return LocalCluster(
        protocol="tcp://",
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        silence_logs=logging.CRITICAL,
        **{"memory_limit": 0} | options,  # The default limit depends on the machine.
    )


def make_numbers(n_rows=N_ROWS, seed=0):
    """Return numbers, of which the last rows alone have missing values, and a real target."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 5))
    X[:, 4] = X[:, 4] > 1
    y = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + X[:, 4] + random.normal(size=n_rows) / 3
    X[-n_rows // 10 :: 3, 1] = np.nan
    return X, y


def make_frame(n_rows=N_ROWS, seed=0):
    """Return mixed columns, with a level that only the first row has, and a real target."""
    X, y = make_numbers(n_rows, seed)
    random = np.random.default_rng(seed + 1)
    shops, colours = random.integers(0, 90, n_rows), random.integers(0, 6, n_rows)
    frame = pd.DataFrame(X, columns=list("abcde")).assign(
        shop=[f"shop {shop}" for shop in shops],
        colour=pd.Categorical(np.array(["red", "tan", "jet", "sky", "ash", None])[colours]),
        day=pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 400, n_rows), "D"),
        late=np.where(np.arange(n_rows) < n_rows / 2, np.nan, X[:, 0]),
    )
    frame.loc[0, "shop"] = "the only one"
    return frame, pd.Series(y + np.sin(shops) + colours % 2)


def spread(values, sizes=UNEVEN, n_workers=3, first_worker=0):
    """Cut values into blocks, and deal those to workers. Any worker may rebuild them."""
    client, blocks = get_client(), []
    workers = sorted(client.nthreads())[:n_workers]
    assert sum(sizes) == values.shape[0]
    for index, (start, stop) in enumerate(itertools.pairwise(np.cumsum([0, *sizes]))):
        part = getattr(values, "iloc", values)[start:stop]
        worker = workers[(first_worker + index) % len(workers)]
        blocks.append(
            client.submit(part.copy, pure=False, workers=[worker], allow_other_workers=True)
        )
    wait(blocks)
    return assemble(blocks, values, sizes)


def assemble(blocks, like, sizes):
    """Make a collection of futures or delayed blocks."""
    if isinstance(like, pd.DataFrame | pd.Series):
        return dd.from_delayed(blocks, meta=like.iloc[:0], verify_meta=False)
    return da.concatenate(
        [
            da.from_delayed(dask.delayed(block), (size, *like.shape[1:]), like.dtype)
            for block, size in zip(blocks, sizes, strict=True)
        ]
    )


def in_thirds(values):
    third = values.shape[0] // 3
    return spread(values, (third, third, values.shape[0] - 2 * third))


def assert_same_fit(on_cluster, local):
    assert on_cluster.model_.nodes.tobytes() == local.model_.nodes.tobytes()
    assert on_cluster.model_ == local.model_
    assert on_cluster.evals_result_ == local.evals_result_
    assert on_cluster.chosen_params_ == local.chosen_params_
    assert np.array_equal(getattr(on_cluster, "classes_", 0), getattr(local, "classes_", 0))
    assert len(local.model_.nodes) > local.model_.n_trees


def check_same_fit(estimator, X, y, place=spread, **arguments):
    """Fit on the cluster and in this process, and return the former."""
    local = estimator.to_local().fit(X, y, **arguments)
    placed = {
        name: in_thirds(value) if name.endswith("_val") else place(value)
        for name, value in arguments.items()
    }
    assert_same_fit(estimator.fit(place(X), place(y), **placed), local)
    return estimator


def in_round(index, action):
    """Return a callback that acts once, after a round."""

    def callback(progress):
        if progress.iteration == index and not callback.has_acted:
            callback.has_acted = True
            action()

    callback.has_acted = False
    return callback


def wait_until(condition):
    deadline = time.monotonic() + 600
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def count_recoveries(client):
    return [event["action"] for _, event in client.get_events("skboost")].count("recover")


def classifier(**params):
    return DaskSKBoostClassifier(**{"n_estimators": 4} | params)


def ranker(**params):
    return DaskSKBoostRanker(**{"n_estimators": 4} | params)


def regressor(**params):
    return DaskSKBoostRegressor(**{"n_estimators": 4} | params)
