"""New leaf values for losses whose hessian says nothing about the best step."""

import functools
from typing import Any, NamedTuple, Self

import numpy as np

from skboost.backend import Targets, TreeParams
from skboost.boosting.leaves.base import ConstantLeaves, LeafFitter, RoundRows
from skboost.losses.leaves import doubt_step, settle_step
from skboost.model.tree import LEAF, Tree
from skboost.runtime.compiling.compile import Array, kernel
from skboost.runtime.numerics.quantile import select_quantile
from skboost.runtime.threads.pool import map_ranges

_MIN_ROWS_PER_THREAD = 30_000


class QuantileArrays(NamedTuple):
    """What the kernels that refit a tree's leaves read and write.

    Attributes
    ----------
    levels : ndarray of shape (n_outputs,)
    weights : ndarray of shape (n_targets, n_rows)
    far, row_weight
        From `TargetScales`.
    by_leaf : ndarray of shape (3, n_rows)
        The sampled rows' residuals, weights and margins. A node's lie between two `bounds`.
    steps, ranges
        Each node's new value, and the range that monotone constraints leave to it.
    constraints : ndarray of int8
        Empty if there are none.
    limit : float
        `max_delta_step`, or infinity.
    """

    levels: Array
    weights: Array
    far: Array
    row_weight: float
    by_leaf: Array
    bounds: Array
    steps: Array
    ranges: Array
    constraints: Array
    limit: float

    @classmethod
    def allocate(cls, params: TreeParams, n_nodes: int) -> Self:
        """Make room for a tree of up to `n_nodes`, with no levels and no rows."""
        constraints, empty = params.monotone_constraints, np.empty((0, 0))
        return cls(
            levels=np.empty(0),
            weights=empty,
            far=empty,
            row_weight=1.0,
            by_leaf=empty,
            bounds=np.empty(n_nodes + 2, np.int64),
            steps=np.empty(n_nodes),
            ranges=np.empty((n_nodes, 2)),
            constraints=np.array(() if constraints is None else constraints, np.int8),
            limit=float(params.max_delta_step) or np.inf,
        )


class QuantileLeaves(LeafFitter):
    """Sets each leaf to a weighted quantile of its sampled rows' residuals."""

    is_compiled = True

    def __init__(self, targets: Targets, params: TreeParams) -> None:
        self._y, self._params, self._constants = targets.rows.y, params, ConstantLeaves(params)
        loss, rows = targets.loss, targets.rows
        self._fields: dict[str, Any] = {
            "levels": np.array(list(map(loss.leaf_level, range(loss.n_outputs))), np.float64),
            "weights": np.array([loss.leaf_weights(rows, each) for each in range(loss.n_targets)]),
            "far": loss.target_scales.tabulate(loss.n_outputs),
            "row_weight": float(loss.target_scales.row_weight),
            "by_leaf": np.empty((3, targets.n_rows)),
        }
        self._arrays = self.allocate_quantiles(0)

    def allocate_quantiles(self, n_nodes: int) -> QuantileArrays:
        return QuantileArrays.allocate(self._params, n_nodes)._replace(**self._fields)

    def add_tree(
        self, tree: Tree, leaves: Array, output: int, learning_rate: float, rows: RoundRows
    ) -> Tree:
        self.refit(tree.nodes, leaves, output, rows)
        return self._constants.add_tree(tree, leaves, output, learning_rate, rows)

    def refit(self, nodes: Array, leaves: Array, output: int, rows: RoundRows) -> None:
        """Overwrite the values of `nodes` with one output's quantiles."""
        if (n_nodes := len(nodes)) > len(self._arrays.steps):
            self._arrays = self.allocate_quantiles(2 * n_nodes)
        arrays, margins, pairs = self._arrays, rows.gradient_margins[output], rows.pairs[output]
        group_by_leaf(arrays, n_nodes, leaves, self._y, output, margins, pairs)
        min_nodes = max(_MIN_ROWS_PER_THREAD * n_nodes // len(leaves), 1)
        fill = functools.partial(fill_steps, arrays, output)
        map_ranges(fill, n_nodes, self._params.n_threads, min_nodes)
        take_steps(arrays, nodes)


def set_leaf_values(nodes: Array, values: Array, params: TreeParams) -> None:
    """Give a tree's leaves new values, within `max_delta_step` and the monotone constraints.

    Parameters
    ----------
    nodes : ndarray of dtype NODE
        They are changed in place. An inner node gets the mean of its children.
    values : ndarray of shape (n_nodes,)
    params : TreeParams
    """
    arrays = QuantileArrays.allocate(params, len(nodes))
    arrays.steps[:] = values
    take_steps(arrays, nodes)


@kernel
def take_steps(arrays: QuantileArrays, nodes: Array) -> None:
    """Do `set_leaf_values` with ``arrays.steps``."""
    for index in range(len(nodes)):
        nodes[index].value = min(max(arrays.steps[index], -arrays.limit), arrays.limit)
    _average_children(nodes)
    if len(arrays.constraints):
        arrays.ranges[0, 0], arrays.ranges[0, 1] = -np.inf, np.inf
        _keep_monotone(nodes, arrays.constraints, arrays.ranges)
        _average_children(nodes)


@kernel
def group_by_leaf(
    arrays: QuantileArrays,
    n_nodes: int,
    leaves: Array,
    targets: Array,
    output: int,
    margins: Array,
    pairs: Array,
) -> None:
    """Sort one output's sampled rows into ``arrays.by_leaf``, by counting."""
    y, weights = targets[output % len(targets)], arrays.weights[output % len(targets)]
    bounds = arrays.bounds[: n_nodes + 2]
    out = arrays.by_leaf
    for node in range(len(bounds)):
        bounds[node] = 0
    for row in range(len(leaves)):
        bounds[np.uint64(leaves[row] + 2)] += pairs[2 * row + 1] > 0
    for node in range(1, len(bounds)):
        bounds[node] += bounds[node - 1]
    for row in range(len(leaves)):
        if pairs[2 * row + 1] > 0:
            slot = np.uint64(leaves[row] + 1)
            place = np.uint64(bounds[slot])
            out[0, place], out[1, place] = y[row] - margins[row], weights[row]
            out[2, place] = margins[row]
            bounds[slot] += 1


@kernel
def fill_steps(arrays: QuantileArrays, output: int, first: int, last: int) -> None:
    """Do what `TargetScales.find_steps` does, for a range of the nodes that were grouped."""
    level, far = arrays.levels[output], arrays.far[output]
    for node in range(first, last):
        start, stop = arrays.bounds[node], arrays.bounds[node + 1]
        residuals, weights = arrays.by_leaf[0][start:stop], arrays.by_leaf[1][start:stop]
        margins, weight, outlying_weight = arrays.by_leaf[2][start:stop], 0.0, 0.0
        # The selection reorders the weights, so weigh first.
        for row in range(len(weights) if far[0] < np.inf else 0):
            weight += weights[row]
            outlying_weight += weights[row] * ((margins[row] < far[1]) | (margins[row] > far[2]))
        step = select_quantile(residuals, weights, level) if stop > start else 0.0
        if abs(step) > far[0]:
            near_level = doubt_step(step, level, weight, outlying_weight, arrays.row_weight)
            if near_level > 0:
                bound = select_quantile(residuals, weights, near_level)
                step = settle_step(step, bound, weight, arrays.row_weight)
        arrays.steps[node] = step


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
