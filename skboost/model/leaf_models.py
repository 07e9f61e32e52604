"""Prediction with leaves that hold more than a number: a vector, or a linear model."""

import numpy as np
from numba import uint64

from skboost.model.packed import PackedTrees, count_outputs, join_values, node_of_each_term
from skboost.model.walk import N_LANES, OUTPUT, ROOT, Walker, descend, make_lanes
from skboost.runtime.compile import Array, Record, inline_kernel, kernel


class LeafModelWalker(Walker):
    """Predicts with checked trees, whatever their leaves hold."""

    def __init__(self, trees: PackedTrees, outputs: Array) -> None:
        super().__init__(trees, outputs)
        values, value_starts = join_values(trees)
        first_terms = node_of_each_term(trees).searchsorted(np.arange(len(trees.nodes) + 1))
        self._leaves = values, value_starts, count_outputs(trees), trees.terms, first_terms

    def add_margins(self, trees: range, X: Array, margins: Array) -> None:
        """Add what some trees' leaves predict to each row's margins, in tree order."""
        tables = *self._tables, self._origins, self._leaves
        _add_leaves(*tables, trees.start, trees.stop, X, make_lanes(), margins)


@kernel
def _add_leaves(
    forks: Array,
    words: Array,
    headers: Array,
    origins: Array,
    leaves: tuple[Array, ...],
    first: int,
    last: int,
    X: Array,
    lanes: Array,
    margins: Array,
) -> None:
    values, value_starts, widths, terms, first_terms = leaves
    for start in range(0, len(X), N_LANES):
        n_rows = min(N_LANES, len(X) - start)
        step = N_LANES // n_rows
        for tree in range(first, last):
            slot = (tree - first) % step
            if slot == 0:
                descend(
                    forks, words, headers, tree, min(step, last - tree), X, start, n_rows, lanes
                )
            own_values, own_terms = values[value_starts[tree] :], first_terms[headers[ROOT, tree] :]
            width, output = uint64(widths[tree]), uint64(headers[OUTPUT, tree])
            for lane in range(n_rows):
                row = uint64(start + lane)
                leaf = uint64(origins[lanes[0, uint64(slot * n_rows + lane)]])
                if width > 1:
                    for column in range(width):
                        margins[row, output + column] += own_values[leaf * width + column]
                    continue
                value = own_values[leaf]
                for index in range(uint64(own_terms[leaf]), uint64(own_terms[leaf + uint64(1)])):
                    value += evaluate_term(terms[index], X[row, uint64(terms[index].feature)])
                margins[row, output] += value


@inline_kernel
def evaluate_term(term: Record, x: float) -> float:
    """Return what a term adds to its leaf's value. A leaf adds its terms in their order."""
    return term.slope * (min(max(x, term.low), term.high) - term.center) if x == x else 0.0
