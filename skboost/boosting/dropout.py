"""DART: each round is fitted as if some earlier trees were absent, and then shares their weight."""

import math
from collections.abc import Sequence

import numpy as np

from skboost.backend import GrownTree
from skboost.boosting.margins import HostMargins
from skboost.boosting.rounds import Change, Layer, Round
from skboost.boosting.schedule import DropoutRule
from skboost.model.forest import Forest
from skboost.model.tree import Tree
from skboost.runtime.compiling.compile import Array, kernel
from skboost.runtime.numerics.random import fill_uniform


class Dropout:
    """Keeps each tree's weight and each row's leaf in it, so that no tree is walked twice.

    Margins are summed anew in the order of the trees. Subtracting the dropped ones would round
    otherwise than a warm start does.

    Parameters
    ----------
    rule : DropoutRule
    margins : HostMargins
    start : Forest
        The model to continue, with one number in each leaf.
    base : ndarray of shape (n_outputs, n_rows)
        The margins without its trees.
    leaves : sequence of ndarray
        Each row's leaf in each of them.
    """

    def __init__(
        self,
        rule: DropoutRule,
        margins: HostMargins,
        start: Forest,
        base: Array,
        leaves: Sequence[Array],
    ) -> None:
        self._rule, self._margins, self._base = rule, margins, base
        self._weights: list[float] = start.tree_weights.tolist()
        self._trees: list[tuple[int, Array, Array]] = []
        for tree, output, own in zip(start.trees, start.tree_outputs, leaves, strict=True):
            self._keep(int(output), tree, own)
        self._sums = np.empty_like(base)
        self._dropped: list[int] = []
        self._is_in_order = False

    def drop(self, key: int) -> None:
        """Choose a round's trees to drop, and take them out of the margins."""
        self._dropped = self._choose(key)
        if self._dropped or not self._is_in_order:
            self._sums[:] = self._base
            self._add(sorted(set(range(len(self._trees))).difference(self._dropped)))
        self._is_in_order = not self._dropped

    def note(self, trees: Sequence[Tree], grown: Sequence[GrownTree]) -> None:
        """Keep a new tree for each output."""
        for output, (tree, each) in enumerate(zip(trees, grown, strict=True)):
            self._keep(output, tree, each.leaves)

    def restore(self, layers: Sequence[Layer], learning_rate: float) -> Round:
        """Weigh the new trees and the dropped ones, as XGBoost does, and add both."""
        weights, n_dropped = self._weights, len(self._dropped)
        new = range(len(weights), len(self._trees))
        rate = learning_rate / len(new)
        if self._rule.normalize_type == "tree" and n_dropped:
            factor, weight = n_dropped / (n_dropped + rate), 1 / (n_dropped + rate)
        else:
            factor = weight = 1 / (1 + rate) if n_dropped else 1.0
        changes = [
            Change(
                position, self._trees[position][0], weights[position], weights[position] * factor
            )
            for position in self._dropped
        ]
        for change in changes:
            weights[change.position] = change.weight
        weights += [weight] * len(new)
        self._add([*self._dropped, *new])
        return Round([Layer(layer.trees, weight) for layer in layers], changes)

    def _choose(self, key: int) -> list[int]:
        rule, n_trees = self._rule, len(self._trees)
        draws = np.empty(2 + n_trees)
        fill_uniform(key, 0, draws)
        if n_trees == 0 or draws[0] < rule.skip_drop:
            return []
        odds = np.abs(self._weights) if rule.sample_type == "weighted" else np.ones(n_trees)
        total = math.fsum(odds)
        dropped = np.flatnonzero(draws[2:] * total < rule.rate_drop * n_trees * odds).tolist()
        if rule.one_drop and not dropped:
            return [int(np.cumsum(odds)[:-1].searchsorted(draws[1] * total, "right"))]
        return dropped

    def _keep(self, output: int, tree: Tree, leaves: Array) -> None:
        values = tree.nodes["value"].copy()
        dtype = np.uint8 if len(values) <= 256 else np.uint32
        self._trees.append((output, values, np.array(leaves, dtype)))

    def _add(self, positions: Sequence[int]) -> None:
        for position in positions:
            output, values, leaves = self._trees[position]
            _add_tree(values * self._weights[position], leaves, self._sums[output])
        self._margins.restart(self._sums)


@kernel
def _add_tree(values: Array, leaves: Array, margins: Array) -> None:
    for row in range(len(leaves)):
        margins[row] += values[leaves[row]]
