"""Rounds that run many in a call are those of the plain loop, which a callback enforces."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields
from functools import partial

import numpy as np
import pytest
from sklearn.base import clone

from skboost import SKBoostClassifier, SKBoostRegressor
from skboost.backend import Targets, TreeParams
from skboost.backend.growth import grower as grower_module
from skboost.backend.growth import row_index
from skboost.backend.toolkit import CompiledGrower, Forest, Schema
from skboost.boosting import HostMargins, Schedule, compiled_rounds, loop
from skboost.boosting.compiled_rounds import CompiledRounds
from skboost.boosting.member import Member
from skboost.boosting.monitor import Monitor, Stopping
from skboost.boosting.validation import TrainingValidation
from skboost.losses import make_loss
from skboost.methods import Hist
from skboost.metrics.names import make_metric
from tests.methods.growing import make_table

DATA, SIGNAL = make_table(1200)
X, GRADES = DATA.X, np.digitize(SIGNAL, [0, 1, 2])
WEIGHTS = np.random.default_rng(0).lognormal(size=len(X))
VECTORS = {"multi_strategy": "multi_output_tree"}
QUANTILES = {"objective": "reg:quantileerror", "quantile_alpha": [0.1, 0.8]}
TIMES = np.ceil(np.exp(SIGNAL / 2) * WEIGHTS) * np.where(np.arange(len(X)) % 3, 1, -1)
TASKS = {
    "a number": (SKBoostRegressor(), SIGNAL),
    "a share": (SKBoostRegressor(objective="reg:logistic"), GRADES / 3),
    "numbers": (SKBoostRegressor(), np.c_[SIGNAL, 1e6 * GRADES]),
    "vectors of numbers": (SKBoostRegressor(**VECTORS, max_delta_step=1), np.c_[SIGNAL, GRADES]),
    "two classes": (SKBoostClassifier(scale_pos_weight=2), GRADES > 2),
    "labels": (SKBoostClassifier(), np.c_[GRADES > 1, GRADES % 2]),
    "classes": (SKBoostClassifier(class_weight="balanced"), GRADES),
    "vectors of classes": (SKBoostClassifier(**VECTORS), GRADES),
    "a median": (SKBoostRegressor(objective="reg:absoluteerror", max_delta_step=1), SIGNAL),
    "quantiles": (SKBoostRegressor(**QUANTILES, monotone_constraints={0: 1}), SIGNAL),
    "vectors of quantiles": (SKBoostRegressor(**QUANTILES, **VECTORS), SIGNAL),
    "far targets": (SKBoostRegressor(objective="reg:absoluteerror"), np.exp(2 * SIGNAL)),
    "a count": (SKBoostRegressor(objective="count:poisson"), GRADES),
    "small amounts": (SKBoostRegressor(objective="reg:tweedie"), np.c_[GRADES / 1e3, GRADES]),
    "a hazard": (SKBoostRegressor(objective="survival:cox"), TIMES),
    "a time": (SKBoostRegressor(objective="survival:aft"), TIMES),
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
    lengths, run = [], CompiledRounds.run

    def count(*arguments):
        n_rounds, trees = run(*arguments)
        lengths.append(n_rounds)
        return n_rounds, trees

    monkeypatch.setattr(CompiledRounds, "run", count)
    monkeypatch.setattr(loop, "perf_counter", lambda: 0.0)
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
def test_slow_rounds_get_short_stretches_for_ctrl_c(seconds, expected, monkeypatch):
    lengths, add_stretch = [], Monitor.add_stretch

    def count(monitor, stretch):
        lengths.append(stretch.n_rounds)
        add_stretch(monitor, stretch)

    monkeypatch.setattr(Monitor, "add_stretch", count)
    monkeypatch.setattr(loop, "perf_counter", itertools.count(0, seconds).__next__)
    model = SKBoostRegressor(n_estimators=12).fit(X, SIGNAL)
    assert lengths == expected
    assert model.model_ == clone(model).set_params(callbacks=[lambda _: None]).fit(X, SIGNAL).model_


@pytest.mark.parametrize("setting", ["plain", "blend"])
def test_printed_scores_are_those_of_their_rounds(setting, stretches, capsys):
    model = SKBoostRegressor(n_estimators=12, **SETTINGS[setting][0])
    fit_both_ways(model, X, SIGNAL, stretches, verbose=3)
    lines = [line for line in capsys.readouterr().out.splitlines() if line.startswith("[")]
    assert lines[:5] == lines[5:]
    assert len(set(lines)) == 5 < max(stretches)


def test_a_blend_stops_early_alike_when_only_some_members_are_compiled(stretches):
    model = SKBoostRegressor(n_estimators=60, learning_rate=0.9, early_stopping_rounds=5)
    fit_both_ways(
        model.set_params(blend=[{"weight": 0.4, "linear_tree": True}]), X, SIGNAL, stretches
    )
    assert model.best_iteration < 50
    assert max(stretches) > 1


def test_a_subclass_that_overrides_grow_sees_every_tree():
    keys = []

    class Counting(CompiledGrower):
        def grow(self, gradients, sample):
            keys.append(sample.key)
            return super().grow(gradients, sample)

    class Method(Hist):
        def prepare(self, data, params):
            grower = super().prepare(data, params)
            return Counting(**{each.name: getattr(grower, each.name) for each in fields(grower)})

    SKBoostRegressor(n_estimators=9, tree_method=Method()).fit(X, SIGNAL)
    assert len(set(keys)) == 9


def trace_losses(binned, fold, keeps_trees=False):
    """Boost on three quarters of the rows, and return the loss curve of the others."""
    loss, params, is_held = make_loss("reg:squarederror"), TreeParams(), np.arange(1200) % 4 == fold
    kept, held = (Targets(loss=loss, y=SIGNAL, weights=1.0 * each) for each in (~is_held, is_held))
    start = Forest([], np.zeros(1), Schema.from_columns(8, categories={6: range(99), 7: range(99)}))
    margins, schedule = HostMargins(kept, params), Schedule(n_rounds=40, learning_rate=0.3)
    stopping = Stopping(TrainingValidation(margins, held), make_metric("rmse", loss), 40)
    monitor = Monitor(start, stopping=stopping, keeps_trees=keeps_trees)
    with binned.for_params(params) as grower:
        loop.boost([Member(grower, margins, schedule, start.schema, trusts_margins=True)], monitor)
    return monitor.losses


def test_a_run_that_keeps_no_trees_makes_none_and_has_the_same_losses(stretches, monkeypatch):
    with Hist().prepare(DATA, TreeParams()) as binned:
        expected = trace_losses(binned, 0, keeps_trees=True)
        monkeypatch.setattr(compiled_rounds, "Tree", None)
        assert trace_losses(binned, 0) == expected
    assert len(expected) == 41


def test_runs_side_by_side_on_one_binned_table_give_their_own_losses():
    with Hist().prepare(DATA, TreeParams()) as binned, ThreadPoolExecutor(4) as pool:
        trace = partial(trace_losses, binned)
        assert list(pool.map(trace, range(4))) == list(map(trace, range(4)))


@pytest.mark.parametrize(
    "task", ["a number", "classes", "vectors of classes", "quantiles", "a hazard", "a time"]
)
def test_threads_that_share_the_rows_of_compiled_rounds_change_no_bit(task, stretches, monkeypatch):
    monkeypatch.setattr(row_index, "_MIN_SHARD_ROWS", 100)
    monkeypatch.setattr(grower_module, "_AWAKE_ADVANTAGE", 1000)
    model, y = TASKS[task]
    model = clone(model).set_params(n_estimators=12, max_depth=4, subsample=0.8)
    shared = clone(model).set_params(n_jobs=2).fit(X, y)
    assert max(stretches) > 1
    assert shared.model_ == model.set_params(n_jobs=1).fit(X, y).model_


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
    monkeypatch.setattr(CompiledGrower, "count_rounds_per_call", lambda *_: 0)
    plain = clone(model).fit(**rows)
    assert (ahead.chosen_params_, ahead.model_) == (plain.chosen_params_, plain.model_)
