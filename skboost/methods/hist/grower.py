"""The grower of dense tables."""

import functools
import itertools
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
    pin_types,
    run_team,
)
from skboost.methods.hist.growth import BEGIN, OUT_OF_NODES, grow_tree
from skboost.methods.hist.workspace import Workspace

# With less of the table than this, a thread costs a tree more than it gives.
_CELLS_PER_THREAD = 2**17
_CELLS_PER_LONE_THREAD = 2**15


class _Team:
    """Some threads that grow one tree at a time, and their memory."""

    def __init__(self, table: BinnedTable, bins: Bins, allocate: Callable[..., Workspace]) -> None:
        self._table, self._bins, self._allocate = table, bins, allocate
        self.workspace = allocate(n_nodes=INITIAL_NODES)
        self._grow_tree = pin_types(grow_tree)
        n_threads = self.workspace.step["n_threads"]
        self._scratch = [self.workspace.allocate_scratch(table) for _ in range(n_threads)]

    def grow(self, gradients: Gradients, sample: Sample) -> GrownTree:
        job = Job.create(gradients, sample, self._table.by_feature.shape[::-1])

        def work(board: Array, thread: int) -> None:
            self._grow_tree(board, self.workspace, self._table, job, self._scratch[thread])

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
        self._teams: dict[int, list[_Team]] = {}

    @property
    def n_evictions(self) -> int:
        """How many histograms have been dropped from the cache for lack of room."""
        teams = itertools.chain(*self._teams.values())
        return sum(int(team.workspace.cache.counts["n_evictions"]) for team in teams)

    def grow(self, gradients: Gradients, sample: Sample) -> GrownTree:
        """Grow one tree."""
        return self._form_teams(1, self._team_size, self._cache_bytes)[0].grow(gradients, sample)

    def grow_round(
        self, gradients: Sequence[Gradients], samples: Sequence[Sample]
    ) -> list[GrownTree]:
        """Give each thread whole trees, which need no waiting, and share those that are left."""
        n_trees, n_cells = len(samples), self._table.by_feature.size
        n_threads = min(self._params.n_threads, n_trees * n_cells // _CELLS_PER_LONE_THREAD)
        n_lone = n_trees if self._team_size == 1 else n_trees - n_trees % max(n_threads, 1)
        n_threads = min(n_threads, n_lone)
        if n_threads <= 1:
            return super().grow_round(gradients, samples)
        n_bytes = self._cache_bytes // (n_threads + (n_lone < n_trees))
        idle = list(self._form_teams(n_threads, 1, n_bytes))

        def grow_alone(output: int) -> GrownTree:
            team = idle.pop()
            try:
                return team.grow(gradients[output], samples[output])
            finally:
                idle.append(team)

        grown = map_tasks(grow_alone, n_lone, n_threads)
        for output in range(n_lone, n_trees):
            team = self._form_teams(1, self._team_size, n_bytes)[0]
            grown.append(team.grow(gradients[output], samples[output]))
        return grown

    def close(self) -> None:
        """Free the histograms."""
        self._teams.clear()

    def _form_teams(self, n_teams: int, size: int, cache_bytes: int) -> list[_Team]:
        if len(self._teams.get(size, ())) < n_teams:
            arguments = self._table, self._bins, self._params
            allocate = functools.partial(
                Workspace.allocate, *arguments, n_threads=size, cache_bytes=cache_bytes
            )
            self._teams[size] = [_Team(self._table, self._bins, allocate) for _ in range(n_teams)]
        return self._teams[size]
