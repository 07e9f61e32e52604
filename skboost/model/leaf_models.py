"""Prediction with leaves that hold more than a number: a vector, or a linear model.

The walk or the sweep finds the leaves of one tree for a block of rows, and `_add_leaves` adds them.
"""

import numpy as np
from numba import uint64

from skboost.model.masks import Splits, fill_masks
from skboost.model.packed import PackedTrees, count_outputs, join_values, node_of_each_term
from skboost.model.sweep import BLOCK_ROWS, Program, Scratch, Sweeper, find_codes
from skboost.model.tree import copy_nodes
from skboost.model.walk import N_LANES, Walker, descend, make_lanes
from skboost.runtime.compiling.compile import Array, Record, inline_kernel, kernel, read_only

# A plain tuple, since Numba takes longer to check the type of a named one than to predict a row.
_Models = tuple[Array, ...]


class LeafModelWalker(Walker):
    """Walks checked trees, whatever their leaves hold."""

    def __init__(self, trees: PackedTrees, outputs: Array) -> None:
        super().__init__(trees, outputs)
        self._models = _arrange_models(trees, outputs)

    def add_margins(self, trees: range, X: Array, margins: Array) -> None:
        """Add what some trees' leaves predict to each row's margins, in tree order."""
        tables = *self._tables, self._origins, self._models
        _walk(*tables, trees.start, trees.stop, X, make_lanes(), margins)


class LeafModelSweeper(Sweeper):
    """Sweeps checked trees, whatever their leaves hold."""

    def __init__(self, trees: PackedTrees, outputs: Array) -> None:
        # With each leaf's position as its value, the sweep's own table decodes a row's leaf.
        nodes = copy_nodes(trees.nodes)
        roots = trees.node_starts[:-1].repeat(np.diff(trees.node_starts))
        nodes["value"] = np.arange(len(nodes)) - roots
        super().__init__(trees._replace(nodes=read_only(nodes)), outputs)
        self._models = _arrange_models(trees, outputs)

    def add_margins(self, trees: range, X: Array, margins: Array) -> None:
        """Add what some trees' leaves predict to each row's margins, in tree order."""
        tables = self._splits, self._program, self._models
        leaves = np.empty(BLOCK_ROWS, np.uint64)
        _sweep(*tables, trees.start, trees.stop, X, self._make_scratch(), leaves, margins)


def _arrange_models(trees: PackedTrees, outputs: Array) -> _Models:
    values, value_starts = join_values(trees)
    first_terms = node_of_each_term(trees).searchsorted(np.arange(len(trees.nodes) + 1))
    headers = np.c_[value_starts[:-1], count_outputs(trees), outputs, trees.node_starts[:-1]]
    return (
        np.ascontiguousarray(headers, np.uint64),
        values,
        trees.terms,
        first_terms.view(np.uint64),
    )


@kernel
def _walk(
    forks: Array,
    words: Array,
    headers: Array,
    origins: Array,
    models: _Models,
    first: int,
    last: int,
    X: Array,
    lanes: Array,
    margins: Array,
) -> None:
    for start in range(0, len(X), N_LANES):
        n_rows = min(N_LANES, len(X) - start)
        step = N_LANES // n_rows
        for tree in range(first, last, step):
            n_trees = min(step, last - tree)
            descend(forks, words, headers, tree, n_trees, X, start, n_rows, lanes)
            for lane in range(n_trees * n_rows):
                lanes[0, lane] = origins[lanes[0, lane]]
            for slot in range(n_trees):
                leaves = lanes[0][slot * n_rows : (slot + 1) * n_rows]
                _add_leaves(models, tree + slot, leaves, X[start:], margins[start:])


@kernel
def _sweep(
    splits: Splits,
    program: Program,
    models: _Models,
    first: int,
    last: int,
    X: Array,
    scratch: Scratch,
    leaves: Array,
    margins: Array,
) -> None:
    for start in range(0, len(X), BLOCK_ROWS):
        block = X[start : start + BLOCK_ROWS]
        fill_masks(splits, block, scratch.values[: len(block)], scratch.places, scratch.masks)
        for tree in range(first, last):
            find_codes(program, tree, scratch, scratch.planes)
            positions = program.values[program.value_starts[tree] :]
            for row in range(len(block)):
                leaves[row] = np.int64(positions[scratch.codes[0, row]])
            _add_leaves(models, tree, leaves[: len(block)], block, margins[start:])


@kernel
def _add_leaves(models: _Models, tree: int, leaves: Array, X: Array, margins: Array) -> None:
    headers, all_values, terms, all_first_terms = models
    values, first_terms = all_values[headers[tree, 0] :], all_first_terms[headers[tree, 3] :]
    width, output = headers[tree, 1], headers[tree, 2]
    if width > 1:
        for row in range(len(leaves)):
            start = leaves[row] * width
            for column in range(width):
                margins[row, output + column] += values[start + column]
        return
    for row in range(len(leaves)):
        leaf = leaves[row]
        value = values[leaf]
        for index in range(first_terms[leaf], first_terms[leaf + uint64(1)]):
            value += evaluate_term(terms[index], X[row, uint64(terms[index].feature)])
        margins[row, output] += value


@inline_kernel
def evaluate_term(term: Record, x: float) -> float:
    """Return what a term adds to its leaf's value. A leaf adds its terms in their order."""
    return term.slope * (min(max(x, term.low), term.high) - term.center) if x == x else 0.0
