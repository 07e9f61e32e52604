import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn.base import clone

from skboost import SKBoostClassifier, SKBoostRegressor, load_model
from skboost.boosting import hold_out

SAMPLING = {
    "subsample": 0.7,
    "colsample_bytree": 0.75,
    "colsample_bylevel": 0.7,
    "colsample_bynode": 0.7,
}


@pytest.mark.parametrize("sign", [1, -1], ids=["later round", "first round"])
def test_a_stopped_model_is_a_fit_of_the_best_rounds(X, y, sign, tree_method, tmp_path):
    model = SKBoostRegressor(n_estimators=100, early_stopping_rounds=4, tree_method=tree_method)
    model.fit(X[:400], y[:400], eval_set=[(X[400:], sign * y[400:])])
    scores = model.evals_result()["validation_0"]["rmse"]
    best = model.best_iteration
    assert best == model.best_iteration_ == np.argmin(scores) == len(scores) - 5
    assert (best > 0) == (sign > 0)
    assert model.best_score == scores[best]
    fresh = SKBoostRegressor(n_estimators=best + 1, tree_method=tree_method).fit(X[:400], y[:400])
    assert model.model_ == fresh.model_
    model.save_model(tmp_path / "model.json")
    assert_array_equal(load_model(tmp_path / "model.json").predict(X), fresh.predict(X))


def test_logged_scores_are_those_of_the_predictions(X, grades):
    weights = np.random.default_rng(0).uniform(1, 5, size=200)
    X_train, y_train = X[:400], grades[:400]
    model = SKBoostClassifier(n_estimators=3, eval_metric=["merror", "mlogloss"]).fit(
        X_train,
        y_train,
        eval_set=[(X_train, y_train), (X[400:], grades[400:])],
        sample_weight_eval_set=[None, weights],
    )
    for name, rows, weight in [("0", slice(400), None), ("1", slice(400, None), weights)]:
        expected = [
            metrics.log_loss(grades[rows], stage, sample_weight=weight)
            for stage in model.staged_predict_proba(X[rows])
        ]
        assert_allclose(model.evals_result_[f"validation_{name}"]["mlogloss"], expected)


def test_the_last_metric_on_the_last_set_decides(X, y):
    model = SKBoostClassifier(
        n_estimators=100, eval_metric=["logloss", "auc"], early_stopping_rounds=5
    )
    labels = y > 0
    model.fit(X[:400], labels[:400], eval_set=[(X, labels)], X_val=X[400:], y_val=labels[400:])
    assert model.best_iteration_ == np.argmax(model.evals_result_["validation_1"]["auc"])


def test_stopping_with_string_labels_and_a_function_to_maximise(X, y):
    labels = np.where(y > 0, "yes", "no")
    model = SKBoostClassifier(
        n_estimators=100, eval_metric=metrics.roc_auc_score, early_stopping_rounds=5
    )
    model.fit(X[:400], labels[:400], X_val=X[400:], y_val=labels[400:])
    assert model.best_score == max(model.evals_result_["validation_0"]["roc_auc_score"])
    expected = metrics.roc_auc_score(labels[400:], model.predict_proba(X[400:])[:, 1])
    assert model.best_score == pytest.approx(expected)


def test_without_validation_rows_a_stratified_share_is_held_out(X, grades):
    model = SKBoostClassifier(
        n_estimators=100, early_stopping_rounds=3, validation_fraction=0.25, random_state=5
    )
    held = hold_out(grades, 0.25, 5)
    expected = clone(model).fit(X[~held], grades[~held], X_val=X[held], y_val=grades[held])
    assert model.fit(X, grades).model_ == expected.model_
    assert model.n_iter_ < 100


@pytest.mark.parametrize("fraction", [None, 0.001])
def test_stopping_without_any_validation_rows_is_refused(X, y, fraction):
    with pytest.raises(ValueError, match="validation_fraction"):
        SKBoostRegressor(
            n_estimators=100, early_stopping_rounds=3, validation_fraction=fraction
        ).fit(X[:3], y[:3])


