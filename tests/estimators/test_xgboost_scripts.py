import numpy as np
import pytest
import xgboost
from numpy.testing import assert_allclose
from sklearn.base import clone

from skboost import SKBoostClassifier, SKBoostRanker, SKBoostRegressor
from skboost.parameters.porting.names import PARAMETERS


@pytest.mark.parametrize("as_file", [False, True])
def test_xgb_model_gets_n_estimators_more_rounds(X, y, tmp_path, as_file):
    first = SKBoostRegressor(n_estimators=3).fit(X, y)
    first.save_model(path := tmp_path / "first.json")
    model = SKBoostRegressor(n_estimators=2).fit(X, y, xgb_model=path if as_file else first)
    assert model.model_ == SKBoostRegressor(n_estimators=5).fit(X, y).model_
    assert (first.n_iter_, model.n_estimators, model.warm_start) == (3, 2, False)


def test_xgb_model_may_be_xgboosts_own(X, y, tmp_path):
    theirs = xgboost.XGBClassifier(n_estimators=3, n_jobs=1).fit(X, y > 0)
    theirs.save_model(tmp_path / "theirs.json")
    for source in (theirs, theirs.get_booster(), tmp_path / "theirs.json"):
        model = SKBoostClassifier(n_estimators=2).fit(X, y > 0, xgb_model=source)
        assert model.n_iter_ == 5
        start = model.predict_proba(X, iteration_range=(0, 3))
        assert_allclose(start, theirs.predict_proba(X), atol=1e-6)


def test_xgb_model_of_another_kind_is_refused(X, y):
    with pytest.raises(ValueError, match="xgb_model is a classifier"):
        SKBoostRegressor().fit(X, y, xgb_model=SKBoostClassifier(n_estimators=1).fit(X, y > 0))
    with pytest.raises(ValueError, match="not fitted"):
        SKBoostRegressor().fit(X, y, xgb_model=SKBoostRegressor())


@pytest.mark.parametrize("pair", [tuple, list])
def test_one_eval_set_needs_no_list(X, y, pair):
    model = SKBoostRegressor(n_estimators=2)
    expected = clone(model).fit(X, y, eval_set=[(X[:9], y[:9])]).evals_result_
    assert model.fit(X, y, eval_set=pair([X[:9], y[:9]])).evals_result_ == expected
    assert len(model.fit(X, y, eval_set=pair([(X, y), (X[:9], y[:9])])).evals_result_) == 2


def test_feature_types_mark_the_categories(X, y):
    X = np.column_stack([X[:, 0], np.digitize(X[:, 1], [-1, 0, 1])])
    model = SKBoostRegressor(n_estimators=2, feature_types=["q", "c"])
    expected = SKBoostRegressor(n_estimators=2, categorical_features=[1]).fit(X, y)
    assert model.fit(X, y).model_ == expected.model_
    with pytest.raises(ValueError, match="feature_types has 2 entries, but X has 1"):
        model.fit(X[:, :1], y)
    with pytest.raises(ValueError, match="both set"):
        model.set_params(categorical_features=[0]).fit(X, y)


def test_verbosity_below_zero_is_silent(X, y, capsys):
    SKBoostRegressor(n_estimators=2, verbosity=-1, booster="gbtree").fit(X, y, eval_set=(X, y))
    assert capsys.readouterr() == ("", "")


def test_a_least_improvement_stops_where_xgboosts_rule_does(X, y):
    model = SKBoostRegressor(n_estimators=100, learning_rate=0.1, early_stopping_rounds=2)
    model.fit(X[:400], y[:400], eval_set=(X[400:], y[400:]))
    scores, best = model.evals_result_["validation_0"]["rmse"], 0
    for index, score in enumerate(scores):
        if index - best <= 2 and score < scores[best] - 0.05:
            best = index
    assert best < model.best_iteration_
    model.set_params(early_stopping_min_delta=0.05)
    assert model.fit(X[:400], y[:400], eval_set=(X[400:], y[400:])).best_iteration_ == best
    with pytest.raises(ValueError, match="needs early_stopping_rounds"):
        model.set_params(early_stopping_rounds=None).fit(X, y)


def test_gblinear_points_to_linear_models(X, y):
    with pytest.raises(ValueError, match=r"booster='gblinear'.*sklearn\.linear_model"):
        SKBoostRegressor(booster="gblinear").fit(X, y)


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("num_leaves", "max_leaves"),
        ("feature_fraction", "colsample_bytree"),
        ("is_unbalance", "class_weight"),
        ("iterations", "n_estimators"),
        ("l2_leaf_reg", "reg_lambda"),
        ("cat_features", "categorical_features"),
        ("max_iter", "n_estimators"),
    ],
)
def test_another_librarys_parameter_gets_an_error_that_names_ours(theirs, ours):
    with pytest.raises(TypeError, match=f"{theirs}.*Use {ours}"):
        SKBoostClassifier(**{theirs: 1})
    with pytest.raises(ValueError, match=f"{theirs}.*Use {ours}"):
        SKBoostClassifier().set_params(**{theirs: 1})


def test_the_advice_names_parameters_that_exist_for_names_that_do_not():
    kinds = (SKBoostClassifier, SKBoostRanker, SKBoostRegressor)
    ours = {name for kind in kinds for name in kind().get_params()}
    advised = {entry for entry in PARAMETERS.values() if isinstance(entry, str)}
    assert advised <= ours
    assert not ours & PARAMETERS.keys()
