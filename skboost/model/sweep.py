"""Prediction for many rows: each split is applied to 512 rows at once, with two bit operations.

Number a tree's leaves from right to left, and let ``beyond[k]`` be the rows whose leaf is k or
later. A split whose leaves run from `low` to `high`, with its left child's from `middle`, gives

    beyond[middle] = beyond[high] | (beyond[low] & rows that it sends left).

Bit b of the Gray code of a row's leaf is the XOR of ``beyond[k]`` over the odd multiples k of 2^b.
Transposing those bit planes gives each row its code, by which the leaves' values are stored. This
suits a tree of any shape, and its cost follows the number of splits, not the depth.
"""

from typing import NamedTuple

import numpy as np

from skboost.model.masks import Splits, fill_masks, index_splits, transpose
from skboost.model.packed import PackedTrees
from skboost.model.tree import LEAF
from skboost.runtime.compiling.bits import (
    LANE_BITS,
    N_BITS,
    empty_bits,
    load_bits,
    repeat_lane,
    store_bits,
)
from skboost.runtime.compiling.compile import Array, kernel

BLOCK_ROWS = N_BITS
MAX_LEAVES = 2**LANE_BITS

# A row's margin is loaded and stored once for this many trees.
_TREES_AT_ONCE = 4

_STEP = np.dtype(
    [(name, np.uint32) for name in ("mask", "missing_mask", "low", "middle", "high")], align=True
)


class Program(NamedTuple):
    """Each tree's splits, parents first, and its values by Gray code; then each output's trees."""

    steps: Array
    step_starts: Array
    values: Array
    value_starts: Array
    trees: Array
    tree_starts: Array


class Scratch(NamedTuple):
    """What one thread writes to while it sweeps a block."""

    values: Array
    places: Array
    masks: Array
    beyond: Array
    planes: Array  # Sixteen for each of the trees that are added at once.
    codes: Array  # The same memory, as a row of codes for each tree.
    totals: Array


class Sweeper:
    """Predicts with checked trees of at most `MAX_LEAVES` leaves."""

    def __init__(self, trees: PackedTrees, outputs: Array) -> None:
        self._splits, node_masks = index_splits(trees)
        n_leaves = (np.diff(trees.node_starts) + 1) // 2
        self._most_leaves = int(n_leaves.max(initial=1))
        step_starts = np.r_[0, np.cumsum(n_leaves - 1)]
        n_code_bits = np.frexp(n_leaves - 1)[1].astype(np.int64)
        value_starts = np.r_[0, np.cumsum(1 << n_code_bits)]
        self._program = Program(
            np.empty(step_starts[-1], _STEP),
            step_starts,
            np.zeros(value_starts[-1]),
            value_starts,
            np.argsort(outputs, kind="stable"),
            np.r_[0, np.cumsum(np.bincount(outputs))],
        )
        spans = np.empty((2, 2 * self._most_leaves), np.int64)
        _write_program(trees.nodes, trees.node_starts, node_masks, spans, self._program)

    def add_margins(self, trees: range, X: Array, margins: Array) -> None:
        """Add some trees' leaf values to each row's margins, in tree order."""
        _sweep(
            self._splits, self._program, trees.start, trees.stop, X, self._make_scratch(), margins
        )

    def _make_scratch(self) -> Scratch:
        planes = empty_bits(_TREES_AT_ONCE * LANE_BITS)
        return Scratch(
            np.empty(BLOCK_ROWS),
            np.empty(BLOCK_ROWS, np.uint32),
            empty_bits(self._splits.n_masks),
            empty_bits(self._most_leaves + 1),
            planes,
            planes.reshape(_TREES_AT_ONCE, BLOCK_ROWS),
            np.empty(BLOCK_ROWS),
        )


