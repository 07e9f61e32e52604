"""Several rounds of boosting in one compiled call: what goes into it, and what comes out.

On a small table, going back to Python costs a round a third of its time or more, and all threads
but one wait meanwhile. `between_trees` has the kernels that take Python's place.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from skboost.backend.binning.bins import FEATURE, Bins
from skboost.backend.contract import Sample
from skboost.backend.growth.frontier import Frontier
from skboost.backend.margins import Targets
from skboost.losses.kernels import SOFTMAX, SOFTMAX_TILE
from skboost.model.tree import NODE, Tree, copy_nodes
from skboost.runtime.compiling.compile import Array, Record, aligned_empty, read_only

# Larger trees end a stretch early, which keeps it short in time too.
_NODES_PER_TREE = 128
_PAIRS_PER_CACHE_LINE = 4

_STATE = np.dtype(
    [(name, np.float64) for name in ("learning_rate", "subsample", "total_weight")]
    + [(name, np.int64) for name in ("n_trees", "n_done", "trees_per_round", "loss")]
    + [(name, np.bool_) for name in ("counts_rows", "has_vectors")],
    align=True,
)


class Course(NamedTuple):
    """The rounds that a stretch is to run.

    Attributes
    ----------
    targets : Targets
    margins : ndarray of shape (1 + n_rounds, n_outputs, n_rows)
        The first are the margins to start from. Each round writes the next.
    has_vectors : bool
        Whether a round is one tree for several outputs.
    samples : sequence of Sample
        One for each tree.
    row_keys : sequence of int
        Each round's key for sampling rows.
    """

    targets: Targets
    margins: Array
    has_vectors: bool
    learning_rate: float
    subsample: float
    samples: Sequence[Sample]
    row_keys: Sequence[int]


class Stretch(NamedTuple):
    """A `Course` as kernels take it, and the trees that it has yielded.

    Attributes
    ----------
    pairs, grids
        The round's gradients and their grids, as `round_pairs` takes them. The last pairs are
        those of the tree at hand: with several outputs, a sketch or a copy.
    largest : ndarray of int64
        For each shard, as `round_pairs` takes it, and padded to whole cache lines.
    scratch : ndarray
        For each shard, as `softmax_gradients` takes it.
    sums : ndarray of shape (n_outputs, n_nodes, 2)
        Room to fit vectors in.
    nodes, vectors, words, starts
        The finished trees, end to end, and where the nodes and the words of each start.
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
    scratch: Array
    sums: Array
    row_keys: Array
    tree_keys: Array
    features: Array
    nodes: Array
    vectors: Array
    words: Array
    starts: Array

    @classmethod
    def blank(cls) -> Self:
        """Return a stretch of no rounds, with which the driver grows one tree from given pairs."""
        table, cube, keys = np.zeros((0, 0)), np.zeros((0, 0, 0)), np.zeros(0, np.int64)
        return cls(
            state=np.zeros(1, _STATE)[0],
            bins=Bins(np.zeros(0, FEATURE), np.zeros(0), np.zeros(0, np.int32)),
            y=read_only(table),
            weights=read_only(np.zeros(0)),
            class_weights=np.zeros(0),
            margins=cube,
            pairs=table,
            grids=table,
            largest=np.zeros((0, 0, 0), np.int64),
            scratch=cube,
            sums=cube,
            row_keys=keys,
            tree_keys=keys,
            features=np.zeros((0, 0), np.bool_),
            nodes=np.zeros(0, NODE),
            vectors=table,
            words=np.zeros(0, np.uint64),
            starts=np.zeros((0, 0), np.int64),
        )

    def set_out(self, course: Course, bins: Bins, frontier: Frontier, n_shards: int) -> Self:
        """Turn a blank stretch into one that follows a course."""
        targets, samples, state = course.targets, course.samples, np.zeros(1, _STATE)[0]
        y, weights, weighting, _ = targets.rows
        by_class, n_outputs = targets.class_weights, targets.loss.n_outputs
        state["learning_rate"], state["subsample"] = course.learning_rate, course.subsample
        state["total_weight"], state["counts_rows"] = weighting.total, weighting.counts_rows
        state["n_trees"], state["has_vectors"] = len(samples), course.has_vectors
        state["trees_per_round"] = per_round = len(samples) // len(course.row_keys)
        state["loss"] = loss = targets.loss.kernel
        n_nodes = len(frontier.nodes) * per_round + _NODES_PER_TREE * len(samples)
        n_grids, n_columns = n_outputs + course.has_vectors, n_outputs * course.has_vectors
        n_padded = n_grids + -n_grids % _PAIRS_PER_CACHE_LINE
        tile = SOFTMAX_TILE * (loss == SOFTMAX)
        words_per_split = (int(bins.features["n_categories"].max()) + 63) // 64
        return self._replace(
            state=state,
            bins=bins,
            y=read_only(np.asarray(y, np.float64)),
            weights=self.weights if weights is None else weights,
            class_weights=np.array([] if by_class is None else by_class, np.float64),
            margins=course.margins,
            pairs=aligned_empty((n_outputs + (n_outputs > 1), 2 * targets.n_rows), np.float64),
            grids=np.ones((n_grids, 2)),
            largest=aligned_empty((n_shards, n_padded, 2), np.int64),
            scratch=np.empty((n_shards, n_outputs + 2, tile)),
            sums=np.empty((n_columns, len(frontier.nodes), 2)),
            row_keys=np.array(course.row_keys, np.int64),
            tree_keys=np.array([each.key for each in samples], np.int64),
            features=np.array([each.features for each in samples], np.bool_),
            nodes=np.zeros(n_nodes, NODE),
            vectors=np.empty((n_nodes, n_columns)),
            words=np.zeros(n_nodes // 2 * words_per_split, np.uint64),
            starts=np.zeros((len(samples) + 1, 2), np.int64),
        )

    def list_rounds(self) -> list[list[Tree]]:
        """Return the trees of each complete round. Their values include the learning rate."""
        n_done, per_round = int(self.state["n_done"]), int(self.state["trees_per_round"])
        n_trees, has_vectors = n_done - n_done % per_round, bool(self.state["has_vectors"])
        nodes_at, words_at = self.starts[: n_trees + 1].T.tolist()
        nodes, words = copy_nodes(self.nodes[: nodes_at[-1]]), self.words[: words_at[-1]].copy()
        vectors, trees = self.vectors[: nodes_at[-1]].copy(), []
        for index in range(n_trees):
            own = slice(nodes_at[index], nodes_at[index + 1])
            bits = words[words_at[index] : words_at[index + 1]]
            trees.append(Tree(nodes[own], bits, vectors[own] if has_vectors else None))
        return [trees[first : first + per_round] for first in range(0, n_trees, per_round)]
