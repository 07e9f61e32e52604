"""A ridge model in each leaf, on the numeric columns that its path tests.

A leaf keeps the tree method's constant and gains slopes around its rows' means, so a missing value
counts as the mean. Values are clipped to the range that the leaf has seen, which bounds any
prediction. One thread fits a leaf, in the order of its rows, so the bits never vary.
"""

import dataclasses
import math

import numpy as np

from skboost.backend import GrownTree, Targets, TreeParams
from skboost.boosting.margins import HostMargins
from skboost.inputs import Table
from skboost.model.leaf_models import evaluate_term
from skboost.model.tree import LEAF, TERM, Tree
from skboost.runtime.compile import Array, Record, inline_kernel, kernel, read_only
from skboost.runtime.threads import map_ranges

# Those tested last, which set the leaf apart from its neighbours.
MOST_SLOPES = 8
# A slope, per standard deviation, is far less certain than a constant.
_PENALTY_FACTOR = 10.0
# A share of the leaf's hessian, so that equal columns can be solved without `reg_lambda`.
_LEAST_PENALTY = 1e-3
_MOST_DEVIATIONS = 4.0
_MIN_ROWS_PER_THREAD = 10_000


class LinearMargins(HostMargins):
    """Gives each tree linear leaves as it is added.

    Parameters
    ----------
    targets, params
        As for `HostMargins`.
    table : Table
        The grower's columns, on this host.
    numeric_columns : ndarray of bool
        The first of them that may have slopes.
    """

    def __init__(
        self, targets: Targets, params: TreeParams, table: Table, numeric_columns: Array
    ) -> None:
        super().__init__(targets, params)
        self._table, self._is_numeric = table, read_only(numeric_columns)
        self._rows = np.empty(targets.n_rows, np.uint32)

    def add_tree(self, output: int, grown: GrownTree, learning_rate: float) -> Tree:
        tree, params = grown.tree.copy(), self._params
        nodes, n_nodes = tree.nodes, len(tree.nodes)
        leaves = self._check_leaves(grown.leaves, n_nodes, in_range=True)
        bounds, terms = np.zeros(n_nodes + 2, np.int64), np.zeros((n_nodes, MOST_SLOPES), TERM)
        _group_rows(leaves, bounds, self._rows)
        _list_columns(nodes, self._is_numeric, np.zeros(n_nodes, np.int64), terms)
        X, features = self._read(terms["feature"])
        rule = _PENALTY_FACTOR * params.reg_lambda, params.max_delta_step or math.inf
        rows = X, self._pairs[output], self._margins[output], self._rows

        def fit(start: int, stop: int) -> None:
            own = nodes[start:stop], bounds[start:], terms[start:stop]
            scratch = np.empty((MOST_SLOPES + 3, MOST_SLOPES))
            _fit_leaves(*rows, *own, *map(float, (*rule, learning_rate)), scratch)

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
    scratch: Array,
) -> None:
    """Fit some nodes' terms, shrink them and their values, and add both to the margins."""
    for index in range(len(nodes)):
        node, rows, count = nodes[index], all_rows[bounds[index] : bounds[index + 1]], 0
        while count < MOST_SLOPES and all_terms[index, count].feature != LEAF:
            count += 1
        terms = all_terms[index, :count]
        _fit_slopes(X, pairs, rows, node.value, penalty, terms, scratch)
        reach = 0.0
        for term in terms:
            reach += abs(term.slope) * max(term.high - term.center, term.center - term.low)
        room = max(limit - abs(node.value), 0.0)
        factor = learning_rate * (room / reach if reach > room else 1.0)
        node.value *= learning_rate
        for term in terms:
            term.slope *= factor
        for row in rows:
            value = node.value
            for term in terms:
                value += evaluate_term(term, X[row, np.uint32(term.feature)])
            margins[row] += value


@inline_kernel
def _fit_slopes(
    X: Array, pairs: Array, rows: Array, value: float, penalty: float, terms: Array, scratch: Array
) -> None:
    """Take a Newton step in the slopes of standardised columns, given the leaf's constant."""
    count, total = len(terms), 0.0
    matrix, target, scores, scales = scratch, scratch[-3], scratch[-2], scratch[-1]
    for slot in range(count):
        scales[slot], target[slot] = _describe_column(X, pairs, rows, terms[slot]), 0.0
        for other in range(slot + 1):
            matrix[slot, other] = 0.0
    for row in rows:
        gradient, hessian = pairs[2 * np.int64(row)], pairs[2 * np.int64(row) + 1]
        residual = -(gradient + hessian * value)
        total += hessian
        for slot in range(count):
            term = terms[slot]
            x = np.float64(X[row, np.uint32(term.feature)])
            score = (min(max(x, term.low), term.high) - term.center) * scales[slot]
            scores[slot] = score = score if x == x else 0.0
            target[slot] += residual * score
            for other in range(slot + 1):
                matrix[slot, other] += hessian * score * scores[other]
    for slot in range(count):
        matrix[slot, slot] += max(penalty, _LEAST_PENALTY * total)
    _solve(matrix, target, count)
    for slot in range(count):
        slope = target[slot] * scales[slot]
        terms[slot].slope = slope if math.isfinite(slope) else 0.0


@inline_kernel
def _describe_column(X: Array, pairs: Array, rows: Array, term: Record) -> float:
    """Set a term's center and range, and return 1 / standard deviation; 0 if there is none."""
    low, high, origin = math.inf, -math.inf, 0.0
    weight = first_moment = second_moment = 0.0
    for row in rows:
        x, hessian = np.float64(X[row, np.uint32(term.feature)]), pairs[2 * np.int64(row) + 1]
        if math.isfinite(x) and hessian > 0:
            # Distances from one of the values keep the digits that a time stamp's square loses.
            origin = x if weight == 0 else origin
            low, high = min(low, x), max(high, x)
            weight += hessian
            first_moment += hessian * (x - origin)
            second_moment += hessian * (x - origin) * (x - origin)
    if not low < high:
        return 0.0
    shift = first_moment / weight
    variance = second_moment / weight - shift * shift
    if not 0 < variance < math.inf:
        return 0.0
    term.center, deviation = origin + shift, math.sqrt(variance)
    term.low = max(low, term.center - _MOST_DEVIATIONS * deviation)
    term.high = max(min(high, term.center + _MOST_DEVIATIONS * deviation), term.low)
    return 1 / deviation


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
