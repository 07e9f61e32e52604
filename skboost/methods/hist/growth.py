"""The steps by which `grow_tree` finds splits in histograms."""

import functools
from typing import NamedTuple

from numba import int64

from skboost.backend import Array, TreeParams
from skboost.backend.toolkit import (
    BinnedTable,
    Bins,
    Candidates,
    CompiledGrower,
    Growth,
    Histograms,
    allocate_sums,
    build_piece,
    close_searches,
    count_few_rows,
    grow_tree,
    kernel,
    kernel_part,
    next_batch,
    open_searches,
    plan_pieces,
    request_new_nodes,
    retire_builds,
    route_bins,
    search_histogram,
    search_rows,
)

# The cells of the table that make one more thread worth its cost in a tree.
_CELLS_PER_THREAD = 2**17
# The cost of an entry of the histogram, in cells: every node clears, subtracts and searches it.
_CELLS_PER_SUM = 8
_MIN_BATCH = 16


class Workspace(NamedTuple):
    """What the threads that grow one tree share."""

    table: BinnedTable
    histograms: Histograms
    candidates: Candidates
    small_sums: Array


def prepare_histograms(
    table: BinnedTable, bins: Bins, params: TreeParams, cache_bytes: int
) -> CompiledGrower:
    """Return the grower of a binned table."""
    # Runs that go side by side have one thread each, though the table was laid out for all.
    for_one_thread = functools.cache(table.with_full_blocks)

    def allocate(growth: Growth, n_workspaces: int) -> Workspace:
        own = table if growth.n_threads > 1 else for_one_thread()
        return _allocate(own, cache_bytes // n_workspaces, growth)

    return CompiledGrower(
        kernel=_grow,
        allocate=allocate,
        bins=bins,
        params=params,
        n_rows=table.by_feature.shape[1],
        n_codes=table.layout.n_codes.max(),
        threads_per_tree=(table.by_feature.size + _CELLS_PER_SUM * table.layout.size)
        / _CELLS_PER_THREAD,
    )


def _allocate(table: BinnedTable, cache_bytes: int, growth: Growth) -> Workspace:
    n_blocks, n_threads = table.layout.n_blocks, growth.n_threads
    n_planes = growth.frontier.rule.n_planes
    n_histograms = cache_bytes // (8 * table.layout.size * n_planes)
    # One thread goes depth first, and finds a parent's rows and histogram still in cache.
    wanted = 1 if n_threads == 1 else max(_MIN_BATCH // min(n_blocks, 4), 2 * n_threads)
    limit = max(1, min(wanted, n_histograms // 4))
    histograms = Histograms.allocate(growth, table, n_histograms - 2 * (limit - 1), limit)
    histograms.cache.counts["few_rows"] = count_few_rows(table.layout, growth.frontier)
    candidates = Candidates.allocate(growth.frontier, limit, n_blocks)
    return Workspace(table, histograms, candidates, allocate_sums(table.layout, n_threads))


@kernel
def _grow(growth: Growth, workspace: Workspace) -> None:
    grow_tree(growth, workspace, _plan, _search, route_bins)


@kernel_part
def _plan(growth: Growth, workspace: Workspace, stage: int) -> int:
    frontier, histograms, candidates = growth.frontier, workspace.histograms, workspace.candidates
    if stage == 0:
        open_searches(candidates, frontier)
        request_new_nodes(histograms.cache, frontier)
        return plan_pieces(histograms, frontier.nodes, candidates.n_blocks, growth.n_threads)
    close_searches(candidates, frontier)
    retire_builds(histograms.cache, frontier)
    next_batch(frontier, candidates.batch_limit)
    return 0


@kernel_part
def _search(growth: Growth, workspace: Workspace, task: int) -> None:
    """Sum a piece. If that completes its block, search that of the node and of its sibling."""
    frontier, histograms, candidates = growth.frontier, workspace.histograms, workspace.candidates
    piece = histograms.pieces[task]
    build, block = histograms.cache.builds[piece.build], piece.block
    if build.slot < 0:
        number = build.node - frontier.counts.n_queued
        search_rows(
            frontier,
            int64(build.node),
            candidates.allowed[number],
            workspace.table,
            block,
            (growth.index, growth.pairs),
            workspace.small_sums[growth.thread],
            growth.scan,
            candidates.splits,
            number * candidates.n_blocks + block,
        )
        return
    if not build_piece(growth, workspace.table, histograms, task):
        return
    for node, slot in ((build.node, build.slot), (build.sibling, build.sibling_slot)):
        if node >= 0 and frontier.nodes[node].searchable:
            number = node - frontier.counts.n_queued
            search_histogram(
                frontier,
                int64(node),
                candidates.allowed[number],
                workspace.table.layout,
                block,
                histograms.sums[slot],
                growth.scan,
                candidates.splits,
                number * candidates.n_blocks + block,
            )
