"""A round as a kernel: the steps of `Member`, by the kernels that its Python calls.

Thread 0 takes the steps in order. Each step that passes over the rows is a job, which the other
threads join. The kernel returns at anything unusual, and Python repeats that round, so that errors
are raised in one place.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import int64

from skboost.backend.growth.grower import TreeCall, grow_by_call, help_by_call, write_tree
from skboost.backend.growth.row_index import RowIndex, shard_rows
from skboost.backend.splits.rule import SplitRule
from skboost.boosting.leaves.base import add_values, scale_values
from skboost.boosting.leaves.quantiles import (
    QuantileArrays,
    fill_steps,
    group_by_leaf,
    take_steps,
)
from skboost.boosting.leaves.vectors import fill_newton_steps, sum_pairs
from skboost.boosting.pairs import LARGEST_SUM, SMALLEST_SUM, PairRule, finish_pairs, measure_pairs
from skboost.losses.kernels import LossCall, summarize_by_call, write_gradients_by_call
from skboost.runtime.compiling.calls import call_kernel
from skboost.runtime.compiling.compile import Array, Record, inline_kernel, kernel, kernel_part
from skboost.runtime.numerics.grid import find_grid
from skboost.runtime.threads.task_queue import (
    claim_task,
    finish_task,
    is_closed,
    post_tasks,
    start_job,
    wait_for_job,
)

# The steps.
START_TREE, FINISH_TREE = range(2)
# The jobs on the rows.
GRADIENTS, ROUND_PAIRS, SELECT_OUTPUT, FIND_QUANTILES, ADD_TREE = range(5)
# The team's queues.
TREE_QUEUE, ROWS_QUEUE = range(2)

_INTEGERS = "take_step work_on_rows trees_per_round n_rounds tree output job refitted n_nodes"
STATE = np.dtype(
    [(name, np.float64) for name in ("learning_rate", "total_weight")]
    + [(name, np.int64) for name in (*_INTEGERS.split(), "is_unusual")],
    align=True,
)
_UNSET = np.empty(0)


class RoundArrays(NamedTuple):
    """All that some rounds read and write.

    Attributes
    ----------
    state : record of dtype STATE
        ``take_step`` and ``work_on_rows`` are those kernels' addresses: called that way, each is
        compiled once. ``n_rounds`` counts the finished rounds. ``refitted`` is the output whose
        quantiles are sought, in a tree of ``n_nodes``.
    margins : ndarray of shape (1 + n_rounds, n_outputs, n_rows)
        The first are the margins to start from. Each round writes the next.
    pairs, grids
        As `finish_pairs` takes them. The grower reads the last pairs: with several outputs, these
        are a sketch or a copy.
    largest, scratch
        For each shard, as `measure_pairs` and the loss take them.
    sums, quantiles, values
        Room to fit a tree's leaves in. `sums` is empty unless they are vectors.
    row_keys, tree_keys, features
        Each round's key for sampling rows, and each tree's `Sample`. The features repeat.
    nodes, vectors, words, starts
        The finished trees, end to end, and where the nodes and the words of each start.
    """

    state: Record
    queues: Array
    y: Array
    loss: LossCall
    rule: PairRule
    pairs: Array
    grids: Array
    largest: Array
    scratch: Array
    sums: Array
    quantiles: QuantileArrays
    values: Array
    # These are new for each call.
    margins: Array = _UNSET
    row_keys: Array = _UNSET
    tree_keys: Array = _UNSET
    features: Array = _UNSET
    nodes: Array = _UNSET
    vectors: Array = _UNSET
    words: Array = _UNSET
    starts: Array = _UNSET


@kernel
def run_rounds(arrays: RoundArrays, call: TreeCall) -> None:
    """Run as many of the rounds as possible. Each of the team's threads calls this."""
    state, growth = arrays.state, call.growth
    rows = growth.index, growth.leaves, growth.frontier.rule
    while growth.thread > 0:
        queue = wait_for_job(arrays.queues)
        if queue == TREE_QUEUE:
            help_by_call(call)
        elif queue == ROWS_QUEUE:
            call_kernel(state.work_on_rows, (arrays, growth.index, growth.leaves, growth.thread))
        else:
            return
    for tree in range(len(arrays.tree_keys)):
        state.tree, state.output = tree, tree % state.trees_per_round
        first, first_word = arrays.starts[tree, 0], arrays.starts[tree, 1]
        if len(arrays.nodes) - first < len(growth.frontier.nodes):
            return
        call_kernel(state.take_step, (arrays, rows, int64(START_TREE)))
        key, features = arrays.tree_keys[tree], arrays.features[tree % len(arrays.features)]
        if state.is_unusual or not grow_by_call(call, key, features) or is_closed(growth.queue):
            return
        stop = first + 2 * growth.frontier.counts.n_leaves - 1
        n_words = write_tree(call, arrays.nodes[first:stop], arrays.words[first_word:])
        arrays.starts[tree + 1, 0], arrays.starts[tree + 1, 1] = stop, first_word + n_words
        call_kernel(state.take_step, (arrays, rows, int64(FINISH_TREE)))
        if state.is_unusual:
            return
        state.n_rounds += state.output + 1 == state.trees_per_round


