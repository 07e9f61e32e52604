"""Tables of more cells than 32 bits count, and the limits of docs/limits.md."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from skboost import SKBoostClassifier, SKBoostRanker, SKBoostRegressor


def memoriser(tree_method="hist"):
    return SKBoostRegressor(n_estimators=1, learning_rate=1, reg_lambda=0, tree_method=tree_method)


def test_the_last_of_more_than_2_to_the_32_sparse_cells_is_learned(tree_method):
    n_rows, n_features = 2**18, 2**14 + 1
    X = sparse.csr_array(([1.0], ([n_rows - 1], [n_features - 1])), (n_rows, n_features))
    y = np.zeros(n_rows)
    y[-1] = 1
    assert_allclose(memoriser(tree_method).fit(X, y).predict(X), y, atol=1e-12)


def test_the_last_of_more_than_2_to_the_31_dense_cells_is_predicted():
    # Only the pages that are written to take any memory.
    try:
        X = np.zeros((2**16 + 1, 2**15), np.float32)
    except MemoryError:
        pytest.skip("needs 8 GiB of address space")
    X[-1, -1] = 1
    forest = memoriser().fit(sparse.csr_array(X[-2:]), [0, 1]).model_
    assert_array_equal(np.flatnonzero(forest.predict_margins(X)), [len(X) - 1])
    assert_array_equal(np.flatnonzero(forest.apply(X) == 2), [len(X) - 1])


def zeros(*shape):
    return np.broadcast_to(0.0, shape)


@pytest.mark.parametrize(
    ("model", "X", "y", "limit"),
    [
        (SKBoostRegressor(), zeros(2**32, 1), zeros(2**32), "4,294,967,295"),
        (SKBoostRegressor(), sparse.csr_array((2, 2**24 + 1)), zeros(2), "16,777,216"),
        (SKBoostRegressor(), zeros(2, 2**24 + 1), zeros(2), "16,777,216"),
        (SKBoostClassifier(), zeros(2**16 + 1, 1), np.arange(2**16 + 1), "65,536"),
        (SKBoostRegressor(max_bin=2**16 + 1), zeros(2, 1), zeros(2), "65,536"),
        (SKBoostRanker(), zeros(2, 1), [0, 32], "from 0 to 31"),
    ],
    ids=["rows", "sparse columns", "dense columns", "classes", "bins", "relevance"],
)
def test_a_fit_past_a_limit_is_refused_before_it_takes_memory(model, X, y, limit):
    queries = {"qid": [0, 0]} if isinstance(model, SKBoostRanker) else {}
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=limit):
            model.fit(X, y, **queries)
        assert tracemalloc.get_traced_memory()[1] < 2**26
    finally:
        tracemalloc.stop()