@pytest.mark.parametrize(
    ("make_arguments", "cause"),
    [
        (lambda X, y: {"eval_set": (X, y)}, "list of \\(X, y\\) pairs"),
        (lambda X, y: {"X_val": X}, "without y_val"),
        (lambda X, y: {"sample_weight_eval_set": [y]}, "an entry for each set"),
        (lambda X, y: {"eval_set": [(X[:, :2], y)]}, r"eval_set\[0\].*2 features"),
        (lambda X, y: {"X_val": X, "y_val": np.c_[y, y]}, "y must have 1 column"),
        (lambda X, y: {"verbose": "yes"}, "verbose"),
    ],
)
def test_malformed_fit_arguments_are_refused(X, y, make_arguments, cause):
    with pytest.raises(ValueError, match=cause):
        SKBoostRegressor().fit(X, y, **make_arguments(X, y))


def test_validation_rows_that_skipped_a_transformer_are_warned_of(X, y):
    model = SKBoostRegressor(n_estimators=1)
    with pytest.warns(UserWarning, match="has column names but X has none"):
        model.fit(X, y, eval_set=[(pd.DataFrame(X, columns=list("abcd")), y)])
    for unscaled in (X + 5, X + np.array([0, 0, 100, 0])):
        with pytest.warns(UserWarning, match="outside the training range"):
            model.fit(X, y, eval_set=[(unscaled, y)])


def test_a_split_by_time_is_not_warned_of(X, y, recwarn):
    X[:, 3] = np.arange(len(X))
    SKBoostRegressor(n_estimators=1).fit(X[:400], y[:400], eval_set=[(X[400:], y[400:])])
    assert not recwarn


@pytest.mark.parametrize("make_seed", [lambda: None, lambda: 3, lambda: np.random.RandomState(3)])
def test_a_warm_start_equals_one_fit(X, y, grades, tree_method, make_seed):
    params = {"tree_method": tree_method, **SAMPLING}
    arguments = {"X": X[:400], "y": grades[:400], "eval_set": [(X[400:], grades[400:])]}
    whole = SKBoostClassifier(n_estimators=8, random_state=make_seed(), **params).fit(**arguments)
    model = SKBoostClassifier(n_estimators=4, random_state=make_seed(), **params).fit(**arguments)
    model = pickle.loads(pickle.dumps(model))
    SKBoostRegressor(n_estimators=2, **params).fit(X, y)
    model.set_params(n_estimators=8, warm_start=True).fit(**arguments)
    assert model.model_ == whole.model_
    assert model.evals_result_ == whole.evals_result_


def test_the_seed_decides_the_samples(X, y):
    first, again, other = (
        SKBoostRegressor(n_estimators=3, random_state=seed, **SAMPLING).fit(X, y).model_
        for seed in (None, None, 1)
    )
    assert first == again != other


def test_a_warm_start_on_new_rows_fits_their_residuals(X, y):
    model = SKBoostRegressor(n_estimators=3).fit(X[:300], y[:300])
    offset = model.predict(X[300:])
    residual = clone(model).fit(X[300:], y[300:], base_margin=offset)
    model.set_params(n_estimators=6, warm_start=True).fit(X[300:], y[300:])
    assert_array_equal(model.predict(X[300:]), residual.predict(X[300:], base_margin=offset))


def test_a_warm_start_keeps_the_classes_that_new_rows_lack(X, grades):
    model = SKBoostClassifier(n_estimators=2, warm_start=True, class_weight="balanced")
    model.fit(X, grades).set_params(n_estimators=4).fit(X[grades > 0], grades[grades > 0])
    assert model.predict_proba(X).shape == (600, 3)
    assert model.n_iter_ == 4


def test_a_warm_start_continues_from_the_best_round(X, y):
    stopped = SKBoostRegressor(n_estimators=100, early_stopping_rounds=2, warm_start=True).fit(X, y)
    patient = SKBoostRegressor(n_estimators=100, early_stopping_rounds=30).fit(X, y)
    stopped.set_params(early_stopping_rounds=30).fit(X, y)
    assert stopped.model_ == patient.model_
    assert stopped.evals_result_ == patient.evals_result_
    assert stopped.set_params(early_stopping_rounds=None).fit(X, y).n_iter_ == 100
    assert not hasattr(stopped, "best_score")


@pytest.mark.parametrize(
    "params",
    [
        {"n_estimators": 2},
        {"objective": "count:poisson"},
        {"missing": -1},
        {"categorical_features": [0]},
    ],
)
def test_a_warm_start_that_cannot_continue_is_refused(X, grades, params):
    model = SKBoostRegressor(n_estimators=3, warm_start=True).fit(X, grades)
    with pytest.raises(ValueError, match=f"warm_start cannot .*{next(iter(params))}"):
        model.set_params(**params).fit(X, grades)
