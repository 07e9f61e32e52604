"""The grower of sorted tables."""

import numpy as np

from skboost.backend import (
    INITIAL_NODES,
    Array,
    Bins,
    Gradients,
    Grower,
    GrownTree,
    Job,
    Sample,
    Scan,
    TrainingData,
    TreeParams,
    check_row_count,
    finish_tree,
    pin_types,
    run_team,
)
from skboost.methods.presorted.entries import sort_table
from skboost.methods.presorted.growth import BEGIN, OUT_OF_NODES, Workspace, grow_tree

_ENTRIES_PER_THREAD = 2**14
_BLOCKS_PER_THREAD = 8


class PresortedGrower(Grower):
    """Grows trees at a cost that follows the number of stored values."""

    def __init__(self, data: TrainingData, params: TreeParams, bins: Bins) -> None:
        check_row_count(data.n_rows)
        n_threads = max(1, min(params.n_threads, data.X.size // _ENTRIES_PER_THREAD))
        n_blocks = max(1, min(_BLOCKS_PER_THREAD * n_threads, data.X.size // 2**12))
        self._table = sort_table(data, bins, n_blocks, n_threads)
        self._shape, self._params, self._bins = data.X.shape, params, bins
        self._workspace = self._allocate(INITIAL_NODES)
        self._grow_tree = pin_types(grow_tree)
        n_bins, n_entries = bins.features["n_bins"].max(), np.diff(self._table.block_starts).max()
        self._scratch = [
            (Scan.allocate(n_bins), np.empty(n_entries, np.uint64)) for _ in range(n_threads)
        ]

    def grow(self, gradients: Gradients, sample: Sample) -> GrownTree:
        """Grow one tree."""
        job = Job.create(gradients, sample, self._shape)

        def work(board: Array, thread: int) -> None:
            scan, spare = self._scratch[thread]
            self._grow_tree(board, self._workspace, self._table, self._bins, job, scan, spare)

        while True:
            self._workspace.step["kind"] = BEGIN
            run_team(work, len(self._scratch))
            if self._workspace.step["kind"] != OUT_OF_NODES:
                return GrownTree(finish_tree(self._workspace.frontier, self._bins), job.leaves)
            self._workspace = self._allocate(4 * len(self._workspace.row_spans))

    def _allocate(self, n_nodes: int) -> Workspace:
        return Workspace.allocate(self._table, self._bins, self._params, self._shape[0], n_nodes)
