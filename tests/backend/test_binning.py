import numpy as np
import pytest
from scipy import sparse

from skboost.backend import (
    TrainingData,
    TreeParams,
    assign_bins,
    bin_table,
    find_bins,
    lay_out_histogram,
)


def edges_of(values, weights=None, max_bin=256):
    data = TrainingData(X=values[:, None], n_categories=np.zeros(1, np.int32), weights=weights)
    bins = find_bins(data, TreeParams(max_bin=max_bin))
    return bins.edges[: bins.features["n_bins"][0]]


def test_few_distinct_values_get_a_bin_each():
    values = np.repeat([-3.0, 1, 2, 10], [1, 5000, 2, 1])
    np.testing.assert_array_equal(edges_of(values, max_bin=4), [-1, 1.5, 6, np.inf])


def test_bins_hold_equal_weight():
    random = np.random.default_rng(0)
    values = 9 * random.random(20_000) ** 2
    weights = 1 + values.clip(max=5)
    held = np.bincount(np.searchsorted(edges_of(values, weights, 16), values), weights)
    np.testing.assert_allclose(held, weights.sum() / 16, rtol=0.01)


def test_the_missing_bin_is_one_of_max_bin():
    values = np.append(np.arange(1000.0), [np.nan, -np.nan])
    assert len(edges_of(values[:-2], max_bin=32)) == 32
    assert len(edges_of(values, max_bin=32)) == 31


def test_heavy_values_leave_the_other_bins_to_the_rest():
    values = np.concatenate([np.zeros(50_000), np.ones(20_000), np.linspace(-1, 2, 3000)])
    held = np.bincount(np.searchsorted(edges_of(values, max_bin=64), values))
    assert len(held) == 64
    assert sorted(held)[-3] < 100


def test_max_bin_does_not_pool_categories():
    data = TrainingData(X=np.arange(1000.0)[:, None], n_categories=np.array([1000], np.int32))
    assert find_bins(data, TreeParams(max_bin=4)).category_bins.tolist() == list(range(1000))


def test_the_rarest_of_over_4096_categories_share_a_bin():
    is_common = np.arange(5000) >= 905
    codes = np.repeat(np.arange(5000.0), 1 + is_common)
    data = TrainingData(X=codes[:, None], n_categories=np.array([5000], np.int32))
    assert find_bins(data, TreeParams()).category_bins.tolist() == [4095] * 905 + list(range(4095))


@pytest.mark.parametrize("absent", [0.0, np.nan])
def test_absent_entries_count_as_zero_or_missing(absent):
    random = np.random.default_rng(0)
    X = random.normal(size=(5000, 3)) + np.array([-9, 0, 9])
    stored = random.random(X.shape) < [0.5, 0.9, 0.1]
    shared = {"n_categories": np.zeros(3, np.int32), "weights": random.uniform(1, 2, len(X))}
    dense = TrainingData(X=np.where(stored, X, absent), **shared)
    compressed = TrainingData(
        X=sparse.csr_array(X * stored), absent_is_missing=bool(np.isnan(absent)), **shared
    )
    first, second = (find_bins(data, TreeParams(max_bin=20)) for data in (dense, compressed))
    np.testing.assert_array_equal(first.edges, second.edges)


@pytest.mark.parametrize("max_bin", [2, 37, 256, 2**16])
@pytest.mark.parametrize(
    "distort",
    [
        lambda x: np.exp(20 * x),
        lambda x: np.where(abs(x) > 2, x * np.inf, x),
        lambda x: np.tanh(x) * 1.7e308,
        lambda x: x * 1e-320,
        lambda x: np.where(x > 1, np.nan, x),
        lambda x: 0 * x,
        lambda x: x * np.nan,
    ],
    ids=["skewed", "infinite", "huge", "subnormal", "missing", "constant", "empty"],
)
def test_values_of_any_spread_get_the_bins_of_searchsorted(distort, max_bin):
    values = distort(np.random.default_rng(0).normal(size=3001))
    data = TrainingData(X=values[:, None], n_categories=np.zeros(1, np.int32))
    bins = find_bins(data, TreeParams(max_bin=max_bin))
    edges = bins.edges[: bins.features["n_bins"][0]]
    expected = np.searchsorted(edges, values)  # NaN comes after the last edge.

    table = bin_table(data.X, bins, lay_out_histogram(bins, len(values)), 1)
    np.testing.assert_array_equal(table.by_feature[0], expected)
    found = np.empty(len(values), np.uint32)
    assign_bins(bins, 0, values, found)
    np.testing.assert_array_equal(found, expected)


def test_too_many_bins_are_refused():
    with pytest.raises(ValueError, match=r"max_bin=65537 .* limit of 65536"):
        edges_of(np.arange(5.0), max_bin=2**16 + 1)
