"""A ridge model in each leaf, on the numeric columns that its path tests.

A leaf keeps the tree method's constant and gains slopes around its rows' means, so a missing value
counts as the mean. Values are clipped to the range that the leaf has seen, which bounds any
prediction. One thread fits a leaf, in the order of its rows, so the bits never vary.
"""

import dataclasses
import math

import numpy as np

from skboost.backend import TreeParams
from skboost.boosting.leaves.base import LeafFitter, RoundRows
from skboost.inputs import Table
from skboost.model.tree import LEAF, TERM, Tree
from skboost.runtime.compiling.compile import Array, Record, inline_kernel, kernel, read_only
from skboost.runtime.threads.pool import map_ranges

# A leaf gets slopes on the last columns of its path, which set it apart from its neighbours.
MOST_SLOPES = 8
# Slopes, of standardised columns, get this many times `reg_lambda`: they overfit more easily.
_PENALTY_FACTOR = 10.0
# The least penalty, as a share of the leaf's hessian. It keeps the system solvable when two columns
# are equal and `reg_lambda` is 0.
_LEAST_PENALTY = 1e-3
_MOST_DEVIATIONS = 4.0
_MIN_ROWS_PER_THREAD = 10_000


class LinearLeaves(LeafFitter):
    """Adds slopes to the tree method's constants.

    Parameters
    ----------
    params : TreeParams
    table : Table
        The grower's columns, on this host.
    numeric_columns : ndarray of bool
        Which of its first columns may have slopes.
    """

    def __init__(self, params: TreeParams, table: Table, numeric_columns: Array) -> None:
        self._params, self._table, self._is_numeric = params, table, read_only(numeric_columns)
        self._rows = np.empty(table.X.shape[0], np.uint32)

    def add_tree(
        self, tree: Tree, leaves: Array, output: int, learning_rate: float, rows: RoundRows
    ) -> Tree:
        params, nodes, n_nodes = self._params, tree.nodes, len(tree.nodes)
        bounds, terms = np.zeros(n_nodes + 2, np.int64), np.zeros((n_nodes, MOST_SLOPES), TERM)
        _group_rows(leaves, bounds, self._rows)
        _list_columns(nodes, self._is_numeric, np.zeros(n_nodes, np.int64), terms)
        X, features = self._read(terms["feature"])
        limit = float(params.max_delta_step or math.inf)
        rule = _PENALTY_FACTOR * params.reg_lambda, limit, learning_rate
        data = X, rows.pairs[output], rows.margins[output], self._rows

        def fit(start: int, stop: int) -> None:
            own = nodes[start:stop], bounds[start:], terms[start:stop]
            cells = np.empty((MOST_SLOPES + 2, np.diff(bounds[start : stop + 1]).max()))
            system = np.empty((MOST_SLOPES + 2, MOST_SLOPES))
            _fit_leaves(*data, *own, *rule, cells, system)

        map_ranges(fit, n_nodes, params.n_threads, _MIN_ROWS_PER_THREAD * n_nodes // len(leaves))
        kept = terms.reshape(-1).compress(terms["slope"].ravel() != 0)
        if features is not None:
            kept["feature"] = features[kept["feature"]]
        return dataclasses.replace(tree, terms=kept) if len(kept) else tree

    def _read(self, features: Array) -> tuple[Array, Array | None]:
        """Return a dense table. If it has only some columns, renumber `features`, and list them."""
        if isinstance(self._table.X, np.ndarray):
            return self._table.X, None
        is_used = features != LEAF
        used = np.union1d(features[is_used], [0])
        features[is_used] = used.searchsorted(features[is_used])
        return read_only(np.column_stack([*self._table.read_columns(used.tolist()).values()])), used


@kernel
def _group_rows(leaves: Array, bounds: Array, rows: Array) -> None:
    """Sort the rows by counting, so that a node's lie at bounds[node]:bounds[node + 1]."""
    for row in range(len(leaves)):
        bounds[np.uint64(leaves[row] + 2)] += 1
    for node in range(1, len(bounds)):
        bounds[node] += bounds[node - 1]
    for row in range(len(leaves)):
        slot = np.uint64(leaves[row] + 1)
        rows[np.uint64(bounds[slot])] = row
        bounds[slot] += 1


@kernel
def _list_columns(nodes: Array, is_numeric: Array, parents: Array, terms: Array) -> None:
    """Give each leaf's first terms their features, and all other terms `LEAF`."""
    for index in range(len(nodes)):
        node, own, count = nodes[index], terms[index], 0
        for slot in range(MOST_SLOPES):
            own[slot].leaf, own[slot].feature = index, LEAF
        if node.left != LEAF:
            parents[node.left] = parents[node.right] = index
            continue
        ancestor = index
        while ancestor > 0 and count < MOST_SLOPES:
            ancestor = parents[ancestor]
            feature = nodes[ancestor].feature
            is_new = feature < len(is_numeric) and is_numeric[feature]
            for slot in range(count):
                is_new &= own[slot].feature != feature
            if is_new:
                own[count].feature = feature
                count += 1


@kernel
def _fit_leaves(
    X: Array,
    pairs: Array,
    margins: Array,
    all_rows: Array,
    nodes: Array,
    bounds: Array,
    all_terms: Array,
    penalty: float,
    limit: float,
    learning_rate: float,
    cells: Array,
    system: Array,
) -> None:
    """Fit some nodes' terms, shrink them and their values, and add both to the margins."""
    for index in range(len(nodes)):
        node, rows, count = nodes[index], all_rows[bounds[index] : bounds[index + 1]], 0
        while count < MOST_SLOPES and all_terms[index, count].feature != LEAF:
            count += 1
        terms, n_rows = all_terms[index, :count], len(rows)
        residuals, hessians = cells[-2, :n_rows], cells[-1, :n_rows]
        # A leaf's rows lie all over the table, so each is fetched once, into columns of its own.
        for at in range(n_rows):
            row = np.uint64(rows[at])
            hessians[at] = pairs[row + row + np.uint64(1)]
            residuals[at] = -(pairs[row + row] + hessians[at] * node.value)
            for slot in range(count):
                cells[slot, at] = X[row, np.uint32(terms[slot].feature)]
        _fit_slopes(cells, residuals, hessians, penalty, terms, system)

        reach = 0.0
        for term in terms:
            reach += abs(term.slope) * max(term.high - term.center, term.center - term.low)
        room = max(limit - abs(node.value), 0.0)
        factor = learning_rate * (room / reach if reach > room else 1.0)
        node.value *= learning_rate
        values = residuals
        for at in range(n_rows):
            values[at] = node.value
        for slot in range(count):
            terms[slot].slope *= factor
            slope, distances = terms[slot].slope, cells[slot]
            for at in range(n_rows):
                values[at] += slope * distances[at]
        for at in range(n_rows):
            margins[rows[at]] += values[at]


@inline_kernel
def _fit_slopes(
    cells: Array, residuals: Array, hessians: Array, penalty: float, terms: Array, system: Array
) -> None:
    """Take a Newton step in the slopes of standardised columns, given the leaf's constant."""
    count, matrix, target, scales = len(terms), system, system[-2], system[-1]
    total = 0.0
    for hessian in hessians:
        total += hessian
    for slot in range(count):
        own = cells[slot, : len(hessians)]
        scale = scales[slot] = _center_column(own, hessians, terms[slot])
        for other in range(slot + 1):
            matrix[slot, other] = _dot(hessians, own, cells[other]) * scale * scales[other]
        matrix[slot, slot] += max(penalty, _LEAST_PENALTY * total)
        pull = 0.0
        for at in range(len(own)):
            pull += residuals[at] * own[at]
        target[slot] = pull * scale
    _solve(matrix, target, count)
    for slot in range(count):
        slope = target[slot] * scales[slot]
        terms[slot].slope = slope if math.isfinite(slope) else 0.0


@inline_kernel
def _dot(weights: Array, first: Array, second: Array) -> float:
    """Keep four sums, so that no addition waits for the last."""
    a = b = c = d = 0.0
    for block in range(len(weights) // 4):
        at = 4 * block
        a += weights[at] * first[at] * second[at]
        b += weights[at + 1] * first[at + 1] * second[at + 1]
        c += weights[at + 2] * first[at + 2] * second[at + 2]
        d += weights[at + 3] * first[at + 3] * second[at + 3]
    for at in range(len(weights) & -4, len(weights)):
        a += weights[at] * first[at] * second[at]
    return (a + b) + (c + d)


@inline_kernel
def _center_column(values: Array, hessians: Array, term: Record) -> float:
    """Set a term's center and range, and turn the values into what its slope multiplies.

    Returns 1 / their standard deviation, or 0 if they have none.
    """
    low, high, origin = math.inf, -math.inf, 0.0
    weight = first_moment = second_moment = 0.0
    for at in range(len(values)):
        x, hessian = values[at], hessians[at]
        if math.isfinite(x) and hessian > 0:
            # Distances from one of the values keep the digits that a time stamp's square loses.
            origin = x if weight == 0 else origin
            low, high = min(low, x), max(high, x)
            weight += hessian
            first_moment += hessian * (x - origin)
            second_moment += hessian * (x - origin) * (x - origin)
    shift = first_moment / weight if low < high else 0.0
    variance = second_moment / weight - shift * shift if low < high else 0.0
    center = scale = 0.0
    if 0 < variance < math.inf:
        center, deviation = origin + shift, math.sqrt(variance)
        low = max(low, center - _MOST_DEVIATIONS * deviation)
        high = max(min(high, center + _MOST_DEVIATIONS * deviation), low)
        scale = 1 / deviation
    else:
        low = high = 0.0
    term.center, term.low, term.high = center, low, high
    for at in range(len(values)):
        x = values[at]
        values[at] = min(max(x, low), high) - center if x == x else 0.0
    return scale


@inline_kernel
def _solve(matrix: Array, target: Array, count: int) -> None:
    """Solve a positive definite system in place, given its lower triangle."""
    for pivot in range(count):
        for row in range(pivot + 1, count):
            factor = matrix[row, pivot] / matrix[pivot, pivot]
            target[row] -= factor * target[pivot]
            for column in range(pivot + 1, row + 1):
                matrix[row, column] -= factor * matrix[column, pivot]
    for pivot in range(count - 1, -1, -1):
        for row in range(pivot + 1, count):
            target[pivot] -= matrix[row, pivot] * target[row]
        target[pivot] /= matrix[pivot, pivot]
