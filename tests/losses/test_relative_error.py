"""The objective ``reg:mape``."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skboost import SKBoostRegressor

rng = np.random.default_rng(0)
X = rng.normal(size=(2000, 3))
Y = np.exp(1.5 * X[:, 0] + rng.normal(size=2000) / 2)


def fit(y, objective="reg:mape", **parameters):
    model = SKBoostRegressor(
        objective=objective, **{"n_estimators": 60, "max_depth": 2} | parameters
    )
    return model.fit(X[:1000], y[:1000]).predict(X[1000:])


def error(predictions, y=Y[1000:]):
    return np.mean(np.abs(predictions / y - 1))


def test_the_intercept_has_the_least_relative_error():
    best = min(Y[:1000], key=lambda constant: error(constant, Y[:1000]))
    assert_allclose(fit(Y, n_estimators=0), best)


def test_it_has_a_lower_relative_error_than_the_median():
    assert error(fit(Y)) < 0.9 * error(fit(Y, "reg:absoluteerror"))


@pytest.mark.parametrize("unit", [2.0**-30, -1.0, 2.0**30])
def test_the_unit_and_the_sign_of_y_do_not_matter(unit):
    assert_allclose(fit(unit * Y) / unit, fit(Y), rtol=1e-9)


def test_it_learns_from_a_margin_of_zero():
    assert error(fit(Y, base_score=0)) < 0.6


def test_a_target_of_zero_is_refused():
    with pytest.raises(ValueError, match="other than 0"):
        fit(np.r_[0, Y[1:]])
