"""Exact path-dependent TreeSHAP, by quadrature.

Take a leaf and a feature that its path tests. Let a be 1 if the row passes all those tests and
0 if not, and let b be the share of the cover that passes them. With the factor
``f(t) = t * a + (1 - t) * b`` for each such feature, the leaf gives that feature

    value * integral from 0 to 1 of (a - b) / f(t) * (product of all the factors) dt.

The integrand is a polynomial, so Gauss-Legendre quadrature with a point for every two features is
exact. At one point, a pass down the tree makes the products and a pass up adds them by subtree.
Every product lies between 0 and 1, so deep trees lose no accuracy, as they do when a polynomial's
coefficients are kept. The inner loops run over rows, and vectorise.

The interaction of two features is the same integral with (a - b) / f(t) for each of them, halved.
"""

from typing import NamedTuple

import numpy as np
from numba import uint64
from scipy.special import roots_sh_legendre

from skboost.model.packed import PackedTrees, count_outputs, join_values
from skboost.model.tree import LEAF, goes_left
from skboost.runtime.compiling.compile import Array, inline_kernel, kernel

_MAX_BLOCK_ROWS = 128
# A block's products stay in the second-level cache.
_BLOCK_BYTES = 2**19
_PAIRS_BYTES = 2**24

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
    """Computes the SHAP values of checked trees without linear leaves."""

    def __init__(self, trees: PackedTrees, outputs: Array) -> None:
        self._trees, self._outputs, self._widths = trees, outputs, count_outputs(trees)
        self._paths = np.zeros(len(trees.nodes), _PATH)
        self._largest_tree = int(np.diff(trees.node_starts).max(initial=1))
        n_features = np.zeros(len(outputs), np.int64)
        _trace_paths(trees, self._paths, n_features)
        self._rules = _make_rules((n_features + 1) // 2)
        self._values, self._value_starts = join_values(trees)

    def count_visits(self, trees: range) -> int:
        """Count the visits to nodes that explaining one row takes."""
        visits = np.diff(self._value_starts) * self._rules.n_points
        return int(visits[trees.start : trees.stop].sum())

    def block_rows(self, n_pairs: int) -> int:
        """Return how many rows `explain` should be given at once."""
        n_rows = min(_BLOCK_BYTES // (8 * self._largest_tree), _PAIRS_BYTES // (8 * n_pairs + 1))
        return min(max(n_rows, 8), _MAX_BLOCK_ROWS)

    def select(self, trees: range, output: int) -> Array:
        """List the trees that add to an output: each one's position, first value and stride."""
        places = output - self._outputs[trees.start : trees.stop]
        own = np.flatnonzero((places >= 0) & (places < self._widths[trees.start : trees.stop]))
        indices = trees.start + own
        return np.c_[indices, self._value_starts[indices] + places[own], self._widths[indices]]

    def expect(self, selected: Array) -> float:
        """Return the expected sum of some trees that `select` listed."""
        return _expect(self._trees, self._paths, self._values, selected)

    def explain(self, selected: Array, columns: Array, with_pairs: bool) -> Array:
        """Add up some trees' SHAP values or interactions.

        `columns` has a row for each feature. The result has its shape, or one more axis in front.
        """
        columns = np.array(columns, np.float64, order="C")
        shape = (self._largest_tree, columns.shape[1])
        scratch = _Scratch(np.empty(shape, np.bool_), np.empty(shape))
        model = self._trees, self._paths, self._rules, self._values, selected
        if not with_pairs:
            _add_values(*model, columns, scratch, values := np.zeros(columns.shape))
            return values
        pairs = np.zeros((len(columns), *columns.shape))
        _add_interactions(*model, columns, scratch, np.empty(shape), np.empty(shape[1]), pairs)
        diagonal = np.diag_indices(len(columns))
        values, pairs[diagonal] = pairs[diagonal], 0
        pairs = (pairs + pairs.swapaxes(0, 1)) / 2
        # One feature after another, so that a row's bits do not depend on the size of its block.
        for others in pairs:
            values -= others
        pairs[diagonal] = values
        return pairs


def _make_rules(n_points: Array) -> _Rules:
    sizes, rule_of_tree = np.unique(n_points, return_inverse=True)
    rules = [roots_sh_legendre(size) for size in sizes if size]
    points, weights = np.hstack([np.empty((2, 0)), *rules])
    return _Rules(points, weights, (np.cumsum(sizes) - sizes)[rule_of_tree], n_points)


@kernel
def _trace_paths(trees: PackedTrees, all_paths: Array, n_features: Array) -> None:
    for tree in range(len(n_features)):
        start, stop = trees.node_starts[tree], trees.node_starts[tree + 1]
        nodes, paths = trees.nodes[start:stop], all_paths[start:stop]
        paths[0].feature_share = paths[0].reach = 1.0
        for index in range(len(nodes)):
            node, path = nodes[index], paths[index]
            if node.feature == LEAF:
                n_features[tree] = max(n_features[tree], path.n_features)
                continue
            earlier = index
            while earlier > 0 and nodes[paths[earlier].parent].feature != node.feature:
                earlier = paths[earlier].parent
            path.earlier = earlier
            # Each cover is halved, because the sum of two finite covers can overflow.
            mean_cover = nodes[node.left].cover / 2 + nodes[node.right].cover / 2
            for child in (node.left, node.right):
                share = nodes[child].cover / 2 / mean_cover if mean_cover > 0 else 0.5
                below = paths[child]
                below.parent, below.share, below.reach = index, share, share * path.reach
                below.feature_share = share * paths[earlier].feature_share
                below.n_features = path.n_features + (earlier == 0)


@kernel
def _expect(trees: PackedTrees, paths: Array, all_values: Array, selected: Array) -> float:
    total = 0.0
    for entry in selected:
        root, node_values = trees.node_starts[entry[0]], all_values[entry[1] :: entry[2]]
        for index in range(root, trees.node_starts[entry[0] + 1]):
            if trees.nodes[index].feature == LEAF:
                total += paths[index].reach * node_values[index - root]
    return total


@kernel
def _add_values(
    trees: PackedTrees,
    all_paths: Array,
    rules: _Rules,
    all_values: Array,
    selected: Array,
    columns: Array,
    scratch: _Scratch,
    values: Array,
) -> None:
    for entry in selected:
        tree, node_values = entry[0], all_values[entry[1] :: entry[2]]
        start, stop = trees.node_starts[tree], trees.node_starts[tree + 1]
        nodes, paths = trees.nodes[start:stop], all_paths[start:stop]
        category_bits = trees.category_bits[trees.category_starts[tree] :]
        _test_rows(nodes, category_bits, paths, columns, scratch.passes)
        for point in range(rules.starts[tree], rules.starts[tree] + rules.n_points[tree]):
            t = rules.points[point]
            _multiply_down(nodes, paths, node_values, t, rules.weights[point], scratch)
            _add_up(nodes, paths, t, scratch, values)


@kernel
def _add_interactions(
    trees: PackedTrees,
    all_paths: Array,
    rules: _Rules,
    all_values: Array,
    selected: Array,
    columns: Array,
    scratch: _Scratch,
    changes: Array,
    credits: Array,
    pairs: Array,
) -> None:
    """Add each pair's integral to one of its two cells, and the SHAP values to the diagonal."""
    for entry in selected:
        tree, node_values = entry[0], all_values[entry[1] :: entry[2]]
        start, stop = trees.node_starts[tree], trees.node_starts[tree + 1]
        nodes, paths = trees.nodes[start:stop], all_paths[start:stop]
        category_bits = trees.category_bits[trees.category_starts[tree] :]
        _test_rows(nodes, category_bits, paths, columns, scratch.passes)
        for point in range(rules.starts[tree], rules.starts[tree] + rules.n_points[tree]):
            t = rules.points[point]
            _multiply_down(nodes, paths, node_values, t, rules.weights[point], scratch)
            _find_changes(paths, t, scratch.passes, changes)
            _add_up_pairs(nodes, paths, scratch.products, changes, credits, pairs)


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
def _multiply_down(
    nodes: Array, paths: Array, node_values: Array, t: float, weight: float, scratch: _Scratch
) -> None:
    """Give each node the product of its path's factors; a leaf's includes its value."""
    passes, products = scratch
    for row in range(products.shape[1]):
        products[0, row] = weight
    for index in range(1, len(nodes)):
        path = paths[index]
        parent, earlier = uint64(path.parent), uint64(paths[path.parent].earlier)
        value = node_values[index] if nodes[index].feature == LEAF else 1.0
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


@kernel
def _find_changes(paths: Array, t: float, passes: Array, changes: Array) -> None:
    """Write how the test that leads to each node changes its feature's (a - b) / f."""
    for index in range(1, len(paths)):
        earlier = uint64(paths[paths[index].parent].earlier)
        before = _credit(paths[earlier].feature_share, t)
        if_passes, if_fails = _credit(paths[index].feature_share, t) - before, -1 / (1 - t) - before
        for row in range(changes.shape[1]):
            change = if_passes if passes[index, row] else if_fails
            changes[index, row] = change if passes[earlier, row] else 0.0


@kernel
def _add_up_pairs(
    nodes: Array, paths: Array, sums: Array, changes: Array, credits: Array, pairs: Array
) -> None:
    """Like `_add_up`, but a split's credit also pairs it with each test on the way to it."""
    for from_end in range(len(nodes)):
        index = uint64(len(nodes) - 1 - from_end)
        node = nodes[index]
        if node.feature == LEAF:
            continue
        feature, left, right = uint64(node.feature), uint64(node.left), uint64(node.right)
        for row in range(len(credits)):
            left_sum, right_sum = sums[left, row], sums[right, row]
            credits[row] = left_sum * changes[left, row] + right_sum * changes[right, row]
            sums[index, row] = left_sum + right_sum
        for row in range(len(credits)):
            pairs[feature, feature, row] += credits[row]
        while index > 0:
            parent = uint64(paths[index].parent)
            other = uint64(nodes[parent].feature)
            if other != feature:
                for row in range(len(credits)):
                    pairs[feature, other, row] += credits[row] * changes[index, row]
            index = parent


@inline_kernel
def _factor(share: float, t: float) -> float:
    """Return f(t) for a row that passes."""
    return t + (1 - t) * share


@inline_kernel
def _credit(share: float, t: float) -> float:
    """Return (a - b) / f(t) for a row that passes."""
    return (1 - share) / _factor(share, t)
