"""Prediction by walking from the root: right for any tree, and the fastest way for a few rows.

A step down a tree waits for two loads and its direction cannot be predicted. So a few hundred
(row, tree) pairs, called lanes, each take one step in turn, without a branch. A lane that has
reached its leaf stays there.
"""

import numpy as np
from numba import uint32, uint64

from skboost.model.packed import PackedTrees
from skboost.model.tree import LEAF
from skboost.runtime.compiling.compile import Array, Record, inline_kernel, kernel

N_LANES = 256

# A fork is a node in 16 bytes. Predicting one row mostly waits for memory, so small is fast.
_FORK = np.dtype(
    [
        # A threshold, a leaf's value, or where a set of categories starts among the words.
        ("number", np.float64),
        ("test", np.uint32),  # The feature, above the flags.
        ("left", np.uint32),  # The right child comes next. A leaf points to itself.
    ],
    align=True,
)
_IS_SPLIT, _MISSING_GO_RIGHT, _IS_CATEGORICAL = 1, 2, 4
_N_FLAGS = 3

# The rows of the headers, which have a column for each tree.
_ROOT, _DEPTH, _OUTPUT = range(3)


class Walker:
    """Predicts with checked trees whose leaves hold one number each."""

    def __init__(self, trees: PackedTrees, outputs: Array) -> None:
        n_nodes, n_words = len(trees.nodes), trees.nodes["category_words"]
        forks, n_sets = np.empty(n_nodes, _FORK), np.count_nonzero(n_words)
        # Each set of categories is stored as its number of words, and then the words.
        words = np.empty(n_words.sum() + n_sets if n_sets else 0, np.uint64)
        headers = np.empty((3, len(outputs)), np.int64)
        headers[_OUTPUT] = outputs
        self._tables, self._origins = (forks, words, headers), np.empty(n_nodes, np.int32)
        _write_forks(trees, *self._tables, self._origins)

    def add_margins(self, trees: range, X: Array, margins: Array) -> None:
        """Add some trees' leaf values to each row's margins, in tree order."""
        _add_values(*self._tables, trees.start, trees.stop, X, make_lanes(), margins)

    def find_leaves(self, trees: range, X: Array, leaves: Array) -> None:
        """Write the position of each row's leaf in ``trees[i]`` to column i of `leaves`."""
        _write_leaves(*self._tables, self._origins, trees.start, X, make_lanes(), leaves)


def make_lanes() -> Array:
    """Allocate each lane's state: the fork that it has reached, and its row."""
    return np.empty((2, N_LANES), np.uint64)


@kernel
def _write_forks(
    trees: PackedTrees, forks: Array, words: Array, headers: Array, origins: Array
) -> None:
    """Lay each tree out level by level, and note which of its nodes each fork came from."""
    n_words = 0
    for tree in range(len(trees.node_starts) - 1):
        root = trees.node_starts[tree]
        origins[root], end, level_end, depth = 0, root + 1, root + 1, 0
        for position in range(root, trees.node_starts[tree + 1]):
            if position == level_end:
                level_end, depth = end, depth + 1
            node, fork = trees.nodes[root + origins[position]], forks[position]
            if node.feature == LEAF:
                fork.number, fork.test, fork.left = node.value, 0, position
                continue
            flags = _IS_SPLIT + _MISSING_GO_RIGHT * (1 - node.missing_go_to_left)
            fork.number, fork.test, fork.left = (
                node.threshold,
                node.feature << _N_FLAGS | flags,
                end,
            )
            origins[end], origins[end + 1], end = node.left, node.right, end + 2
            if node.category_words > 0:
                fork.number, fork.test = n_words, fork.test | _IS_CATEGORICAL
                first = trees.category_starts[tree] + node.category_start
                words[n_words] = node.category_words
                for word in range(node.category_words):
                    words[n_words + 1 + word] = trees.category_bits[first + word]
                n_words += 1 + node.category_words
        headers[_ROOT, tree], headers[_DEPTH, tree] = root, depth


@kernel
def _add_values(
    forks: Array,
    words: Array,
    headers: Array,
    first: int,
    last: int,
    X: Array,
    lanes: Array,
    margins: Array,
) -> None:
    for start in range(0, len(X), N_LANES):
        n_rows = min(N_LANES, len(X) - start)
        step = N_LANES // n_rows
        for tree in range(first, last, step):
            n_trees = min(step, last - tree)
            descend(forks, words, headers, tree, n_trees, X, start, n_rows, lanes)
            for slot in range(n_trees):
                output = uint64(headers[_OUTPUT, uint64(tree + slot)])
                for row in range(n_rows):
                    leaf = forks[lanes[0, uint64(slot * n_rows + row)]]
                    margins[uint64(start + row), output] += leaf.number


@kernel
def _write_leaves(
    forks: Array,
    words: Array,
    headers: Array,
    origins: Array,
    first: int,
    X: Array,
    lanes: Array,
    leaves: Array,
) -> None:
    for start in range(0, len(X), N_LANES):
        n_rows = min(N_LANES, len(X) - start)
        for column in range(leaves.shape[1]):
            descend(forks, words, headers, first + column, 1, X, start, n_rows, lanes)
            for row in range(n_rows):
                leaves[start + row, column] = origins[lanes[0, row]]


@kernel
def descend(
    forks: Array,
    words: Array,
    headers: Array,
    first: int,
    n_trees: int,
    X: Array,
    start: int,
    n_rows: int,
    lanes: Array,
) -> None:
    """Leave in ``lanes[0]`` the leaf of each pair of a tree and a row, tree by tree."""
    at, rows, depth = lanes[0], lanes[1], 0
    for tree in range(first, first + n_trees):
        depth = max(depth, headers[_DEPTH, tree])
        for row in range(n_rows):
            lane = uint64((tree - first) * n_rows + row)
            at[lane], rows[lane] = headers[_ROOT, tree], start + row
    for _ in range(depth):
        tests = uint32(0)
        for lane in range(n_trees * n_rows):
            fork = forks[at[lane]]
            test = fork.test
            x = np.float64(X[rows[lane], uint64(test >> _N_FLAGS)])
            right = _is_outside(fork, words, x) if test & _IS_CATEGORICAL else x > fork.number
            right |= (x != x) & (test & _MISSING_GO_RIGHT != 0)
            at[lane] = fork.left + (right & test & _IS_SPLIT)
            tests |= test
        if tests == 0:
            break


@inline_kernel
def _is_outside(fork: Record, words: Array, x: float) -> bool:
    """Say whether a number, NaN aside, is not among the categories that go left."""
    start = uint64(np.int64(fork.number))
    if not 0 <= x < 64.0 * np.int64(words[start]):
        return x == x
    code = uint64(np.int64(x))
    return words[start + uint64(1) + (code >> uint64(6))] >> (code & uint64(63)) & uint64(1) == 0
