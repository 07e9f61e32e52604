"""The grower of binned tables."""

from skboost.backend import BinnedTable, Bins, CompiledGrower, TreeParams
from skboost.methods.hist.growth import grow_tree
from skboost.methods.hist.workspace import Scratch, Workspace

# With less of the table than this, a thread costs a tree more than it gives.
_CELLS_PER_THREAD = 2**17


class HistogramGrower(CompiledGrower):
    """Grows trees on a binned copy of a table."""

    def __init__(
        self, table: BinnedTable, bins: Bins, params: TreeParams, cache_bytes: int
    ) -> None:
        n_rows = table.by_feature.shape[1]
        team_size = max(1, min(params.n_threads, table.by_feature.size // _CELLS_PER_THREAD))
        super().__init__(
            grow_tree, table, bins, n_rows, team_size=team_size, max_teams=params.n_threads
        )
        self._params, self._cache_bytes = params, cache_bytes

    def allocate_workspace(self, n_nodes: int, n_threads: int, n_workspaces: int) -> Workspace:
        """Make room for a tree, with its share of the cache."""
        return Workspace.allocate(
            self.table,
            self.bins,
            self._params,
            n_threads=n_threads,
            n_nodes=n_nodes,
            cache_bytes=self._cache_bytes // n_workspaces,
        )

    def allocate_scratch(self, workspace: Workspace) -> Scratch:
        """Make one thread's scratch space."""
        return Scratch.allocate(workspace, self.table)
