import pickle

import numpy as np
import pandas as pd
import pytest
import xgboost
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics import root_mean_squared_error

from skboost import SKBoostClassifier, SKBoostRanker, SKBoostRegressor, load_model
from tests.estimators.doubles import Remote, RemoteArrays, RemoteHist, Stumps
from tests.interop.runtime import assert_agrees


def make_shops(n_rows=1500, n_shops=150, seed=0):
    """Return a table in which a column of many categories matters most."""
    rng = np.random.default_rng(seed)
    effects = np.random.default_rng(99).normal(size=n_shops)
    shops, size = rng.integers(n_shops, size=n_rows), rng.normal(size=n_rows)
    X = pd.DataFrame(
        {
            "size": size,
            "shop": pd.Series(shops).astype(str).where(shops > 2),
            "day": rng.choice(list("abcde"), n_rows),
        }
    )
    return X, effects[shops] + size / 2 + (X["day"] == "b").to_numpy() + rng.normal(size=n_rows) / 2


def make_codes(**options):
    X, y = make_shops(**options)
    return np.c_[X["size"], X["shop"].astype(float)], y


@pytest.mark.parametrize(
    ("params", "expected"),
    [
        ({}, ["shop"]),
        ({"max_cat_to_onehot": 200}, []),
        ({"target_statistics": False}, []),
        ({"target_statistics": True}, ["shop", "day"]),
        ({"target_statistics": ["day"]}, ["day"]),
    ],
)
def test_the_parameter_chooses_the_columns(params, expected):
    model = SKBoostRegressor(n_estimators=1, **params).fit(*make_shops())
    assert model.chosen_params_["target_statistics"] == expected


@pytest.mark.parametrize(
    ("value", "cause"), [(["size"], "'size' .* not categorical"), (["town"], "town"), (3, "list")]
)
def test_a_wrong_choice_of_columns_is_refused(value, cause):
    with pytest.raises(ValueError, match=cause):
        SKBoostRegressor(target_statistics=value).fit(*make_shops())


def test_thousands_of_rare_categories_are_learned_with_statistics_and_without():
    (X, y), (X_test, y_test) = (make_shops(6000, 1500, seed) for seed in (0, 1))
    # Without the shops the error is 1.12, and with one bin for all the rare ones 1.05.
    for value in ("auto", False):
        model = SKBoostRegressor(n_estimators=15, target_statistics=value).fit(X, y)
        assert root_mean_squared_error(y_test, model.predict(X_test)) < 0.75


def test_the_model_holds_sets_of_categories_of_the_original_column(tree_method):
    X, y = make_shops()
    model = SKBoostRegressor(n_estimators=10, tree_method=tree_method, importance_type="total_gain")
    nodes = model.fit(X, y).model_.nodes
    assert nodes["feature"].max() == 2
    assert nodes["category_words"][nodes["feature"] == 1].all()
    assert model.feature_importances_.argmax() == 1
    values = model.shap_values(X)
    assert values.shape == (len(X), 4)
    assert_allclose(values.sum(axis=1), model.predict(X), atol=1e-9)


def test_a_method_without_categories_or_missing_values_gets_plain_numbers():
    X, y = make_shops()
    model = SKBoostRegressor(n_estimators=20, tree_method=Stumps()).fit(X[["shop"]], y)
    assert model.score(X[["shop"]], y) > 0.3


def test_an_unseen_category_gets_the_prior_or_the_statistics_of_missing_values():
    shops = np.repeat(np.arange(80.0), 30)
    model = SKBoostRegressor(n_estimators=20, categorical_features=[0])
    assert model.fit(shops[:, None], shops).predict([[99]]) == pytest.approx(39.5, abs=3)
    model.fit(np.where(shops == 79, np.nan, shops)[:, None], shops)
    assert model.predict([[99]]) == model.predict([[np.nan]]) == pytest.approx(79, abs=3)


def test_a_column_of_unique_values_is_never_split():
    X, y = make_shops()
    X["id"] = X.index.astype(str)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    for target, estimator in [(y, SKBoostRegressor), (np.digitize(y, [0, 1]), SKBoostClassifier)]:
        model = estimator(n_estimators=10).fit(X, target, weights)
        assert model.feature_importances_[-1] == 0


def test_constraints_and_column_sampling_see_the_original_columns():
    X, y = make_shops()
    for params in ({"interaction_constraints": [["shop"]]}, {"colsample_bytree": 0.5}):
        model = SKBoostClassifier(n_estimators=6, **params).fit(X, np.digitize(y, [0, 1]))
        used = {frozenset(tree.nodes["feature"].tolist()) - {-1} for tree in model.model_.trees}
        assert {1} in used
        assert all(len(features) == 1 for features in used)
    model = SKBoostRegressor(n_estimators=10, monotone_constraints={"size": -1}).fit(X, y)
    assert (model.predict(X.assign(size=2.0)) <= model.predict(X.assign(size=-2.0))).all()


