import numpy as np
import pytest

from skboost.backend import Gradients, TrainingData
from skboost.methods import Exact, Hist
from tests.methods.growing import as_sparse, grow, grow_slowly, make_gradients, make_table, walk

WAYS = {
    "hist": (Hist(), lambda data: data),
    "sparse hist": (Hist(), as_sparse),
    "exact": (Exact(), lambda data: data),
    "sparse exact": (Exact(), as_sparse),
}


@pytest.mark.parametrize(
    "params",
    [
        {"max_depth": 4},
        {"max_depth": 4, "reg_alpha": 2.0, "reg_lambda": 5.0, "min_child_weight": 12.0},
        {"max_depth": 0, "min_child_samples": 17},
        {"max_depth": 0, "gamma": 6.0},
        {"max_depth": 0, "max_leaves": 11, "grow_policy": "lossguide"},
        {"max_depth": 3, "max_leaves": 6, "grow_policy": "lossguide"},
        {"max_depth": 0, "max_leaves": 7},
    ],
    ids=str,
)
def test_numeric_trees_are_those_of_a_search_of_every_split(params):
    data, signal = make_table(300, decimals=1)
    data = TrainingData(X=data.X, n_categories=np.zeros(8, np.int32))
    gradients = make_gradients(signal)
    expected = grow_slowly(data, gradients, **params)
    assert len(np.unique(expected)) >= 6
    for name, (method, convert) in WAYS.items():
        grown = grow(method, convert(data), gradients, **params)
        values = grown.tree.nodes["value"][grown.leaves]
        np.testing.assert_allclose(values, expected, rtol=1e-12, err_msg=name)


def test_min_child_samples_counts_the_sampled_rows_of_single_categories():
    data, signal = make_table(400)
    data = TrainingData(X=data.X[:, 7:].copy(), n_categories=data.n_categories[7:])
    gradients = make_gradients(signal, subsample=0.5)
    is_sampled, codes = gradients.hessian > 0, np.nan_to_num(data.X[:, 0], nan=7).astype(int)
    sizes = np.bincount(codes[is_sampled])
    most = sizes[:7].max() + sizes[7]
    for name, (method, convert) in WAYS.items():
        for least, n_nodes in [(most, 3), (most + 1, 1)]:
            params = {"max_depth": 1, "max_cat_to_onehot": 9, "min_child_samples": least}
            grown = grow(method, convert(data), gradients, reg_lambda=0.0, **params)
            assert len(grown.tree.nodes) == n_nodes, name


def test_category_sets_are_the_best_of_all_subsets():
    data, signal = make_table(400)
    data = TrainingData(X=data.X[:, 6:].copy(), n_categories=data.n_categories[6:])
    gradients, params = make_gradients(signal), {"max_depth": 3, "reg_lambda": 0.0}
    expected = grow_slowly(data, gradients, **params)
    for name, (method, convert) in WAYS.items():
        grown = grow(method, convert(data), gradients, **params)
        values = grown.tree.nodes["value"][grown.leaves]
        np.testing.assert_allclose(values, expected, rtol=1e-12, err_msg=name)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(("least", "apart"), [(2.0, {0, 4}), (3.0, {0})])
def test_a_category_too_light_for_a_leaf_ranks_as_neutral(way, least, apart):
    method, convert = WAYS[way]
    codes = np.repeat(np.arange(5), [20, 30, 30, 30, 2])
    pairs = np.c_[np.array([8.0, 1, -1, -2, 8])[codes], np.ones(len(codes))]
    data = TrainingData(X=codes[:, None] * 1.0, n_categories=np.array([5], np.int32))
    gradients = Gradients(pairs=pairs, gradient_grid=1.0, hessian_grid=1.0)
    tree = grow(method, convert(data), gradients, max_depth=1, min_child_weight=least).tree
    assert set(tree.left_categories(0)) == apart


@pytest.mark.parametrize("way", WAYS)
def test_random_cuts_are_even_over_a_nodes_range_and_still_set_missing_values_apart(way):
    method, convert = WAYS[way]
    x = np.tile(np.arange(5.0), 40)

    def find_cuts(x, signal):
        data = convert(TrainingData(X=x[:, None], n_categories=np.zeros(1, np.int32)))
        gradients, params = make_gradients(signal), {"max_depth": 1, "extra_trees": True}
        trees = [grow(method, data, gradients, key, **params).tree for key in range(200)]
        return np.unique([tree.nodes["threshold"][0] for tree in trees], return_counts=True)

    cuts, counts = find_cuts(x, 9 * x)
    assert cuts.tolist() == [0.5, 1.5, 2.5, 3.5]
    assert counts.min() > 30
    cuts, _ = find_cuts(np.where(x == 4, np.nan, x), 9.0 * (x == 4))
    assert cuts.min() >= 3


def test_a_random_set_of_categories_is_one_that_max_cat_threshold_allows():
    codes = np.arange(600) % 30
    data = TrainingData(X=codes[:, None] * 1.0, n_categories=np.array([30], np.int32))
    gradients = Gradients(pairs=np.c_[codes - 15, np.ones(600)], gradient_grid=1, hessian_grid=1)
    params = {"max_depth": 1, "extra_trees": True, "max_cat_threshold": 2}
    trees = [grow(Hist(), data, gradients, key, **params).tree for key in range(40)]
    assert {tuple(tree.left_categories(0)) for tree in trees} == {(0,), (0, 1), (28, 29), (29,)}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("subsample", [1.0, 0.4, 0.0])
@pytest.mark.parametrize("max_bin", [2, 16, 256, 1000])
def test_leaves_are_where_the_tree_sends_the_rows(way, subsample, max_bin):
    method, convert = WAYS[way]
    data, signal = make_table(3000)
    gradients = make_gradients(signal, subsample=subsample)
    grown = grow(method, convert(data), gradients, max_depth=7, max_bin=max_bin)
    np.testing.assert_array_equal(grown.leaves, walk(grown.tree, data.X))
    nodes = grown.tree.nodes
    is_leaf = nodes["left"] < 0
    covers = np.bincount(grown.leaves, gradients.hessian, len(nodes))
    np.testing.assert_array_equal(covers[is_leaf], nodes["cover"][is_leaf])
    assert (len(nodes) > 50) == (subsample > 0)


@pytest.mark.parametrize("extra_trees", [False, True])
def test_hist_agrees_with_exact_when_each_value_has_a_bin(extra_trees):
    data, signal = make_table(20_000, decimals=1)
    gradients = make_gradients(signal)
    params = {"max_depth": 9, "extra_trees": extra_trees}
    binned, exact = (grow(method, data, gradients, **params) for method in (Hist(), Exact()))
    np.testing.assert_array_equal(binned.leaves, exact.leaves)
    for field in ("value", "gain", "feature", "missing_go_to_left"):
        np.testing.assert_array_equal(binned.tree.nodes[field], exact.tree.nodes[field])
