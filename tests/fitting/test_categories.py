"""A column may matter in any way that the loss can see."""

import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.metrics import r2_score, root_mean_squared_error

from skboost import SKBoostRegressor


def make_stores(n_rows, n_stores):
    rng = np.random.default_rng(0)
    stores, x = rng.integers(n_stores, size=n_rows), rng.normal(size=n_rows)
    return rng, stores, x, pd.DataFrame({"store": pd.Categorical(stores), "x": x})


@pytest.mark.parametrize("n_estimators", ["auto", 50])
def test_a_column_whose_means_are_all_alike_is_kept_if_it_interacts(n_estimators):
    rng, stores, x, X = make_stores(12_000, 300)
    y = np.where(stores % 2, x, -x) + rng.normal(size=len(x)) / 3
    model = SKBoostRegressor(n_estimators=n_estimators).fit(X[:10_000], y[:10_000])
    assert model.score(X[10_000:], y[10_000:]) > 0.7
    assert (
        SKBoostRegressor(**model.chosen_params_).fit(X[:10_000], y[:10_000]).model_ == model.model_
    )


@pytest.mark.parametrize("level", [0, 1])
def test_a_slope_for_each_store_is_learned_as_well_as_by_xgboost(level):
    rng, stores, x, X = make_stores(20_000, 300)
    slopes, levels = rng.normal(size=(2, 300))
    y = slopes[stores] * x + level * levels[stores] + rng.normal(size=len(x)) / 3
    own, peer = (
        root_mean_squared_error(y[16_000:], model.fit(X[:16_000], y[:16_000]).predict(X[16_000:]))
        for model in (SKBoostRegressor(), xgboost.XGBRegressor(enable_categorical=True, n_jobs=1))
    )
    assert own < 1.1 * peer


def test_statistics_are_of_what_an_offset_leaves_to_explain():
    rng, regions, x, X = make_stores(12_000, 400)
    effects, offset = rng.normal(size=400), 10 * x + 5 * rng.normal(size=400)[regions]
    y = offset + effects[regions] + rng.normal(size=len(x)) / 2
    model = SKBoostRegressor(n_estimators=30).fit(X, y, base_margin=offset)
    assert r2_score(effects[regions], model.predict(X, base_margin=0)) > 0.9


@pytest.mark.parametrize("objective", ["reg:absoluteerror", "reg:pseudohubererror"])
def test_statistics_of_a_robust_loss_ignore_a_few_huge_targets(objective):
    rng, regions, x, X = make_stores(12_000, 400)
    effects = rng.normal(size=400)
    y = effects[regions] + rng.normal(size=len(x)) / 2 + 1e6 * (rng.random(len(x)) < 0.01)
    assert (
        r2_score(effects[regions], SKBoostRegressor(objective=objective).fit(X, y).predict(X)) > 0.9
    )


def test_a_table_of_nothing_but_ids_gives_a_constant():
    X = pd.DataFrame({"id": np.arange(300).astype(str)})
    model = SKBoostRegressor().fit(X + "x", np.random.default_rng(0).normal(size=300))
    assert np.ptp(model.predict(X + "x")) == 0
