"""What every kind of model keeps, whatever its leaves, its samples and its members."""

import pickle

import numpy as np
import pandas as pd
import pyarrow.dataset
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics import log_loss

from skboost import SKBoostClassifier, SKBoostRegressor, load_model
from tests.interop.runtime import assert_agrees

BLEND = [
    {"weight": 0.25, "max_depth": 2, "learning_rate": 0.5},
    {"weight": 0.35, "multi_strategy": "multi_output_tree"},
]
KINDS = {
    "vectors": {"multi_strategy": "multi_output_tree"},
    "linear": {"linear_tree": True},
    "forest": {"num_parallel_tree": 3, "subsample": 0.6},
    "dart": {"booster": "dart", "rate_drop": 0.2},
    "dart forest": {
        "booster": "dart",
        "one_drop": True,
        "skip_drop": 0.3,
        "sample_type": "weighted",
        "normalize_type": "forest",
        "num_parallel_tree": 2,
        "colsample_bytree": 0.7,
    },
    "by gradient": {"sampling_method": "gradient_based", "subsample": 0.4},
    "weighted columns": {
        "feature_weights": [3, 2, 1, 0.5, 1],
        "colsample_bytree": 0.8,
        "colsample_bynode": 0.6,
    },
    "blend": {"blend": BLEND},
}
each_kind = pytest.mark.parametrize("kind", KINDS)


def make_rows(n_rows=600, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=list("abc"))
    store = rng.integers(0, 80, n_rows)
    X["colour"] = pd.Categorical(rng.choice(list("rgb"), n_rows))
    X["store"] = pd.Categorical(store, categories=range(80))
    score = X.a + X.b * X.c / 2 + (X.colour == "r") + 1.5 * np.sin(store)
    X.loc[rng.random(n_rows) < 0.1, "b"] = np.nan
    return X, np.digitize(score, [-0.4, 1.0]), rng.uniform(0.5, 2, n_rows)


X, Y, WEIGHTS = make_rows()
X_NEW, Y_NEW, _ = make_rows(300, 1)


def make_model(kind, **changes):
    return SKBoostClassifier(**{"n_estimators": 12, "max_depth": 4} | KINDS[kind] | changes)


@each_kind
@pytest.mark.parametrize("method", ["hist", "exact"])
def test_it_learns_and_its_logged_scores_are_those_of_its_predictions(kind, method):
    model = make_model(kind, tree_method=method).fit(X, Y, WEIGHTS, X_val=X_NEW, y_val=Y_NEW)
    loss = log_loss(Y_NEW, model.predict_proba(X_NEW))
    assert loss < 0.85 < log_loss(Y_NEW, np.full((len(Y_NEW), 3), 1 / 3))
    assert model.evals_result_["validation_0"]["mlogloss"][-1] == pytest.approx(loss, rel=1e-12)
    assert model.model_ != SKBoostClassifier(n_estimators=12, max_depth=4).fit(X, Y, WEIGHTS).model_


@each_kind
def test_the_training_margins_are_those_of_the_stored_trees(kind):
    model = make_model(kind, target_statistics=False).fit(X, Y, eval_set=[(X, Y)])
    logged = model.evals_result_["validation_0"]["mlogloss"][-1]
    assert logged == pytest.approx(log_loss(Y, model.predict_proba(X)), rel=1e-12)


@each_kind
@pytest.mark.parametrize("statistics", [False, ["store"]])
def test_a_warm_start_equals_one_fit(kind, statistics):
    whole = make_model(kind, target_statistics=statistics).fit(X, Y, WEIGHTS)
    parts = make_model(kind, target_statistics=statistics, n_estimators=5).fit(X, Y, WEIGHTS)
    parts.set_params(warm_start=True, n_estimators=12).fit(X, Y, WEIGHTS)
    assert parts.model_ == whole.model_


@each_kind
def test_a_warm_start_learns_from_other_rows(kind):
    model = make_model(kind, warm_start=True).fit(X, Y)
    before = log_loss(Y_NEW, model.predict_proba(X_NEW))
    model.set_params(n_estimators=24).fit(X_NEW, Y_NEW)
    assert log_loss(Y_NEW, model.predict_proba(X_NEW)) < 0.9 * before


@each_kind
def test_early_stopping_keeps_the_model_as_it_was_at_its_best_round(kind):
    model = make_model(kind, n_estimators=300, early_stopping_rounds=3, learning_rate=0.9)
    model.fit(X, Y, X_val=X_NEW, y_val=Y_NEW)
    assert model.n_iter_ < 297
    assert model.best_score == pytest.approx(log_loss(Y_NEW, model.predict_proba(X_NEW)))
    assert 1 < clone(model).fit(X, Y).n_iter_ < 297


