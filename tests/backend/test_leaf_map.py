import numpy as np
import pytest

from skboost.backend import find_leaves
from skboost.methods import Hist
from tests.methods.growing import as_sparse, grow, make_gradients, make_table


def test_every_row_gets_the_leaf_that_hist_gave_it():
    data, signal = make_table(500)
    grown = grow(Hist(), data, make_gradients(signal, subsample=0.5))
    np.testing.assert_array_equal(find_leaves(grown.tree, data), grown.leaves)
    np.testing.assert_array_equal(find_leaves(grown.tree, as_sparse(data)), grown.leaves)


def test_a_faulty_tree_is_not_walked():
    data, signal = make_table(50)
    tree = grow(Hist(), data, make_gradients(signal)).tree
    tree.nodes["left"][0] = 0
    with pytest.raises(ValueError, match="cycles"):
        find_leaves(tree, data)
