"""One tree for all outputs.

The tree method sees a single gradient: the sum of the outputs' with random signs, new each round.
Its square is, on average, the sum of theirs, so its gains estimate those of all outputs together.
The leaves are then fitted to each output's own gradients.
"""

import dataclasses
from typing import Any

import numpy as np

from skboost.backend import Gradients, GrownTree, TreeParams, leaf_values
from skboost.boosting.margins import HostMargins, require_leaves
from skboost.model.tree import LEAF, Tree
from skboost.runtime.compile import Array, kernel
from skboost.runtime.random import derive_key, uniform
from skboost.runtime.threads import map_ranges

_MIN_CELLS_PER_THREAD = 200_000
# Beyond any row, whose draws come from the same key.
_SIGNS_DRAW = 2**62


class VectorMargins(HostMargins):
    """Gives one gradient for all outputs, and turns its tree into a tree of vectors.

    The parameters are those of `HostMargins`. Grids and largest pairs have one more entry than
    there are outputs, for that gradient.
    """

    _n_sketches = 1

    def write_gradients(
        self, grids: list[float], summary: Any, subsample: float, key: int
    ) -> tuple[list[Gradients], Array]:
        gradients, largest = super().write_gradients(grids, summary, subsample, key)
        return gradients[-1:], largest

    def _write_sketch(self, key: int, start: int, stop: int) -> None:
        _sketch(self._pairs, key, start, stop)

    def sum_by_leaf(self, leaves: Array, n_nodes: int) -> Array:
        """Return the exact sums of the pairs in each leaf, of shape (n_outputs, n_nodes, 2)."""
        leaves = self._check_leaves(leaves, n_nodes, in_range=True)
        sums = np.zeros((len(self._margins), n_nodes, 2))
        self._map_outputs(_sum_pairs, leaves, self._pairs, sums)
        return sums

    def add_tree(self, output: int, grown: GrownTree, learning_rate: float) -> Tree:
        tree, n_nodes = grown.tree, len(grown.tree.nodes)
        leaves = self._check_leaves(grown.leaves, n_nodes, in_range=True)
        if self._refitter is not None:
            outputs = range(len(self._margins))
            values = [self._refit(each, tree.copy().nodes, leaves)["value"] for each in outputs]
            tree = with_vectors(tree, np.array(values))
        elif tree.vectors is None:
            tree = fit_vectors(tree, self.sum_by_leaf(leaves, n_nodes), self._params)
        assert tree.vectors is not None
        vectors = tree.vectors * learning_rate
        require_leaves(vectors.shape == (n_nodes, len(self._margins)))
        self._map_outputs(_add_vectors, leaves, np.ascontiguousarray(vectors.T), self._margins)
        return dataclasses.replace(tree, vectors=vectors)

    def _map_outputs(self, step: Any, leaves: Array, source: Array, out: Array) -> None:
        map_ranges(
            lambda start, stop: step(leaves, source[start:stop], out[start:stop]),
            len(out),
            self._params.n_threads,
            _MIN_CELLS_PER_THREAD // max(len(leaves), 1),
        )


def fit_vectors(tree: Tree, sums: Array, params: TreeParams) -> Tree:
    """Return a tree whose nodes hold each output's Newton step.

    Parameters
    ----------
    tree : Tree
    sums : ndarray of shape (n_outputs, n_nodes, 2)
        As from `VectorMargins.sum_by_leaf`, for all the rows. It is overwritten.
    params : TreeParams
    """
    tree = tree.copy()
    _sum_children(tree.nodes, sums)
    return with_vectors(tree, leaf_values(params, sums))


def with_vectors(tree: Tree, values: Array) -> Tree:
    """Return a tree that predicts `values`, of shape (n_outputs, n_nodes), in place of its own."""
    tree = dataclasses.replace(tree.copy(), vectors=np.ascontiguousarray(values.T))
    tree.nodes["value"] = 0.0
    return tree


@kernel
def _sketch(pairs: Array, key: int, start: int, stop: int) -> None:
    """Write, after the outputs' pairs, a signed sum of their gradients and their mean hessian."""
    n_outputs, out = len(pairs) - 1, pairs[-1][2 * start : 2 * stop]
    for cell in range(len(out)):
        out[cell] = 0.0
    key, first_sign, are_equal = derive_key(key, _SIGNS_DRAW), 0.0, True
    for output in range(n_outputs):
        sign = 1.0 if uniform(key, output) < 0.5 else -1.0
        first_sign = sign if output == 0 else first_sign
        are_equal &= sign == first_sign
        # Under softmax the gradients of all classes cancel. Two outputs need both choices.
        if are_equal and 2 <= output == n_outputs - 1:
            sign = -sign
        own, share = pairs[output][2 * start : 2 * stop], 1.0 / n_outputs
        for row in range(stop - start):
            out[2 * row] += sign * own[2 * row]
            out[2 * row + 1] += share * own[2 * row + 1]


@kernel
def _sum_pairs(leaves: Array, pairs: Array, sums: Array) -> None:
    for output in range(len(sums)):
        own, out = pairs[output], sums[output]
        for row in range(len(leaves)):
            leaf = np.uint32(leaves[row])
            out[leaf, 0] += own[2 * row]
            out[leaf, 1] += own[2 * row + 1]


@kernel
def _sum_children(nodes: Array, sums: Array) -> None:
    for out in sums:
        for index in range(len(nodes) - 1, -1, -1):
            node = nodes[index]
            if node.left != LEAF:
                out[index, 0] = out[node.left, 0] + out[node.right, 0]
                out[index, 1] = out[node.left, 1] + out[node.right, 1]


@kernel
def _add_vectors(leaves: Array, values: Array, margins: Array) -> None:
    for output in range(len(margins)):
        own, out = values[output], margins[output]
        for row in range(len(leaves)):
            out[row] += own[np.uint32(leaves[row])]
