"""Vector and linear leaves against what they are defined to be."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skboost import SKBoostRegressor

RNG = np.random.default_rng(0)
X = RNG.normal(size=(2000, 4))
Y = np.sin(X) @ RNG.normal(size=(4, 5)) + RNG.normal(size=(2000, 5))
WEIGHTS = RNG.uniform(0.5, 2, 2000)
ONE_TREE = {"n_estimators": 1, "learning_rate": 1, "max_depth": 3}


def list_leaves(model):
    leaves = model.apply(X)[:, 0]
    assert len(np.unique(leaves)) > 4
    return [leaves == leaf for leaf in np.unique(leaves)]


def test_a_vector_is_each_outputs_newton_step():
    model = SKBoostRegressor(multi_strategy="multi_output_tree", reg_lambda=7, **ONE_TREE)
    model.fit(X, Y, WEIGHTS)
    assert model.model_.n_trees == 1
    steps, residuals = model.predict(X) - model.model_.intercept, Y - model.model_.intercept
    for rows in list_leaves(model):
        expected = WEIGHTS[rows] @ residuals[rows] / (WEIGHTS[rows].sum() + 7)
        assert_allclose(steps[rows][0], expected, atol=1e-9)


def test_a_vector_of_quantiles_holds_those_of_its_rows():
    levels = [0.1, 0.5, 0.9]
    model = SKBoostRegressor(
        objective="reg:quantileerror",
        quantile_alpha=levels,
        multi_strategy="multi_output_tree",
        min_child_samples=100,
        **ONE_TREE,
    ).fit(X, Y[:, 0])
    for rows in list_leaves(model):
        assert_allclose((Y[rows, :1] <= model.predict(X[rows])).mean(axis=0), levels, atol=0.02)


def test_outputs_that_cancel_each_other_are_learned_in_every_round():
    shares = np.c_[np.sin(X[:, :2]), -np.sin(X[:, :2]).sum(axis=1)]
    model = SKBoostRegressor(n_estimators=30, multi_strategy="multi_output_tree").fit(X, shares)
    errors = [np.square(each - shares).mean() for each in model.staged_predict(X)]
    assert (np.array(errors[1:10]) < 0.9 * np.array(errors[:9])).all()


def test_a_linear_leaf_is_a_ridge_regression_on_the_columns_of_its_path():
    rows, target = np.clip(X, -1.5, 1.5), Y[:, 0]
    model = SKBoostRegressor(linear_tree=True, reg_lambda=2, **ONE_TREE).fit(rows, target, WEIGHTS)
    tree, leaves = model.model_.tree(0), model.apply(rows)[:, 0]
    assert len(tree.terms) > 8
    for leaf in np.unique(leaves):
        own, terms = leaves == leaf, tree.terms[tree.terms["leaf"] == leaf]
        columns, weights = rows[own][:, terms["feature"]], WEIGHTS[own]
        centers = np.average(columns, 0, weights)
        deviations = np.sqrt(np.average((columns - centers) ** 2, 0, weights))
        scores = np.clip((columns - centers) / deviations, -4, 4)
        residuals = target[own] - model.model_.intercept - tree.nodes["value"][leaf]
        matrix = (scores.T * weights) @ scores + 20 * np.eye(len(terms))
        expected = np.linalg.solve(matrix, scores.T @ (weights * residuals)) / deviations
        assert_allclose(terms["slope"], expected, rtol=1e-6)


def test_linear_leaves_fit_a_plane_in_far_fewer_rounds():
    target = X @ [3, -2, 1, 0]
    errors = [
        np.std(
            SKBoostRegressor(n_estimators=15, max_depth=3, linear_tree=linear)
            .fit(X, target)
            .predict(X)
            - target
        )
        for linear in (False, True)
    ]
    assert errors[1] < errors[0] / 3


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 1e300])
def test_odd_values_give_bounded_predictions_in_training_and_after(value):
    rows, target = X.copy(), X @ [3, -2, 1, 0]
    rows[::50, 0] = rows[1::50, 1] = value
    model = SKBoostRegressor(n_estimators=20, linear_tree=True).fit(rows, target)
    assert model.score(X, target) > 0.98
    odd = np.where(RNG.random(X.shape) < 0.5, value, 1e6 * X)
    assert np.abs(model.predict(odd)).max() < 2 * np.abs(target).max()


def test_max_delta_step_bounds_a_linear_leaf():
    model = SKBoostRegressor(linear_tree=True, max_delta_step=0.7, **ONE_TREE).fit(X, X[:, 0])
    assert model.model_.has_linear_leaves
    assert np.abs(model.predict(9 * X) - model.model_.intercept).max() <= 0.7 + 1e-12
