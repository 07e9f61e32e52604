from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from skboost.model.forest import Forest
from skboost.model.predict import add_round
from skboost.model.schema import Schema
from skboost.model.tree import TreeBuilder
from tests.model.forests import add_leaves, find_leaves, random_forest, random_rows


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_outputs", [1, 3])
@pytest.mark.parametrize("n_rows", [0, 1, 100, 256, 700])
def test_margins_are_leaf_values_added_in_tree_order(dtype, n_outputs, n_rows):
    forest, X = random_forest(n_outputs=n_outputs), random_rows(n_rows, dtype)
    assert_array_equal(forest.predict_margins(X), add_leaves(forest, X), strict=True)


def test_one_row_passes_through_more_trees_than_there_are_lanes():
    forest, X = random_forest([3] * 600, n_outputs=3), random_rows(1)
    assert_array_equal(forest.predict_margins(X), add_leaves(forest, X))


def test_a_chain_a_thousand_deep_is_followed_to_its_end():
    builder = TreeBuilder()
    node = builder.add_leaf(0, 1)
    for depth in range(1000):
        left, right = builder.add_leaf(depth, 1), builder.add_leaf(depth + 1, 1)
        rule = {"feature": 0, "threshold": depth, "missing_go_to_left": False}
        builder.split(node, left=left, right=right, gain=1, **rule)
        node = right
    forest, X = Forest([builder.build()], [0], Schema.numeric(1)), np.arange(1001.0)[:, None]
    assert_array_equal(forest.predict_margins(X), X)


def test_apply_finds_the_leaves_of_an_iteration_range():
    forest, X = random_forest(n_outputs=2), random_rows(300)
    leaves = np.column_stack([find_leaves(tree, X) for tree in forest.trees])
    assert_array_equal(forest.apply(X), leaves)
    assert_array_equal(forest.apply(sparse.csr_array(X), iteration_range=(1, 2)), leaves[:, 2:4])


def test_base_margin_replaces_the_intercept_and_is_left_unchanged():
    forest, X, start = random_forest(), random_rows(9), np.arange(9.0)
    expected = add_leaves(forest, X, start[:, None])
    assert_array_equal(forest.predict_margins(X, base_margin=start), expected)
    assert_array_equal(start, np.arange(9.0))


@pytest.mark.parametrize("start", [np.zeros(9), np.zeros((8, 3)), np.full((9, 3), np.nan)])
def test_a_bad_base_margin_is_refused(start):
    with pytest.raises(ValueError, match="base_margin must"):
        random_forest(n_outputs=3).predict_margins(random_rows(9), base_margin=start)


def test_ranges_slices_and_stages_agree():
    forest, X = random_forest(n_outputs=2), random_rows(50)
    stages = list(forest.staged_margins(X))
    assert len(stages) == 3
    for stop, stage in enumerate(stages, 1):
        assert_array_equal(stage, add_leaves(forest[:stop], X))
        assert_array_equal(stage, forest.predict_margins(X, iteration_range=(0, stop)))
    assert_array_equal(forest.predict_margins(X, iteration_range=(1, 0)), add_leaves(forest[1:], X))


@pytest.mark.parametrize("bounds", [(0, 7), (-1, 2), (3, 2), (0.0, 2), 3, (1, 2, 3), "ab"])
def test_a_bad_iteration_range_is_refused(bounds):
    with pytest.raises(ValueError, match=r"iteration_range must .* <= 6"):
        random_forest().predict_margins(random_rows(2), iteration_range=bounds)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_adding_rounds_one_by_one_gives_the_same_bits(container):
    forest, X = random_forest(n_outputs=2), random_rows(300)
    margins = np.tile(forest.intercept, (300, 1))
    for index in range(forest.n_rounds):
        add_round(forest[index : index + 1].trees, container(X), margins)
    assert_array_equal(margins, add_leaves(forest, X))


@pytest.mark.parametrize("container", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
def test_an_absent_entry_is_zero_or_missing_as_asked(container):
    forest, X = random_forest(), random_rows(25_000)
    assert_array_equal(forest.predict_margins(container(X)), add_leaves(forest, X))
    assert_array_equal(
        forest.predict_margins(container(X), absent_is_missing=True),
        add_leaves(forest, np.where(X == 0, np.nan, X)),
    )


def test_duplicate_and_unsorted_sparse_entries_add_up():
    X = sparse.csr_array(([1.5, -2, 2], [2, 0, 2], [0, 3]), shape=(1, 6))
    forest = random_forest()
    assert_array_equal(forest.predict_margins(X), add_leaves(forest, X.toarray()))


@pytest.mark.parametrize(
    ("array", "value"), [("indices", 6), ("indices", -1), ("indptr", 10**6), ("indptr", -1)]
)
def test_a_corrupt_sparse_matrix_is_refused(array, value):
    X = sparse.csr_array(np.ones((3, 6)))
    getattr(X, array)[1] = value
    with pytest.raises(ValueError, match="corrupt"):
        random_forest().predict_margins(X)


@pytest.mark.parametrize(
    "convert",
    [
        np.asfortranarray,
        np.ndarray.tolist,
        lambda X: np.repeat(X, 2, axis=1)[:, ::2],
        lambda X: X.astype(np.float16),
        lambda X: X.astype(np.int8),
        lambda X: X.astype(">f8"),
    ],
)
def test_any_layout_of_numbers_predicts_like_a_clean_copy(convert):
    forest, X = random_forest(), np.random.default_rng(0).integers(-3, 5, (20, 6)).astype(float)
    assert_array_equal(forest.predict_margins(convert(X)), add_leaves(forest, X))


@pytest.mark.parametrize("X", [np.zeros((2, 5)), np.zeros(6), None, sparse.eye_array(7)])
def test_rows_of_the_wrong_shape_are_refused(X):
    with pytest.raises(ValueError, match=r"shape \(n_rows, 6\)"):
        random_forest().predict_margins(X)


def test_text_is_refused_with_a_pointer_to_the_estimator():
    with pytest.raises(ValueError, match="estimator"):
        random_forest().apply([list("abcdef")])


def test_eight_threads_share_a_fresh_forest():
    forest, X = random_forest([12] * 60), random_rows(20_000)
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(forest.predict_margins, [X, sparse.csr_array(X)] * 4))
    expected = add_leaves(forest, X)
    for margins in results:
        assert_array_equal(margins, expected)
