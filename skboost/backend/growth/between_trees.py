"""What the driver does between the trees of a `Stretch`.

These are the steps of `HostMargins` and `VectorMargins`, by the same kernels. A stretch ends at
anything unusual, and leaves that round, with its error if there is one, to the plain loop.
"""

import math

import numpy as np
from numba import int64, uint64

from skboost.backend.growth.finish import write_categories, write_nodes
from skboost.backend.growth.frontier import Frontier
from skboost.backend.growth.stretch import Stretch
from skboost.backend.rounding import (
    LARGEST_SUM,
    SMALLEST_SUM,
    drop_unsampled,
    round_pairs,
    weight_by_class,
)
from skboost.backend.splits.rule import SplitRule, leaf_value
from skboost.backend.vectors import sum_children, sum_pairs, write_sketch
from skboost.losses.kernels import (
    LOGISTIC,
    SOFTMAX,
    logistic_gradients,
    softmax_gradients,
    squared_error_gradients,
)
from skboost.runtime.compiling.compile import Array, Record, inline_kernel, kernel
from skboost.runtime.numerics.grid import find_grid

# What follows the gradients.
GROW, REPEAT, END = range(3)


@kernel
def advance_rows(stretch: Stretch, leaves: Array, shard: int, start: int, stop: int) -> None:
    """Add the last tree to a shard's margins, and write its pairs for the next. It may repeat."""
    state, pairs = stretch.state, stretch.pairs
    if state.n_done > 0:
        _add_last_tree(stretch, leaves[start:stop], start)
    if state.n_done == state.n_trees:
        return
    round_index, output = divmod(state.n_done, state.trees_per_round)
    if output == 0:
        _write_gradients(stretch, round_index, shard, start, stop)
    if state.trees_per_round > 1:
        own, out = pairs[output, 2 * start : 2 * stop], pairs[-1, 2 * start : 2 * stop]
        for cell in range(len(own)):
            out[cell] = own[cell]


@inline_kernel
def _add_last_tree(stretch: Stretch, leaves: Array, start: int) -> None:
    state, first = stretch.state, stretch.starts[stretch.state.n_done - 1, 0]
    round_index, output = divmod(state.n_done - 1, state.trees_per_round)
    before, after = stretch.margins[round_index], stretch.margins[round_index + 1]
    if state.has_vectors:
        vectors = stretch.vectors[first:]
        for output in range(len(after)):
            old, new = before[output, start:], after[output, start:]
            for row in range(len(leaves)):
                new[row] = old[row] + vectors[uint64(leaves[row]), output]
    else:
        old, new, nodes = before[output, start:], after[output, start:], stretch.nodes[first:]
        for row in range(len(leaves)):
            new[row] = old[row] + nodes[uint64(leaves[row])].value


@inline_kernel
def _write_gradients(stretch: Stretch, round_index: int, shard: int, start: int, stop: int) -> None:
    state, y, margins = stretch.state, stretch.y, stretch.margins[round_index]
    own, key = stretch.pairs[: len(margins)], stretch.row_keys[round_index]
    if state.loss == SOFTMAX:
        softmax_gradients(y[0], margins, own, start, stop, stretch.scratch[shard])
    else:
        for output in range(len(own)):
            given, out = y[output, start:stop], own[output, 2 * start : 2 * stop]
            if state.loss == LOGISTIC:
                logistic_gradients(given, margins[output, start:stop], out)
            else:
                squared_error_gradients(given, margins[output, start:stop], out)
    if len(stretch.class_weights):
        weight_by_class(own, y, stretch.class_weights, start, stop)
    if state.has_vectors:
        write_sketch(stretch.pairs, key, start, stop)
    pairs, largest = stretch.pairs[: len(stretch.grids)], stretch.largest[shard]
    for output in range(len(pairs)):
        largest[output, 0] = largest[output, 1] = 0
    round_pairs(pairs, stretch.weights, state.counts_rows, stretch.grids, start, stop, largest)
    if state.subsample < 1:
        drop_unsampled(pairs, state.subsample, key, int64(0), start, stop)


@inline_kernel
def review_gradients(stretch: Stretch, in_tree: Array, step: Record) -> int:
    """Say whether to GROW a tree from the pairs, to REPEAT them on new grids, or to END."""
    state, grids, verdict = stretch.state, stretch.grids, int64(GROW)
    if state.n_done == state.n_trees:
        return END
    for output in range(len(grids) if state.n_done % state.trees_per_round == 0 else 0):
        for side in range(2):
            bits = 0
            for shard in range(len(stretch.largest)):
                bits = max(bits, stretch.largest[shard, output, side])
            largest = np.int64(bits).view(np.float64)
            if not SMALLEST_SUM < largest * state.total_weight < LARGEST_SUM:
                return END
            grid = find_grid(largest, state.total_weight)
            if grid != grids[output, side]:
                grids[output, side], verdict = grid, REPEAT
    step.key = stretch.tree_keys[state.n_done]
    for feature in range(len(in_tree)):
        in_tree[feature] = stretch.features[state.n_done, feature]
    return verdict


@inline_kernel
def keep_tree(stretch: Stretch, frontier: Frontier, leaves: Array) -> bool:
    """Store the tree of a complete frontier, or return False if a value of it is not finite."""
    state, starts = stretch.state, stretch.starts
    first, first_word = starts[state.n_done, 0], starts[state.n_done, 1]
    grown, splits = frontier.nodes[: frontier.counts.n_nodes], frontier.splits
    nodes = stretch.nodes[first : first + 2 * frontier.counts.n_leaves - 1]
    n_words = write_nodes(grown, splits.records, stretch.bins, nodes)
    if n_words > 0:
        write_categories(grown, splits, stretch.bins, nodes, stretch.words[first_word:])
    for index in range(len(nodes)):
        value = nodes[index].value * state.learning_rate
        if not math.isfinite(value) or math.isnan(nodes[index].gain):
            return False
        nodes[index].value = 0.0 if state.has_vectors else value
    if state.has_vectors and not _fit_vectors(stretch, frontier.rule, nodes, leaves, first):
        return False
    state.n_done += 1
    starts[state.n_done, 0], starts[state.n_done, 1] = first + len(nodes), first_word + n_words
    room = len(stretch.nodes) - starts[state.n_done, 0]
    is_round = state.n_done % state.trees_per_round == 0
    if is_round and room < len(frontier.nodes) * state.trees_per_round:
        state.n_trees = state.n_done
    return True


@inline_kernel
def _fit_vectors(
    stretch: Stretch, rule: SplitRule, nodes: Array, leaves: Array, first: int
) -> bool:
    sums, vectors, are_finite = stretch.sums, stretch.vectors[first:], True
    for output in range(len(sums)):
        for index in range(len(nodes)):
            sums[output, index, 0] = sums[output, index, 1] = 0.0
    sum_pairs(leaves, stretch.pairs, sums)
    sum_children(nodes, sums)
    bound = rule.max_delta_step if rule.max_delta_step > 0 else np.inf
    for output in range(len(sums)):
        for index in range(len(nodes)):
            value = leaf_value(rule, sums[output, index, 0], sums[output, index, 1], -bound, bound)
            vectors[index, output] = (value + 0.0) * stretch.state.learning_rate
            are_finite &= math.isfinite(vectors[index, output])
    return are_finite
