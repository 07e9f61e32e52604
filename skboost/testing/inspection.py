"""Reading a tree by the documented meaning of its nodes, in plain NumPy."""

from collections.abc import Iterator

import numpy as np

from skboost.backend import LEAF, Array, Tree

_FIELDS = ("feature", "threshold", "missing_go_to_left", "left", "right", "cover", "value", "gain")


def rows_by_node(tree: Tree, X: Array) -> Iterator[tuple[int, Array]]:
    """Yield each node's position and the rows that prediction sends through it."""
    waiting = {0: np.arange(len(X))}
    for position, node in enumerate(tree.nodes):
        rows = waiting.pop(position)
        yield position, rows
        if node["feature"] != LEAF:
            # Against a Python float, NumPy would round the threshold to a float32 column's type.
            x = X[rows, node["feature"]].astype(np.float64)
            if node["category_words"]:
                left = np.isin(x, tree.left_categories(position))
            else:
                left = x <= node["threshold"]
            left[np.isnan(x)] = node["missing_go_to_left"]
            waiting[node["left"]], waiting[node["right"]] = rows[left], rows[~left]


def predict(tree: Tree, X: Array) -> Array:
    """Return the value of each row's leaf."""
    values = np.empty(len(X))
    for position, rows in rows_by_node(tree, X):
        values[rows] = tree.nodes["value"][position]
    return values


def splits_of(tree: Tree) -> Array:
    """Return the positions of the nodes that have children."""
    return np.flatnonzero(tree.nodes["feature"] != LEAF)


def depths_of(tree: Tree) -> Array:
    """Return each node's distance from the root."""
    nodes, depths = tree.nodes, np.zeros(len(tree.nodes), np.int64)
    for parent in splits_of(tree):
        depths[[nodes["left"][parent], nodes["right"][parent]]] = depths[parent] + 1
    return depths


def features_on_paths(tree: Tree, n_features: int) -> Array:
    """Mark, for each node, the features that its ancestors test."""
    nodes, used = tree.nodes, np.zeros((len(tree.nodes), n_features), np.bool_)
    for parent in splits_of(tree):
        children = [nodes["left"][parent], nodes["right"][parent]]
        used[children] = used[parent]
        used[children, nodes["feature"][parent]] = True
    return used


def describe_difference(first: Tree, second: Tree) -> str | None:
    """Say where two trees first differ, or return None if they have the same bits."""
    if len(first.nodes) != len(second.nodes):
        return f"one has {len(first.nodes)} nodes and the other {len(second.nodes)}"
    for name in _FIELDS:
        for node in np.flatnonzero(first.nodes[name] != second.nodes[name]).tolist():
            one, other = first.nodes[name][node], second.nodes[name][node]
            return f"node {node} has {name} {one} in one and {other} in the other"
    has_categories = first.nodes["category_words"] | second.nodes["category_words"]
    for node in np.flatnonzero(has_categories).tolist():
        if not np.array_equal(first.left_categories(node), second.left_categories(node)):
            return f"node {node} sends different categories left"
    return None
