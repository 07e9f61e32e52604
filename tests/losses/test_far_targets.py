"""A few far targets neither rule a quantile nor are lost where the features explain them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm

from skboost import SKBoostRegressor

rng = np.random.default_rng(0)
X, X_NEW = rng.normal(size=(2, 3000, 5))
NOISE, IS_SENTINEL = rng.normal(size=3000), rng.random(3000) < 0.02
WEIGHTS = {"none": None, "whole": rng.integers(1, 4, 3000), "tiny": rng.uniform(1, 3, 3000) / 8}
WEIGHTS |= {"several": rng.integers(1, 6, 3000), "thousands": rng.integers(1, 5000, 3000)}


def signal(X):
    return 3 * X[:, 0] + 2 * np.sin(2 * X[:, 1]) + X[:, 2] * X[:, 3]


def spoil(sentinel=1e6):
    return np.where(IS_SENTINEL, sentinel, signal(X) + NOISE)


def distance(predictions, level=0.5):
    return np.abs(predictions - signal(X_NEW) - norm.ppf(level)).mean()


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("sentinel", [1e6, -999, 1e30])
def test_sentinels_leave_the_median_alone(sentinel, weights):
    model = SKBoostRegressor(objective="reg:absoluteerror", n_estimators=100)
    model.fit(X, spoil(sentinel), sample_weight=WEIGHTS[weights])
    assert distance(model.predict(X_NEW)) < 0.7


@pytest.mark.parametrize("sentinel", [1e6, 1e20])
def test_sentinels_leave_a_default_fit_alone(sentinel):
    model = SKBoostRegressor(objective="reg:absoluteerror").fit(X, spoil(sentinel))
    assert distance(model.predict(X_NEW)) < 0.45


@pytest.mark.parametrize("multi_strategy", ["one_output_per_tree", "multi_output_tree"])
def test_sentinels_leave_each_quantile_alone(multi_strategy):
    levels = [0.1, 0.5, 0.9]
    model = SKBoostRegressor(
        objective="reg:quantileerror",
        quantile_alpha=levels,
        n_estimators=100,
        multi_strategy=multi_strategy,
    )
    for level, predictions in zip(levels, model.fit(X, spoil()).predict(X_NEW).T, strict=True):
        assert distance(predictions, level / 0.98) < 0.9


def test_a_sentinel_of_modest_size_leaves_a_high_quantile_alone():
    model = SKBoostRegressor(objective="reg:quantileerror", quantile_alpha=0.9, n_estimators=100)
    assert distance(model.fit(X, spoil(60)).predict(X_NEW), 0.9 / 0.98) < 1


def test_sentinels_leave_intervals_narrow():
    model = SKBoostRegressor(objective="reg:absoluteerror", n_estimators=50, coverage=0.8)
    low, high = model.fit(X, spoil()).predict_interval(X_NEW).T
    y = signal(X_NEW) + NOISE
    assert np.mean(high - low) < 5
    assert np.mean((low <= y) & (y <= high)) > 0.77


def test_sentinels_are_far_from_the_offsets():
    offsets = 1e7 * X[:, 4]
    model = SKBoostRegressor(objective="reg:absoluteerror", n_estimators=100)
    model.fit(X, spoil() + offsets, base_margin=offsets)
    assert distance(model.predict(X_NEW, base_margin=np.zeros(3000))) < 0.7


@pytest.mark.parametrize("level", [0.1, 0.5, 0.9])
def test_far_targets_that_a_column_explains_are_learnt(level):
    flagged = np.c_[X, IS_SENTINEL]
    model = SKBoostRegressor(objective="reg:quantileerror", quantile_alpha=level, n_estimators=100)
    predictions = model.fit(flagged, spoil()).predict(flagged)
    assert_allclose(np.median(predictions[IS_SENTINEL]), 1e6, rtol=0.05)
    assert np.abs(predictions - signal(X) - norm.ppf(level))[~IS_SENTINEL].mean() < 0.7


def test_with_sentinels_weights_equal_repeated_rows_and_a_warm_start_one_fit():
    counts = WEIGHTS["whole"]
    rows = np.random.default_rng(1).permutation(np.repeat(np.arange(3000), counts))
    model = SKBoostRegressor(objective="reg:quantileerror", quantile_alpha=0.9, n_estimators=30)
    expected = model.fit(X[rows], spoil()[rows]).predict(X_NEW)
    model.set_params(n_estimators=10).fit(X, spoil(), sample_weight=counts)
    model.set_params(n_estimators=30, warm_start=True).fit(X, spoil(), sample_weight=counts)
    assert_array_equal(model.predict(X_NEW), expected)
