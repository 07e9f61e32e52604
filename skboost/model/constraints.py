"""Whether a model's trees keep constraints that they may not have been grown with."""

import numpy as np

from skboost.model.forest import Forest
from skboost.model.tree import LEAF
from skboost.runtime.compiling.compile import Array, kernel


def find_broken_monotone(forest: Forest, constraints: Array) -> int | None:
    """Return a column in which some split breaks its monotone constraint, or None."""
    for tree in forest.trees:
        column = _find_broken(tree.nodes, constraints, np.empty((len(tree.nodes), 2)))
        if column != LEAF:
            return column
    return None


def obeys_interactions(forest: Forest, groups: Array) -> bool:
    """Say whether the features on every path lie in one of `groups`, or are all the same."""
    return all(
        _obeys(tree.nodes, groups, np.empty(len(tree.nodes), np.int64)) for tree in forest.trees
    )


@kernel
def _find_broken(nodes: Array, constraints: Array, ranges: Array) -> int:
    for index in range(len(nodes) - 1, -1, -1):
        node = nodes[index]
        if node.left == LEAF:
            ranges[index, 0] = ranges[index, 1] = node.value
            continue
        direction = constraints[node.feature]
        low, high = (node.left, node.right) if direction > 0 else (node.right, node.left)
        if direction != 0 and ranges[low, 1] > ranges[high, 0]:
            return node.feature
        ranges[index, 0] = min(ranges[low, 0], ranges[high, 0])
        ranges[index, 1] = max(ranges[low, 1], ranges[high, 1])
    return LEAF


@kernel
def _obeys(nodes: Array, groups: Array, parents: Array) -> bool:
    parents[0] = -1
    for index in range(len(nodes)):
        node = nodes[index]
        if node.left == LEAF:
            continue
        parents[node.left] = parents[node.right] = index
        ancestor = index
        while ancestor >= 0 and nodes[ancestor].feature == node.feature:
            ancestor = parents[ancestor]
        for group in range(len(groups)):
            if ancestor >= 0:
                ancestor = index
                while ancestor >= 0 and groups[group, nodes[ancestor].feature]:
                    ancestor = parents[ancestor]
        if ancestor >= 0:
            return False
    return True
