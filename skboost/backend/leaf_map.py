"""Each row's leaf, for tree methods that do not keep track of it while they grow a tree."""

from skboost.backend.contract import TrainingData
from skboost.model.check import check_tree
from skboost.model.packed import pack_trees
from skboost.model.predict import Predictor
from skboost.model.rows import check_rows
from skboost.model.tree import Tree
from skboost.runtime.compiling.compile import Array


def find_leaves(tree: Tree, data: TrainingData) -> Array:
    """Send every row down a tree as prediction does, on one thread.

    With this, a method can ignore the rows that `subsample` left out.

    Parameters
    ----------
    tree : Tree
        A `ValueError` names the fault if it is not well formed.
    data : TrainingData
        Dense or sparse, on the host.

    Returns
    -------
    ndarray of int32, shape (n_rows,)
        The `GrownTree.leaves` of the tree.
    """
    check_tree(tree, data.n_categories)
    X = check_rows(data.X, data.n_features)
    predictor = Predictor(pack_trees([tree]), data.n_features)
    return predictor.find_leaves(X, range(1), data.absent_is_missing, 1)[:, 0]
