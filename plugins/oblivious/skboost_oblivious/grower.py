"""The state of one fit."""

import functools
from collections.abc import Sequence

from skboost.backend import (
    INITIAL_NODES,
    Array,
    Gradients,
    Grower,
    GrownTree,
    Job,
    Sample,
    TrainingData,
    TreeParams,
    bin_table,
    find_bins,
    finish_tree,
    lay_out_histogram,
    map_tasks,
    pin_types,
    run_team,
)
from skboost_oblivious.growth import BEGIN, OUT_OF_NODES, grow_tree
from skboost_oblivious.workspace import Scratch, Workspace

# With less of the table than this, a thread costs a tree more than it gives.
_CELLS_PER_THREAD = 2**16


class ObliviousGrower(Grower):
    """Grows symmetric trees on a binned copy of the table."""

    def __init__(self, data: TrainingData, params: TreeParams, cache_bytes: int) -> None:
        self._shape, self._bins = data.X.shape, find_bins(data, params)
        layout = lay_out_histogram(self._bins, data.n_rows)
        self._table = bin_table(data.X, self._bins, layout, params.n_threads)
        self._team_size = max(1, min(params.n_threads, data.X.size // _CELLS_PER_THREAD))
        self._n_teams = params.n_threads // self._team_size
        self._allocate = functools.partial(
            Workspace.allocate,
            self._table,
            self._bins,
            params,
            n_threads=self._team_size,
            cache_bytes=cache_bytes // self._n_teams,
        )
        self._grow_tree = pin_types(grow_tree)
        self._idle: list[tuple[Workspace, list[Scratch]]] = []

    def grow(self, gradients: Gradients, sample: Sample) -> GrownTree:
        """Grow one tree."""
        job = Job.create(gradients, sample, self._shape)
        try:
            workspace, scratch = self._idle.pop()
        except IndexError:
            workspace = self._allocate(n_nodes=INITIAL_NODES)
            scratch = [Scratch.allocate(workspace) for _ in range(self._team_size)]
        while not self._try_to_grow(workspace, scratch, job):
            workspace = self._allocate(n_nodes=4 * len(workspace.frontier.nodes))
        tree = finish_tree(workspace.frontier, self._bins)
        self._idle.append((workspace, scratch))
        return GrownTree(tree, job.leaves)

    def grow_round(
        self, gradients: Sequence[Gradients], samples: Sequence[Sample]
    ) -> list[GrownTree]:
        """Grow the trees side by side where one is too small to occupy all threads."""
        is_tiny = len(samples) * self._table.by_feature.size < _CELLS_PER_THREAD
        return map_tasks(
            lambda output: self.grow(gradients[output], samples[output]),
            len(samples),
            1 if is_tiny else self._n_teams,
        )

    def close(self) -> None:
        """Free the histograms."""
        self._idle = []

    def _try_to_grow(self, workspace: Workspace, scratch: list[Scratch], job: Job) -> bool:
        def work(board: Array, thread: int) -> None:
            self._grow_tree(board, workspace, self._table, job, scratch[thread])

        workspace.step["kind"] = BEGIN
        run_team(work, len(scratch))
        return workspace.step["kind"] != OUT_OF_NODES
