"""New leaf values for losses whose hessian says nothing about the best step."""

import numpy as np

from skboost.backend import Targets, TreeParams
from skboost.boosting.leaves.base import ConstantLeaves, LeafFitter, RoundRows
from skboost.model.tree import LEAF, Tree
from skboost.runtime.compiling.compile import Array, kernel
from skboost.runtime.numerics.quantile import select_quantile
from skboost.runtime.threads.pool import map_ranges

_MIN_ROWS_PER_THREAD = 30_000


class QuantileLeaves(LeafFitter):
    """Sets each leaf to a weighted quantile of its sampled rows' residuals."""

    def __init__(self, targets: Targets, params: TreeParams) -> None:
        self._targets, self._params, self._constants = targets, params, ConstantLeaves(params)
        loss = targets.loss
        self._weights = [
            np.array(loss.leaf_weights(targets.rows, target)) for target in range(loss.n_targets)
        ]
        self._residuals_by_leaf, self._weights_by_leaf = np.empty((2, targets.n_rows))

    def add_tree(
        self, tree: Tree, leaves: Array, output: int, learning_rate: float, rows: RoundRows
    ) -> Tree:
        self.refit(tree.nodes, leaves, output, rows)
        return self._constants.add_tree(tree, leaves, output, learning_rate, rows)

    def refit(self, nodes: Array, leaves: Array, output: int, rows: RoundRows) -> None:
        """Overwrite the values of `nodes` with one output's quantiles."""
        target, n_nodes, scales = (
            output % len(self._weights),
            len(nodes),
            self._targets.loss.target_scales,
        )
        y, margins, pairs = (
            self._targets.rows.y[target],
            rows.gradient_margins[output],
            rows.pairs[output],
        )
        bounds = np.zeros(n_nodes + 2, np.int64)
        residuals, weights = self._residuals_by_leaf, self._weights_by_leaf
        _group_by_leaf(leaves, y, margins, pairs, self._weights[target], bounds, residuals, weights)

        def select(level: float | Array) -> Array:
            levels, values = np.full(n_nodes, level), np.zeros(n_nodes)
            map_ranges(
                lambda start, stop: _fill_quantiles(
                    residuals, weights, bounds[start:], levels[start:], values[start:stop]
                ),
                n_nodes,
                self._params.n_threads,
                max(_MIN_ROWS_PER_THREAD * n_nodes // len(leaves), 1),
            )
            return values

        def weigh() -> Array:
            sampled = self._weights[target] * (pairs[1::2] > 0)
            return scales.weigh_leaves(output, leaves, sampled, margins, n_nodes)

        values = scales.find_steps(output, self._targets.loss.leaf_level(output), select, weigh)
        set_leaf_values(nodes, values, self._params)


def set_leaf_values(nodes: Array, values: Array, params: TreeParams) -> None:
    """Give a tree's leaves new values, within `max_delta_step` and the monotone constraints.

    Parameters
    ----------
    nodes : ndarray of dtype NODE
        They are changed in place. An inner node gets the mean of its children.
    values : ndarray of shape (n_nodes,)
    params : TreeParams
    """
    limit = params.max_delta_step
    nodes["value"] = np.clip(values, -limit, limit) if limit > 0 else values
    _average_children(nodes)
    if params.monotone_constraints is not None:
        ranges = np.tile([-np.inf, np.inf], (len(nodes), 1))
        _keep_monotone(nodes, params.monotone_constraints, ranges)
        _average_children(nodes)


@kernel
def _group_by_leaf(
    leaves: Array,
    y: Array,
    margins: Array,
    pairs: Array,
    weights: Array,
    bounds: Array,
    residuals_out: Array,
    weights_out: Array,
) -> None:
    """Sort the sampled rows by counting, so that a node's lie at bounds[node]:bounds[node + 1]."""
    for row in range(len(leaves)):
        bounds[np.uint64(leaves[row] + 2)] += pairs[2 * row + 1] > 0
    for node in range(1, len(bounds)):
        bounds[node] += bounds[node - 1]
    for row in range(len(leaves)):
        if pairs[2 * row + 1] > 0:
            slot = np.uint64(leaves[row] + 1)
            place = np.uint64(bounds[slot])
            residuals_out[place], weights_out[place] = y[row] - margins[row], weights[row]
            bounds[slot] += 1


@kernel
def _fill_quantiles(
    residuals: Array, weights: Array, bounds: Array, levels: Array, out: Array
) -> None:
    for node in range(len(out)):
        start, stop = bounds[node], bounds[node + 1]
        if stop > start and levels[node] > 0:
            out[node] = select_quantile(residuals[start:stop], weights[start:stop], levels[node])


@kernel
def _average_children(nodes: Array) -> None:
    for index in range(len(nodes) - 1, -1, -1):
        node = nodes[index]
        if node.left != LEAF:
            left, right = nodes[node.left], nodes[node.right]
            cover = left.cover + right.cover
            share = right.cover / cover if cover > 0 else 0.5
            node.value = left.value + share * (right.value - left.value)


@kernel
def _keep_monotone(nodes: Array, constraints: Array, ranges: Array) -> None:
    """Clip each value to a range, which a constrained split divides between its children."""
    for index in range(len(nodes)):
        node, lower, upper = nodes[index], ranges[index, 0], ranges[index, 1]
        node.value = min(max(node.value, lower), upper)
        if node.left == LEAF:
            continue
        for child in (node.left, node.right):
            ranges[child, 0], ranges[child, 1] = lower, upper
        direction = constraints[node.feature]
        if direction != 0:
            low, high = (node.left, node.right) if direction > 0 else (node.right, node.left)
            gap = nodes[high].value - nodes[low].value
            # Children in the wrong order meet at their parent's value.
            border = nodes[low].value + gap / 2 if gap >= 0 else node.value
            ranges[low, 1] = ranges[high, 0] = min(max(border, lower), upper)
