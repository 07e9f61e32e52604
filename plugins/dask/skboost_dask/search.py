"""The root's side of growing trees: it searches the histograms, so that none visits the client.

All of a round's trees grow in step, and each batch of nodes takes one round trip: a level, unless
`max_leaves` or the size of the cache asks for less.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from skboost.backend import Array, Sample, Tree
from skboost.backend.toolkit import BatchPlanner, grow_with_room
from skboost.boosting import GradientGrids, fit_vectors, set_leaf_values, with_vectors
from skboost.estimators import ExactSums
from skboost_dask.histograms import (
    Batch,
    HistogramBuilder,
    NodeUpdate,
    Roots,
    Setup,
    keep_builds,
    method_step,
)
from skboost_dask.packing import Sums
from skboost_dask.parts import ClusterParts
from skboost_dask.quantiles import select_quantiles
from skboost_dask.rows import GrowingRows, Round
from skboost_dask.runner import StepRunner

# Beyond this, a message takes longer to send than a round trip does.
_BATCH_BYTES = 2**23
_INITIAL_NODES = 1024


class TreeSearch:
    """Grows trees from the sums of all workers.

    Parameters
    ----------
    root : StepRunner
    rows, builder : str
        What the runners' stores call the parts as `GrowingRows`, and their `HistogramBuilder`.
    setup : Setup
    """

    def __init__(self, root: StepRunner, rows: str, builder: str, setup: Setup) -> None:
        self._root, self._rows = root, ClusterParts(root, rows)
        self._builder, self._setup = builder, setup
        self._scales = ExactSums(GrowingRows.scale_terms, setup.weighting)
        self._grids = GradientGrids(setup.loss.n_outputs + setup.has_vectors, setup.weighting.total)
        self._summary: Any = None
        self._allocate(_INITIAL_NODES)

    def grow_round(self, round_: Round, samples: Sequence[Sample]) -> list[Tree]:
        """Compute a round's gradients and grow its trees."""
        loss = self._setup.loss
        # Queries and functions need no summary of the table: each part makes its own.
        if not loss.couples_rows and (self._summary is None or loss.summarizes_each_round):
            self._summary = loss.summary_from(self._scales.means(self._rows))
        grow_with_room(lambda: self._grow(self._sum_roots(round_), samples), self._allocate)
        return [self._finish(*each) for each in enumerate(self._planners)]

    def _allocate(self, n_nodes: int) -> None:
        params, bins, layout = self._setup[:3]
        n_histograms = self._setup.cache_bytes // (8 * layout.size * self._setup.n_trees)
        limit = max(1, min(_BATCH_BYTES // (8 * layout.size), n_histograms // 4))
        n_cached = n_histograms - 2 * (limit - 1)
        self._planners = [
            BatchPlanner(params, bins, n_nodes=n_nodes, batch_limit=limit, n_cached=n_cached)
            for _ in range(self._setup.n_trees)
        ]
        n_slots = self._planners[0].n_slots
        self._histograms = [layout.allocate(n_slots) for _ in self._planners]
        self._root.defer(method_step(self._builder, HistogramBuilder.allocate, n_nodes, n_slots))

    def _sum_roots(self, round_: Round) -> Roots:
        for planner in self._planners:
            planner.plan_root()

        def write(grids: list[float]) -> tuple[Roots, Array]:
            arguments = round_, grids, self._summary, self._planners[0].builds
            step = method_step(self._builder, HistogramBuilder.start_round, *arguments)
            roots = self._root.call(step, Roots.merge)
            return roots, roots.largest

        return self._grids.settle(write, round_.number)

    def _grow(self, roots: Roots, samples: Sequence[Sample]) -> None:
        for planner, totals, sample in zip(self._planners, roots.totals, samples, strict=True):
            planner.start_tree(totals[0], totals[1], sample)
        sums, growing = roots.histograms.values, list(range(len(samples)))
        while True:
            batches = []
            for output in growing:
                planner, histograms = self._planners[output], self._histograms[output]
                own, sums = np.split(sums, [len(planner.builds)])
                keep_builds(histograms, planner.builds, own)
                planner.search(histograms, self._setup.layout)
                if len(parents := planner.next_batch()):
                    update = NodeUpdate.of(planner.frontier, parents)
                    batches.append(Batch(output, update, planner.builds))
            if not batches:
                return
            step = method_step(self._builder, HistogramBuilder.build, batches)
            sums = self._root.call(step, Sums.merge).values
            growing = [batch.output for batch in batches]

    def _finish(self, output: int, planner: BatchPlanner) -> Tree:
        nodes = NodeUpdate.of(planner.frontier, np.arange(planner.frontier.counts["n_nodes"]))
        self._root.defer(method_step(self._builder, HistogramBuilder.finish_tree, output, nodes))
        tree, loss = planner.finish_tree(), self._setup.loss
        if not self._setup.has_vectors:
            return self._refit(tree, output) if loss.refits_leaves else tree
        if loss.refits_leaves:
            trees = [self._refit(tree.copy(), each) for each in range(loss.n_outputs)]
            return with_vectors(tree, np.array([each.nodes["value"] for each in trees]))
        sums = self._rows.reduce(np.add, GrowingRows.sum_by_leaf, len(tree.nodes))
        return fit_vectors(tree, np.array(sums), self._setup.params)

    def _refit(self, tree: Tree, output: int) -> Tree:
        residuals = self._rows.keep(GrowingRows.group_residuals, output)
        loss, n_nodes = self._setup.loss, len(tree.nodes)
        values = loss.target_scales.find_steps(
            output,
            loss.leaf_level(output),
            lambda level: select_quantiles(residuals, n_nodes, level),
            lambda: self._rows.reduce(np.add, GrowingRows.weigh_leaves, output, n_nodes),
        )
        residuals.forget()
        set_leaf_values(tree.nodes, values, self._setup.params)
        return tree
