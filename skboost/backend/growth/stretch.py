"""Several rounds of boosting in one compiled call: what the driver does between their trees.

On a small table, going back to Python costs a round a third of its time, and all threads but one
wait meanwhile. A stretch takes the same steps as `HostMargins`, by the same kernels. It ends early
at anything unusual, and leaves that round, with its error if there is one, to the plain loop.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numba import int64, uint64

from skboost.backend.binning.bins import FEATURE, Bins
from skboost.backend.contract import Sample
from skboost.backend.growth.finish import write_categories, write_nodes
from skboost.backend.growth.frontier import Frontier
from skboost.backend.margins import Targets
from skboost.backend.rounding import (
    LARGEST_SUM,
    SMALLEST_SUM,
    drop_unsampled,
    round_pairs,
    weight_by_class,
)
from skboost.losses import Loss, classification, regression
from skboost.model.tree import NODE, Tree, copy_nodes
from skboost.runtime.compile import Array, Record, aligned_empty, inline_kernel, kernel, read_only

# What follows the gradients.
GROW, REPEAT, END = range(3)

_LOGISTIC = (classification.Logistic, classification.Proportion, classification.RawLogistic)
# Larger trees end a stretch early, which keeps it short in time too.
_NODES_PER_ROUND = 128

_STATE = np.dtype(
    [(name, np.float64) for name in ("learning_rate", "subsample", "total_weight")]
    + [(name, np.int64) for name in ("n_rounds", "n_done", "is_logistic", "counts_rows")],
    align=True,
)


class Course(NamedTuple):
    """The rounds that a stretch is to run.

    Attributes
    ----------
    targets : Targets
    margins : ndarray of shape (1 + n_rounds, n_rows)
        The first row has the margins to start from. Each round writes the next.
    samples : sequence of Sample
    row_keys : sequence of int
        Each round's key for sampling rows.
    """

    targets: Targets
    margins: Array
    learning_rate: float
    subsample: float
    samples: Sequence[Sample]
    row_keys: Sequence[int]


def has_compiled_gradients(loss: Loss) -> bool:
    """Say whether a stretch can boost by a loss."""
    return loss.n_outputs == 1 and type(loss) in (regression.SquaredError, *_LOGISTIC)


class Stretch(NamedTuple):
    """A `Course` as kernels take it, and the trees that it has yielded.

    Attributes
    ----------
    pairs, grids
        The gradients of the tree at hand, and their grids, as `round_pairs` takes them.
    largest : ndarray of int64, shape (n_shards, 4, 2)
        In ``[shard, 0]``, its largest gradient and hessian. The rest fills a cache line.
    keys : ndarray of int64, shape (n_rounds, 2)
        For each round's tree, and for its rows.
    nodes, words, starts
        The finished trees, end to end, and where each starts in the two.
    """

    state: Record
    bins: Bins
    y: Array
    weights: Array
    class_weights: Array
    margins: Array
    pairs: Array
    grids: Array
    largest: Array
    keys: Array
    features: Array
    nodes: Array
    words: Array
    starts: Array

    @classmethod
    def blank(cls) -> Self:
        """Return a stretch of no rounds, with which the driver grows one tree from given pairs."""
        numbers, integers = np.zeros((0, 0)), np.zeros((0, 0), np.int64)
        return cls(
            state=np.zeros(1, _STATE)[0],
            bins=Bins(np.zeros(0, FEATURE), np.zeros(0), np.zeros(0, np.int32)),
            y=read_only(numbers),
            weights=read_only(np.zeros(0)),
            class_weights=np.zeros(0),
            margins=numbers,
            pairs=numbers,
            grids=numbers,
            largest=np.zeros((0, 0, 0), np.int64),
            keys=integers,
            features=np.zeros((0, 0), np.bool_),
            nodes=np.zeros(0, NODE),
            words=np.zeros(0, np.uint64),
            starts=integers,
        )

    def set_out(self, course: Course, bins: Bins, frontier: Frontier, n_shards: int) -> Self:
        """Turn a blank stretch into one that follows a course."""
        targets, samples, state = course.targets, course.samples, np.zeros(1, _STATE)[0]
        y, weights, weighting, _ = targets.rows
        state["learning_rate"], state["subsample"] = course.learning_rate, course.subsample
        state["total_weight"], state["counts_rows"] = weighting.total, weighting.counts_rows
        state["n_rounds"], state["is_logistic"] = len(samples), type(targets.loss) in _LOGISTIC
        n_nodes = len(frontier.nodes) + _NODES_PER_ROUND * len(samples)
        words_per_split = (int(bins.features["n_categories"].max()) + 63) // 64
        by_class = targets.class_weights
        return self._replace(
            state=state,
            bins=bins,
            y=read_only(np.asarray(y, np.float64)),
            weights=self.weights if weights is None else weights,
            class_weights=np.array([] if by_class is None else by_class, np.float64),
            margins=course.margins,
            pairs=aligned_empty((1, 2 * targets.n_rows), np.float64),
            grids=np.ones((1, 2)),
            largest=aligned_empty((n_shards, 4, 2), np.int64),
            keys=np.column_stack([[each.key for each in samples], course.row_keys]),
            features=np.array([each.features for each in samples], np.bool_),
            nodes=np.zeros(n_nodes, NODE),
            words=np.zeros(n_nodes // 2 * words_per_split, np.uint64),
            starts=np.zeros((len(samples) + 1, 2), np.int64),
        )

    def list_trees(self) -> list[Tree]:
        """Return the finished trees. Their values include the learning rate."""
        nodes_at, words_at = self.starts[: self.state["n_done"] + 1].T.tolist()
        nodes, words = copy_nodes(self.nodes[: nodes_at[-1]]), self.words[: words_at[-1]].copy()
        return [
            Tree(nodes[nodes_at[i] : nodes_at[i + 1]], words[words_at[i] : words_at[i + 1]])
            for i in range(len(nodes_at) - 1)
        ]


@kernel
def advance_rows(stretch: Stretch, leaves: Array, shard: int, start: int, stop: int) -> None:
    """Add the last tree to a shard's margins, and write its pairs for the next. It may repeat."""
    state, pairs = stretch.state, stretch.pairs
    margins = stretch.margins[state.n_done, start:stop]
    if state.n_done > 0:
        earlier, own = stretch.margins[state.n_done - 1, start:stop], leaves[start:stop]
        nodes = stretch.nodes[stretch.starts[state.n_done - 1, 0] :]
        for row in range(len(own)):
            margins[row] = earlier[row] + nodes[uint64(own[row])].value
    if state.n_done == state.n_rounds:
        return
    y, out = stretch.y[0, start:stop], pairs[0, 2 * start : 2 * stop]
    if state.is_logistic:
        classification.logistic_gradients(y, margins, out)
    else:
        regression.squared_error_gradients(y, margins, out)
    if len(stretch.class_weights):
        weight_by_class(pairs, stretch.y, stretch.class_weights, start, stop)
    largest = stretch.largest[shard]
    largest[0, 0] = largest[0, 1] = 0
    round_pairs(pairs, stretch.weights, state.counts_rows != 0, stretch.grids, start, stop, largest)
    if state.subsample < 1:
        drop_unsampled(pairs, state.subsample, stretch.keys[state.n_done, 1], 0, start, stop)