@kernel
def take_step(arrays: RoundArrays, rows: tuple[RowIndex, Array, SplitRule], step: int) -> None:
    """Do the work before or after a tree is grown."""
    state, (index, leaves, rule) = arrays.state, rows
    if step == START_TREE:
        if state.output == 0 and not _compute_gradients(arrays, index, leaves):
            state.is_unusual = True
        elif state.trees_per_round > 1:
            _run_job(arrays, index, leaves, SELECT_OUTPUT)
    else:
        first, stop = arrays.starts[state.tree, 0], arrays.starts[state.tree + 1, 0]
        if _fit_leaves(arrays, rule, index, leaves, first, stop):
            _run_job(arrays, index, leaves, ADD_TREE)
        else:
            state.is_unusual = True


@kernel_part
def _compute_gradients(arrays: RoundArrays, index: RowIndex, leaves: Array) -> bool:
    """Write the pairs and round them. Return False if no grid suits them."""
    grids, total_weight = arrays.grids, arrays.state.total_weight
    summarize_by_call(arrays.loss, arrays.margins[arrays.state.n_rounds])
    _run_job(arrays, index, leaves, GRADIENTS)
    for output in range(len(grids)):
        for side in range(2):
            bits = 0
            for shard in range(len(arrays.largest)):
                bits = max(bits, arrays.largest[shard, output, side])
            largest = np.int64(bits).view(np.float64)
            if not SMALLEST_SUM < largest * total_weight < LARGEST_SUM:
                return False
            grids[output, side] = find_grid(largest, total_weight)
    _run_job(arrays, index, leaves, ROUND_PAIRS)
    return True


@kernel_part
def _fit_leaves(
    arrays: RoundArrays, rule: SplitRule, index: RowIndex, leaves: Array, first: int, stop: int
) -> bool:
    """Give a tree its final values, list them in `values`, and say whether all are finite."""
    nodes, sums, values = arrays.nodes[first:stop], arrays.sums, arrays.values
    learning_rate, are_finite = arrays.state.learning_rate, True
    if len(arrays.quantiles.levels):
        for output in range(len(values)):
            _refit(arrays, index, leaves, nodes, arrays.state.output + output)
            for node in range(len(nodes)):
                values[output, node] = nodes[node].value
    elif len(sums):
        sum_pairs(leaves, len(nodes), arrays.pairs, sums)
        fill_newton_steps(rule, nodes, sums, values)
    if not len(sums):
        scale_values(nodes, learning_rate, values)
    for node in range(len(nodes)):
        are_finite &= math.isfinite(nodes[node].value) and not math.isnan(nodes[node].gain)
    for output in range(len(sums)):
        for node in range(len(nodes)):
            value = values[output, node] * learning_rate
            values[output, node] = arrays.vectors[first + node, output] = value
            nodes[node].value = 0.0
            are_finite &= math.isfinite(value)
    return are_finite


@kernel_part
def _refit(arrays: RoundArrays, index: RowIndex, leaves: Array, nodes: Array, output: int) -> None:
    """Do what `QuantileLeaves.refit` does."""
    quantiles, margins = arrays.quantiles, arrays.margins[arrays.state.n_rounds][output]
    group_by_leaf(quantiles, len(nodes), leaves, arrays.y, output, margins, arrays.pairs[output])
    arrays.state.refitted, arrays.state.n_nodes = output, len(nodes)
    _run_job(arrays, index, leaves, FIND_QUANTILES)
    take_steps(quantiles, nodes)


@inline_kernel
def _run_job(arrays: RoundArrays, index: RowIndex, leaves: Array, job: int) -> None:
    arrays.state.job = job
    start_job(arrays.queues[ROWS_QUEUE], len(arrays.largest))
    call_kernel(arrays.state.work_on_rows, (arrays, index, leaves, int64(0)))


@kernel
def work_on_rows(arrays: RoundArrays, index: RowIndex, leaves: Array, thread: int) -> None:
    """Do the current job, shard by shard, until it is done."""
    state, queue, pairs = arrays.state, arrays.queues[ROWS_QUEUE], arrays.pairs
    while True:
        shard = claim_task(queue, thread)
        if shard < 0:
            return
        start, stop = shard_rows(index, shard)
        margins, key = arrays.margins[state.n_rounds], arrays.row_keys[state.n_rounds]
        rounded, largest = pairs[: len(arrays.grids)], arrays.largest[shard]
        if state.job == GRADIENTS:
            own, scratch = pairs[: len(margins)], arrays.scratch[shard]
            write_gradients_by_call(arrays.loss, margins, own, start, stop, scratch)
            for output in range(len(largest)):
                largest[output, 0] = largest[output, 1] = 0
            measure_pairs(rounded, arrays.y, arrays.rule, key, start, stop, largest)
        elif state.job == ROUND_PAIRS:
            finish_pairs(rounded, arrays.rule, arrays.grids, key, start, stop)
        elif state.job == SELECT_OUTPUT:
            _copy(pairs[state.output, 2 * start : 2 * stop], pairs[-1, 2 * start :])
        elif state.job == FIND_QUANTILES:
            n_nodes, n_shards = state.n_nodes, len(arrays.largest)
            first, last = n_nodes * shard // n_shards, n_nodes * (shard + 1) // n_shards
            fill_steps(arrays.quantiles, state.refitted, first, last)
        else:
            moved = arrays.margins[state.n_rounds + 1][state.output :]
            add_values(arrays.values, leaves, margins[state.output :], moved, start, stop)
        if finish_task(queue):
            post_tasks(queue, 0)


@inline_kernel
def _copy(source: Array, out: Array) -> None:
    for index in range(len(source)):
        out[index] = source[index]
