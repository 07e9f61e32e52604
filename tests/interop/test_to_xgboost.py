import sys

import numpy as np
import pandas as pd
import pytest
import xgboost
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import NotFittedError

import skboost
from skboost import SKBoostClassifier, SKBoostRegressor, from_xgboost
from tests.interop.runtime import assert_agrees
from tests.interop.tables import TASKS, fit_task, make_frame, make_matrix

IS_OLD = tuple(map(int, xgboost.__version__.split(".")[:2])) < (3, 4)


def fit(X, y, **params):
    return SKBoostRegressor(**{"n_estimators": 4, "max_depth": 4} | params).fit(X, y)


def predict(booster, X, **options):
    return booster.predict(xgboost.DMatrix(X, enable_categorical=True), **options)


def assert_exports(model, X):
    assert_allclose(predict(model.to_xgboost(), X), model.predict(X), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("method", ["hist", "exact"])
@pytest.mark.parametrize("task", TASKS)
def test_the_booster_predicts_and_explains_as_the_model_does(task, method, tmp_path):
    model = fit_task(task, skboost, "SKBoost", *make_frame(), tree_method=method)
    X, _ = make_frame(seed=1)
    booster, margins = model.to_xgboost(), model.predict(X, output_margin=True)
    assert_allclose(predict(booster, X, output_margin=True), margins, atol=1e-5)
    assert_allclose(predict(booster, X, pred_contribs=True), model.shap_values(X), atol=1e-5)
    assert_allclose(from_xgboost(booster).predict(X), model.predict(X), rtol=1e-5, atol=1e-5)

    booster.save_model(tmp_path / "model.json")
    estimator = getattr(xgboost, f"XGB{TASKS[task][0]}")()
    estimator.load_model(tmp_path / "model.json")
    assert_allclose(estimator.predict(X), model.predict(X), rtol=1e-5, atol=1e-5)
    if TASKS[task][0] == "Classifier":
        assert_allclose(estimator.predict_proba(X), model.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_decimals_that_fall_on_a_threshold_go_the_same_way(dtype):
    X = (np.arange(-300, 300) / 10).astype(dtype)[:, None]
    y = np.random.default_rng(0).normal(size=300)
    assert_exports(fit(X[::2], y, tree_method="exact", max_depth=0), X)


def test_sparse_rows_need_a_booster_made_for_them():
    X, y = make_matrix()
    X = sparse.csr_matrix(np.nan_to_num(X))
    model = fit(X, y)
    assert_allclose(predict(model.to_xgboost(sparse=True), X), model.predict(X), atol=1e-5)
    assert np.abs(predict(model.to_xgboost(), X) - model.predict(X)).max() > 0.1


def test_a_missing_marker_must_be_given_to_xgboost_again():
    X, y = make_matrix()
    X = np.nan_to_num(X)
    model = fit(sparse.csr_matrix(X), y, missing=0)
    with pytest.warns(UserWarning, match="missing=0"):
        booster = model.to_xgboost(sparse=True)
    assert_allclose(booster.inplace_predict(X, missing=0), model.predict(X), atol=1e-5)
    assert_allclose(predict(booster, sparse.csr_matrix(X)), model.predict(X), atol=1e-5)


@pytest.mark.parametrize("values", [["a", "b", "c"], [7, 8, 9]])
def test_a_marker_that_xgboost_would_find_among_the_codes_of_categories_is_refused(values):
    X = pd.DataFrame({"shop": pd.Categorical(values * 5)})
    with pytest.raises(ValueError, match=r"'shop'.*missing=0"):
        fit(X, [10, 20, 40] * 5, missing=0).to_xgboost()
    model = fit(X, [10, 20, 40] * 5, missing=-999)
    with pytest.warns(UserWarning, match="missing=-999"):
        assert_allclose(model.to_xgboost().inplace_predict(X, missing=-999), model.predict(X), 1e-6)


def test_ordered_categories_keep_their_ranks_in_both_exports():
    sizes = pd.CategoricalDtype(["XS", "S", "M", "L", "XL"], ordered=True)
    X = pd.DataFrame({"size": pd.Series(["XS", "S", "M", "L", None] * 5, dtype=sizes)})
    model = fit(X, [0, 1, 3, 7, 2] * 5)
    X.loc[0, "size"] = "XL"
    assert_exports(model, X)
    assert_agrees(model.to_onnx(), model, X)


def test_a_split_of_missing_from_present_values():
    X = np.tile([[1], [2], [np.nan]], (5, 1))
    assert_exports(fit(X, np.isnan(X[:, 0])), np.array([[-1e30], [1], [1e30], [np.nan]]))


def test_integer_categories_in_an_array_keep_their_values():
    X, y = make_frame()
    X = X[["size", "grade"]].astype(float).to_numpy()
    model = fit(X, y, categorical_features=[1])
    X[:30, 1] = np.resize([0, 3, 256], 30)
    assert_exports(model, X)


def test_other_scripts_are_matched_or_refused_where_xgboost_cannot():
    X = pd.DataFrame({"größe": pd.Categorical(["z", "é", "東京", "a", 'q"\\'] * 5)})
    model = fit(X, X["größe"].cat.codes ** 2)
    if IS_OLD:
        with pytest.raises(ValueError, match=r"'größe'.*not ASCII"):
            model.to_xgboost()
    else:
        assert_exports(model, X)


def test_column_names_stay_text():
    X, y = make_matrix()
    X = pd.DataFrame(X, columns=["a[0]<1", 'b:"x"\\', "größe\n"])
    model = fit(X, y)
    booster = model.to_xgboost()
    assert booster.feature_names == X.columns.tolist()
    assert_allclose(booster.inplace_predict(X), model.predict(X), atol=1e-5)
    assert_array_equal(from_xgboost(booster).feature_names_in_, X.columns)


def test_several_quantiles_are_sorted_or_refused():
    X, y = make_matrix()
    model = fit(X, y, objective="reg:quantileerror", quantile_alpha=[0.49, 0.5, 0.51])
    assert (np.diff(model.predict(X, output_margin=True)) < 0).any()
    if IS_OLD:
        with pytest.raises(ValueError, match="quantile_alpha"):
            model.to_xgboost()
    else:
        assert_exports(model, X)


def test_a_custom_objective_exports_with_its_link():
    X, y = make_matrix()
    assert_exports(fit(X, y, objective=lambda y, margin: (margin - y, np.ones(len(y)))), X)


@pytest.mark.parametrize("base_score", [1e-9, 0.9999, 1 - 1e-9])
def test_an_extreme_probability_keeps_its_margin(base_score):
    X, y = make_matrix()
    model = SKBoostClassifier(n_estimators=1, base_score=base_score, max_delta_step=1).fit(X, y > 0)
    margins = predict(model.to_xgboost(), X, output_margin=True)
    assert_allclose(margins, model.decision_function(X), atol=1e-3)


@pytest.mark.parametrize("base_score", [None, 0.7])
@pytest.mark.parametrize("objective", ["count:poisson", "reg:logistic", "reg:squarederror"])
def test_a_base_margin_means_the_same_in_both(objective, base_score):
    X, y = make_matrix()
    offset = np.linspace(-1, 1, len(y))
    model = SKBoostRegressor(n_estimators=3, objective=objective, base_score=base_score)
    model.fit(X, 0.1 * (y > 0), base_margin=offset)
    booster, rows = model.to_xgboost(), xgboost.DMatrix(X, base_margin=offset)
    expected = model.predict(X, base_margin=offset)
    assert_allclose(booster.predict(rows), expected, atol=1e-5)
    assert_allclose(from_xgboost(booster).predict(X, base_margin=offset), expected, atol=1e-5)
    values = model.shap_values(X, base_margin=offset)
    assert_allclose(booster.predict(rows, pred_contribs=True), values, atol=1e-5)


def test_interaction_values_are_xgboosts():
    X, y = make_frame()
    model = fit(X, y)
    expected = predict(model.to_xgboost(), X[:50], pred_interactions=True)
    assert_allclose(model.shap_interaction_values(X[:50]), expected, atol=1e-5)


def test_xgboost_can_train_the_booster_further():
    X, y = make_matrix()
    model = fit(X, y)
    booster = xgboost.train({}, xgboost.DMatrix(X, y), 2, xgb_model=model.to_xgboost())
    assert booster.num_boosted_rounds() == 6
    assert_allclose(predict(booster, X, iteration_range=(0, 4)), model.predict(X), atol=1e-5)


@pytest.mark.parametrize(
    ("values", "problem"),
    [
        (np.array([1, 2], "datetime64[D]"), "times"),
        ([1e200, 2e200], "outside the range"),
        ([1e-50, 2e-50], "outside the range"),
        (pd.Categorical([0.5, 1.5]), "all strings or all"),
        (["one", 2], "all strings or all"),
    ],
)
def test_a_column_that_xgboost_cannot_represent_is_named(values, problem):
    model = fit(pd.DataFrame({"odd": values}), [0, 1])
    with pytest.raises(ValueError, match=f"'odd'.*{problem}"):
        model.to_xgboost()


def test_integers_that_float32_merges_are_refused_unless_that_is_accepted():
    model = fit(pd.DataFrame({"day": [20240103, 20240104]}), [0, 1])
    with pytest.raises(ValueError, match=r"'day'.*steps of 2.*allow_rounding"):
        model.to_xgboost()
    assert model.to_xgboost(allow_rounding=True).num_boosted_rounds() == 4


def test_large_amounts_that_lie_far_apart_are_exported():
    X = np.random.default_rng(0).lognormal(17, 2, (400, 1))
    assert_exports(fit(X, np.log(X[:, 0])), X)


@pytest.mark.parametrize("scale", [1e-60, 1e60])
def test_targets_outside_float32_are_refused(scale):
    with pytest.raises(ValueError, match="Rescale y"):
        fit([[0], [1]], [0, scale]).to_xgboost()


def test_an_unfitted_model_is_refused():
    with pytest.raises(NotFittedError):
        SKBoostRegressor().to_xgboost()


@pytest.mark.parametrize("package", ["xgboost", "onnx", "skl2onnx"])
def test_an_absent_package_is_named_with_its_install_command(package, monkeypatch):
    monkeypatch.setitem(sys.modules, package, None)
    export = getattr(fit([[0], [1]], [0, 1]), f"to_{package}", skboost.register_skl2onnx)
    with pytest.raises(ImportError, match=f"pip install {package}"):
        export()


def test_a_built_in_objective_that_xgboost_lacks_becomes_one_with_its_link():
    X, y = make_matrix()
    model = SKBoostRegressor(objective="reg:mape", n_estimators=3).fit(X, np.exp(y))
    assert_allclose(model.to_xgboost().inplace_predict(X), model.predict(X), atol=1e-5)
