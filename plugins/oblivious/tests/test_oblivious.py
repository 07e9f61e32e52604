import tracemalloc

import numpy as np
import pytest
from skboost_oblivious import Oblivious
from sklearn.datasets import make_classification

from skboost import SKBoostClassifier, SKBoostRegressor, load_model
from skboost.backend import (
    LEAF,
    Gradients,
    Sample,
    TrainingData,
    TreeMethodError,
    TreeParams,
    leaf_values,
    split_gains,
)
from skboost.testing import parametrize_with_tree_method_checks
from skboost.testing.inspection import depths_of

GRID = 2.0**-20


@parametrize_with_tree_method_checks(["oblivious"])
def test_keeps_the_contract(method, check):
    check(method)


def make_table(n_rows, seed=0):
    """Return columns with a bin for each value, two of them categorical, and their gradients."""
    random = np.random.default_rng(seed)
    X = np.column_stack([random.integers(0, n, n_rows) for n in (30, 12, 2, 2, 3, 9)]).astype(float)
    signal = (
        np.sin(X[:, 0] / 4) + X[:, 2] * X[:, 1] / 8 + X[:, 3] / 2 + (X[:, 4] == 1) + X[:, 5] % 3
    )
    for column in (0, 3, 5):
        X[random.random(n_rows) < 0.1 * (1 + (signal > 2)), column] = np.nan
    pairs = np.column_stack(
        [signal.mean() - signal + random.normal(size=n_rows), random.uniform(0.5, 1.5, n_rows)]
    )
    data = TrainingData(X=X, n_categories=np.array([0, 0, 0, 0, 3, 9], np.int32))
    return data, np.rint(pairs / GRID) * GRID


def grow(data, pairs, method=None, **params):
    gradients = Gradients(pairs=pairs, gradient_grid=GRID, hessian_grid=GRID)
    with (method or Oblivious()).prepare(data, TreeParams(**params)) as grower:
        return grower.grow(gradients, Sample(features=np.ones(data.n_features, bool), key=1))


def list_splits(data, pairs, params):
    """Yield, for every split that a level may take, which rows it sends left."""
    for x, n_categories in zip(data.X.T, data.n_categories, strict=True):
        values = np.unique(x[~np.isnan(x)])
        if n_categories:
            sums = np.array([pairs[x == value].sum(axis=0) for value in values])
            values = values[np.argsort(sums[:, 0] / (sums[:, 1] + params.reg_lambda))]
        for cut in range(len(values)):
            first = cut if 0 < n_categories < params.max_cat_to_onehot else 0
            yield np.isin(x, values[first : cut + 1])
            yield np.isin(x, values[first : cut + 1]) | np.isnan(x)


def grow_slowly(data, pairs, params):
    """Return each row's value in the tree that trying every split on every level gives."""

    def gain(leaf, left):
        return split_gains(params, pairs[leaf & left].sum(axis=0), pairs[leaf].sum(axis=0))

    leaves, splits = [np.ones(data.n_rows, bool)], list(list_splits(data, pairs, params))
    for _ in range(params.max_depth):
        left = max(splits, key=lambda left: sum(gain(leaf, left) for leaf in leaves))
        leaves = [
            child
            for leaf in leaves
            for child in ([leaf & left, leaf & ~left] if gain(leaf, left) > 0 else [leaf])
        ]
    return sum(leaf * leaf_values(params, pairs[leaf].sum(axis=0)) for leaf in leaves)


@pytest.mark.parametrize(
    ("n_rows", "params"),
    [
        (500, {"max_depth": 5}),
        (500, {"max_depth": 5, "min_child_weight": 20.0, "gamma": 2.0}),
        (500, {"max_depth": 4, "reg_alpha": 3.0, "max_delta_step": 1.0, "max_cat_to_onehot": 10}),
        # Enough rows that the narrow columns share a histogram.
        (6000, {"max_depth": 4}),
    ],
)
def test_each_level_takes_the_split_that_gains_the_most_in_all(n_rows, params):
    data, pairs = make_table(n_rows)
    grown = grow(data, pairs, **params)
    expected = grow_slowly(data, pairs, TreeParams(**params))
    assert len(np.unique(expected)) > 4
    np.testing.assert_array_equal(grown.tree.nodes["value"][grown.leaves], expected)


