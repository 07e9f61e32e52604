"""The everyday check of the plugin, on workers that are threads of this process."""

import dask.dataframe as dd
import numpy as np
import pytest
from distributed import Client

from plugins.dask.tests.layouts import (
    check_same_fit,
    classifier,
    in_thirds,
    make_frame,
    make_numbers,
    regressor,
    start_cluster,
)


@pytest.fixture(scope="module", autouse=True)
def _two_workers():
    with (
        start_cluster(n_workers=2, threads_per_worker=1, processes=False) as cluster,
        Client(cluster),
    ):
        yield


def test_a_frame_gives_the_local_model_and_its_predictions():
    frame, target = make_frame()
    labels = target > 0.5
    model = check_same_fit(
        classifier(), frame, labels, in_thirds, X_val=frame[:300], y_val=labels[:300]
    )
    predicted = model.predict(dd.from_pandas(frame, npartitions=2)).compute()
    np.testing.assert_array_equal(predicted, model.to_local().predict(frame))


def test_long_tails_in_a_sampled_table_get_the_local_bins():
    X, _ = make_numbers(140_000)
    X[:, 0], X[:, 2] = np.exp(1.5 * X[:, 0]), -np.exp(1.5 * X[:, 2])
    weights = 1.0 + np.arange(len(X)) % 3
    check_same_fit(regressor(), X, X[:, 0] + X[:, 2], in_thirds, sample_weight=weights)
