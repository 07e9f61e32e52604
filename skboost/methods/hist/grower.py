"""The grower of dense tables."""

import functools
from collections.abc import Callable, Sequence

from skboost.backend import (
    INITIAL_NODES,
    Array,
    BinnedTable,
    Bins,
    Gradients,
    Grower,
    GrownTree,
    Job,
    Sample,
    TrainingData,
    TreeParams,
    bin_table,
    finish_tree,
    lay_out_histogram,
    map_tasks,
    run_team,
)
from skboost.methods.hist.growth import BEGIN, OUT_OF_NODES, grow_tree
from skboost.methods.hist.workspace import Workspace

# With less of the table than this, a thread costs a tree more than it gives.
_CELLS_PER_THREAD = 2**17


class _Team:
    """Some threads that grow one tree at a time, and their memory."""

    def __init__(self, table: BinnedTable, bins: Bins, allocate: Callable[..., Workspace]) -> None:
        self._table, self._bins, self._allocate = table, bins, allocate
        self.workspace = allocate(n_nodes=INITIAL_NODES)
        n_threads = self.workspace.step["n_threads"]
        self._scratch = [self.workspace.allocate_scratch(table) for _ in range(n_threads)]

    def grow(self, gradients: Gradients, sample: Sample) -> GrownTree:
        job = Job.create(gradients, sample, self._table.by_feature.shape[::-1])

        def work(board: Array, thread: int) -> None:
            grow_tree(board, self.workspace, self._table, job, self._scratch[thread])

        while True:
            self.workspace.step["kind"] = BEGIN
            run_team(work, len(self._scratch))
            if self.workspace.step["kind"] != OUT_OF_NODES:
                return GrownTree(finish_tree(self.workspace.frontier, self._bins), job.leaves)
            self.workspace = self._allocate(n_nodes=4 * len(self.workspace.sizes))


class HistogramGrower(Grower):
    """Grows trees on a binned copy of a dense table."""

    def __init__(
        self, data: TrainingData, params: TreeParams, bins: Bins, cache_bytes: int
    ) -> None:
        layout = lay_out_histogram(bins, data.n_rows)
        self._table = bin_table(data.X, bins, layout, params.n_threads)
        self._bins, self._params, self._cache_bytes = bins, params, cache_bytes
        self._team_size = max(1, min(params.n_threads, data.X.size // _CELLS_PER_THREAD))
        self._teams: list[_Team] = []

    @property
    def n_evictions(self) -> int:
        """How many histograms have been dropped from the cache for lack of room."""
        return sum(int(team.workspace.cache.counts["n_evictions"]) for team in self._teams)

    def grow(self, gradients: Gradients, sample: Sample) -> GrownTree:
        """Grow one tree."""
        return self._form_teams(1)[0].grow(gradients, sample)

    def grow_round(
        self, gradients: Sequence[Gradients], samples: Sequence[Sample]
    ) -> list[GrownTree]:
        """Grow the trees side by side where one is too small to occupy all threads."""
        n_teams = min(len(samples), self._params.n_threads // self._team_size)
        if n_teams == 1 or len(samples) * self._table.by_feature.size < _CELLS_PER_THREAD:
            return super().grow_round(gradients, samples)
        idle = list(self._form_teams(n_teams))

        def grow_output(output: int) -> GrownTree:
            team = idle.pop()
            try:
                return team.grow(gradients[output], samples[output])
            finally:
                idle.append(team)

        return map_tasks(grow_output, len(samples), n_teams)

    def close(self) -> None:
        """Free the histograms."""
        self._teams = []

    def _form_teams(self, n_teams: int) -> list[_Team]:
        if len(self._teams) < n_teams:
            allocate = functools.partial(
                Workspace.allocate,
                self._table,
                self._bins,
                self._params,
                n_threads=self._team_size,
                cache_bytes=self._cache_bytes // n_teams,
            )
            self._teams = [_Team(self._table, self._bins, allocate) for _ in range(n_teams)]
        return self._teams
