from concurrent.futures import ThreadPoolExecutor
from itertools import combinations, product
from math import comb

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from skboost.model.forest import Forest
from skboost.model.schema import Schema
from skboost.model.tree import LEAF, TreeBuilder
from tests.model.forests import go_left, mixed_forest, random_forest, random_rows


def expect(tree, X, known, node=0):
    """The tree's expected value when only some features are known."""
    record = tree.nodes[node]
    if record["feature"] == LEAF:
        return np.full(len(X), record["value"])
    left, right = record["left"], record["right"]
    share = tree.nodes["cover"][left] / record["cover"]
    if known[record["feature"]]:
        share = go_left(tree, node, X[:, record["feature"]])
    return share * expect(tree, X, known, left) + (1 - share) * expect(tree, X, known, right)


def shapley_values(forest, X):
    """Apply the definition, over every coalition."""
    n = forest.n_features
    values = np.zeros((len(X), forest.n_outputs, n + 1))
    values[:, :, -1] = forest.intercept
    forest = forest.flatten()
    for (index, tree), known in product(enumerate(forest.trees), product([0, 1], repeat=n)):
        worth, size = expect(tree, X, known), sum(known)
        weights = [1 / comb(n - 1, size - 1) if k else -1 / comb(n - 1, size) for k in known]
        shares = [*np.divide(weights, n), size == 0]
        values[:, forest.tree_outputs[index]] += np.outer(worth, shares)
    return values


def shapley_interactions(forest, X):
    """Apply the definition to each pair of features."""
    n, flat = forest.n_features, forest.flatten()
    pairs = np.zeros((len(X), forest.n_outputs, n + 1, n + 1))
    for (index, tree), known in product(enumerate(flat.trees), product([0, 1], repeat=n)):
        worth, output = expect(tree, X, known), flat.tree_outputs[index]
        for i, j in combinations(range(n), 2):
            others = sum(known) - known[i] - known[j]
            share = (-1) ** (known[i] + known[j]) / (2 * (n - 1) * comb(n - 2, others))
            pairs[:, output, [i, j], [j, i]] += share * worth[:, None]
    pairs[..., *np.diag_indices(n + 1)] = shapley_values(forest, X) - pairs.sum(axis=3)
    return pairs


def chain(depth, n_features, covers):
    """Rows above 0 go on down; each split gives its children these shares of its cover."""
    builder, cover = TreeBuilder(), 1.0
    node = builder.add_leaf(0, cover)
    for level in range(depth):
        left = builder.add_leaf(0, cover * covers[0])
        right = builder.add_leaf(1, cover := cover * covers[1])
        rule = {"feature": level % n_features, "threshold": 0, "missing_go_to_left": True}
        builder.split(node, left=left, right=right, gain=1, **rule)
        node = right
    return Forest([builder.build()], [0], Schema.numeric(n_features))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_outputs", [1, 3])
def test_shap_values_are_the_shapley_values(dtype, n_outputs):
    forest, X = random_forest(n_outputs=n_outputs), random_rows(150, dtype)
    assert_allclose(forest.shap_values(X), shapley_values(forest, X), atol=1e-13, strict=True)


@pytest.mark.parametrize("kinds", [(), ("vectors",)])
def test_weighted_trees_and_vectors_get_their_shapley_values_and_interactions(kinds):
    forest, X = mixed_forest(*kinds), random_rows(140)
    assert_allclose(forest.shap_values(X), shapley_values(forest, X), atol=1e-13)
    pairs = forest.shap_interaction_values(X)
    assert_allclose(pairs, shapley_interactions(forest, X), atol=1e-13)
    assert_array_equal(forest.shap_interaction_values(sparse.csr_array(X[7:8])), pairs[7:8])
    ranged = forest.shap_interaction_values(X, iteration_range=(1, 3))
    assert_allclose(ranged.sum(axis=3), shapley_values(forest[1:3], X), atol=1e-13)


def test_linear_leaves_are_refused_by_name():
    with pytest.raises(ValueError, match="linear leaves"):
        mixed_forest("terms").shap_values(random_rows(1))


def test_a_chain_eighty_deep_that_repeats_its_features_is_exact():
    forest, X = random_forest([81], chain=True), random_rows(40)
    assert_allclose(forest.shap_values(X), shapley_values(forest, X), atol=1e-13)


@pytest.mark.parametrize("depth", [80, 1000])
def test_the_distinct_features_of_a_deep_chain_share_its_value_equally(depth):
    forest = chain(depth, depth, (0.01, 0.99))
    expected = 0.99**depth
    values = forest.shap_values(np.ones((1, depth)))
    assert_allclose(values[0, 0], [(1 - expected) / depth] * depth + [expected], rtol=1e-9)
    X = np.random.default_rng(0).random((8, depth)) - 1 / depth
    assert_allclose(forest.shap_values(X).sum(axis=2), forest.predict_margins(X), atol=1e-10)


@pytest.mark.parametrize("covers", [(0, 1), (1, 0), (0, 0)])
def test_values_add_up_where_nodes_have_no_cover(covers):
    forest, X = chain(5, 3, covers), np.array(list(product([0.0, 1.0], repeat=3)))
    assert_allclose(forest.shap_values(X).sum(axis=2), forest.predict_margins(X), atol=1e-14)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_leaves", [[1], []])
def test_a_forest_without_splits_has_only_an_expected_value(n_leaves, container):
    forest, X = random_forest(n_leaves), container(random_rows(3))
    expected = np.c_[np.zeros((3, 6)), forest.predict_margins(X)]
    assert_array_equal(forest.shap_values(X)[:, 0], expected)
    assert_array_equal(forest.shap_interaction_values(X)[:, 0, -1], expected)


def test_no_rows_give_no_values():
    assert random_forest(n_outputs=2).shap_values(random_rows(0)).shape == (0, 2, 7)


def test_values_add_up_to_the_margins_of_a_range_with_a_base_margin():
    forest, X = random_forest(n_outputs=2), random_rows(20)
    options = {"iteration_range": (1, 3), "base_margin": np.arange(40.0).reshape(20, 2)}
    totals = forest.shap_values(X, **options).sum(axis=2)
    assert_allclose(totals, forest.predict_margins(X, **options), atol=1e-13)


def test_sparse_rows_give_the_same_bits():
    forest, X = random_forest(features=(1, 3, 4)), random_rows(300)
    assert_array_equal(forest.shap_values(sparse.csr_array(X)), forest.shap_values(X))
    assert_array_equal(
        forest.shap_values(sparse.csr_array(X), absent_is_missing=True),
        forest.shap_values(np.where(X == 0, np.nan, X)),
    )


def test_a_rows_values_depend_on_neither_its_batch_nor_the_threads():
    forest, X = random_forest([12] * 60), random_rows(2000)
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(forest.shap_values, [X] * 8))
    expected = forest.shap_values(X, n_jobs=1)
    for values in results:
        assert_array_equal(values, expected)
    assert_array_equal(forest.shap_values(X[777:778]), expected[777:778])
