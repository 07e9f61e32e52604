"""The Python side of a grower whose threads enter compiled code once for each tree."""

import copy
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, Self

from skboost.backend.binning import Bins
from skboost.backend.contract import Gradients, Grower, GrownTree, Sample, TreeParams
from skboost.backend.finish import finish_tree
from skboost.backend.job import Job
from skboost.runtime.board import run_team
from skboost.runtime.compile import Array, pin_types
from skboost.runtime.threads import map_tasks

_INITIAL_NODES = 1024
# With less of a round's work than this, a thread costs more than it gives.
_CELLS_PER_LONE_THREAD = 2**15

_Team = tuple[Any, list[Any]]
"""A workspace, and the scratch space of each thread that shares it."""


class CompiledGrower(Grower):
    """Runs a kernel that grows one tree on any number of threads.

    It gives a round's trees to threads, and grows a tree again in a larger workspace if it runs out
    of nodes. A subclass says how to allocate what the kernel needs.

    Parameters
    ----------
    grow_tree : kernel
        Each thread calls ``grow_tree(board, workspace, table, job, scratch)``, which runs the loop
        of `claim_task`. One task is posted at first. The kernel ends the job when the frontier is
        complete or `FULL`, and leaves the workspace ready for the next.
    table : tuple
        The training data, in the kernel's form.
    bins : Bins
        The bins that splits refer to.
    n_rows : int
        The number of rows.
    team_size : int
        The number of threads that share one tree.
    max_teams : int
        The most trees to grow side by side, on one thread each.
    """

    def __init__(
        self,
        grow_tree: Callable[..., None],
        table: Any,
        bins: Bins,
        n_rows: int,
        *,
        team_size: int,
        max_teams: int,
    ) -> None:
        self.table, self.bins = table, bins
        self._grow_tree, self._shape = pin_types(grow_tree), (n_rows, len(bins.features))
        self._team_size, self._max_teams = team_size, max_teams
        self._idle: dict[int, list[_Team]] = defaultdict(list)

    @abstractmethod
    def allocate_workspace(self, n_nodes: int, n_threads: int, n_workspaces: int) -> Any:
        """Return a named tuple of what threads share, with a `Frontier` in the field ``frontier``.

        Its types must be the same at each call. `n_workspaces` are in use together, so a limit on
        memory is theirs to divide.
        """

    @abstractmethod
    def allocate_scratch(self, workspace: Any) -> Any:
        """Return what one thread needs for itself, with the same types at each call."""

    def grow(self, gradients: Gradients, sample: Sample) -> GrownTree:
        """Grow one tree."""
        return self._grow(gradients, sample, self._team_size, 1)

    def grow_round(
        self, gradients: Sequence[Gradients], samples: Sequence[Sample]
    ) -> list[GrownTree]:
        """Give each thread whole trees, which need no waiting, and share those that are left."""
        n_trees, n_cells = len(samples), self._shape[0] * self._shape[1]
        n_teams = min(self._max_teams, n_trees * n_cells // _CELLS_PER_LONE_THREAD)
        n_lone = n_trees if self._team_size == 1 else n_trees - n_trees % max(n_teams, 1)
        n_teams = min(n_teams, n_lone)
        if n_teams <= 1:
            return super().grow_round(gradients, samples)
        n_workspaces = n_teams + (n_lone < n_trees)

        def grow(output: int) -> GrownTree:
            n_threads = 1 if output < n_lone else self._team_size
            return self._grow(gradients[output], samples[output], n_threads, n_workspaces)

        return map_tasks(grow, n_lone, n_teams) + [grow(each) for each in range(n_lone, n_trees)]

    def for_params(self, params: TreeParams) -> Self:
        """Return a grower that shares this one's table."""
        other = copy.copy(self)
        other._params, other._idle = params, defaultdict(list)
        return other

    def close(self) -> None:
        """Free the workspaces."""
        self._idle.clear()

    def _form_team(self, n_nodes: int, n_threads: int, n_workspaces: int) -> _Team:
        workspace = self.allocate_workspace(n_nodes, n_threads, n_workspaces)
        return workspace, [self.allocate_scratch(workspace) for _ in range(n_threads)]

    def _grow(
        self, gradients: Gradients, sample: Sample, n_threads: int, n_workspaces: int
    ) -> GrownTree:
        job, idle = Job.create(gradients, sample, self._shape), self._idle[n_threads]
        try:
            workspace, scratch = idle.pop()
        except IndexError:
            workspace, scratch = self._form_team(_INITIAL_NODES, n_threads, n_workspaces)

        def work(board: Array, thread: int) -> None:
            self._grow_tree(board, workspace, self.table, job, scratch[thread])

        run_team(work, n_threads)
        while workspace.frontier.counts["is_full"]:
            n_nodes = 4 * len(workspace.frontier.nodes)
            workspace, scratch = self._form_team(n_nodes, n_threads, n_workspaces)
            run_team(work, n_threads)
        tree = finish_tree(workspace.frontier, self.bins)
        # A workspace that an error left in the middle of a tree never gets here.
        idle.append((workspace, scratch))
        return GrownTree(tree, job.leaves)
