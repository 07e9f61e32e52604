"""Exact path-dependent TreeSHAP, by quadrature.

Take a leaf and a feature that its path tests. Let a be 1 if the row passes all those tests and
0 if not, and let b be the share of the cover that passes them. With the factor
``f(t) = t * a + (1 - t) * b`` for each such feature, the leaf gives that feature

    value * integral from 0 to 1 of (a - b) / f(t) * (product of all the factors) dt.

The integrand is a polynomial, so Gauss-Legendre quadrature with a point for every two features is
exact. At one point, a pass down the tree makes the products and a pass up adds them by subtree.
Every product lies between 0 and 1, so deep trees lose no accuracy, as they do when a polynomial's
coefficients are kept. The inner loops run over rows, and vectorise.
"""

from typing import NamedTuple

import numpy as np
from numba import uint64
from scipy.special import roots_sh_legendre

from skboost.model.packed import PackedTrees
from skboost.model.tree import LEAF, goes_left
from skboost.runtime.compile import Array, inline_kernel, kernel

_MAX_BLOCK_ROWS = 128
# A block's products stay in the second-level cache.
_BLOCK_BYTES = 2**19

# The path from the root to a node. Positions count from the root of the tree.
_PATH = np.dtype(
    [
        ("share", np.float64),  # The node's share of its parent's cover.
        ("feature_share", np.float64),  # b, for the feature that its parent tests.
        ("reach", np.float64),  # Its share of the root's cover.
        ("parent", np.uint32),
        # The lowest node on the path that a test of its own feature led to; else the root.
        ("earlier", np.uint32),
        ("n_features", np.int64),  # How many distinct features the path tests.
    ],
    align=True,
)


class _Rules(NamedTuple):
    """Quadrature rules, end to end: a tree uses `n_points[tree]` points from `starts[tree]` on."""

    points: Array
    weights: Array
    starts: Array
    n_points: Array


class _Scratch(NamedTuple):
    """Arrays of shape (n_nodes, n_rows), for one tree at a time."""

    passes: Array  # a, for the feature that the node's parent tests.
    products: Array


