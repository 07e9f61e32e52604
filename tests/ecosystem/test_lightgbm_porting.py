import lightgbm
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from skboost import SKBoostClassifier, SKBoostRanker, SKBoostRegressor, from_lightgbm

RANDOM = np.random.default_rng(0)
# With so few values, both libraries have a bin for each.
X = RANDOM.integers(1, 30, (2000, 4)).astype(float)
y = np.sin(X[:, 0] / 4) + X[:, 1] * X[:, 2] / 400 + RANDOM.normal(0, 0.1, len(X))
SMALL = {"n_estimators": 10, "n_jobs": 1, "verbose": -1}


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"subsample": 0.5},
        {"num_leaves": 8, "max_depth": 4, "min_split_gain": 3.0},
        {"min_data_in_leaf": 90, "lambda_l2": 30.0, "lambda_l1": 2.0},
        {"eta": 0.5, "max_leaves": 3, "min_data": 70},
        {"max_depth": -5},
    ],
)
def test_an_unfitted_regressor_fits_as_lightgbm_would(params):
    original = lightgbm.LGBMRegressor(**SMALL | params)
    model = clone(from_lightgbm(original)).fit(X, y)
    assert_allclose(model.predict(X), original.fit(X, y).predict(X), atol=1e-5)


def test_an_unfitted_classifier_fits_as_lightgbm_would():
    # LightGBM estimates a leaf's rows from its hessians, so its limit on them is left out.
    original = lightgbm.LGBMClassifier(
        objective="binary", num_leaves=6, min_child_samples=0, **SMALL
    )
    model = from_lightgbm(original).fit(X, y > 1)
    assert_allclose(model.predict_proba(X), original.fit(X, y > 1).predict_proba(X), atol=1e-5)


def test_an_unfitted_ranker_becomes_a_ranker():
    model = from_lightgbm(lightgbm.LGBMRanker(**SMALL))
    assert isinstance(model, SKBoostRanker)
    assert model.fit(X, y > 1, group=[20] * 100).n_iter_ == 10


def test_subsample_counts_with_a_frequency():
    assert from_lightgbm(lightgbm.LGBMRegressor(subsample=0.5, subsample_freq=1)).subsample == 0.5


def test_a_setting_that_differs_warns_and_those_that_lack_are_refused_together():
    with pytest.warns(UserWarning, match="objective='huber'.*smooth"):
        assert from_lightgbm(lightgbm.LGBMRegressor(objective="huber")).huber_slope == 0.9
    with pytest.raises(ValueError, match=r"(?s)path_smooth.*cegb_tradeoff"):
        from_lightgbm(lightgbm.LGBMRegressor(path_smooth=1, cegb_tradeoff=2))


def test_lightgbms_callbacks_become_parameters():
    callbacks = [lightgbm.early_stopping(7, min_delta=0.01), lightgbm.log_evaluation(50)]
    pasted = r"early_stopping_rounds=7, early_stopping_min_delta=0.01$"
    with pytest.raises(TypeError, match=f"(?s)verbose=50.*{pasted}"):
        SKBoostClassifier().fit(X, y > 1, eval_set=[(X, y > 1)], callbacks=callbacks)
    with pytest.raises(ValueError, match=pasted):
        SKBoostRegressor(callbacks=callbacks).fit(X, y)