def test_a_tree_is_complete_and_symmetric_where_no_limit_binds():
    random = np.random.default_rng(0)
    X = random.normal(size=(4000, 5))
    pairs = np.rint(np.column_stack([X.sum(axis=1), np.ones(len(X))]) / GRID) * GRID
    data = TrainingData(X=X, n_categories=np.zeros(5, np.int32))
    nodes = grow(data, pairs, max_depth=4, reg_lambda=0.0).tree.nodes
    level = nodes[:1]
    for _ in range(4):
        assert len(set(level[["feature", "threshold"]].tolist())) == 1
        level = nodes[np.r_[level["left"], level["right"]]]
    assert level["feature"].tolist() == [LEAF] * 16


@pytest.mark.parametrize("n_threads", [1, 3])
@pytest.mark.parametrize("n_bytes", [0, 100_000, 2**28])
def test_threads_and_the_cache_do_not_change_a_tree_of_thousands_of_nodes(n_threads, n_bytes):
    data, pairs = make_table(70_000)
    pairs[::5] = 0
    params = {"max_depth": 14, "reg_lambda": 0.0}
    expected = grow(data, pairs, **params)
    grown = grow(
        data, pairs, Oblivious(histogram_cache_bytes=n_bytes), n_threads=n_threads, **params
    )
    assert len(expected.tree.nodes) > 1024
    assert grown.tree.nodes.tobytes() == expected.tree.nodes.tobytes()
    np.testing.assert_array_equal(grown.tree.category_bits, expected.tree.category_bits)
    np.testing.assert_array_equal(grown.leaves, expected.leaves)


def test_a_wide_table_of_several_classes_gives_one_model_on_any_threads():
    X, y = make_classification(900, 70, n_informative=8, n_classes=3, random_state=0)
    serial, threaded = (
        SKBoostClassifier(
            tree_method="oblivious", n_estimators=20, learning_rate=0.3, max_depth=4, n_jobs=n_jobs
        ).fit(X[:700], y[:700])
        for n_jobs in (1, 2)
    )
    assert serial.model_ == threaded.model_
    assert serial.score(X[700:], y[700:]) > 0.6


def memoriser(**params):
    return SKBoostRegressor(
        tree_method="oblivious", n_estimators=1, learning_rate=1.0, reg_lambda=0.0, **params
    )


@pytest.mark.parametrize("grow_policy", ["depthwise", "lossguide"])
@pytest.mark.parametrize(
    ("max_depth", "max_leaves"), [(0, 64), (0, 0), (0, 1), (0, 2), (31, 0), (100, 0)]
)
def test_any_limits_work_or_are_refused_by_name(grow_policy, max_depth, max_leaves, tmp_path):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(200, 3)), random.normal(size=200)
    model = memoriser(grow_policy=grow_policy, max_depth=max_depth, max_leaves=max_leaves)
    if max_depth == 0 or grow_policy == "lossguide":
        with pytest.raises(TreeMethodError, match=r"max_depth|max_leaves|grow_policy"):
            model.fit(X, y)
        return
    model.fit(X, y).save_model(tmp_path / "model.json")
    assert 8 < depths_of(model.model_.trees[0]).max() <= max_depth
    np.testing.assert_array_equal(load_model(tmp_path / "model.json").predict(X), model.predict(X))


def test_a_chain_1000_deep_takes_memory_by_its_leaves(tmp_path):
    # With alternating targets, the best split sets one row apart.
    X, y = np.arange(1001.0)[:, None], (-1.0) ** np.arange(1001)
    model = memoriser(max_depth=2000, max_bin=1024).fit(X, y)
    tracemalloc.start()
    try:
        model.fit(X, y)
        assert tracemalloc.get_traced_memory()[1] < 2**30
    finally:
        tracemalloc.stop()
    assert depths_of(model.model_.trees[0]).max() == 1000
    model.save_model(tmp_path / "model.json")
    np.testing.assert_allclose(load_model(tmp_path / "model.json").predict(X), y)


@pytest.mark.parametrize("n_bytes", [-1, 1.5, True, "1GB"])
def test_a_bad_cache_size_is_refused(n_bytes):
    with pytest.raises(ValueError, match="histogram_cache_bytes must be"):
        grow(*make_table(10), Oblivious(histogram_cache_bytes=n_bytes))
