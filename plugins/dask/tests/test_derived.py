"""Derived columns do not depend on how the rows are spread."""

import numpy as np
import pandas as pd
import pytest

from plugins.dask.tests.layouts import N_ROWS, check_same_fit, regressor, spread
from tests.derived.tables import make_measurements, make_orders

pytestmark = pytest.mark.usefixtures("client")


def test_dates_text_and_tags_give_the_local_model():
    X, y = make_orders(N_ROWS)
    X["placed"] = X["placed"].dt.tz_localize("UTC").dt.tz_convert("Europe/Lisbon")
    model = check_same_fit(regressor(), X, pd.Series(y))
    assert {"placed: hour", "review: words", "genres: tags"} <= set(model.derived_columns_)
    local = model.to_local()
    assert np.array_equal(model.predict(spread(X)).compute(), local.predict(X))
    model.set_params(warm_start=True, n_estimators=model.n_iter_ + 2)
    model.fit(spread(X), spread(pd.Series(y)))
    assert model.model_ == local.set_params(n_estimators=model.n_iter_).fit(X, y).model_


def test_combinations_give_the_local_model():
    X, y = make_measurements(N_ROWS)
    model = check_same_fit(regressor(derived_columns="all"), X, pd.Series(y))
    assert "projection" in model.derived_columns_
