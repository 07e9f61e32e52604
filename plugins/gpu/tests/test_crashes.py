"""Three inputs on which other boosters have crashed: at full size on a GPU, else scaled down."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from skboost_gpu.cupy_device import CupyDevice
from skboost_gpu.grower import GPUGrower
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from plugins.gpu.tests.fits import assert_same_model, compare, make_estimator, make_table, on_gpu
from skboost import SKBoostClassifier
from skboost.backend import TrainingData, TreeParams
from skboost.backend.toolkit import find_bins


@pytest.fixture
def size(device_type):
    """Return a function that picks the full size on a GPU or under SKBOOST_GPU_TEST_SIZE=full."""
    is_full = device_type is CupyDevice or os.environ.get("SKBOOST_GPU_TEST_SIZE") == "full"
    return lambda small, full: full if is_full else small


@pytest.mark.parametrize(
    ("grow_policy", "n_histograms"),
    [
        *((policy, (n, n)) for policy in ("depthwise", "lossguide") for n in (0, 1, 2, 5)),
        ("lossguide", (12, 4096)),
    ],
    ids=str,
)
def test_a_histogram_cache_that_fills(grow_policy, n_histograms, size, monkeypatch):
    X, y = make_table(size(700, 200_000), 4)
    bins = find_bins(TrainingData(X=X, n_categories=np.zeros(4, np.int32)), TreeParams())
    n_bytes = size(*n_histograms) * 16 * len(bins.edges)
    evictions, close = [], GPUGrower.close

    def note_and_close(grower):
        # A grower that only lent its bins has no cache.
        if "growth" in vars(grower):
            evictions.append(grower.growth.n_evictions)
        close(grower)

    monkeypatch.setattr(GPUGrower, "close", note_and_close)
    max_leaves = size(50, 20_000) if grow_policy == "lossguide" else 0
    limits = {"max_depth": size(12, 24), "max_leaves": max_leaves}
    estimator = make_estimator(grow_policy=grow_policy, reg_lambda=0, **limits)
    gpu = on_gpu(estimator, histogram_cache_bytes=n_bytes).fit(X, y)
    assert_same_model(gpu, estimator.fit(X, y))
    assert evictions[0] > 0


@pytest.mark.parametrize("max_leaves", [64, 0])
def test_lossguide_with_no_limit_on_depth(max_leaves, size):
    n_rows = size(300, 100_000)
    limits = {"max_depth": 0, "max_leaves": max_leaves}
    estimator = make_estimator(n_estimators=2, grow_policy="lossguide", reg_lambda=0, **limits)
    compare(estimator, *make_table(n_rows, 3), min_nodes=127 if max_leaves else n_rows)


def test_threads_on_mostly_zero_columns(size):
    rng = np.random.default_rng(0)
    X = (rng.random((10_000, 4)) < [0.1, 0.02, 0.005, 0.0002]).astype(np.float64)
    y = rng.random(len(X)) < 0.2 + 0.5 * X[:, 0] + 0.2 * X[:, 1]
    estimator = make_estimator(SKBoostClassifier, n_estimators=size(2, 100), max_depth=6)

    def fit(booster):
        return make_pipeline(StandardScaler(), booster).fit(X, y)[-1]

    with ThreadPoolExecutor(8) as threads:
        fitted = list(threads.map(fit, [on_gpu(estimator) for _ in range(size(8, 100))]))
    cpu = fit(estimator)
    for gpu in fitted:
        assert_same_model(gpu, cpu)