@kernel
def _write_program(
    all_nodes: Array, node_starts: Array, node_masks: Array, spans: Array, program: Program
) -> None:
    n_leaves, lows = spans[0], spans[1]
    for tree in range(len(node_starts) - 1):
        nodes = all_nodes[node_starts[tree] : node_starts[tree + 1]]
        for index in range(len(nodes) - 1, -1, -1):
            node = nodes[index]
            n_leaves[index] = (
                1 if node.feature == LEAF else n_leaves[node.left] + n_leaves[node.right]
            )
        lows[0], position = 0, program.step_starts[tree]
        for index in range(len(nodes)):
            node, low = nodes[index], lows[index]
            if node.feature == LEAF:
                program.values[program.value_starts[tree] + (low ^ low >> 1)] = node.value
                continue
            middle = low + n_leaves[node.right]
            lows[node.right], lows[node.left] = low, middle
            step, masks = program.steps[position], node_masks[node_starts[tree] + index]
            step.mask, step.missing_mask = masks[0], masks[1]
            step.low, step.middle, step.high = low, middle, low + n_leaves[index]
            position += 1


@kernel
def _sweep(
    splits: Splits,
    program: Program,
    first: int,
    last: int,
    X: Array,
    scratch: Scratch,
    margins: Array,
) -> None:
    for start in range(0, len(X), BLOCK_ROWS):
        block = margins[start : start + BLOCK_ROWS]
        totals = scratch.totals[: len(block)]
        values = scratch.values[: len(block)]
        fill_masks(splits, X[start : start + BLOCK_ROWS], values, scratch.places, scratch.masks)
        for output in range(len(program.tree_starts) - 1):
            trees = program.trees[program.tree_starts[output] : program.tree_starts[output + 1]]
            low = high = 0
            for tree in trees:
                low, high = low + (tree < first), high + (tree < last)
            for row in range(len(block)):
                totals[row] = block[row, output]
            _add_trees(program, trees[low:high], scratch, totals)
            for row in range(len(block)):
                block[row, output] = totals[row]


@kernel
def _add_trees(program: Program, trees: Array, scratch: Scratch, totals: Array) -> None:
    values, starts, codes = program.values, program.value_starts, scratch.codes
    n_grouped = len(trees) - len(trees) % _TREES_AT_ONCE
    for at in range(0, n_grouped, _TREES_AT_ONCE):
        for slot in range(_TREES_AT_ONCE):
            find_codes(program, trees[at + slot], scratch, scratch.planes[slot * LANE_BITS :])
        first, second = values[starts[trees[at]] :], values[starts[trees[at + 1]] :]
        third, fourth = values[starts[trees[at + 2]] :], values[starts[trees[at + 3]] :]
        for row in range(len(totals)):
            total = totals[row] + first[codes[0, row]] + second[codes[1, row]]
            totals[row] = total + third[codes[2, row]] + fourth[codes[3, row]]
    for tree in trees[n_grouped:]:
        find_codes(program, tree, scratch, scratch.planes)
        first = values[starts[tree] :]
        for row in range(len(totals)):
            totals[row] += first[codes[0, row]]


@kernel
def find_codes(program: Program, tree: int, scratch: Scratch, planes: Array) -> None:
    """Leave in sixteen planes the Gray code of each row's leaf."""
    steps = program.steps[program.step_starts[tree] : program.step_starts[tree + 1]]
    masks, beyond, n_leaves = scratch.masks, scratch.beyond, len(steps) + 1
    store_bits(beyond, 0, repeat_lane(0xFFFF))
    store_bits(beyond, n_leaves, repeat_lane(0))
    for step in steps:
        left = load_bits(masks, step.mask) | load_bits(masks, step.missing_mask)
        rows = load_bits(beyond, step.high) | (load_bits(beyond, step.low) & left)
        store_bits(beyond, step.middle, rows)
    for bit in range(LANE_BITS):
        plane, leaf = repeat_lane(0), 1 << bit
        while leaf < n_leaves:
            plane = plane ^ load_bits(beyond, leaf)
            leaf += 2 << bit
        store_bits(planes, bit, plane)
    transpose(planes)
