"""The steps by which `grow_tree` grows a level: sum its leaves' histograms, then score them.

A level whose histograms do not fit in the cache does both for some of its leaves at a time.
"""

from skboost.backend.toolkit import (
    Growth,
    build_piece,
    clear_cache,
    grow_tree,
    inline_kernel,
    kernel,
    kernel_part,
    mark_allowed_features,
    plan_pieces,
    request_histogram,
    route_bins,
)
from skboost_oblivious.levels import score_column, split_level
from skboost_oblivious.workspace import Workspace

# Several tasks a thread, so that one delayed by other work on its core does not hold up the rest.
TASKS_PER_THREAD = 4


@kernel
def grow_levels(growth: Growth, workspace: Workspace) -> None:
    """Work on a tree until it is done."""
    grow_tree(growth, workspace, _plan, _search, route_bins)


@kernel_part
def _plan(growth: Growth, workspace: Workspace, stage: int) -> int:
    """Even stages sum, and odd ones score."""
    level, nodes, histograms = workspace.level, growth.frontier.nodes, workspace.histograms
    if stage % 2 == 1:
        return min(len(workspace.table.layout.n_codes), TASKS_PER_THREAD * growth.n_threads)
    if stage == 0:
        _list_leaves(growth, workspace)
    if level.last_leaf == level.n_leaves:
        split_level(growth, workspace)
        return 0
    cache, level.first_leaf = histograms.cache, level.last_leaf
    if level.depth == 0 or level.first_leaf > 0 or cache.counts.n_free == 0:
        clear_cache(cache)
    cache.counts.n_builds = 0
    for position in range(level.first_leaf, level.n_leaves):
        if not request_histogram(cache, nodes, workspace.leaves[position]):
            break
        level.last_leaf += 1
    return max(1, plan_pieces(histograms, nodes, len(workspace.table.blocks), growth.n_threads))


@kernel_part
def _search(growth: Growth, workspace: Workspace, task: int) -> None:
    n_columns, n_tasks = len(workspace.table.layout.n_codes), growth.step.n_tasks
    if growth.step.stage % 2 == 1:
        for column in range(n_columns * task // n_tasks, n_columns * (task + 1) // n_tasks):
            score_column(growth.frontier, workspace, growth.scan, column)
    elif workspace.histograms.cache.counts.n_builds > 0:
        build_piece(growth, workspace.table, workspace.histograms, task)


@inline_kernel
def _list_leaves(growth: Growth, workspace: Workspace) -> None:
    """Begin a level with the leaves that are heavy enough to split, and choose their features."""
    level, frontier = workspace.level, growth.frontier
    level.depth = level.depth + 1 if frontier.counts.n_nodes > 1 else 0
    level.n_leaves = level.last_leaf = 0
    for node in range(frontier.counts.n_nodes):
        if frontier.nodes[node].searchable and not frontier.nodes[node].accepted:
            mark_allowed_features(frontier, node, workspace.cuts.allowed[node])
            workspace.leaves[level.n_leaves] = node
            level.n_leaves += 1
