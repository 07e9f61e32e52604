"""A long tail gets bins of its own, so a model can tell its values apart."""

import numpy as np
import pandas as pd
import pyarrow.dataset as ds
import pytest
from scipy import sparse
from sklearn.metrics import average_precision_score, r2_score

from skboost import SKBoostRegressor
from skboost.backend import TrainingData, TreeParams
from skboost.backend.binning.bins import find_bins


def make_amounts(n_rows=50_000):
    return np.random.default_rng(0).lognormal(0, 1.5, n_rows)


def edges_of(X, weights=None, max_bin=256):
    data = TrainingData(X=X.reshape(-1, 1), n_categories=np.zeros(1, np.int32), weights=weights)
    bins = find_bins(data, TreeParams(max_bin=max_bin))
    return bins.edges[: bins.features["n_bins"][0]]


def average_by_bin(edges, values, y):
    """Return the best predictions of `y` that the bins allow."""
    _, bins = np.unique(np.searchsorted(edges, values), return_inverse=True)
    return (np.bincount(bins, y) / np.bincount(bins))[bins]


@pytest.fixture(scope="module")
def table():
    """Training and test rows, so many that the bins are placed from a sample."""
    X = np.random.default_rng(1).normal(size=(600_000, 2))
    X[:, 0] = make_amounts(len(X))
    return np.split(X, 2)


def test_a_target_that_follows_an_amount_is_learned(table):
    X, X_test = table
    model = SKBoostRegressor(n_estimators=100).fit(X, X.sum(axis=1))
    assert model.score(X_test, X_test.sum(axis=1)) > 0.9


def test_threads_and_disk_change_no_bit(table, tmp_path):
    X = pd.DataFrame(table[0], columns=["amount", "other"])
    y = X.sum(axis=1)
    X.assign(y=y).to_parquet(tmp_path / "table.parquet")
    model = SKBoostRegressor(n_estimators=3, n_jobs=1)
    expected = model.fit(X, y).model_
    assert model.set_params(n_jobs=2).fit(X, y).model_ == expected
    assert model.fit(ds.dataset(tmp_path / "table.parquet"), "y").model_ == expected


@pytest.mark.parametrize("kind", ["plain", "negative", "mostly zero", "whole", "shifted", "tiny"])
def test_the_bins_keep_the_variance_of_amounts(kind):
    amounts = make_amounts()
    values = {
        "plain": amounts,
        "negative": -amounts,
        "mostly zero": amounts * (np.arange(len(amounts)) % 10 == 0),
        "whole": np.floor(100 * amounts),
        "shifted": 1e9 + amounts,
        "tiny": 1e-30 * amounts,
    }[kind]
    edges = edges_of(values)
    assert len(edges) == 256
    assert r2_score(values, average_by_bin(edges, values, values)) > 0.98


@pytest.mark.parametrize(("max_bin", "least"), [(8, 0.5), (16, 0.8), (64, 0.95), (1024, 0.99)])
def test_a_tail_gets_a_small_share_of_any_max_bin(max_bin, least):
    values = make_amounts()
    edges = edges_of(values, max_bin=max_bin)
    assert len(edges) == max_bin
    assert r2_score(values, average_by_bin(edges, values, values)) > least
    assert np.bincount(np.searchsorted(edges, values)).max() < 1.25 * len(values) / max_bin


@pytest.mark.parametrize("draw", ["exponential", "standard_cauchy", "lognormal"])
@pytest.mark.parametrize("code", [None, -999_999, 1e12, -np.inf, np.inf])
def test_the_outer_thousandth_is_told_apart_beside_a_common_code(draw, code):
    values = getattr(np.random.default_rng(0), draw)(size=50_000)
    is_outer = abs(values) > np.quantile(abs(values), 0.999)
    edges = edges_of(values if code is None else np.append(values, [code] * 1000))
    assert average_precision_score(is_outer, average_by_bin(edges, values, is_outer)) > 0.9


@pytest.mark.parametrize("far", [-np.inf, -1e6, 1e6, np.inf])
@pytest.mark.parametrize("count", [1, 30])
def test_a_few_far_values_share_no_bin_with_the_rest(far, count):
    values = np.random.default_rng(0).normal(size=20_000)
    edges = edges_of(np.append(values, [far] * count))
    assert np.searchsorted(edges, far) not in np.searchsorted(edges, values)


@pytest.mark.parametrize("draw", ["random", "normal"])
@pytest.mark.parametrize("max_bin", [4, 16, 256])
def test_short_tails_keep_bins_of_equal_weight(draw, max_bin):
    values = getattr(np.random.default_rng(0), draw)(size=256 * 200)
    counts = np.bincount(np.searchsorted(edges_of(values, max_bin=max_bin), values))
    assert counts.tolist() == [len(values) // max_bin] * max_bin


@pytest.mark.parametrize("max_bin", [2, 3, 16, 256])
def test_weights_equal_repeated_rows_at_any_scale_and_sparse_equals_dense(max_bin):
    random = np.random.default_rng(0)
    values = random.standard_t(2, 20_000) * (random.random(20_000) < 0.3)
    weights = random.integers(1, 6, len(values))
    expected = edges_of(np.repeat(values, weights), max_bin=max_bin)
    assert len(expected) == max_bin
    for X in (values, sparse.csr_array(values[:, None])):
        for scale in (1.0, 7.0, 2.0**-40):
            np.testing.assert_array_equal(edges_of(X, scale * weights, max_bin), expected)
