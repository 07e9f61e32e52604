"""Derived columns do not depend on how the rows are spread."""

import numpy as np
import pandas as pd
import pytest

from plugins.dask.tests.layouts import N_ROWS, check_same_fit, regressor, spread

pytestmark = pytest.mark.usefixtures("client")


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


def test_dates_text_and_tags_give_the_local_model():
    X, y = make_orders(N_ROWS)
    model = check_same_fit(regressor(), X, y)
    assert {"placed: hour", "review: words", "genres: tags"} <= set(model.derived_columns_)
    local = model.to_local()
    assert np.array_equal(model.predict(spread(X)).compute(), local.predict(X))
    model.set_params(warm_start=True, n_estimators=model.n_iter_ + 2)
    model.fit(spread(X), spread(y))
    assert model.model_ == local.set_params(n_estimators=model.n_iter_).fit(X, y).model_


def test_combinations_give_the_local_model():
    X = np.random.default_rng(0).normal(size=(N_ROWS, 10))
    model = check_same_fit(regressor(derived_columns="all"), X, X.sum(axis=1))
    assert "projection" in model.derived_columns_
