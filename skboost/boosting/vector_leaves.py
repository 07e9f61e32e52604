"""One tree for all outputs.

The tree method sees a single gradient: the sum of the outputs' with random signs, new each round.
Its square is, on average, the sum of theirs, so its gains estimate those of all outputs together.
The leaves are then fitted to each output's own gradients.
"""

import dataclasses
from typing import Any

import numpy as np

from skboost.backend import Gradients, GrownTree, TreeParams, leaf_values
from skboost.backend.vectors import add_vectors, sum_children, sum_pairs, write_sketch
from skboost.boosting.margins import HostMargins, require_leaves
from skboost.model.tree import Tree
from skboost.runtime.compiling.compile import Array
from skboost.runtime.threads.pool import map_ranges

_MIN_CELLS_PER_THREAD = 200_000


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
        write_sketch(self._pairs, key, start, stop)

    def sum_by_leaf(self, leaves: Array, n_nodes: int) -> Array:
        """Return the exact sums of the pairs in each leaf, of shape (n_outputs, n_nodes, 2)."""
        leaves = self._check_leaves(leaves, n_nodes, in_range=True)
        sums = np.zeros((len(self._margins), n_nodes, 2))
        self._map_outputs(sum_pairs, leaves, self._pairs, sums)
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
        self._map_outputs(add_vectors, leaves, np.ascontiguousarray(vectors.T), self._margins)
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
    sum_children(tree.nodes, sums)
    return with_vectors(tree, leaf_values(params, sums))


def with_vectors(tree: Tree, values: Array) -> Tree:
    """Return a tree that predicts `values`, of shape (n_outputs, n_nodes), in place of its own."""
    tree = dataclasses.replace(tree.copy(), vectors=np.ascontiguousarray(values.T))
    tree.nodes["value"] = 0.0
    return tree
