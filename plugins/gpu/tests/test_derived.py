"""Derived columns reach the device as plain numbers."""

import numpy as np
import pandas as pd
import pytest

from plugins.gpu.tests.fits import (
    assert_same_bits,
    assert_same_model,
    compare,
    make_estimator,
    on_gpu,
)

pytestmark = pytest.mark.usefixtures("device_type")


def make_orders(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    times = pd.to_datetime(rng.integers(10**7, size=n_rows), unit="s", utc=True)
    words, tags = rng.integers(40, size=(n_rows, 8)), rng.integers(9, size=(n_rows, 3))
    X = pd.DataFrame(
        {
            "placed": times.tz_convert("Europe/Oslo"),
            "review": [" ".join(map("w{}".format, row)) for row in words],
            "genres": ["|".join(map("g{}".format, row)) for row in tags],
        }
    )
    y = (X["placed"].dt.hour > 11) * 1.0 + (words < 3).any(axis=1) + (tags == 0).any(axis=1)
    return X, y + rng.normal(scale=0.1, size=n_rows)


def test_dates_text_and_tags_give_the_model_of_hist():
    X, y = make_orders(400)
    model = compare(make_estimator(), X, y, eval_set=[make_orders(100, seed=1)])
    assert {"placed: hour", "review: words"} <= set(model.derived_columns_)


def test_columns_on_the_device_are_combined(to_device):
    X = np.random.default_rng(0).normal(size=(500, 10))
    y, estimator = X.sum(axis=1), make_estimator(derived_columns="all")
    gpu = on_gpu(estimator).fit(to_device(X), to_device(y))
    assert "projection" in gpu.derived_columns_
    assert_same_model(gpu, estimator.fit(X, y))
    assert_same_bits(gpu.predict(to_device(X)).get(), estimator.predict(X))
