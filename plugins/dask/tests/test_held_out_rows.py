"""A cluster holds out the rows that one process does."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GroupKFold, TimeSeriesSplit

from plugins.dask.tests.layouts import assert_same_fit, in_thirds, make_numbers, regressor
from skboost.tuning import effort

pytestmark = pytest.mark.usefixtures("client")

X, Y = make_numbers(300)


@pytest.mark.parametrize(
    ("cv", "arguments"),
    [
        (TimeSeriesSplit(3, gap=20), {"sample_weight": np.arange(300) % 3}),
        (GroupKFold(3), {"groups": np.arange(300) % 7}),
    ],
)
def test_cv_gives_the_same_splits(cv, arguments):
    model = regressor(early_stopping_rounds=2, cv=cv)
    model.fit(in_thirds(X), in_thirds(Y), **{k: in_thirds(v) for k, v in arguments.items()})
    assert_same_fit(model, model.to_local().fit(X, Y, **arguments))


def test_a_date_column_gives_the_same_folds():
    days = np.random.default_rng(0).permutation(300) // 3
    frame = pd.DataFrame({"day": pd.to_datetime(days, unit="D"), "x": X[:, 0], "y": Y})
    spread = dd.from_pandas(frame, npartitions=3)
    model = regressor(early_stopping_rounds=2).fit(spread[["day", "x"]], spread.y)
    assert "spans of time" in model.held_out_
    assert_same_fit(model, model.to_local().fit(frame[["day", "x"]], Y))


def test_pilots_get_the_same_sample(monkeypatch):
    # Some parts are so short that the sample misses them.
    monkeypatch.setattr(effort, "_QUICK", effort._QUICK._replace(pilot_rows=100, pilot_rounds=2))
    rows, y = make_numbers(600)
    chunks = (1, 1, 1, 297, 300)
    model = regressor(n_estimators="auto", learning_rate=0.5, max_depth=2)
    model.fit(da.from_array(rows, (chunks, -1)), da.from_array(y, (chunks,)))
    assert_same_fit(model, model.to_local().fit(rows, y))
