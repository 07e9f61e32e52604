import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from skboost import SKBoostClassifier, SKBoostRegressor, load_model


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
    scored = []

    def error(y_true, probabilities):
        scored.append(np.bincount(y_true.astype(int)))
        return np.mean(probabilities.argmax(axis=1) != y_true)

    model = SKBoostClassifier(
        n_estimators=100, early_stopping_rounds=3, validation_fraction=0.25, eval_metric=error
    )
    assert model.fit(X, grades).n_iter_ < 100
    assert_allclose(scored[-1], np.bincount(grades) / 4, atol=1)
    assert model.best_score == min(model.evals_result_["validation_0"]["error"]) > 0.1


@pytest.mark.parametrize("fraction", [None, 0.001])
def test_stopping_without_any_validation_rows_is_refused(X, y, fraction):
    with pytest.raises(ValueError, match="validation_fraction"):
        SKBoostRegressor(
            n_estimators=100, early_stopping_rounds=3, validation_fraction=fraction
        ).fit(X[:3], y[:3])


@pytest.mark.parametrize(
    ("make_arguments", "cause"),
    [
        (lambda X, y: {"eval_set": [X, y, y]}, "list of \\(X, y\\) pairs"),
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


@pytest.mark.parametrize("scaler", [StandardScaler(), MinMaxScaler()], ids=type)
@pytest.mark.parametrize(
    "unscale",
    [lambda X: X + 5, lambda X: X * 30, lambda X: X / 50, lambda X: X + np.array([0, 0, 100, 0])],
    ids=["shifted", "wider", "narrower", "one column"],
)
def test_validation_rows_that_skipped_a_transformer_are_refused(X, y, scaler, unscale):
    X, pipeline = unscale(X), Pipeline([("scale", scaler), ("boost", SKBoostRegressor())])
    with pytest.raises(ValueError, match=r"eval_set\[0\] is on another scale.*transform_input"):
        pipeline.fit(X[:400], y[:400], boost__eval_set=[(X[400:], y[400:])])


def test_weaker_signs_of_a_skipped_transformer_are_warned_of(X, y):
    model = SKBoostRegressor(n_estimators=1)
    with pytest.warns(UserWarning, match="has column names but X has none"):
        model.fit(X, y, eval_set=[(pd.DataFrame(X, columns=list("abcd")), y)])
    with pytest.warns(UserWarning, match="as in column 2, so it may have skipped"):
        model.fit(5 * X, y, eval_set=[(5 * X + np.array([0, 0, 100, 0]), y)])


@pytest.mark.parametrize("n_trends", [1, 4])
def test_a_split_by_time_is_accepted(X, y, n_trends):
    X[:, :n_trends] = np.cumsum(X[:, :n_trends] + 1, axis=0)
    X = StandardScaler().fit(X[:400]).transform(X)
    model = SKBoostRegressor(n_estimators=1).fit(X[:400], y[:400], eval_set=[(X[400:], y[400:])])
    assert len(model.evals_result_["validation_0"]["rmse"]) == 1
