"""Behind a log link, a default fit predicts the true total of its training rows."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from skboost import SKBoostRegressor

rng = np.random.default_rng(0)
X, EXPOSURE = rng.normal(size=(3000, 4)), rng.uniform(0.1, 1, 3000)
COUNTS = rng.poisson(0.3 * EXPOSURE * np.exp(X[:, 0] / 2 + np.sin(2 * X[:, 1])))
AMOUNTS = COUNTS * rng.lognormal(5, 1, 3000)
TARGETS = {
    "reg:tweedie": AMOUNTS / EXPOSURE,
    "count:poisson": COUNTS / EXPOSURE,
    "reg:gamma": rng.lognormal(X[:, 0] + np.sin(2 * X[:, 1]), 1.5),
}


def fit(objective="reg:tweedie", model=None, **parameters):
    model = (model or SKBoostRegressor(objective=objective)).set_params(**parameters)
    return model.fit(X, TARGETS[objective], sample_weight=EXPOSURE)


def share_of_total(model):
    return EXPOSURE @ model.predict(X) / (EXPOSURE @ TARGETS[model.objective])


@pytest.mark.parametrize("objective", TARGETS)
def test_a_default_fit_has_the_true_total(objective):
    assert share_of_total(fit(objective)) == pytest.approx(1, abs=0.01)


def test_a_number_of_rounds_keeps_xgboosts_model_unless_asked():
    assert share_of_total(fit(n_estimators=20)) < 0.95
    assert share_of_total(fit(n_estimators=20, match_total=True)) == pytest.approx(1)


def test_each_target_has_its_total_on_top_of_offsets():
    y, offsets = np.c_[AMOUNTS, COUNTS], np.log(np.c_[EXPOSURE, EXPOSURE])
    model = SKBoostRegressor(objective="reg:tweedie", n_estimators=20, match_total=True)
    predictions = model.fit(X, y, base_margin=offsets).predict(X, base_margin=offsets)
    assert predictions.sum(axis=0) == pytest.approx(y.sum(axis=0))


def test_the_chosen_parameters_and_a_warm_start_repeat_a_matched_fit():
    model = fit()
    chosen = model.chosen_params_
    assert_array_equal(fit(**chosen).predict(X), model.predict(X))
    longer = chosen["n_estimators"] + 5
    continued = fit(model=pickle.loads(pickle.dumps(model)), warm_start=True, n_estimators=longer)
    assert_array_equal(continued.predict(X), fit(**chosen | {"n_estimators": longer}).predict(X))


def test_matching_in_vain_is_refused():
    with pytest.raises(ValueError, match="log link, not 'reg:squarederror'"):
        SKBoostRegressor(match_total=True).fit(X, AMOUNTS)
    model = SKBoostRegressor(objective="reg:tweedie", match_total=True, base_score=1.0)
    with pytest.raises(ValueError, match="base_margin replaces"):
        model.fit(X, AMOUNTS, base_margin=np.log(EXPOSURE))
