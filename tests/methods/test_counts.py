"""A sparse table of counts grows the trees of its dense form."""

import numpy as np
import pytest
from scipy import sparse

from skboost.backend import TrainingData, TreeParams
from skboost.backend.toolkit import find_bins
from skboost.methods import Hist, hist
from skboost.methods.hist import count_growth
from tests.methods.growing import assert_same_bits, grow, make_gradients

N_ROWS, N_WORDS = 1500, 1200


def make_words():
    """Counts of words, of which some are in every row, many in one, and many in none."""
    random = np.random.default_rng(0)
    shares = random.permutation(1 / np.arange(1, N_WORDS + 1) ** 1.3)
    X = random.multinomial(30, shares / shares.sum(), N_ROWS).astype(np.float64)
    X[:, 7] += 1
    return X, np.sqrt(X) @ random.normal(size=N_WORDS)


def as_data(X, **fields):
    return TrainingData(X=X, n_categories=np.zeros(X.shape[1], np.int32), **fields)


@pytest.mark.parametrize(
    "settings",
    [
        {"max_depth": 12, "min_child_weight": 0.0, "reg_lambda": 0.0},
        {"max_depth": 0, "max_leaves": 80, "grow_policy": "lossguide", "min_child_weight": 4.0},
        {"max_depth": 9, "colsample_bynode": 0.3, "extra_trees": True},
        {"max_depth": 9, "min_child_samples": 7, "max_bin": 4},
        {"reg_alpha": 2.0, "max_delta_step": 0.5, "monotone_constraints": np.ones(N_WORDS, "i1")},
    ],
    ids=["free", "heavy leaves", "random", "counted rows", "bounded"],
)
def test_counts_give_the_dense_tree(settings, monkeypatch):
    monkeypatch.delattr(hist, "prepare_sorted")
    monkeypatch.setattr(count_growth, "_ENTRIES_PER_THREAD", 1000)
    X, signal = make_words()
    gradients = make_gradients(signal, subsample=0.8)
    expected = grow(Hist(), as_data(X), gradients, **settings)
    assert len(expected.tree.nodes) > 10
    stored = as_data(sparse.csr_array(X))
    for method, n_threads in [(Hist(), 1), (Hist(), 3), (Hist(histogram_cache_bytes=0), 3)]:
        assert_same_bits(grow(method, stored, gradients, n_threads=n_threads, **settings), expected)


@pytest.mark.parametrize("absent", [0.0, np.nan])
@pytest.mark.parametrize("max_bin", [6, 256])
def test_short_and_long_sparse_columns_get_the_dense_bins(absent, max_bin):
    random = np.random.default_rng(0)
    values = [np.nan, -np.inf, 0.0, 0.1 + 0.2, 0.3, 0.3 - 1e-16, *random.normal(size=40)]
    X = random.choice(values, (400, 60))
    is_stored = random.random(X.shape) < np.linspace(0, 1, 60) ** 4
    weights, params = random.random(400), TreeParams(max_bin=max_bin)
    matrix = sparse.csr_array((X[is_stored], np.nonzero(is_stored)), X.shape)
    stored = as_data(matrix, weights=weights, absent_is_missing=bool(np.isnan(absent)))
    expected = find_bins(as_data(np.where(is_stored, X, absent), weights=weights), params)
    for own, other in zip(find_bins(stored, params), expected, strict=True):
        np.testing.assert_array_equal(own, other)
