"""Rounds that run many in a call are those of the plain loop, which a callback enforces."""

import itertools

import numpy as np
import pytest
from sklearn.base import clone

from skboost import SKBoostClassifier, SKBoostRegressor
from skboost.backend import CompiledGrower
from skboost.boosting import lookahead
from tests.methods.growing import make_table

DATA, SIGNAL = make_table(1200)
X, GRADES = DATA.X, np.digitize(SIGNAL, [0, 1, 2])
WEIGHTS = np.random.default_rng(0).lognormal(size=len(X))
VECTORS = {"multi_strategy": "multi_output_tree"}
TASKS = {
    "a number": (SKBoostRegressor(), SIGNAL),
    "a share": (SKBoostRegressor(objective="reg:logistic"), GRADES / 3),
    "numbers": (SKBoostRegressor(), np.c_[SIGNAL, 1e6 * GRADES]),
    "vectors of numbers": (SKBoostRegressor(**VECTORS, max_delta_step=1), np.c_[SIGNAL, GRADES]),
    "two classes": (SKBoostClassifier(scale_pos_weight=2), GRADES > 2),
    "labels": (SKBoostClassifier(), np.c_[GRADES > 1, GRADES % 2]),
    "classes": (SKBoostClassifier(class_weight="balanced"), GRADES),
    "vectors of classes": (SKBoostClassifier(**VECTORS), GRADES),
}
SETTINGS = {
    "plain": ({}, {}),
    "weights": ({}, {"sample_weight": WEIGHTS}),
    "counts": ({"subsample": 0.6}, {"sample_weight": np.ceil(WEIGHTS)}),
    "columns": ({"colsample_bytree": 0.7, "colsample_bynode": 0.7, "target_statistics": True}, {}),
    "threads": ({"n_jobs": 3, "extra_trees": True}, {}),
    "exact": ({"tree_method": "exact"}, {}),
    "blend": ({"blend": [{"weight": 0.3, "max_depth": 2, "learning_rate": 0.5}]}, {}),
    "stopping": ({"n_estimators": 99, "learning_rate": 0.9, "early_stopping_rounds": 4}, {}),
}


@pytest.fixture
def stretches(monkeypatch):
    """The number of rounds of each stretch that has run."""
    lengths, grow_stretch = [], CompiledGrower.grow_stretch

    def count(grower, course):
        rounds = grow_stretch(grower, course)
        lengths.append(len(rounds))
        return rounds

    monkeypatch.setattr(CompiledGrower, "grow_stretch", count)
    return lengths


def fit_both_ways(model, X, y, stretches, **arguments):
    plain = clone(model).set_params(callbacks=[lambda _: None]).fit(X, y, **arguments)
    assert not stretches
    assert model.fit(X, y, **arguments).model_ == plain.model_
    assert getattr(model, "evals_result_", None) == getattr(plain, "evals_result_", None)


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("task", TASKS)
def test_a_stretch_gives_the_model_and_the_scores_of_the_plain_loop(task, setting, stretches):
    (model, y), (parameters, arguments) = TASKS[task], SETTINGS[setting]
    model = clone(model).set_params(n_estimators=12, max_depth=4, categorical_features=[6, 7])
    fit_both_ways(model.set_params(**parameters), X, y, stretches, **arguments)
    assert max(stretches) > 1
    if setting == "stopping":
        assert sum(stretches) <= model.best_iteration + 1 + 4 < 99


def test_validation_sets_see_every_round(stretches):
    sets = [(X[:900], GRADES[:900]), (X[900:], GRADES[900:])]
    model = SKBoostClassifier(n_estimators=9, eval_metric=["auc", "mlogloss"])
    fit_both_ways(model, *sets[0], stretches, eval_set=sets, verbose=False)
    assert sum(stretches) == 9


@pytest.mark.parametrize(("seconds", "expected"), [(0, [4, 8]), (0.15, [4, 2] + [1] * 6)])
def test_slow_rounds_get_short_stretches_for_ctrl_c(seconds, expected, stretches, monkeypatch):
    monkeypatch.setattr(lookahead, "perf_counter", itertools.count(0, seconds).__next__)
    fit_both_ways(SKBoostRegressor(n_estimators=12), X, SIGNAL, stretches)
    assert stretches == expected


def test_trees_that_outgrow_their_room_are_left_to_the_plain_loop(stretches):
    model = SKBoostRegressor(n_estimators=20, max_depth=0, min_child_weight=0, reg_lambda=0)
    fit_both_ways(model, X, SIGNAL, stretches)
    assert len(model.model_.trees[0].nodes) > 2000
    assert stretches[0] == 0 < max(stretches) < 19


def test_gradients_that_vanish_are_left_to_the_plain_loop(stretches):
    model = SKBoostRegressor(n_estimators=5, learning_rate=1, reg_lambda=0, base_score=0)
    fit_both_ways(model, X, X[:, 4], stretches)
    assert stretches[0] == 1


def test_a_fit_that_diverges_fails_in_the_same_words(stretches):
    messages = []
    for callbacks in ([lambda _: None], None):
        model = SKBoostRegressor(n_estimators=200, learning_rate=1e6, callbacks=callbacks)
        with pytest.raises((ValueError, ArithmeticError), match="learning_rate") as caught:
            model.fit(X, SIGNAL)
        messages.append(str(caught.value))
    assert messages[0] == messages[1]
    assert stretches[0] > 1


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["even", "weighted"])
@pytest.mark.parametrize("task", ["a number", "numbers", "two classes", "classes"])
def test_pilots_that_score_a_stretch_at_once_choose_the_same(task, weights, stretches, monkeypatch):
    model, y = TASKS[task]
    rows = {"X": X[:400], "y": y[:400], "sample_weight": None if weights is None else weights[:400]}
    ahead = clone(model).fit(**rows)
    assert len(stretches) > 10
    monkeypatch.setattr(lookahead.Lookahead, "of", lambda *_: None)
    plain = clone(model).fit(**rows)
    assert (ahead.chosen_params_, ahead.model_) == (plain.chosen_params_, plain.model_)
