"""Trees of every shape, by levels and by batches."""

import numpy as np
import pytest
from skboost_gpu import GPUHist, batches, workspace
from skboost_gpu.batches import BatchGrowth
from skboost_gpu.levels import LevelGrowth

from plugins.gpu.tests.fits import assert_same_model, compare, make_estimator, make_table, on_gpu
from skboost.backend import TrainingData, TreeParams

pytestmark = pytest.mark.usefixtures("device_type")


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


@pytest.mark.parametrize(
    ("limits", "most_parents", "kind"),
    [
        ({"max_depth": 11}, 512, LevelGrowth),
        ({"max_depth": 12}, 512, BatchGrowth),
        ({"max_depth": 5}, 8, LevelGrowth),
        ({"max_depth": 5}, 7, BatchGrowth),
        ({"max_depth": 2}, 1, LevelGrowth),
        ({"max_depth": 5, "max_leaves": 32}, 512, LevelGrowth),
        ({"max_depth": 5, "max_leaves": 31}, 512, BatchGrowth),
        ({"max_depth": 5, "grow_policy": "lossguide"}, 512, BatchGrowth),
    ],
)
def test_the_device_grows_alone_where_each_level_fits(limits, most_parents, kind, monkeypatch):
    monkeypatch.setattr(workspace, "_MAX_BATCH", most_parents)
    # The bits of the row's number, which make every tree full.
    X = (np.arange(2**11)[:, None] >> np.arange(11) & 1).astype(np.float32)
    data = TrainingData(X=X, n_categories=np.zeros(11, np.int32))
    with GPUHist().prepare(data, TreeParams(**limits)) as grower:
        assert type(grower.growth) is kind
    n_leaves = limits.get("max_leaves", 2 ** min(limits["max_depth"], 11))
    estimator = make_estimator(n_estimators=1, reg_lambda=0, **limits)
    compare(estimator, X, X @ 1.3 ** np.arange(11), min_nodes=2 * n_leaves - 1)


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
