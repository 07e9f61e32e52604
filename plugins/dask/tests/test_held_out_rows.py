"""A cluster holds out the rows that one process does."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GroupKFold, TimeSeriesSplit

from plugins.dask.tests.layouts import assert_same_fit, in_thirds, make_numbers, regressor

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
