"""Running many rounds in one compiled call.

On a small table, going back to Python costs a round a third of its time or more, and all threads
but one wait meanwhile.
"""

import functools
from collections.abc import Iterator

import numpy as np

from skboost.backend.growth.grower import TreeCall
from skboost.backend.toolkit import CompiledGrower, Growth
from skboost.boosting.leaves.quantiles import QuantileArrays
from skboost.boosting.margins import HostMargins
from skboost.boosting.round_kernels import STATE, RoundArrays, run_rounds, take_step, work_on_rows
from skboost.boosting.sampling import Draws
from skboost.losses.kernels import LossCall, scratch_shape
from skboost.model.tree import NODE, Tree, copy_nodes
from skboost.runtime.compiling.compile import (
    Array,
    aligned_empty,
    find_address,
    pin_types,
    read_only,
)

# The margins after every round of a call are kept, for scoring.
_MOST_MARGINS = 2**19
# The average room for a tree. With larger trees a call ends early, which also bounds its time.
_NODES_PER_TREE = 128
_PAIRS_PER_CACHE_LINE = 4


class CompiledRounds:
    """Calls `run_rounds` for one member.

    Attributes
    ----------
    trees_per_round : int
    most_rounds : int
        The most to ask of one call. Below 2, the rounds must be left to Python.
    """

    def __init__(self, grower: CompiledGrower, margins: HostMargins, subsample: float) -> None:
        self._grower, self._targets, self._run = grower, margins.targets, pin_types(run_rounds)
        self._rule = margins.pair_rule._replace(subsample=float(subsample))
        loss, self._leaves = margins.targets.loss, margins.leaves
        self._loss: LossCall | None = None
        self._scratch: RoundArrays | None = None
        self._words_per_split = (int(grower.bins.features["n_categories"].max()) + 63) // 64
        self._addresses: tuple[int, int] | None = None
        self.trees_per_round = 1 if margins.leaves.has_vectors else loss.n_outputs
        self.most_rounds = 0
        if loss.has_kernels and margins.leaves.is_compiled:
            self.most_rounds = min(
                grower.count_rounds_per_call(self.trees_per_round),
                _MOST_MARGINS // (grower.n_rows * loss.n_outputs),
            )

    def run(
        self, margins: Array, learning_rate: float, draws: Draws
    ) -> tuple[int, Iterator[list[Tree]]]:
        """Run the rounds of some draws, or the first few. `margins` is as in `RoundArrays`.

        Returns their number, and the trees of each, which are made only if they are asked for.
        """
        with self._grower.lend_threads(self._grown_pairs) as (team, calls):
            if self._scratch is None or self._scratch.queues is not team.queues:
                self._scratch = self._allocate(calls[0], team.queues, margins[0])
            arrays = self._add_rounds(self._scratch, calls[0], margins, draws)
            self._addresses = self._addresses or _find_addresses(arrays, calls[0].growth)
            state = arrays.state
            state["take_step"], state["work_on_rows"] = self._addresses
            state["learning_rate"], state["n_rounds"], state["is_unusual"] = learning_rate, 0, 0
            team.work = [functools.partial(self._run, arrays, call) for call in calls]
            team.run(len(calls))
        n_rounds = int(state["n_rounds"])
        starts = arrays.starts[: n_rounds * self.trees_per_round + 1]
        return n_rounds, self._list_trees(arrays.nodes, arrays.words, arrays.vectors, starts)

    @functools.cached_property
    def _pairs(self) -> Array:
        n_outputs = self._targets.loss.n_outputs
        return aligned_empty((n_outputs + (n_outputs > 1), 2 * self._targets.n_rows), np.float64)

    @functools.cached_property
    def _grown_pairs(self) -> Array:
        return self._pairs[-1].reshape(-1, 2)

    def _allocate(self, call: TreeCall, queues: Array, margins: Array) -> RoundArrays:
        """Return what serves all the calls of one team, without the arrays of `_add_rounds`."""
        targets, rule, state = self._targets, self._rule, np.zeros(1, STATE)[0]
        state["total_weight"] = targets.rows.weighting.total
        state["trees_per_round"] = self.trees_per_round
        n_outputs, n_shards = targets.loss.n_outputs, call.growth.index.spans.shape[1]
        n_grids, n_columns = n_outputs + rule.has_sketch, n_outputs * rule.has_sketch
        # So that threads do not write to the same cache line.
        n_padded = n_grids + -n_grids % _PAIRS_PER_CACHE_LINE
        most_nodes = len(call.growth.frontier.nodes)
        self._loss = self._loss or targets.loss.prepare_call(targets.rows, margins)
        return RoundArrays(
            state=state,
            queues=queues,
            y=read_only(np.asarray(targets.rows.y, np.float64)),
            loss=self._loss,
            rule=rule,
            pairs=self._pairs,
            grids=np.empty((n_grids, 2)),
            largest=aligned_empty((n_shards, n_padded, 2), np.int64),
            scratch=np.empty((n_shards, *scratch_shape(n_outputs, targets.n_rows))),
            sums=np.empty((n_columns, most_nodes, 2)),
            quantiles=self._leaves.allocate_quantiles(most_nodes)
            or QuantileArrays.allocate(self._grower.params, 0),
            values=np.empty((max(n_columns, 1), most_nodes + 1)),
        )

    def _add_rounds(
        self, arrays: RoundArrays, call: TreeCall, margins: Array, draws: Draws
    ) -> RoundArrays:
        """Add the draws of some rounds, and room for their margins and trees."""
        n_trees, most_nodes = len(draws.tree_keys), len(call.growth.frontier.nodes)
        n_nodes = most_nodes * self.trees_per_round + _NODES_PER_TREE * n_trees
        return arrays._replace(
            margins=margins,
            row_keys=draws.row_keys,
            tree_keys=draws.tree_keys,
            features=np.array(draws.features, np.bool_),
            nodes=np.zeros(n_nodes, NODE),
            vectors=np.empty((n_nodes, len(arrays.sums))),
            words=np.zeros(n_nodes // 2 * self._words_per_split, np.uint64),
            starts=np.zeros((n_trees + 1, 2), np.int64),
        )

    def _list_trees(
        self, nodes: Array, words: Array, vectors: Array, starts: Array
    ) -> Iterator[list[Tree]]:
        nodes_at, words_at = starts.T.tolist()
        # The model must not hold on to the unused room.
        nodes, words = copy_nodes(nodes[: nodes_at[-1]]), words[: words_at[-1]].copy()
        vectors, has_vectors, trees = vectors[: nodes_at[-1]].copy(), self._rule.has_sketch, []
        for index in range(len(starts) - 1):
            own = slice(nodes_at[index], nodes_at[index + 1])
            bits = words[words_at[index] : words_at[index + 1]]
            trees.append(Tree(nodes[own], bits, vectors[own] if has_vectors else None))
            if len(trees) == self.trees_per_round:
                yield trees
                trees = []


def _find_addresses(arrays: RoundArrays, growth: Growth) -> tuple[int, int]:
    index, leaves = growth.index, growth.leaves
    return (
        find_address(take_step, arrays, (index, leaves, growth.frontier.rule), 0),
        find_address(work_on_rows, arrays, index, leaves, 0),
    )
