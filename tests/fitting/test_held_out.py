"""Rounds and columns are chosen on rows that are as new to the trees as the next rows."""

import numpy as np
import pandas as pd
import pytest
from scipy import signal, sparse, special
from sklearn.metrics import log_loss, roc_auc_score, root_mean_squared_error

from skboost import SKBoostClassifier, SKBoostRanker, SKBoostRegressor
from skboost.estimators import HostDataset, Part, Table
from skboost.losses import make_loss
from skboost.model.schema import Schema
from skboost.tuning import dependence
from skboost.tuning.folds import Folds


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def noisy(rng, n_rows, strength=0.5):
    X = rng.normal(size=(n_rows, 8))
    return X, strength * (X[:, 0] + np.sin(2 * X[:, 1])) + rng.normal(size=n_rows)


def wander(rng, *shape):
    return signal.lfilter([0.14], [1, -0.99], rng.normal(size=shape), axis=0)


def make_folds(X, y, n_classes=None, **fields):
    loss = make_loss("multi:softprob" if n_classes else "reg:squarederror", n_classes=n_classes)
    rows = HostDataset(Part(loss=loss, table=Table(X), y=y, **fields))
    return Folds(rows, Schema.numeric(X.shape[1]), seed=0)


def held_rows(folds, fraction):
    return folds.rows.part.split_weights(*folds.cut(fraction))[1] > 0


@pytest.mark.parametrize("n_rows", [2000, 30_000])
@pytest.mark.parametrize("fraction", [0.1, 0.5, 0.9])
def test_each_class_gives_up_its_share_but_keeps_an_only_row(rng, n_rows, fraction):
    y = np.r_[3, 4, np.full(20, 2), rng.random(n_rows) < 0.1].astype(np.int32)
    held = held_rows(make_folds(rng.normal(size=(len(y), 2)), y, 5), fraction)
    counts, expected = np.bincount(y, held), fraction * np.bincount(y)
    assert counts[0] == pytest.approx(expected[0], rel=0.05)
    assert counts[1:3] == pytest.approx(expected[1:3], abs=1)
    assert not counts[3:].any()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_copies_of_a_row_stay_on_one_side(rng, form):
    X = rng.normal(size=(500, 100)) * (rng.random((500, 100)) < 0.05)
    rows = rng.permutation(np.tile(np.arange(500), 4))
    held = held_rows(make_folds(form(X[rows]), rng.normal(size=500)[rows]), 0.2)
    assert set(np.bincount(rows, held)) == {0, 4}


def test_repeated_rows_give_the_model_of_the_rows_once(rng):
    (X, y), (X_test, y_test) = noisy(rng, 1500, 0.3), noisy(rng, 3000, 0.3)
    rows = rng.permutation(np.tile(np.arange(1500), 4))
    once, repeated = (SKBoostRegressor().fit(X[each], y[each]) for each in (slice(None), rows))
    assert repeated.score(X_test, y_test) == pytest.approx(once.score(X_test, y_test), abs=0.005)


@pytest.mark.parametrize("is_counted", [False, True])
def test_rows_that_repeat_by_chance_are_separate_observations(rng, is_counted):
    chances = rng.uniform(0.1, 0.9, size=(4, 4))
    cells = rng.integers(4, size=(8000, 2))
    rows, weights = np.c_[cells, rng.random(8000) < chances[*cells.T]], None
    if is_counted:
        rows, weights = np.unique(rows, axis=0, return_counts=True)
    model = SKBoostClassifier().fit(rows[:, :2], rows[:, 2], weights)
    assert np.abs(model.predict_proba(cells)[:, 1] - chances[*cells.T]).mean() < 0.025


@pytest.mark.parametrize("params", [{}, {"n_estimators": 200, "early_stopping_rounds": 5}])
def test_a_copy_of_training_rows_is_logged_and_decides_nothing(rng, params):
    X, y = noisy(rng, 1000)
    expected = SKBoostRegressor(**params).fit(X, y).model_
    for rows in (slice(None), rng.permutation(1000)[:300]):
        model = SKBoostRegressor(**params).fit(X, y, eval_set=[(X[rows].copy(), y[rows].copy())])
        assert model.model_ == expected
        assert len(model.evals_result_["validation_0"]["rmse"]) >= model.n_iter_


def test_new_rows_decide_wherever_they_stand_in_eval_set(rng):
    training, new = noisy(rng, 500), noisy(rng, 500)
    first, last = (
        SKBoostRegressor().fit(*training, eval_set=sets).model_
        for sets in ([new, training], [training, new])
    )
    assert first == last


