"""The grower of sorted tables."""

from skboost.backend import Bins, CompiledGrower, TrainingData, TreeParams, check_row_count
from skboost.methods.presorted.entries import sort_table
from skboost.methods.presorted.growth import grow_tree
from skboost.methods.presorted.workspace import Scratch, Workspace

_ENTRIES_PER_THREAD = 2**14
_BLOCKS_PER_THREAD = 8


class PresortedGrower(CompiledGrower):
    """Grows trees at a cost that follows the number of stored values."""

    def __init__(self, data: TrainingData, params: TreeParams, bins: Bins) -> None:
        check_row_count(data.n_rows)
        n_threads = max(1, min(params.n_threads, data.X.size // _ENTRIES_PER_THREAD))
        n_blocks = max(1, min(_BLOCKS_PER_THREAD * n_threads, data.X.size // 2**12))
        table = sort_table(data, bins, n_blocks, n_threads)
        # A workspace holds a copy of the table, so trees do not grow side by side.
        super().__init__(grow_tree, table, bins, data.n_rows, team_size=n_threads, max_teams=1)
        self._params, self._n_rows = params, data.n_rows

    def allocate_workspace(self, n_nodes: int, n_threads: int, n_workspaces: int) -> Workspace:
        """Make room for a tree."""
        return Workspace.allocate(self.table, self._params, self._n_rows, n_nodes)

    def allocate_scratch(self, workspace: Workspace) -> Scratch:
        """Make one thread's scratch space."""
        return Scratch.allocate(self.table)