def test_logged_training_scores_are_those_of_the_stored_trees(capsys):
    X, y = make_shops()
    model = SKBoostRegressor(n_estimators=7).fit(X, y, eval_set=[(X, y)])
    expected = root_mean_squared_error(y, model.predict(X))
    assert model.evals_result_["validation_0"]["rmse"][-1] == pytest.approx(expected, rel=1e-12)
    model.fit(X, y, verbose=4)
    assert capsys.readouterr().out.endswith(f"[6]\ttrain-rmse:{expected:.6g}\n")


@pytest.mark.parametrize("task", ["offset", "classes", "targets", "ranking"])
def test_a_warm_start_on_the_same_rows_equals_one_fit(task, tmp_path):
    X, y = make_shops()
    grades = np.digitize(y, [0, 1])
    estimator, y, arguments = {
        "offset": (SKBoostRegressor, y, {"base_margin": X["size"] / 3}),
        "classes": (SKBoostClassifier, grades, {"sample_weight": 1 + X["size"] ** 2}),
        "targets": (SKBoostRegressor, np.c_[y, y**2], {}),
        "ranking": (SKBoostRanker, grades, {"qid": X.index % 50}),
    }[task]
    model = estimator(n_estimators=4, subsample=0.8, colsample_bytree=0.7, warm_start=True)
    whole = clone(model).set_params(n_estimators=8).fit(X, y, **arguments)
    model.fit(X, y, **arguments).save_model(tmp_path / "model.json")
    for resumed in (load_model(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        assert resumed.set_params(n_estimators=8).fit(X, y, **arguments).model_ == whole.model_


def test_a_warm_start_on_other_rows_starts_from_predict_and_can_itself_be_resumed():
    (X, y), (X_new, y_new) = make_shops(), make_shops(seed=1)
    seen = []

    def squared_error(y_true, margins):
        seen.append(margins.copy())
        return margins - y_true, np.ones_like(margins)

    model = SKBoostRegressor(n_estimators=3, objective=squared_error, warm_start=True).fit(X, y)
    predicted, in_steps = model.predict(X_new), clone(model).fit(X, y)
    seen.clear()
    model.set_params(n_estimators=9).fit(X_new, y_new)
    assert_array_equal(seen[0], predicted)
    for n_rounds in (6, 9):
        in_steps.set_params(n_estimators=n_rounds).fit(X_new, y_new)
    assert in_steps.model_ == model.model_


def test_sparse_and_device_tables_give_the_dense_model():
    X, y = make_codes()
    model = SKBoostRegressor(n_estimators=5, categorical_features=[1])
    expected = clone(model).fit(X, y).model_
    assert clone(model).fit(sparse.csr_array(X), y).model_ == expected
    model.set_params(tree_method=RemoteHist(RemoteArrays()))
    assert model.fit(Remote(X), y).model_ == expected


def test_the_scales_of_targets_and_weights_do_not_matter():
    X, y = make_shops()
    model = SKBoostRegressor(n_estimators=3, max_depth=3, reg_lambda=0, min_child_weight=0)
    expected = model.fit(X, y).predict(X)
    assert_allclose(model.fit(X, y * 2.0**-200).predict(X) * 2.0**200, expected)
    for weight in (2.0**-40, 2.0**40):
        assert_allclose(model.fit(X, y, np.full(len(y), weight)).predict(X), expected)


def test_exports_predict_as_the_model_does():
    X, y = make_shops()
    X = X.astype({"shop": "category", "day": "category"})
    model = SKBoostRegressor(n_estimators=30, target_statistics=True).fit(X, y)
    # A cut between the folds of one category can leave a side with no category at all.
    assert any(
        each is not None and len(each) == 0 for each in model.model_.to_frame()["left_categories"]
    )
    exported = model.to_xgboost().predict(xgboost.DMatrix(X, enable_categorical=True))
    assert_allclose(exported, model.predict(X), atol=1e-4)
    assert_agrees(model.to_onnx(), model, X)


def test_a_column_that_is_left_out_is_named(tmp_path, capsys):
    X, y = make_shops()
    X["code"] = np.random.default_rng(1).integers(100, size=len(X)).astype(str)
    X = X.astype({"code": "category", "shop": "category"})
    model = SKBoostRegressor(n_estimators=3).fit(X, y, verbose=True)
    assert model.ignored_features_ == ["code"]
    assert model.feature_importances_[3] == 0
    assert capsys.readouterr().out.startswith("Column 'code' is left out")
    model.save_model(tmp_path / "model.json")
    assert load_model(tmp_path / "model.json").ignored_features_ == ["code"]

    assert model.set_params(target_statistics=False).fit(X, y).ignored_features_ == []
    assert model.feature_importances_[3] > 0
