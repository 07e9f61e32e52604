"""Prediction by walking from the root: right for any tree, and the fastest way for a few rows.

A step down a tree waits for two loads and its direction cannot be predicted. So a few hundred
(row, tree) pairs, called lanes, each take one step in turn, without a branch.
"""

import numpy as np
from numba import uint64

from skboost.model.packed import PackedTrees
from skboost.model.tree import LEAF, goes_left
from skboost.runtime.compile import Array, kernel

N_LANES = 256

# The rows of the lanes' scratch array. `_MOVING` lists the lanes that are not yet in a leaf.
_ROW, _TREE, _NODE, _MOVING, _GOES_LEFT = range(5)


def make_lanes() -> Array:
    """Allocate the scratch space of one thread's walk."""
    return np.empty((5, N_LANES), np.uint64)


@kernel
def walk_margins(
    trees: PackedTrees, first: int, last: int, X: Array, lanes: Array, margins: Array
) -> None:
    """Add the leaf values of trees `first` to `last` to each row's margins, in tree order."""
    for start in range(0, len(X), N_LANES):
        n_rows = min(N_LANES, len(X) - start)
        step = N_LANES // n_rows
        output = first % margins.shape[1]
        for tree in range(first, last, step):
            n_trees = min(step, last - tree)
            _descend(trees, tree, n_trees, X, start, n_rows, lanes)
            for offset in range(0, n_trees * n_rows, n_rows):
                for row in range(n_rows):
                    leaf = trees.nodes[lanes[_NODE, uint64(offset + row)]]
                    margins[uint64(start + row), uint64(output)] += leaf.value
                output = output + 1 if output + 1 < margins.shape[1] else 0


@kernel
def walk_leaves(trees: PackedTrees, first: int, X: Array, lanes: Array, leaves: Array) -> None:
    """Write the position of each row's leaf in tree ``first + i`` to column i of `leaves`."""
    for start in range(0, len(X), N_LANES):
        n_rows = min(N_LANES, len(X) - start)
        for column in range(leaves.shape[1]):
            _descend(trees, first + column, 1, X, start, n_rows, lanes)
            root = uint64(trees.node_starts[first + column])
            for row in range(n_rows):
                leaves[start + row, column] = lanes[_NODE, row] - root


@kernel
def _descend(
    trees: PackedTrees, first: int, n_trees: int, X: Array, start: int, n_rows: int, lanes: Array
) -> None:
    """Leave in ``lanes[_NODE]`` the leaf of each pair of a tree and a row, tree by tree."""
    nodes = trees.nodes
    n_moving = 0
    for tree in range(first, first + n_trees):
        root = trees.node_starts[tree]
        for row in range(n_rows):
            lane = uint64((tree - first) * n_rows + row)
            lanes[_ROW, lane], lanes[_TREE, lane], lanes[_NODE, lane] = start + row, tree, root
            lanes[_MOVING, uint64(n_moving)] = lane
            n_moving += nodes[uint64(root)].feature != LEAF
    while n_moving > 0:
        # Testing and moving have a loop each: in one, LLVM would branch on the test's result.
        for position in range(n_moving):
            lane = lanes[_MOVING, position]
            node = nodes[lanes[_NODE, lane]]
            x = X[lanes[_ROW, lane], uint64(node.feature)]
            if node.category_words == 0:
                left = (x <= node.threshold) | ((x != x) & (node.missing_go_to_left != 0))
            else:
                first_word = trees.category_starts[lanes[_TREE, lane]]
                left = goes_left(node, trees.category_bits[first_word:], x)
            lanes[_GOES_LEFT, position] = left
        n_waiting, n_moving = n_moving, 0
        for position in range(n_waiting):
            lane = lanes[_MOVING, position]
            node, root = nodes[lanes[_NODE, lane]], trees.node_starts[lanes[_TREE, lane]]
            turn = (node.left - node.right) * np.int64(lanes[_GOES_LEFT, position])
            lanes[_NODE, lane] = child = uint64(root + node.right + turn)
            lanes[_MOVING, uint64(n_moving)] = lane
            n_moving += nodes[child].feature != LEAF