class Explainer:
    """Computes the SHAP values of checked trees."""

    def __init__(self, trees: PackedTrees) -> None:
        self._trees = trees
        self._paths = np.zeros(len(trees.nodes), _PATH)
        self._largest_tree = int(np.diff(trees.node_starts).max(initial=1))
        self.expected_values = np.zeros(len(trees.node_starts) - 1)
        n_features = np.zeros(len(self.expected_values), np.int64)
        _trace_paths(trees, self._paths, self.expected_values, n_features)
        self._rules = _make_rules((n_features + 1) // 2)

    @property
    def block_rows(self) -> int:
        """How many rows `explain` should be given at once."""
        return min(max(_BLOCK_BYTES // (8 * self._largest_tree), 8), _MAX_BLOCK_ROWS)

    def count_visits(self, trees: range) -> int:
        """Count the visits to nodes that explaining one row takes."""
        visits = np.diff(self._trees.node_starts) * self._rules.n_points
        return int(visits[trees.start : trees.stop].sum())

    def explain(self, trees: range, columns: Array) -> Array:
        """Add up some trees' SHAP values. They and `columns` have a row for each feature."""
        columns = np.array(columns, np.float64, order="C")
        shape = (self._largest_tree, columns.shape[1])
        scratch = _Scratch(np.empty(shape, np.bool_), np.empty(shape))
        values, indices = np.zeros(columns.shape), np.arange(trees.start, trees.stop, trees.step)
        _add_values(self._trees, self._paths, self._rules, indices, columns, scratch, values)
        return values


def _make_rules(n_points: Array) -> _Rules:
    sizes, rule_of_tree = np.unique(n_points, return_inverse=True)
    rules = [roots_sh_legendre(size) for size in sizes if size]
    points, weights = np.hstack([np.empty((2, 0)), *rules])
    return _Rules(points, weights, (np.cumsum(sizes) - sizes)[rule_of_tree], n_points)


@kernel
def _trace_paths(
    trees: PackedTrees, all_paths: Array, expected_values: Array, n_features: Array
) -> None:
    for tree in range(len(expected_values)):
        start, stop = trees.node_starts[tree], trees.node_starts[tree + 1]
        nodes, paths = trees.nodes[start:stop], all_paths[start:stop]
        paths[0].feature_share = paths[0].reach = 1.0
        for index in range(len(nodes)):
            node, path = nodes[index], paths[index]
            if node.feature == LEAF:
                expected_values[tree] += path.reach * node.value
                n_features[tree] = max(n_features[tree], path.n_features)
                continue
            earlier = index
            while earlier > 0 and nodes[paths[earlier].parent].feature != node.feature:
                earlier = paths[earlier].parent
            path.earlier = earlier
            # Halves, because the sum of two finite covers can overflow.
            mean_cover = nodes[node.left].cover / 2 + nodes[node.right].cover / 2
            for child in (node.left, node.right):
                share = nodes[child].cover / 2 / mean_cover if mean_cover > 0 else 0.5
                below = paths[child]
                below.parent, below.share, below.reach = index, share, share * path.reach
                below.feature_share = share * paths[earlier].feature_share
                below.n_features = path.n_features + (earlier == 0)


@kernel
def _add_values(
    trees: PackedTrees,
    all_paths: Array,
    rules: _Rules,
    indices: Array,
    columns: Array,
    scratch: _Scratch,
    values: Array,
) -> None:
    for tree in indices:
        start, stop = trees.node_starts[tree], trees.node_starts[tree + 1]
        nodes, paths = trees.nodes[start:stop], all_paths[start:stop]
        category_bits = trees.category_bits[trees.category_starts[tree] :]
        _test_rows(nodes, category_bits, paths, columns, scratch.passes)
        for point in range(rules.starts[tree], rules.starts[tree] + rules.n_points[tree]):
            _multiply_down(nodes, paths, rules.points[point], rules.weights[point], scratch)
            _add_up(nodes, paths, rules.points[point], scratch, values)


@kernel
def _test_rows(
    nodes: Array, category_bits: Array, paths: Array, columns: Array, passes: Array
) -> None:
    for row in range(passes.shape[1]):
        passes[0, row] = True
    for index in range(len(nodes)):
        node = nodes[index]
        if node.feature == LEAF:
            continue
        column, passed = columns[node.feature], passes[paths[index].earlier]
        left, right = passes[node.left], passes[node.right]
        if node.category_words == 0:
            threshold, missing_left = node.threshold, node.missing_go_to_left != 0
            for row in range(len(column)):
                x = column[row]
                left[row] = (x <= threshold) | ((x != x) & missing_left)
        else:
            for row in range(len(column)):
                left[row] = goes_left(node, category_bits, column[row])
        for row in range(len(column)):
            left[row], right[row] = passed[row] & left[row], passed[row] & (not left[row])


@kernel
def _multiply_down(nodes: Array, paths: Array, t: float, weight: float, scratch: _Scratch) -> None:
    """Give each node the product of its path's factors; a leaf's includes its value."""
    passes, products = scratch
    for row in range(products.shape[1]):
        products[0, row] = weight
    for index in range(1, len(nodes)):
        path = paths[index]
        parent, earlier = uint64(path.parent), uint64(paths[path.parent].earlier)
        value = nodes[index].value if nodes[index].feature == LEAF else 1.0
        # This test's factor takes the place of the earlier one on the same feature.
        scale = value / _factor(paths[earlier].feature_share, t)
        if_passes = _factor(path.feature_share, t) * scale
        if_fails = (1 - t) * path.feature_share * scale
        if_failed_earlier = path.share * value
        for row in range(products.shape[1]):
            ratio = if_fails if passes[earlier, row] else if_failed_earlier
            ratio = if_passes if passes[index, row] else ratio
            products[index, row] = products[parent, row] * ratio


@kernel
def _add_up(nodes: Array, paths: Array, t: float, scratch: _Scratch, values: Array) -> None:
    """Replace each product by the sum of those of the leaves below, and credit the features."""
    passes, sums = scratch
    for from_end in range(len(nodes)):
        index = uint64(len(nodes) - 1 - from_end)
        node = nodes[index]
        if node.feature == LEAF:
            continue
        feature, left, right = uint64(node.feature), uint64(node.left), uint64(node.right)
        earlier = uint64(paths[index].earlier)
        # The earlier test credits these leaves too, so only the change in (a - b) / f counts.
        before = _credit(paths[earlier].feature_share, t)
        if_left = _credit(paths[left].feature_share, t) - before
        if_right = _credit(paths[right].feature_share, t) - before
        if_fails = -1 / (1 - t) - before
        for row in range(sums.shape[1]):
            left_sum, right_sum = sums[left, row], sums[right, row]
            credit = left_sum * (if_left if passes[left, row] else if_fails)
            credit += right_sum * (if_right if passes[right, row] else if_fails)
            values[feature, row] += credit if passes[earlier, row] else 0.0
            sums[index, row] = left_sum + right_sum


@inline_kernel
def _factor(share: float, t: float) -> float:
    """Return f(t) for a row that passes."""
    return t + (1 - t) * share


@inline_kernel
def _credit(share: float, t: float) -> float:
    """Return (a - b) / f(t) for a row that passes."""
    return (1 - share) / _factor(share, t)
