import json
import pickle

import numpy as np
import pandas as pd
import pytest
import xgboost
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

from skboost import SKBoostRegressor, from_xgboost, load_model
from tests.interop.tables import TASKS, fit_task, make_frame, make_matrix

IS_OLD = tuple(map(int, xgboost.__version__.split(".")[:2])) < (3, 4)


def fit(X, y, **params):
    params = {"n_estimators": 4, "max_depth": 4, "n_jobs": 1} | params
    return xgboost.XGBRegressor(enable_categorical=True, **params).fit(X, y)


def assert_same(imported, original, X):
    assert_allclose(imported.predict(X), original.predict(X), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("task", TASKS)
def test_an_estimator_its_booster_and_its_file_predict_as_xgboost(task, tmp_path):
    original = fit_task(task, xgboost, "XGB", *make_frame())
    original.save_model(tmp_path / "model.json")
    X, _ = make_frame(seed=1)
    for source in (original, original.get_booster(), tmp_path / "model.json"):
        imported = from_xgboost(source)
        assert type(imported).__name__ == f"SKBoost{TASKS[task][0]}"
        assert imported.feature_names_in_.tolist() == X.columns.tolist()
        assert TASKS[task][1].items() <= imported.get_params().items()
        assert_same(imported, original, X)
        margins = original.predict(X, output_margin=True)
        assert_allclose(imported.predict(X, output_margin=True), margins, atol=1e-5)
        if TASKS[task][0] == "Classifier":
            assert_allclose(imported.predict_proba(X), original.predict_proba(X), atol=1e-6)


def test_times_to_an_event_come_and_go_with_their_distribution(tmp_path):
    X, y = make_matrix()
    rows = xgboost.DMatrix(X, label_lower_bound=np.exp(y), label_upper_bound=np.exp(y + (y > 1)))
    options = {"aft_loss_distribution": "logistic", "aft_loss_distribution_scale": 0.7}
    booster = xgboost.train({"objective": "survival:aft", "nthread": 1} | options, rows, 3)
    from_xgboost(booster).save_model(tmp_path / "model.json")
    imported = load_model(tmp_path / "model.json")
    assert imported.objective.get_params() == options
    assert_allclose(imported.predict(X), booster.predict(rows), rtol=1e-5)
    assert_allclose(imported.to_xgboost().predict(rows), booster.predict(rows), rtol=1e-5)
    assert from_xgboost(imported.to_xgboost()).objective.get_params() == options


def test_several_quantiles_come_back_sorted():
    X, y = make_matrix()
    original = fit(X, y, objective="reg:quantileerror", quantile_alpha=np.array([0.49, 0.5, 0.51]))
    imported = from_xgboost(original)
    assert imported.quantile_alpha == [0.49, 0.5, 0.51]
    assert_allclose(imported.predict(X), np.sort(original.predict(X), axis=1), atol=1e-5)


def test_float64_rows_around_a_condition_go_where_their_float32_goes():
    values = np.array([0.1, 0.2, 0.7, 20240101, 20240105, -1e-40, 0, 3e38])
    original = fit(values[:, None], np.arange(8), min_child_weight=0, reg_lambda=0, max_depth=8)
    rounded = values.astype(np.float32)
    halfway = rounded.astype(float) / 2 + np.nextafter(rounded, -np.inf).astype(float) / 2
    X = np.r_[values, halfway, np.nextafter(halfway, np.inf), np.nextafter(halfway, -np.inf)]
    assert len(set(original.predict(X[:, None]))) == 8
    assert_same(from_xgboost(original), original, X[:, None])


def test_absent_entries_stay_missing_while_zeros_stay_zeros(tmp_path):
    dense, y = make_matrix()
    dense = np.nan_to_num(dense)
    X = sparse.csr_matrix(dense)
    original = fit(X, y)
    assert np.abs(original.predict(X) - original.predict(dense)).max() > 0.1
    stored_zeros = sparse.csr_matrix(np.ones(X.shape))
    stored_zeros.data[:] = dense.ravel()
    imported = from_xgboost(original)
    imported.save_model(tmp_path / "model.json")
    for model in (
        imported,
        pickle.loads(pickle.dumps(imported)),
        load_model(tmp_path / "model.json"),
    ):
        for rows in (X, dense, stored_zeros):
            assert_same(model, original, rows)


def test_the_missing_marker_comes_from_the_estimator_or_the_argument():
    X, y = make_matrix()
    X = np.nan_to_num(X, nan=-999)
    original = fit(X, y + 3 * (X[:, 0] == -999), missing=-999)
    assert_same(from_xgboost(original), original, X)
    assert_same(from_xgboost(original.get_booster(), missing=-999), original, X)


def test_categories_are_matched_by_value():
    X, y = make_frame()
    original = fit(X, y)
    as_text = X.astype({"colour": object, "shop": float})
    assert_allclose(from_xgboost(original).predict(as_text), original.predict(X), atol=1e-5)


def test_categories_are_read_from_the_key_that_xgboost_3_5_has(tmp_path):
    X, y = make_frame()
    original = fit(X, y)
    document = json.loads(original.get_booster().save_raw("json")) | {"version": [3, 5, 0]}
    for entry in document["learner"]["gradient_booster"]["model"]["cats"]["enc"]:
        if "offsets" in entry:
            entry["utf8_bytes"] = entry.pop("values")
    (tmp_path / "model.json").write_text(json.dumps(document))
    assert_same(from_xgboost(tmp_path / "model.json"), original, X)


def test_the_category_whose_code_is_the_marker_stays_missing():
    X, y = make_frame()
    X = X[["count", "colour"]]
    original = fit(X, y + 3 * (X["colour"] == "z"), missing=0)
    assert_same(from_xgboost(original), original, X)
    X = X.assign(colour=pd.Categorical(np.resize([-9, 1, 2], len(X))))
    with pytest.raises(ValueError, match=r"'colour' has a category equal to missing=-9"):
        from_xgboost(fit(X, y, missing=-9))


def test_a_model_trained_on_codes_sends_other_codes_where_xgboost_does():
    X, y = make_frame()
    X = X[["size", "grade"]].astype(float).to_numpy()
    original = fit(X, y, feature_types=["q", "c"])
    X[:60, 1] = np.resize([0, 3, 9, 10, 11, 500, -1, 1e9], 60)
    imported = from_xgboost(original)
    assert_same(imported, original, X)
    assert_allclose(imported.to_xgboost().inplace_predict(X), original.predict(X), atol=1e-5)


def test_accents_are_kept_or_refused_where_xgboost_cuts_them():
    X = pd.DataFrame({"city": pd.Categorical(["a", "éé", "東京"] * 5)})
    original = fit(X, X["city"].cat.codes)
    if IS_OLD:
        with pytest.raises(ValueError, match=r"'city'.*not ASCII"):
            from_xgboost(original)
    else:
        assert_same(from_xgboost(original), original, X)


def test_a_model_that_stopped_early_ends_at_its_best_round(tmp_path):
    X, y = make_matrix()
    original = xgboost.XGBRegressor(early_stopping_rounds=3, learning_rate=0.9, n_jobs=1)
    original.fit(X, y, eval_set=[make_matrix(seed=1)], verbose=False)
    imported = from_xgboost(original)
    assert (
        imported.n_iter_
        == original.best_iteration + 1
        < original.get_booster().num_boosted_rounds()
    )
    assert imported.best_score == original.best_score
    original.save_model(tmp_path / "model.json")
    assert from_xgboost(tmp_path / "model.json").n_iter_ == imported.n_iter_
    assert_same(imported, original, X)


def test_a_booster_keeps_the_rounds_that_were_added_after_early_stopping(tmp_path):
    rows, others = (xgboost.DMatrix(*make_matrix(seed=seed)) for seed in (0, 1))
    stopping = {"evals": [(others, "others")], "early_stopping_rounds": 2, "verbose_eval": False}
    booster = xgboost.train({"eta": 0.9, "nthread": 1}, rows, 50, **stopping)
    booster = xgboost.train({"nthread": 1}, others, 5, xgb_model=booster)
    booster.save_model(tmp_path / "model.json")
    for source in (booster, tmp_path / "model.json"):
        assert_allclose(
            from_xgboost(source).predict(make_matrix()[0]), booster.predict(rows), atol=1e-5
        )


def test_shap_values_importances_and_base_margins_are_xgboosts():
    X, y = make_frame()
    original = fit(X, y)
    imported, rows = from_xgboost(original), xgboost.DMatrix(X, enable_categorical=True)
    contributions = original.get_booster().predict(rows, pred_contribs=True)
    assert_allclose(imported.shap_values(X), contributions, atol=1e-5)
    assert_allclose(imported.feature_importances_, original.feature_importances_, atol=1e-6)
    assert_allclose(
        imported.predict(X, base_margin=y), original.predict(X, base_margin=y), atol=1e-5
    )


@pytest.mark.filterwarnings("ignore:.*booster=dart. is deprecated")
@pytest.mark.parametrize(
    "params",
    [
        {"booster": "dart", "rate_drop": 0.5},
        {"num_parallel_tree": 3, "subsample": 0.5, "objective": "multi:softprob", "num_class": 3},
        {"multi_strategy": "multi_output_tree", "objective": "multi:softprob", "num_class": 3},
        {"tree_method": "exact", "gamma": 3},
        {"grow_policy": "lossguide", "max_depth": 0, "max_leaves": 40},
    ],
)
def test_dropout_parallel_vector_pruned_and_leafwise_trees(params):
    X, y = make_matrix()
    rows = xgboost.DMatrix(X, np.digitize(y, [0, 1]))
    booster = xgboost.train(params | {"nthread": 1}, rows, 4)
    imported = from_xgboost(booster)
    assert imported.n_iter_ == 4
    for stop in (2, 4):
        options = {"output_margin": True, "iteration_range": (0, stop)}
        assert_allclose(imported.predict(X, **options), booster.predict(rows, **options), atol=1e-5)


@pytest.mark.parametrize("is_old", [False, True])
def test_vector_leaves_stay_vectors(is_old, tmp_path):
    X, y = make_matrix()
    original = fit(X, np.c_[y, y**2], multi_strategy="multi_output_tree")
    document = json.loads(original.get_booster().save_raw("json"))
    for tree in document["learner"]["gradient_booster"]["model"]["trees"] if is_old else ():
        del tree["leaf_weights"], tree["sum_hessian"], tree["loss_changes"]
        tree["right_children"] = [child + (child > 0) for child in tree["left_children"]]
    (tmp_path / "model.json").write_text(json.dumps(document))
    imported = from_xgboost(tmp_path / "model.json")
    assert imported.model_.n_trees == 4
    assert_same(imported, original, X)


def test_a_file_from_before_xgboost_3_has_one_base_score_and_no_categories(tmp_path):
    X, y = make_matrix()
    original = xgboost.XGBClassifier(n_estimators=2, base_score=0.5).fit(X, np.digitize(y, [0, 1]))
    document = json.loads(original.get_booster().save_raw("json")) | {"version": [2, 1, 4]}
    document["learner"]["learner_model_param"]["base_score"] = "5E-1"
    del document["learner"]["gradient_booster"]["model"]["cats"]
    (tmp_path / "old.json").write_text(json.dumps(document, indent=1), "utf-16")
    probabilities = from_xgboost(tmp_path / "old.json").predict_proba(X)
    assert_allclose(probabilities, original.predict_proba(X), atol=1e-6)


def test_parameters_are_copied_and_those_without_a_counterpart_are_named():
    X, y = make_matrix()
    original = fit(X, y, learning_rate=0.05, monotone_constraints=(1, 0, 0), max_cached_hist_node=9)
    with pytest.warns(UserWarning, match="estimator's max_cached_hist_node"):
        imported = from_xgboost(original)
    assert (imported.learning_rate, imported.monotone_constraints) == (0.05, (1, 0, 0))


@pytest.mark.parametrize("method", ["hist", "exact"])
@pytest.mark.parametrize("form", ["frame", "codes", "sparse"])
def test_warm_start_continues_an_imported_model(form, method):
    X, y = make_frame()
    params = {}
    if form != "frame":
        X = X[["size", "count", "grade"]].astype(float).fillna(0).to_numpy()
        X, params = sparse.csr_matrix(X) if form == "sparse" else X, {"feature_types": [*"qqc"]}
    original = fit(X, y, **params)
    model = from_xgboost(original).set_params(warm_start=True, n_estimators=12, tree_method=method)
    model.fit(X, y, eval_set=[(X, y)])
    assert_allclose(model.predict(X, iteration_range=(0, 4)), original.predict(X), atol=1e-5)
    assert model.score(X, y) > original.score(X, y) + 0.05
    error = np.sqrt(np.mean((model.predict(X) - y) ** 2))
    assert model.evals_result_["validation_0"]["rmse"][-1] == pytest.approx(error)


def test_default_frame_labels_are_not_names():
    X, y = make_matrix()
    original = fit(pd.DataFrame(X), y)
    assert_same(from_xgboost(original), original, pd.DataFrame(X))


@pytest.mark.filterwarnings("ignore:.*gblinear. is deprecated")
def test_a_linear_booster_is_refused_by_name():
    booster = xgboost.train({"booster": "gblinear"}, xgboost.DMatrix(*make_matrix()), 1)
    with pytest.raises(ValueError, match="gblinear"):
        from_xgboost(booster)


@pytest.mark.parametrize("kind", ["Classifier", "Regressor", "Ranker"])
def test_an_unfitted_estimator_gives_an_unfitted_one_with_xgboosts_defaults(kind):
    model = from_xgboost(getattr(xgboost, f"XGB{kind}")(max_depth=3, missing=-1, booster="gbtree"))
    assert (type(model).__name__, hasattr(model, "model_")) == (f"SKBoost{kind}", False)
    expected = {"max_depth": 3, "missing": -1, "n_estimators": 100, "learning_rate": 0.3}
    assert expected.items() <= model.get_params().items()


def test_an_unfitted_estimator_fits_as_xgboost_would():
    X, y = make_matrix()
    X, y = X[:, 2:], np.digitize(y, [0, 1])
    original = xgboost.XGBClassifier(n_estimators=3, max_depth=2, base_score=None, n_jobs=1)
    model = clone(from_xgboost(original)).fit(X, y)
    assert_allclose(model.predict_proba(X), original.fit(X, y).predict_proba(X), atol=1e-3)


@pytest.mark.parametrize(
    "params", [{"booster": "gblinear"}, {"tree_method": "approx"}, {"updater": "prune"}]
)
def test_a_setting_of_an_unfitted_estimator_that_skboost_lacks_is_refused_by_name(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        from_xgboost(xgboost.XGBRegressor(**params))


def test_other_sources_are_refused(tmp_path):
    fit(*make_matrix()).save_model(tmp_path / "model.ubj")
    with pytest.raises(ValueError, match="binary format"):
        from_xgboost(tmp_path / "model.ubj")
    with pytest.raises(TypeError, match="not a dict"):
        from_xgboost({})


def test_labels_of_one_class_give_xgboosts_probabilities():
    X, y = make_matrix()
    original = xgboost.XGBClassifier(n_estimators=2).fit(X, np.zeros(len(y), int))
    imported = from_xgboost(original)
    assert_allclose(imported.predict_proba(X), original.predict_proba(X), atol=1e-6)
    assert_array_equal(imported.predict(X), 0)


def test_the_two_libraries_objects_are_told_apart(tmp_path):
    X, y = np.eye(4), np.arange(4)
    model = SKBoostRegressor(n_estimators=1).fit(X, y)
    model.save_model(tmp_path / "model.json")
    with pytest.raises(ValueError, match="load_model"):
        from_xgboost(tmp_path / "model.json")
    with pytest.raises(ValueError, match="got a DMatrix"):
        model.predict(xgboost.DMatrix(X))


@pytest.mark.parametrize("missing", [-99.9, 999_999_999])
def test_a_marker_that_once_was_float32_is_still_missing(missing):
    X = np.random.default_rng(0).normal(size=(200, 2))
    y = np.where(np.arange(200) % 5, X[:, 0], 5)
    X[::5, 0] = missing
    theirs = xgboost.XGBRegressor(n_estimators=5, missing=missing).fit(X, y)
    widened = X.astype(np.float32).astype(np.float64)
    for rows in (widened, widened.astype(object)[:1]):
        assert_allclose(
            from_xgboost(theirs).predict(rows), theirs.predict(widened)[: len(rows)], atol=1e-5
        )