@each_kind
def test_files_and_pickles_hold_it_whole(kind, tmp_path):
    model = make_model(kind).fit(X, Y)
    model.save_model(tmp_path / "model.json")
    for copy in (load_model(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        assert copy.model_ == model.model_
        assert copy.chosen_params_ == model.chosen_params_
        assert clone(copy).fit(X, Y).model_ == model.model_


@each_kind
def test_shap_values_add_up_or_are_refused(kind):
    model = make_model(kind).fit(X, Y)
    if kind == "linear":
        with pytest.raises(ValueError, match="linear_tree"):
            model.shap_values(X_NEW)
    else:
        margins = model.predict(X_NEW, output_margin=True)
        assert_allclose(model.shap_values(X_NEW).sum(axis=-1), margins, atol=1e-9)


@each_kind
def test_exports_predict_the_same_or_are_refused(kind):
    rows = X.astype({"a": "float32", "b": "float32", "c": "float32"})
    model = make_model(kind).fit(rows, Y)
    assert_agrees(model.to_onnx(), model, rows)
    if kind == "linear":
        with pytest.raises(ValueError, match="linear"):
            model.to_xgboost()
    else:
        margins = model.to_xgboost().inplace_predict(rows, predict_type="margin")
        assert_allclose(margins, model.predict(rows, output_margin=True), atol=1e-4)


@each_kind
def test_a_table_on_disk_with_ranks_and_dates_gives_the_model_of_the_frame(kind, tmp_path):
    rows = X.assign(
        b=pd.Timestamp("2024-01-01") + (X.b * 777_600).round() * pd.Timedelta("1s"),
        c=pd.cut(X.c, [-9, 0, 1, 9], labels=["S", "M", "L"]),
    )
    rows.to_parquet(tmp_path / "rows.parquet", row_group_size=250)
    on_disk = pyarrow.dataset.dataset(tmp_path / "rows.parquet")
    model = make_model(kind, n_estimators=2, warm_start=True).fit(on_disk, Y)
    model.set_params(n_estimators=4).fit(on_disk, Y)
    expected = make_model(kind, n_estimators=4).fit(pd.read_parquet(tmp_path / "rows.parquet"), Y)
    assert_array_equal(model.predict_proba(rows), expected.predict_proba(rows))


@each_kind
def test_threads_and_sparse_input_change_no_bit(kind):
    rng = np.random.default_rng(0)
    dense = rng.normal(size=(60_000, 5)) * (rng.random((60_000, 5)) < 0.5)
    targets = dense @ rng.normal(size=(5, 7)) + rng.normal(size=(60_000, 7))
    model = SKBoostRegressor(n_estimators=2, n_jobs=1, **KINDS[kind])
    expected = clone(model).fit(dense, targets).model_
    assert model.set_params(n_jobs=2).fit(dense, targets).model_ == expected
    assert model.fit(sparse.csr_array(dense), targets).model_ == expected


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ("vectors", KINDS["linear"], "multi_output_tree.*linear_tree"),
        ("vectors", KINDS["dart"], "multi_output_tree.*dart"),
        ("vectors", {"monotone_constraints": [1, 0]}, "multi_output_tree.*monotone"),
        ("linear", KINDS["dart"], "linear_tree.*dart"),
        ("linear", {"monotone_constraints": [1, 0]}, "linear_tree.*monotone"),
        ("linear", {"objective": "reg:absoluteerror"}, "linear_tree.*absoluteerror"),
        ("blend", KINDS["dart"], "blend.*dart"),
        ("blend", {"blend": [{"weight": 0.6}, {"weight": 0.4}]}, "add up to less than 1"),
        ("blend", {"blend": [{"weight": 0.6, "gamma": 1}]}, "cannot have its own 'gamma'"),
        ("blend", {"blend": [{"weight": 0.6, "max_depth": -2}]}, "max_depth=-2"),
        ("forest", {"rate_drop": 0.1}, "rate_drop needs booster='dart'"),
        ("forest", {"effort": "high"}, "n_estimators='auto'"),
        ("forest", {"feature_weights": [1, 2]}, "every column is used"),
        ("forest", {"feature_weights": [1, -2]}, "at least 0, not -2"),
        ("forest", {"feature_weights": [0, 0]}, "all 0"),
        ("forest", {"feature_weights": [1]}, "feature_weights"),
    ],
)
def test_what_has_no_meaning_is_refused_by_name(first, second, message):
    rows = np.random.default_rng(0).normal(size=(50, 2))
    with pytest.raises(ValueError, match=message):
        SKBoostRegressor(n_estimators=2, **KINDS[first] | second).fit(rows, rows)


def test_a_blend_is_the_weighted_sum_of_its_members():
    rows, target = X[["a", "b", "c"]], X.a * X.c
    members = [{"max_depth": 3}, {"max_depth": 1, "learning_rate": 0.6}]
    alone = [SKBoostRegressor(n_estimators=9, **own).fit(rows, target) for own in members]
    blend = clone(alone[0]).set_params(blend=[members[1] | {"weight": 0.3}]).fit(rows, target)
    expected = 0.7 * alone[0].predict(rows) + 0.3 * alone[1].predict(rows)
    assert_allclose(blend.predict(rows), expected, atol=1e-12)
    assert_array_equal(blend.model_.tree_weights, [0.7, 0.3] * 9)
