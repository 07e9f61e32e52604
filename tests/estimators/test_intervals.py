import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import clone

from skboost import SKBoostRegressor, load_model

N_TRAINING_ROWS = 1500


def make_rows(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.uniform(size=(n_rows, 3))
    return X, 3 * np.sin(6 * X[:, 0]) + rng.normal(scale=0.2 + 2 * X[:, 1])


def share_held(ends, y):
    return np.mean((ends[:, 0] <= y) & (y <= ends[:, 1]))


@pytest.mark.parametrize(
    "params",
    [{"coverage": 0.9}, {"coverage": 0.8, "n_estimators": 30, "learning_rate": 1, "max_depth": 8}],
    ids=["defaults", "a model that overfits"],
)
def test_intervals_hold_their_share_of_new_rows_and_follow_the_noise(params):
    (X, y), (new_X, new_y) = make_rows(N_TRAINING_ROWS, 0), make_rows(20_000, 1)
    model = SKBoostRegressor(**params).fit(X, y)
    ends = model.predict_interval(new_X)
    assert share_held(ends, new_y) == pytest.approx(params["coverage"], abs=0.025)
    widths, is_noisy = np.diff(ends)[:, 0], new_X[:, 1] > 0.5
    assert widths[is_noisy].mean() > 1.5 * widths[~is_noisy].mean()
    assert model.model_ == clone(model).set_params(coverage=None).fit(X, y).model_


def test_copies_of_rows_do_not_narrow_the_intervals():
    (X, y), (new_X, new_y) = make_rows(500, 0), make_rows(20_000, 1)
    model = SKBoostRegressor(n_estimators=30, coverage=0.9).fit(np.tile(X, (3, 1)), np.tile(y, 3))
    assert share_held(model.predict_interval(new_X), new_y) > 0.87


def test_weights_say_which_rows_the_share_is_of():
    (X, y), (new_X, new_y) = make_rows(N_TRAINING_ROWS, 0), make_rows(20_000, 1)
    is_stray = np.arange(len(y)) % 3 == 0
    model = SKBoostRegressor(n_estimators=20, max_depth=3, coverage=0.8)
    model.fit(X, y + 50 * is_stray, np.where(is_stray, 1e-6, 1.5))
    assert share_held(model.predict_interval(new_X), new_y) == pytest.approx(0.8, abs=0.04)


def test_counts_with_an_offset_get_intervals_that_scale_and_are_never_negative():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"area": rng.choice(["a", "b"], 4000), "offset": rng.uniform(-2, 4, 4000)})
    y = rng.poisson(np.exp(frame["offset"]) * np.where(frame["area"] == "a", 1, 3))
    model = SKBoostRegressor(objective="count:poisson", base_margin_column="offset", coverage=0.9)
    ends = model.fit(frame[:1000], y[:1000]).predict_interval(frame)
    is_long = frame["offset"].to_numpy() > 2
    assert ends.min() == 0
    assert share_held(ends[is_long], y[is_long]) > 0.84
    assert np.diff(ends[is_long]).mean() > 2 * np.diff(ends[~is_long]).mean()


def test_intervals_are_the_same_for_sparse_rows_any_threads_and_stored_models(X, y, tmp_path):
    X, model = X.clip(0), SKBoostRegressor(n_estimators=5, coverage=0.9, n_jobs=1)
    expected = model.fit(X, y).predict_interval(X)
    model.save_model(tmp_path / "model.json")
    other = clone(model).set_params(n_jobs=2).fit(sparse.csr_array(X), y)
    for each in (other, load_model(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(each.predict_interval(sparse.csr_array(X)), expected)


def test_what_cannot_have_an_interval_is_refused(X, y):
    model = SKBoostRegressor(n_estimators=1).fit(X, y)
    with pytest.raises(ValueError, match="Set coverage"):
        model.predict_interval(X)
    with pytest.raises(ValueError, match="continued fit"):
        model.set_params(coverage=0.9, warm_start=True, n_estimators=2).fit(X, y)
    model.set_params(warm_start=False)
    with pytest.raises(ValueError, match="one output"):
        model.fit(X, np.column_stack([y, y]))
    with pytest.raises(ValueError, match="at least 9 distinct rows"):
        model.fit(X[:8], y[:8])
    with pytest.raises(ValueError, match="1 groups"):
        model.fit(X, y, groups=np.zeros(len(y)))
    with pytest.raises(ValueError, match="coverage=90"):
        model.set_params(coverage=90).fit(X, y)