@inline_kernel
def review_gradients(stretch: Stretch, in_tree: Array, step: Record) -> int:
    """Say whether to GROW a tree from the pairs, to REPEAT them on new grids, or to END."""
    state, grids, verdict = stretch.state, stretch.grids[0], int64(GROW)
    if state.n_done == state.n_rounds:
        return END
    for side in range(2):
        bits = 0
        for shard in range(len(stretch.largest)):
            bits = max(bits, stretch.largest[shard, 0, side])
        total = np.int64(bits).view(np.float64) * state.total_weight
        if not SMALLEST_SUM < total < LARGEST_SUM:
            return END
        # This finds the grid of `choose_grid`, which is seldom more than a step away.
        while not 2.0**51 <= total / grids[side] < 2.0**52:
            grids[side] *= 0.5 if total / grids[side] < 2.0**51 else 2.0
            verdict = REPEAT
    step.key = stretch.keys[state.n_done, 0]
    for feature in range(len(in_tree)):
        in_tree[feature] = stretch.features[state.n_done, feature]
    return verdict


@inline_kernel
def keep_tree(stretch: Stretch, frontier: Frontier) -> bool:
    """Store the tree of a complete frontier, or return False if a value of it is not finite."""
    state, starts = stretch.state, stretch.starts
    first, first_word = starts[state.n_done, 0], starts[state.n_done, 1]
    grown, splits = frontier.nodes[: frontier.counts.n_nodes], frontier.splits
    nodes = stretch.nodes[first : first + 2 * frontier.counts.n_leaves - 1]
    n_words = write_nodes(grown, splits.records, stretch.bins, nodes)
    if n_words > 0:
        write_categories(grown, splits, stretch.bins, nodes, stretch.words[first_word:])
    for index in range(len(nodes)):
        nodes[index].value *= state.learning_rate
        if not math.isfinite(nodes[index].value) or math.isnan(nodes[index].gain):
            return False
    state.n_done += 1
    starts[state.n_done, 0], starts[state.n_done, 1] = first + len(nodes), first_word + n_words
    if starts[state.n_done, 0] + len(frontier.nodes) > len(stretch.nodes):
        state.n_rounds = state.n_done
    return True
