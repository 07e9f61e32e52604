import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from skboost import SKBoostRegressor
from skboost.features.derived.projection import fit_projection
from skboost.features.derived.sample import Sample
from tests.derived.tables import make_measurements, regressor, rmse


@pytest.fixture(scope="module")
def measured():
    X, y = make_measurements()
    return X, y, regressor(derived_columns="all").fit(X, y)


def test_a_projection_and_a_pair_are_found(measured):
    X, y, model = measured
    assert "projection" in model.derived_columns_
    assert any({"debt", "income"} <= set(name.split()) for name in model.derived_columns_)
    plain = regressor().fit(X, y)
    assert plain.derived_columns_ == []
    assert rmse(model, *make_measurements(seed=1)) < 0.75 * rmse(plain, *make_measurements(seed=1))


def test_a_projection_is_least_squares_without_each_fold():
    rng = np.random.default_rng(0)
    X, shares, folds = rng.random((500, 4)), 0.5 + rng.random(500), np.arange(500) % 5
    y = X @ rng.normal(size=(4, 2)) + rng.normal(scale=1e-3, size=(500, 2))
    fitted = fit_projection(Sample(X, y, y, shares, folds, folds.astype(np.int8)), range(4))
    for fold, projection in enumerate([*fitted.without_folds, fitted.overall]):
        rows, roots = folds != fold, np.sqrt(shares)[:, None]
        exact = np.linalg.lstsq((np.c_[X, np.ones(500)] * roots)[rows], (y * roots)[rows])[0]
        slopes = projection.coefficients.reshape(2, 4) * projection.scales
        assert_allclose(slopes, exact[:4].T, atol=3e-5)
        assert_allclose(projection.apply(X), X @ exact[:4] + exact[4], atol=1e-4)


def test_noise_gets_no_combinations():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 30))
    y = 2.0 * (X[:, 0] > 0) + rng.normal(size=600)
    assert regressor(derived_columns="all").fit(X, y).derived_columns_ == []


def test_high_effort_combines_and_its_chosen_parameters_repeat_it():
    X, y = make_measurements(300)
    model = SKBoostRegressor(effort="high", n_jobs=1).fit(X, y)
    assert model.derived_columns_
    assert SKBoostRegressor(**model.chosen_params_).fit(X, y).model_ == model.model_


def test_sparse_rows_and_a_warm_start_give_the_same_model(measured):
    X, y, _ = measured
    X = X.to_numpy() * (X.to_numpy() > -1)
    model = regressor(derived_columns="all").fit(X, y)
    assert "projection" in model.derived_columns_
    assert regressor(derived_columns="all").fit(sparse.csr_array(X), y).model_ == model.model_
    assert_array_equal(model.predict(sparse.csr_array(X)), model.predict(X))
    resumed = regressor(derived_columns="all", n_estimators=9, warm_start=True).fit(X, y)
    assert resumed.set_params(n_estimators=30).fit(X, y).model_ == model.model_


def test_missing_and_infinite_cells_are_combined_safely(measured):
    X, y, _ = measured
    X = X.mask(np.arange(X.size).reshape(X.shape) % 97 == 0).assign(empty=np.nan, constant=1)
    X.iloc[:2, 0], X.iloc[2, -3] = [np.inf, -1e308], 0
    model = regressor(derived_columns="all").fit(X, y)
    assert "projection" in model.derived_columns_
    assert rmse(model, X, y) < 1


def test_constrained_columns_are_not_combined(measured):
    X, y, model = measured
    monotone = regressor(derived_columns="all", monotone_constraints={"debt": 1}).fit(X, y)
    assert "projection" in monotone.derived_columns_
    rising = [monotone.predict(X.assign(debt=debt)) for debt in np.linspace(0, 5, 9)]
    assert (np.diff(rising, axis=0) >= 0).all()
    apart = regressor(derived_columns="all", interaction_constraints=[[0, 1]]).fit(X, y)
    assert apart.derived_columns_ == []
    with pytest.raises(ValueError, match="do not keep monotone_constraints"):
        regressor(monotone_constraints={"band 0": 1}).fit(X, y, xgb_model=model)


def test_explanations_add_up_over_the_users_columns(measured):
    X, _, model = measured
    values = model.shap_values(X[:20])
    assert values.shape == (20, 15)
    assert_allclose(values.sum(axis=1), model.predict(X[:20]), atol=1e-9)
    assert model.feature_importances_.shape == (14,)
