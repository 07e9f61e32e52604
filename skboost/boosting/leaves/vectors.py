"""One tree for all outputs.

The tree method sees a single gradient: the sum of the outputs' with random signs, new each round.
Its square is, on average, the sum of theirs, so its gains estimate those of all outputs together.
The leaves are then fitted to each output's own gradients.
"""

import dataclasses

import numpy as np

from skboost.backend import TreeParams
from skboost.backend.splits.rule import leaf_value
from skboost.backend.toolkit import SplitRule
from skboost.boosting.leaves.base import LeafFitter, RoundRows, move_margins, require_leaves
from skboost.boosting.leaves.quantiles import QuantileArrays, QuantileLeaves
from skboost.model.tree import LEAF, Tree
from skboost.runtime.compiling.compile import Array, kernel
from skboost.runtime.compiling.intrinsics import add_pair
from skboost.runtime.threads.pool import map_ranges

_MIN_CELLS_PER_THREAD = 200_000


class VectorLeaves(LeafFitter):
    """Gives each leaf a value for every output. A tree that already has vectors keeps them.

    Parameters
    ----------
    params : TreeParams
    quantiles : QuantileLeaves, optional
        Fits each output's values, in place of a Newton step.
    """

    has_vectors = is_compiled = True

    def __init__(self, params: TreeParams, quantiles: QuantileLeaves | None = None) -> None:
        self._params, self._quantiles = params, quantiles

    def allocate_quantiles(self, n_nodes: int) -> QuantileArrays | None:
        return None if self._quantiles is None else self._quantiles.allocate_quantiles(n_nodes)

    def add_tree(
        self, tree: Tree, leaves: Array, output: int, learning_rate: float, rows: RoundRows
    ) -> Tree:
        shape = len(tree.nodes), len(rows.margins)
        if self._quantiles is not None:
            values = np.empty(shape[::-1])
            for each in range(len(values)):
                self._quantiles.refit(tree.nodes, leaves, each, rows)
                values[each] = tree.nodes["value"]
            tree = with_vectors(tree, values)
        elif tree.vectors is None:
            tree = fit_vectors(tree, self.sum_by_leaf(leaves, len(tree.nodes), rows), self._params)
        assert tree.vectors is not None
        vectors = tree.vectors * learning_rate
        require_leaves(vectors.shape == shape)
        move_margins(np.ascontiguousarray(vectors.T), leaves, rows.margins, self._params.n_threads)
        return dataclasses.replace(tree, vectors=vectors)

    def sum_by_leaf(self, leaves: Array, n_nodes: int, rows: RoundRows) -> Array:
        """Return the exact sums of the pairs in each leaf, of shape (n_outputs, n_nodes, 2)."""
        sums = np.empty((len(rows.margins), n_nodes, 2))
        map_ranges(
            lambda start, stop: sum_pairs(leaves, n_nodes, rows.pairs[start:], sums[start:stop]),
            len(sums),
            self._params.n_threads,
            _MIN_CELLS_PER_THREAD // max(len(leaves), 1),
        )
        return sums


def fit_vectors(tree: Tree, sums: Array, params: TreeParams) -> Tree:
    """Return a tree whose nodes hold each output's Newton step.

    Parameters
    ----------
    tree : Tree
    sums : ndarray of shape (n_outputs, n_nodes, 2)
        As from `VectorLeaves.sum_by_leaf`, for all the rows. It is overwritten.
    params : TreeParams
    """
    values = np.empty(sums.shape[:2])
    fill_newton_steps(SplitRule.from_params(params), tree.copy().nodes, sums, values)
    return with_vectors(tree, values)


def with_vectors(tree: Tree, values: Array) -> Tree:
    """Return a tree that predicts `values`, of shape (n_outputs, n_nodes), in place of its own."""
    tree = dataclasses.replace(tree.copy(), vectors=np.ascontiguousarray(values.T))
    tree.nodes["value"] = 0.0
    return tree


@kernel
def sum_pairs(leaves: Array, n_nodes: int, pairs: Array, sums: Array) -> None:
    """Sum the rows' pairs by leaf, into the first `n_nodes` of each output's `sums`."""
    for output in range(len(sums)):
        own, out = pairs[output], sums[output]
        for node in range(n_nodes):
            out[node, 0] = out[node, 1] = 0.0
        for row in range(len(leaves)):
            add_pair(out, 2 * leaves[row], own[2 * row], own[2 * row + 1])


@kernel
def fill_newton_steps(rule: SplitRule, nodes: Array, sums: Array, values: Array) -> None:
    """Complete the inner nodes' `sums` from the leaves', and write each output's `values`."""
    bound = rule.max_delta_step if rule.max_delta_step > 0 else np.inf
    for output in range(len(sums)):
        own = sums[output]
        for index in range(len(nodes) - 1, -1, -1):
            node = nodes[index]
            if node.left != LEAF:
                own[index, 0] = own[node.left, 0] + own[node.right, 0]
                own[index, 1] = own[node.left, 1] + own[node.right, 1]
            value = leaf_value(rule, own[index, 0], own[index, 1], -bound, bound)
            values[output, index] = value + 0.0  # Not -0.0, so that equal trees have equal bytes.
