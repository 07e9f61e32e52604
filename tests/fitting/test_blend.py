"""What the default builds out of its pilots."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_digits, make_friedman1

from skboost import SKBoostClassifier, SKBoostRegressor, load_model
from skboost.backend import Capability, TreeMethodError
from skboost.boosting import Checkpoint
from skboost.methods import Hist

X, Y = make_friedman1(600, noise=2, random_state=0)
X_NEW, Y_NEW = make_friedman1(3000, noise=0, random_state=1)


def test_the_default_is_a_blend_that_beats_its_best_member_and_can_be_repeated(capsys):
    model = SKBoostRegressor().fit(X, Y, verbose=1000)
    chosen = model.chosen_params_
    assert capsys.readouterr().out.count("Member of weight") == 1 + len(chosen["blend"]) > 1
    assert SKBoostRegressor(**chosen).fit(X, Y).model_ == model.model_
    alone = SKBoostRegressor(**chosen | {"blend": None}).fit(X, Y)
    assert model.score(X_NEW, Y_NEW) > alone.score(X_NEW, Y_NEW)
    assert not model.model_.has_linear_leaves


def test_high_effort_fits_a_smooth_target_better_and_can_be_repeated():
    model = SKBoostRegressor(effort="high").fit(X, Y)
    assert model.model_.has_linear_leaves
    assert 1 - model.score(X_NEW, Y_NEW) < 0.9 * (
        1 - SKBoostRegressor().fit(X, Y).score(X_NEW, Y_NEW)
    )
    assert clone(model).set_params(**model.chosen_params_).fit(X, Y).model_ == model.model_


@pytest.mark.parametrize("effort", ["normal", "high"])
def test_every_member_keeps_a_monotone_constraint(effort):
    model = SKBoostRegressor(effort=effort, monotone_constraints={2: 1}).fit(X, np.c_[Y, -Y])
    rows = X_NEW[:50].repeat(20, axis=0)
    rows[:, 2] = np.tile(np.linspace(0, 1, 20), 50)
    assert (np.diff(model.predict(rows).reshape(50, 20, 2), axis=1) >= 0).all()


@pytest.mark.parametrize("given", [{"max_depth": 3}, {"reg_lambda": 2.0}, {"learning_rate": 0.2}])
def test_no_member_departs_from_what_the_user_set(given):
    chosen = SKBoostRegressor(**given).fit(X, Y).chosen_params_
    assert given.items() <= chosen.items()
    assert all(given.keys().isdisjoint(member) for member in chosen["blend"] or ())


def test_many_related_classes_get_vector_leaves():
    labels = np.digitize(Y, np.quantile(Y, np.arange(1, 12) / 12))
    model = SKBoostClassifier().fit(X, labels)
    assert any(tree.vectors is not None for tree in model.model_.trees)
    plain = SKBoostClassifier(multi_strategy="one_output_per_tree").fit(X, labels)
    assert all(tree.vectors is None for tree in plain.model_.trees)


def test_a_blend_resumes_from_its_checkpoint_to_the_same_bits(tmp_path):
    callbacks = [Checkpoint(tmp_path / "model.json", 20), lambda progress: progress.iteration == 25]
    SKBoostRegressor(callbacks=callbacks).fit(X, Y)
    resumed = load_model(tmp_path / "model.json").set_params(warm_start=True, callbacks=None)
    assert resumed.model_.n_trees > resumed.n_iter_ == 20
    assert resumed.fit(X, Y).model_ == SKBoostRegressor().fit(X, Y).model_


def test_a_target_in_small_units_is_learned_as_well_as_one_in_large_units():
    def make_targets(rows, y):
        return np.c_[np.tile(1000 * y, (6, 1)).T, rows[:, 9] > 0.5]

    model = SKBoostRegressor().fit(X, make_targets(X, Y))
    assert np.abs(model.predict(X_NEW) - make_targets(X_NEW, Y_NEW))[:, -1].mean() < 0.05


def test_feature_weights_act_on_the_defaults_own_sampling():
    weights = np.r_[np.zeros(5), np.ones(5)]
    assert not SKBoostRegressor(feature_weights=weights).fit(X, Y).feature_importances_[:5].any()


def test_random_cuts_join_the_blend_and_fit_a_smooth_target_better():
    model, plain = (SKBoostRegressor(extra_trees=each).fit(X, Y) for each in ("auto", False))
    chosen = model.chosen_params_
    assert {(chosen | each)["extra_trees"] for each in [{}, *chosen["blend"]]} == {False, True}
    assert model.score(X_NEW, Y_NEW) > plain.score(X_NEW, Y_NEW)


def test_a_method_without_random_cuts_gets_none_unasked_and_refuses_a_member_with_them():
    class BestCuts(Hist):
        capabilities = Hist.capabilities - {Capability.EXTRA_TREES}

    expected = SKBoostRegressor(extra_trees=False).fit(X, Y).model_
    assert SKBoostRegressor(tree_method=BestCuts()).fit(X, Y).model_ == expected
    members = [{"weight": 0.5, "extra_trees": True}]
    with pytest.raises(TreeMethodError, match="set extra_trees to False"):
        SKBoostRegressor(n_estimators=2, blend=members, tree_method=BestCuts()).fit(X, Y)


def test_high_effort_grows_no_tree_for_each_of_many_classes_once_vectors_have_won():
    images, digits = load_digits(return_X_y=True)
    chosen = SKBoostClassifier(effort="high").fit(images[:500], digits[:500]).chosen_params_
    strategies = {(chosen | each)["multi_strategy"] for each in [{}, *chosen["blend"]]}
    assert strategies == {"multi_output_tree"}
