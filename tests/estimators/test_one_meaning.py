"""Calls that could run and mean something else."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal, assert_equal
from sklearn.base import clone
from sklearn.ensemble import BaggingClassifier

from skboost import SKBoostClassifier, SKBoostRanker, SKBoostRegressor, SKBoostSurvival

QUICK = {"max_depth": 2, "extra_trees": False, "reg_lambda": 1.0, "colsample_bynode": 1.0}
SHARED = ["predict", "staged_predict", "apply", "shap_values", "shap_interaction_values", "score"]


def count_reads(model):
    """Return the model as one that notes each read of its fit, and the list of those notes."""
    reads = []

    class Counting(type(model)):
        def __getattribute__(self, name):
            if name == "_state" and self is counting:
                reads.append(name)
            return super().__getattribute__(name)

    counting = Counting()
    vars(counting).update(vars(model))
    return counting, reads


@pytest.mark.parametrize(
    ("model", "make_target", "methods"),
    [
        (
            SKBoostClassifier(),
            lambda y: y > 0,
            [
                "predict_proba",
                "decision_function",
                "staged_predict_proba",
                "staged_decision_function",
            ],
        ),
        (SKBoostRegressor(coverage=0.5), lambda y: y, ["predict_interval"]),
        (SKBoostRanker(), lambda y: y > 0, []),
        (
            SKBoostSurvival(objective="survival:aft"),
            lambda y: np.exp(np.c_[y, y]),
            ["predict_time", "predict_survival_function"],
        ),
    ],
)
def test_a_call_reads_the_fit_at_most_once(X, y, model, make_target, methods):
    frame, target = pd.DataFrame(X[:60], columns=[*"abcd"]).assign(qid=1), make_target(y[:60])
    model, reads = count_reads(model.set_params(n_estimators=2).fit(frame, target))
    for name in [*SHARED, *methods]:
        reads.clear()
        result = getattr(model, name)(frame, *[target] * (name == "score"))
        assert np.size(list(result) if name.startswith("staged") else result)
        assert len(reads) <= 1, name
    for name in (name for name in dir(type(model)) if name.endswith("_") and name[0] != "_"):
        reads.clear()
        getattr(model, name)
        assert len(reads) == 1, name


def test_a_refit_during_a_prediction_leaves_the_old_answer(X, y):
    model = SKBoostClassifier(n_estimators=3).fit(X, np.where(y > 0, "a", "b"))
    expected = model.predict(X)

    class RefitsWhenRead:
        def __array__(self, dtype=None, copy=None):
            model.fit(X, np.where(y > 0, "z", "y"))
            return X

    assert_array_equal(model.predict(RefitsWhenRead()), expected)


@pytest.mark.parametrize("n_rounds", [60, 300])
def test_the_rounds_to_add_to_an_xgb_model_are_chosen(X, y, n_rounds):
    first = SKBoostRegressor(n_estimators=n_rounds, learning_rate=1 / n_rounds / 10, max_depth=1)
    first.fit(X[:200], y[:200])
    model = SKBoostRegressor(learning_rate=0.1)
    needed = clone(model).fit(X[200:500], y[200:500], xgb_model=first)
    noise = first.predict(X) + np.random.default_rng(2).normal(size=600)
    needless = clone(model).fit(X[200:500], noise[200:500], xgb_model=first)
    assert n_rounds < needless.n_iter_ < n_rounds + 10 < needed.n_iter_
    assert needed.model_[:n_rounds] == first.model_
    assert needed.score(X[500:], y[500:]) > 0.85


@pytest.mark.parametrize("params", [{}, {"early_stopping_rounds": 5}, {"booster": "dart"}])
def test_a_default_fit_adds_to_a_model_of_several_classes(X, grades, params):
    first = SKBoostClassifier(n_estimators=2, learning_rate=0.01, max_depth=1).fit(X, grades)
    model = SKBoostClassifier(max_depth=2, **params).fit(X[:400], grades[:400], xgb_model=first)
    assert model.n_iter_ > 5
    assert model.score(X[400:], grades[400:]) > 0.75


def test_pilots_of_a_continued_fit_can_restore_a_column_that_matters_in_an_interaction():
    rng = np.random.default_rng(0)
    store, x = np.repeat(np.arange(80), 50), rng.normal(size=4000)
    X, y = (
        pd.DataFrame({"store": pd.Categorical(store), "x": x}),
        rng.choice([-1, 1], 80)[store] * x,
    )
    first = SKBoostRegressor(n_estimators=60, learning_rate=0.001, target_statistics=True).fit(X, y)
    model = SKBoostRegressor(max_depth=4).fit(X.iloc[2:], y[2:], xgb_model=first)
    assert model.score(X, y) > 0.9


@pytest.mark.parametrize("n_estimators", ["auto", 100])
@pytest.mark.parametrize("metric", [None, "auc"])
@pytest.mark.parametrize("has_validation", [False, True])
def test_chosen_params_repeat_a_fit_that_stopped_early(X, y, n_estimators, metric, has_validation):
    rows = {"X": X[:400], "y": y[:400] > 0}
    rows |= {"X_val": X[400:], "y_val": y[400:] > 0} if has_validation else {}
    model = SKBoostClassifier(
        n_estimators=n_estimators, early_stopping_rounds=5, eval_metric=metric, **QUICK
    ).fit(**rows)
    assert clone(model).set_params(**model.chosen_params_).fit(**rows).model_ == model.model_


@pytest.mark.parametrize("n_estimators", ["auto", 5])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_class_of_no_weight_stays_a_class_and_is_never_predicted(X, y, n_estimators, n_classes):
    labels = np.r_[-1, (y[1:] > 0) * (n_classes - 2)]
    model = SKBoostClassifier(n_estimators=n_estimators, class_weight="balanced", **QUICK)
    model.fit(X, labels, sample_weight=labels >= 0)
    assert model.classes_.tolist() == list(range(-1, n_classes - 1))
    assert model.predict_proba(X)[:, 0].max() < 0.01


def test_bagging_scores_out_of_bag_where_a_class_has_one_row(X, y):
    labels = np.r_[2, y[1:] > 0]
    bagging = BaggingClassifier(
        SKBoostClassifier(n_estimators=3), 40, oob_score=True, random_state=0
    )
    assert bagging.fit(X[:200], labels[:200]).oob_score_ > 0.8


def test_a_frame_of_no_rows_gives_an_empty_result_from_every_method(X, y, grades):
    frame = pd.DataFrame(X[:80], columns=[*"abcd"]).assign(city=["Oslo", "Rome"] * 40)
    times = np.exp(np.c_[y, y])[:80]
    for model, target, methods in [
        (SKBoostClassifier(), grades[:80], ["predict_proba", "decision_function"]),
        (SKBoostRegressor(coverage=0.5, base_margin_column="d"), y[:80], ["predict_interval"]),
        (SKBoostSurvival(), times, ["predict_survival_function"]),
        (SKBoostSurvival(objective="survival:aft"), times, ["predict_time"]),
    ]:
        model.set_params(n_estimators=2).fit(frame, target)
        for name in ["predict", "apply", "shap_values", "shap_interaction_values", *methods]:
            empty, full = (getattr(model, name)(rows) for rows in (frame[:0], frame))
            assert_equal((empty.shape, empty.dtype), ((0, *full.shape[1:]), full.dtype), name)
        assert [len(stage) for stage in model.staged_predict(frame[:0])] == [0, 0]
    assert model.predict_survival_function(frame[:0], [1, 2]).shape == (0, 2)


def test_a_lazy_frame_gives_its_offsets_to_every_method(X, y):
    frame = pl.DataFrame(X[:80], schema=[*"abcd"])
    model = SKBoostRegressor(n_estimators=2, coverage=0.5, base_margin_column="d").fit(
        frame, y[:80]
    )
    for name in ("predict", "predict_interval", "apply", "shap_values"):
        assert_array_equal(getattr(model, name)(frame.lazy()), getattr(model, name)(frame))
