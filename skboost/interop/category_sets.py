"""Category splits for formats that list some categories and send all others the other way."""

import numpy as np

from skboost.model.schema import Schema
from skboost.model.tree import Tree
from skboost.model.tree_edits import mark_left_categories
from skboost.runtime.compiling.compile import Array


def divide_categories(tree: Tree, node: int, schema: Schema) -> tuple[Array, Array]:
    """Return the codes that a node sends left, and those that it sends right."""
    n_categories = schema.n_categories[tree.nodes[node]["feature"]]
    is_left = mark_left_categories(tree, node, n_categories)[:-1]
    return np.flatnonzero(is_left), np.flatnonzero(~is_left)


def list_categories(tree: Tree, node: int, schema: Schema) -> tuple[Array, bool]:
    """Return the codes that go the other way than unseen categories, and whether they go left."""
    left, right = divide_categories(tree, node, schema)
    column = tree.nodes[node]["feature"]
    if schema.kinds[column] == "code":
        unseen_go_left = schema.n_categories[column] - 1 in left
    else:
        unseen_go_left = tree.nodes[node]["missing_go_to_left"]
    return (right, False) if unseen_go_left else (left, True)