def make_customers(rng, n_customers, first=0):
    traits = rng.normal(size=(n_customers, 2))
    labels = rng.random(n_customers) < special.expit(1.5 * traits[:, 0])
    owners = rng.permutation(np.arange(5 * n_customers) // 5)
    X = pd.DataFrame(traits[owners] + rng.normal(size=(len(owners), 2)) / 3, columns=["a", "b"])
    return X.assign(customer=(first + owners).astype(str)), labels[owners]


def test_ids_of_customers_give_no_confident_guess_for_a_new_one(rng):
    (X, y), (X_new, y_new) = make_customers(rng, 1000), make_customers(rng, 1000, 1000)
    model = SKBoostClassifier().fit(X, y)
    assert log_loss(y_new, model.predict_proba(X_new)) < 0.6
    assert log_loss(y, model.predict_proba(X)) < 0.3
    model.fit(X, y, groups=X["customer"])
    assert log_loss(y_new, model.predict_proba(X_new)) < 0.58


def test_traits_that_are_constant_for_a_customer_are_not_learned_by_heart(rng):
    X, y = noisy(rng, 3000)
    owners = rng.permutation(np.arange(2500) // 5)
    rows = np.c_[X[owners, :4], rng.normal(size=(2500, 4))]
    assert SKBoostRegressor().fit(rows, y[owners]).score(X[500:], y[500:]) > 0.18


def test_groups_stay_on_one_side(rng):
    groups = rng.integers(6, size=9000).astype(float)
    held = held_rows(make_folds(*noisy(rng, 9000), groups=groups), 0.2)
    assert sorted(np.bincount(groups.astype(int), held) / np.bincount(groups.astype(int))) == [
        *[0] * 5,
        1,
    ]


def test_too_few_queries_are_named(rng):
    X, y = noisy(rng, 200)
    with pytest.raises(ValueError, match="With 4 queries, validation_fraction"):
        SKBoostRanker(early_stopping_rounds=3).fit(X, y > 0, qid=np.arange(200) % 4)


def test_rows_in_time_order_are_held_out_in_blocks(rng):
    X = np.c_[rng.normal(size=6000), wander(rng, 6000, 5)]
    noise = wander(rng, 6000)
    y = X[:, 0] + noise
    in_order, shuffled = (
        root_mean_squared_error(
            y[4000:], SKBoostRegressor().fit(X[rows], y[rows]).predict(X[4000:])
        )
        for rows in (np.arange(4000), rng.permutation(4000))
    )
    assert in_order < 0.95 * shuffled
    assert held_rows(make_folds(X, y), 0.1)[-590:].all()


def test_each_store_of_a_panel_gives_up_its_latest_rows(rng):
    X = np.c_[np.arange(4000) // 400, wander(rng, 4000)]
    held = held_rows(make_folds(X, wander(rng, 4000)), 0.1).reshape(10, 400)
    assert held[:, -39:].all()
    assert not held[:, :-41].any()


@pytest.mark.parametrize("has_classes", [False, True])
def test_a_table_sorted_by_its_target_gives_the_same_model(rng, has_classes):
    X, y = noisy(rng, 1000, 4)
    kind, y = (SKBoostClassifier, np.digitize(y, [-2, 2])) if has_classes else (SKBoostRegressor, y)
    order = np.argsort(y)
    assert kind().fit(X[order], y[order]).model_ == kind().fit(X, y).model_


def rare_labels(rng, n_rows):
    X, y = noisy(rng, n_rows)
    return X, y > 1.8


def test_a_metric_without_early_stopping_is_only_logged(rng):
    training, validation = rare_labels(rng, 2000), [rare_labels(rng, 500)]
    model = SKBoostClassifier(eval_metric="error").fit(*training, eval_set=validation)
    assert model.model_ == SKBoostClassifier().fit(*training, eval_set=validation).model_
    assert model.best_score == model.evals_result_["validation_0"]["error"][model.best_iteration]


@pytest.mark.parametrize("has_validation", [False, True])
def test_a_metric_that_peaks_early_does_not_leave_the_model_unlearned(rng, has_validation):
    X, y = noisy(rng, 3000, 4)
    y = X[:, 0] + y / 8 > 2
    validation = {"X_val": X[1000:1100], "y_val": y[1000:1100]} if has_validation else {}
    for seed in range(3):
        model = SKBoostClassifier(eval_metric="auc", early_stopping_rounds=30, random_state=seed)
        model.fit(X[:1000], y[:1000], **validation)
        assert model.predict(X[1100:]).sum() > 0.6 * y[1100:].sum()
        assert roc_auc_score(y[1100:], model.predict_proba(X[1100:])[:, 1]) > 0.95


@pytest.mark.parametrize(
    "values", [[3, -2, 3, 0, -2], [7, 7, 7], [1, 0.5, 1], [2, 1e9, 2], [1, np.nan, 0], [0, -np.inf]]
)
def test_the_columns_of_an_excerpt_are_ranked_as_numpy_ranks_them(values):
    values = np.tile(np.array(values, float), 3)
    expected = np.unique(values, return_inverse=True, return_counts=True)
    for own, numpys in zip(dependence._rank(values), expected, strict=True):
        np.testing.assert_array_equal(own, numpys)
