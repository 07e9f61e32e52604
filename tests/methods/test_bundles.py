"""Sparse tables whose features share columns grow the trees of their dense form."""

import numpy as np
import pytest
from scipy import sparse

from skboost.backend import (
    TrainingData,
    TreeParams,
    bin_sparse_table,
    find_bins,
    find_overlaps,
    lay_out_bundles,
)
from skboost.methods import Hist, hist
from tests.methods.growing import as_sparse, assert_same_bits, grow, make_gradients, make_table

N_ROWS = 20_000


def make_encoded_table(absent, dtype=np.float32):
    """One-hot groups, a group of exclusive numbers and categories, and columns that stand alone."""
    random, rows = np.random.default_rng(0), np.arange(N_ROWS)
    parts = []
    for n_levels in (3, 200, 40):
        part = np.full((N_ROWS, n_levels), absent)
        part[rows, random.zipf(1.3, N_ROWS) % n_levels] = 1
        parts.append(part)
    mixed, owners = np.full((N_ROWS, 5), absent), random.integers(0, 4, N_ROWS)
    mixed[rows, owners] = random.integers(-4, 5, N_ROWS)
    mixed[owners == 2, 2] = random.integers(0, 9, (owners == 2).sum())
    mixed[(owners == 1) & (random.random(N_ROWS) < 0.3), 1] = np.nan
    mixed[owners == 3, 3] = random.choice([-np.inf, 2, np.inf], (owners == 3).sum())
    alone = np.where(random.random((N_ROWS, 2)) < 0.7, random.normal(size=(N_ROWS, 2)), absent)
    X = np.hstack([*parts, mixed, alone]).astype(dtype)
    n_categories = np.zeros(X.shape[1], np.int32)
    n_categories[245] = 9

    is_stored = ~np.isnan(X) if np.isnan(absent) else X != 0
    # Stored zeros and stored NaN, one of which is each feature's default.
    is_stored[rows, 243 + owners] = True
    matrix = sparse.csr_array((X[is_stored], np.nonzero(is_stored)), X.shape)
    signal = np.sin(np.nan_to_num(X, nan=-7, posinf=5, neginf=-5)) @ random.normal(size=X.shape[1])
    signal += 4 * np.sin(np.nan_to_num(X[:, 243:247], nan=-7, posinf=5, neginf=-5)).sum(axis=1)
    return (
        TrainingData(X=X, n_categories=n_categories),
        TrainingData(X=matrix, n_categories=n_categories, absent_is_missing=bool(np.isnan(absent))),
        signal,
    )


def bundle(data, **settings):
    bins = find_bins(data, TreeParams(**settings))
    layout = lay_out_bundles(bins, find_overlaps(data.X), data.absent_is_missing)
    return bin_sparse_table(data.X, bins, layout, 2)


@pytest.mark.parametrize("absent", [0.0, np.nan])
@pytest.mark.parametrize(
    "settings",
    [
        {"max_depth": 12},
        {"max_depth": 0, "max_leaves": 300, "grow_policy": "lossguide"},
        {"max_depth": 12, "colsample_bynode": 0.3},
        {"max_depth": 12, "max_bin": 700},
        {"max_depth": 12, "min_child_samples": 7},
    ],
    ids=["depthwise", "lossguide", "sampled columns", "wide bins", "counted rows"],
)
def test_bundled_features_give_the_dense_tree(absent, settings, monkeypatch):
    monkeypatch.delattr(hist, "sort_table")
    dense, stored, signal = make_encoded_table(absent)
    table = bundle(stored, **settings)
    assert len(table.by_feature) <= 8
    assert table.homes["first_code"][243:247].all()

    gradients = make_gradients(signal, subsample=0.9)
    expected = grow(Hist(), dense, gradients, **settings)
    assert {243, 244, 245, 246, 248} <= set(expected.tree.nodes["feature"])
    for method in (Hist(), Hist(histogram_cache_bytes=0)):
        assert_same_bits(grow(method, stored, gradients, n_threads=3, **settings), expected)


@pytest.mark.parametrize("n_threads", [1, 4])
def test_features_that_share_nothing_give_the_dense_tree(n_threads, monkeypatch):
    monkeypatch.delattr(hist, "sort_table")
    data, signal = make_table(66_000)
    assert len(bundle(as_sparse(data)).by_feature) > 4
    gradients = make_gradients(signal)
    grown = grow(Hist(), as_sparse(data), gradients, n_threads=n_threads)
    assert_same_bits(grown, grow(Hist(), data, gradients))


def test_one_row_that_stores_two_features_keeps_them_apart():
    X = np.eye(4)[np.arange(1000) % 4]
    n_categories = np.zeros(4, np.int32)
    assert (
        len(bundle(TrainingData(X=sparse.csr_array(X), n_categories=n_categories)).layout.n_codes)
        == 1
    )
    X[0, 2] = 1
    table = bundle(TrainingData(X=sparse.csr_array(X), n_categories=n_categories))
    assert table.homes["column"].tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize("density", [0.0, 0.05])
def test_a_table_is_not_bundled_into_much_more_than_it_stores(density, monkeypatch):
    monkeypatch.setattr(hist, "prepare_counts", lambda *arguments: "listed")
    X = sparse.random_array((5000, 100), density=density, format="csr", random_state=0).sign()
    data = TrainingData(X=X, n_categories=np.zeros(100, np.int32))
    assert Hist().prepare(data, TreeParams()) == "listed"
