import numpy as np
import pytest
import xgboost
from scipy import sparse

from skboost import SKBoostClassifier, SKBoostRegressor
from skboost.methods import Hist
from tests.methods.growing import make_table


def bits(model):
    return [tree.nodes.tobytes() + tree.category_bits.tobytes() for tree in model.model_.trees]


@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize("params", [{}, {"reg_alpha": 0.5, "reg_lambda": 3.0, "max_depth": 3}])
def test_exact_predicts_as_xgboosts_exact(n_classes, params):
    random = np.random.default_rng(0)
    X = random.normal(size=(3000, 5)).astype(np.float32)
    y = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + random.normal(size=len(X)) / 2
    kinds = SKBoostRegressor, xgboost.XGBRegressor
    if n_classes:
        y = np.digitize(y, [0, 1][: n_classes - 1])
        kinds = SKBoostClassifier, xgboost.XGBClassifier
    # Small nodes tie between features, and XGBoost breaks ties by its float32 rounding.
    shared = {"n_estimators": 10, "max_depth": 4, "min_child_weight": 10, "gamma": 0} | params
    margins = np.zeros((2000, 3) if n_classes == 3 else 2000)
    ours, theirs = (
        kind(tree_method="exact", learning_rate=0.3, base_score=0.5, n_jobs=1, **shared)
        .fit(X[:2000], y[:2000], base_margin=margins)
        .predict(X[:2000], output_margin=True, base_margin=margins)
        for kind in kinds
    )
    assert np.std(theirs) > 0.2
    np.testing.assert_allclose(ours, theirs, atol=1e-4)


def test_exact_places_its_thresholds_as_xgboost_does():
    random = np.random.default_rng(0)
    X, unseen = random.normal(size=(2, 2000, 4)).astype(np.float32)
    y = X[:, 0] * X[:, 1] + X[:, 2] + random.normal(size=len(X)) / 2
    shared = {"n_estimators": 10, "max_depth": 4, "min_child_weight": 10, "learning_rate": 0.3}
    ours, theirs = (
        kind(tree_method="exact", n_jobs=1, **shared).fit(X, y).predict(unseen)
        for kind in (SKBoostRegressor, xgboost.XGBRegressor)
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-4)


def test_a_large_sampled_fit_has_the_same_bits_however_it_runs():
    # More rows than the binning sample takes, and enough for every step to use threads.
    data, signal = make_table(150_000)
    X, y = data.X, np.digitize(signal, [0, 2])
    weights = np.random.default_rng(0).uniform(0.1, 3, len(y))
    params = {"n_estimators": 2, "subsample": 0.8, "colsample_bynode": 0.7, "random_state": 3}

    def fit(X, **others):
        model = SKBoostClassifier(
            categorical_features=[6, 7], target_statistics=False, **params, **others
        )
        return bits(model.fit(X, y, sample_weight=weights))

    expected = fit(X, n_jobs=1)
    assert fit(X, n_jobs=2) == expected
    assert fit(X, tree_method=Hist(histogram_cache_bytes=0)) == expected
    assert fit(sparse.csr_array(X)) == expected


def test_shuffled_or_repeated_rows_equal_integer_weights(tree_method):
    data, signal = make_table(5000)
    random = np.random.default_rng(0)
    counts = random.integers(0, 4, len(signal))
    rows = random.permutation(np.repeat(np.arange(len(signal)), counts))
    model = SKBoostClassifier(n_estimators=8, categorical_features=[6, 7], tree_method=tree_method)
    weighted = bits(model.fit(data.X, signal > 1, sample_weight=counts))
    assert bits(model.fit(data.X[rows], signal[rows] > 1)) == weighted


def test_interaction_constraints_keep_each_path_in_one_group(tree_method):
    data, signal = make_table(3000)
    groups = [{0, 1}, {1, 2, 7}, {3, 4, 5, 6}]
    model = SKBoostRegressor(
        n_estimators=10, interaction_constraints=list(map(list, groups)), tree_method=tree_method
    ).fit(data.X, signal)
    used = []
    for tree in model.model_.trees:
        paths = {0: set()}
        for position, node in enumerate(tree.nodes):
            if node["left"] >= 0:
                paths[node["left"]] = paths[node["right"]] = paths[position] | {node["feature"]}
        used += paths.values()
    assert all(any(path <= group for group in groups) for path in used)
    assert {0, 1} in used
    assert {1, 2, 7} in used


def test_a_column_in_no_group_is_split_at_any_depth_but_interacts_with_none(tree_method):
    X = np.random.default_rng(0).uniform(size=(500, 3))
    y = np.sin(9 * X[:, 2]) * 3 + X[:, 0] * X[:, 1] * X[:, 2]
    model = SKBoostRegressor(
        n_estimators=30, interaction_constraints=[[0, 1]], tree_method=tree_method
    ).fit(X, y)
    splits = [tree.nodes["feature"][tree.nodes["left"] >= 0] for tree in model.model_.trees]
    assert {frozenset(each.tolist()) for each in splits} == {frozenset({2}), frozenset({0, 1})}
    assert any(len(each) > 7 and each[0] == 2 for each in splits)


def test_a_sparse_table_too_large_to_densify_fits(tree_method):
    # Dense, even as one byte a cell, it would take 20 GB.
    n_rows, n_features = 1_000_000, 20_000
    rows = np.arange(0, n_rows, 50)
    X = sparse.csr_array((np.ones(len(rows)), (rows, rows % 7 * 3000)), (n_rows, n_features))
    y = X[:, [6000]].toarray().ravel()
    model = SKBoostRegressor(n_estimators=1, learning_rate=1.0, tree_method=tree_method).fit(X, y)
    np.testing.assert_allclose(model.predict(X), y, atol=1e-3)
