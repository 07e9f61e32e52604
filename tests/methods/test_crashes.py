"""The inputs on which other boosters corrupt memory. Eviction is in test_same_bits.py."""

import multiprocessing
import pickle
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skboost import SKBoostClassifier, SKBoostRegressor, load_model
from tests.fresh import in_new_process


def fit_flags(tree_method):
    random = np.random.default_rng(0)
    X = (random.random((10_000, 4)) < 0.05).astype(float)
    y = X @ [2, -1, 1, 3] + random.logistic(size=len(X)) > 1
    booster = SKBoostClassifier(n_estimators=5, tree_method=tree_method)
    return make_pipeline(StandardScaler(), booster).fit(X, y).predict_proba(X).tobytes()


def test_mostly_zero_columns_fit_100_times_from_8_threads(tree_method):
    expected = fit_flags(tree_method)
    assert len(set(np.frombuffer(expected))) > 10
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(fit_flags, [tree_method] * 100)) == {expected}


def fit_flags_before_and_after_a_fork(tree_method):
    before = fit_flags(tree_method)
    warnings.filterwarnings("ignore", ".*fork", DeprecationWarning)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return before, pool.apply_async(fit_flags, [tree_method]).get(timeout=600)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_mostly_zero_columns_fit_after_a_fork(tree_method):
    # A child of pytest's process would inherit the locks of other libraries' threads.
    before, after = in_new_process(fit_flags_before_and_after_a_fork, tree_method)
    assert before == after


def count_leaves(tree):
    return (len(tree.nodes) + 1) // 2


def measure_depth(tree):
    depths = np.zeros(len(tree.nodes), int)
    for position, node in enumerate(tree.nodes):
        if node["left"] >= 0:
            depths[[node["left"], node["right"]]] = depths[position] + 1
    return depths.max()


@pytest.mark.parametrize("grow_policy", ["depthwise", "lossguide"])
@pytest.mark.parametrize(
    ("max_depth", "max_leaves"), [(0, 64), (0, 0), (0, 1), (0, 2), (31, 0), (100, 0)]
)
def test_any_limits_fit_save_and_load(tree_method, grow_policy, max_depth, max_leaves, tmp_path):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(3000, 3)), random.normal(size=3000)
    model = SKBoostRegressor(
        n_estimators=2,
        max_depth=max_depth,
        max_leaves=max_leaves,
        grow_policy=grow_policy,
        reg_lambda=0.0,
        tree_method=tree_method,
    ).fit(X, y)
    for tree in model.model_.trees:
        assert count_leaves(tree) == max_leaves if max_leaves else count_leaves(tree) > 1000
        assert measure_depth(tree) <= (max_depth or 3000)
    model.save_model(tmp_path / "model.json")
    np.testing.assert_array_equal(load_model(tmp_path / "model.json").predict(X), model.predict(X))


def test_a_chain_1000_deep_takes_memory_by_its_leaves(tree_method, tmp_path):
    # Each row has a column of its own, so each split can take off only one.
    X, y = np.eye(1001), np.arange(1001.0) ** 2
    model = SKBoostRegressor(
        n_estimators=1, learning_rate=1.0, max_depth=0, reg_lambda=0.0, tree_method=tree_method
    )
    model.fit(X[:4, :4], y[:4])  # Compilation is not the fit's memory.
    tracemalloc.start()
    try:
        model.fit(X, y)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert measure_depth(model.model_.trees[0]) == 1000
    assert peak < 2**30
    model.save_model(tmp_path / "model.json")
    for copy in (model, load_model(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_allclose(copy.predict(X), y, atol=1e-6)


@pytest.mark.parametrize("n_rows", [81, 1], ids=["a chain 80 deep", "one leaf"])
def test_shap_values_sum_to_the_margin(tree_method, n_rows):
    X, y = np.eye(n_rows), np.arange(1.0, n_rows + 1) ** 2
    model = SKBoostRegressor(
        n_estimators=1, learning_rate=1.0, max_depth=100, reg_lambda=0.0, tree_method=tree_method
    ).fit(X, y)
    assert measure_depth(model.model_.trees[0]) == n_rows - 1
    np.testing.assert_allclose(model.shap_values(X).sum(axis=1), y, atol=1e-6)
