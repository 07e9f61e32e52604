"""Deep trees and full caches, which is where XGBoost's gpu_hist crashed."""

import threading

import numpy as np
import pytest
from skboost_gpu import batches, workspace
from skboost_gpu.grower import GPUGrower

from plugins.gpu.tests.fits import assert_same_model, compare, make_estimator, make_table, on_gpu
from skboost.backend import TrainingData, TreeParams, find_bins

pytestmark = pytest.mark.usefixtures("device_type")


@pytest.mark.parametrize("n_histograms", [0, 1, 2, 5])
@pytest.mark.parametrize("policy", [{}, {"grow_policy": "lossguide", "max_leaves": 50}], ids=str)
def test_any_size_of_cache_gives_the_same_deep_trees(n_histograms, policy, monkeypatch):
    X, y = make_table(700, 4)
    bins = find_bins(TrainingData(X=X, n_categories=np.zeros(4, np.int32)), TreeParams())
    evictions, close = [], GPUGrower.close
    monkeypatch.setattr(
        GPUGrower, "close", lambda g: (evictions.append(g.growth.n_evictions), close(g))
    )

    estimator = make_estimator(n_estimators=4, max_depth=12, **policy)
    gpu = on_gpu(estimator, histogram_cache_bytes=n_histograms * 16 * len(bins.edges)).fit(X, y)
    assert_same_model(gpu, estimator.fit(X, y))
    assert evictions[0] > 0


@pytest.mark.parametrize("n_bytes", [1, 2])
def test_a_cache_smaller_than_a_histogram(n_bytes):
    X, y = make_table(400, 4)
    estimator = make_estimator(max_depth=12)
    gpu = on_gpu(estimator, histogram_cache_bytes=n_bytes).fit(X, y)
    assert_same_model(gpu, estimator.fit(X, y))


@pytest.mark.parametrize("grow_policy", ["lossguide", "depthwise"])
@pytest.mark.parametrize(
    ("max_depth", "max_leaves", "min_nodes"),
    [(0, 64, 127), (0, 0, 300), (0, 1, 1), (0, 2, 3), (31, 0, 300), (100, 0, 300)],
)
def test_no_limit_on_depth_or_leaves(grow_policy, max_depth, max_leaves, min_nodes):
    limits = {"max_depth": max_depth, "max_leaves": max_leaves}
    estimator = make_estimator(n_estimators=2, grow_policy=grow_policy, reg_lambda=0, **limits)
    compare(estimator, *make_table(300, 3), min_nodes=min_nodes)


def test_a_chain_of_a_thousand_splits():
    # With alternating targets, the best split sets one row apart.
    n_rows = 1001
    X, y = np.arange(n_rows, dtype=float)[:, None], (-1.0) ** np.arange(n_rows)
    estimator = make_estimator(n_estimators=1, max_depth=0, max_bin=1024, reg_lambda=0)
    nodes = compare(estimator, X, y, min_nodes=2001).model_.nodes
    depths = np.zeros(len(nodes), int)
    for parent in np.flatnonzero(nodes["left"] >= 0):
        depths[[nodes["left"][parent], nodes["right"][parent]]] = depths[parent] + 1
    assert depths.max() == 1000


def test_a_tree_that_outgrows_the_workspace_and_its_batches(monkeypatch):
    monkeypatch.setattr(batches, "INITIAL_NODES", 8)
    monkeypatch.setattr(workspace, "_MAX_BATCH", 3)
    estimator = make_estimator(max_depth=7, categorical_features=[0], colsample_bynode=0.7)
    X, y = make_table(500, 4, levels=(70,))
    compare(estimator, X, np.column_stack([X[:, 1] > 0, y]), min_nodes=100)


def test_threads_fit_at_once():
    X, y = make_table(500)
    estimators = [on_gpu(make_estimator(max_depth=depth)) for depth in (2, 3, 4)]
    threads = [threading.Thread(target=each.fit, args=(X, y)) for each in estimators]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for estimator in estimators:
        assert_same_model(estimator, make_estimator(max_depth=estimator.max_depth).fit(X, y))
