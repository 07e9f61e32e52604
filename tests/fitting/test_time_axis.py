"""A date column is evidence of time in any order of the rows, unless it is no time axis."""

import numpy as np
import pandas as pd
import pyarrow.dataset
import pytest
from sklearn.base import clone

from skboost import SKBoostClassifier, SKBoostRegressor

QUICK = {"max_depth": 2, "extra_trees": False, "reg_lambda": 1.0, "colsample_bynode": 1.0}


def as_dates(days, start="2020-01-01"):
    return pd.Timestamp(start) + pd.to_timedelta(days, "D")


def make_panel(n_days=200, n_stores=8):
    """Each store's level walks at random. The rows are shuffled."""
    rng = np.random.default_rng(0)
    levels = rng.normal(size=(n_days, n_stores)).cumsum(axis=0)
    day, store = np.indices(levels.shape).reshape(2, -1)
    frame = pd.DataFrame({"day": as_dates(day), "store": store, "y": levels.ravel()})
    return frame.sample(frac=1, random_state=0).drop(columns="y"), frame.y.sample(
        frac=1, random_state=0
    )


def describe(X, y, **params):
    return SKBoostRegressor(n_estimators=1, early_stopping_rounds=1, **params).fit(X, y).held_out_


def test_the_rows_of_a_date_are_held_out_together():
    X, _ = make_panel()
    shocks = np.random.default_rng(0).normal(size=200)[X.day.rank(method="dense").astype(int) - 1]
    model = SKBoostRegressor(n_estimators=50, early_stopping_rounds=50).fit(X, shocks)
    assert model.best_score > 0.7
    assert "spans of time in column 'day'" in model.held_out_


def test_the_order_of_the_rows_and_their_place_do_not_matter(tmp_path):
    X, y = make_panel()
    model = SKBoostRegressor(**QUICK).fit(X, y)
    assert clone(model).fit(X.sort_index(), y.sort_index()).model_ == model.model_
    X.to_parquet(tmp_path / "rows.parquet", index=False, row_group_size=300)
    assert clone(model).fit(pyarrow.dataset.dataset(tmp_path), y).model_ == model.model_


def test_intervals_of_a_forecast_hold():
    X, y = make_panel(n_days=240, n_stores=30)
    is_past = X.day < as_dates(200)
    model = SKBoostRegressor(n_estimators=30, coverage=0.9).fit(X[is_past], y[is_past])
    low, high = model.predict_interval(X[~is_past]).T
    assert np.mean((low <= y[~is_past]) & (y[~is_past] <= high)) > 0.85


@pytest.mark.parametrize("step", ["h", "B", "W", "MS"])
def test_any_regular_step_is_time(step):
    X = pd.DataFrame({"at": pd.date_range("1990", periods=150, freq=step)}).sample(
        frac=1, random_state=0
    )
    assert "regular steps" in describe(X, np.random.default_rng(0).normal(size=150))


def test_irregular_events_are_in_time_if_the_target_drifts():
    rng = np.random.default_rng(0)
    days = rng.uniform(0, 700, 3000)
    X = pd.DataFrame(
        {"born": as_dates(rng.integers(0, 18_000, 3000), "1950"), "at": as_dates(days)}
    )
    X.loc[::20, "at"] = pd.NaT
    y = rng.normal(size=700).cumsum()[days.astype(int)] + rng.normal(size=3000)
    assert "short spans of time in column 'at', since the target rises and falls" in describe(X, y)
    labels = SKBoostClassifier(n_estimators=1, early_stopping_rounds=1).fit(X, y > np.median(y))
    assert "'at'" in labels.held_out_


@pytest.mark.parametrize("n_days", [1000, 20_000])
@pytest.mark.parametrize("n_rows", [500, 20_000])
def test_a_date_of_birth_is_not_time(n_days, n_rows):
    rng = np.random.default_rng(0)
    days = rng.integers(0, n_days, n_rows)
    age = days / n_days
    y = np.sin(9 * age) + (age > 0.7) + rng.normal(size=n_rows) / 5
    assert "folds are random" in describe(pd.DataFrame({"born": as_dates(days, "1950")}), y)


def test_only_intervals_take_a_short_span_of_dates_for_time():
    rng = np.random.default_rng(0)
    days = rng.uniform(0, 700, 300)
    y = days / 100 + rng.normal(size=300)
    pilots, intervals = describe(pd.DataFrame({"at": as_dates(days)}), y, coverage=0.8).split(
        "Intervals"
    )
    assert "random" in pilots
    assert "span of time" in intervals
    assert "time in" not in describe(pd.DataFrame({"born": as_dates(30 * days)}), y, coverage=0.8)


@pytest.mark.parametrize("share", [0.75, 0.9, 1.0])
def test_rows_between_the_known_dates_are_still_predicted_well(share):
    X, y = make_panel(n_days=400, n_stores=3)
    n_rows = int(share * len(y))
    model = SKBoostRegressor(max_depth=6).fit(X[:n_rows], y[:n_rows])
    assert "latest first" not in model.held_out_
    assert model.score(X[-120:], y[-120:]) > 0.97


def test_a_seasonal_date_does_not_cut_the_fit_short():
    rng = np.random.default_rng(0)
    days = rng.integers(0, 400, 3000)
    y = 10 * np.sin(days / 50) + rng.normal(size=400).cumsum()[days] + rng.normal(size=3000)
    X = pd.DataFrame({"day": as_dates(days)})
    model = SKBoostRegressor(**QUICK).fit(X[:2000], y[:2000])
    as_numbers = clone(model).fit(days[:2000, None], y[:2000])
    assert "spans of time" in model.held_out_
    assert model.score(X[2000:], y[2000:]) > as_numbers.score(days[2000:, None], y[2000:]) - 0.01


def test_groups_count_for_more_than_dates():
    X, y = make_panel()
    assert "whole groups" in SKBoostRegressor(**QUICK).fit(X, y, groups=X.store).held_out_


def test_a_few_large_groups_still_give_pilots_a_fold():
    X = np.random.default_rng(0).normal(size=(16_000, 1))
    model = SKBoostRegressor(**QUICK).fit(X, X[:, 0] > 0, groups=np.arange(16_000) % 4)
    assert model.held_out_.startswith("Pilots were scored on a fold of 4,000 rows.")


def test_the_notebook_view_says_how_rows_were_held_out():
    X, y = make_panel()
    model = SKBoostRegressor(**QUICK).fit(X.rename(columns={"day": "<day>"}), y)
    assert "spans of time in column &#x27;&lt;day&gt;&#x27;" in model._repr_html_()
