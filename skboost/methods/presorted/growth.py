"""The steps by which `grow_tree` finds splits in sorted entries."""

import functools
from typing import NamedTuple

import numpy as np

from skboost.backend import Array, TrainingData, TreeParams
from skboost.backend.toolkit import (
    Candidates,
    CompiledGrower,
    Growth,
    close_searches,
    grow_tree,
    kernel,
    kernel_part,
    next_batch,
    open_searches,
)
from skboost.methods.presorted.entries import ENTRIES_PER_THREAD, SortedTable
from skboost.methods.presorted.sweeps import mark_sides, partition_entries, search_entries


class Workspace(NamedTuple):
    """What the threads that grow one tree share.

    Attributes
    ----------
    entries : ndarray
        The table's entries, grouped by node within each block. The root has the table's own.
    spans : ndarray of int64, shape (n_nodes, n_blocks, 2)
        Where each node's entries start and stop.
    sides : ndarray of uint8, shape (n_rows,)
        1 for each row of the batch that goes left.
    spare_entries : ndarray of shape (n_threads, n)
        Room for the largest block.
    """

    table: SortedTable
    candidates: Candidates
    entries: Array
    spans: Array
    sides: Array
    spare_entries: Array


def prepare_sorted(table: SortedTable, data: TrainingData, params: TreeParams) -> CompiledGrower:
    """Return a grower whose cost follows the number of stored values."""
    return CompiledGrower(
        kernel=_grow,
        allocate=functools.partial(_allocate, table),
        bins=table.bins,
        params=params,
        n_rows=data.n_rows,
        n_codes=2,
        threads_per_tree=data.X.size / ENTRIES_PER_THREAD,
        side_by_side=False,  # A workspace holds a copy of the table.
        sharded=False,
    )


def _allocate(table: SortedTable, growth: Growth, n_workspaces: int) -> Workspace:
    frontier, starts = growth.frontier, table.block_starts
    spans = np.zeros((len(frontier.nodes), len(starts) - 1, 2), np.int64)
    spans[0, :, 0], spans[0, :, 1] = starts[:-1], starts[1:]
    # The blocks keep the threads busy, so no node is opened ahead of its turn.
    limit = 1 if frontier.policy.max_leaves < len(growth.index.order) else growth.n_threads
    return Workspace(
        table=table,
        candidates=Candidates.allocate(frontier, limit, len(starts) - 1),
        entries=np.empty_like(table.entries),
        spans=spans,
        sides=np.empty(len(growth.index.order), np.uint8),
        spare_entries=np.empty((growth.n_threads, np.diff(starts).max()), np.uint64),
    )


@kernel
def _grow(growth: Growth, workspace: Workspace) -> None:
    grow_tree(growth, workspace, _plan, _search, _route)


@kernel_part
def _plan(growth: Growth, workspace: Workspace, stage: int) -> int:
    frontier, candidates = growth.frontier, workspace.candidates
    if stage == 0:
        open_searches(candidates, frontier)
        n_families = (frontier.counts.n_nodes - frontier.counts.n_queued + 1) // 2
        return n_families * candidates.n_blocks
    close_searches(candidates, frontier)
    next_batch(frontier, candidates.batch_limit)
    return 0


@kernel_part
def _search(growth: Growth, workspace: Workspace, task: int) -> None:
    """Search one block of the root, or move a parent's block to its children and search those."""
    frontier, table, candidates = growth.frontier, workspace.table, workspace.candidates
    spans, moved, first = workspace.spans, workspace.entries, frontier.counts.n_queued
    position, block = divmod(task, candidates.n_blocks)
    left = first + 2 * position
    if left > 0:
        parent, spare = frontier.nodes[left].parent, workspace.spare_entries[growth.thread]
        start, stop = spans[parent, block, 0], spans[parent, block, 1]
        source = (table.entries if parent == 0 else moved)[start:stop]
        middle = start + partition_entries(source, workspace.sides, spare, moved[start:stop])
        spans[left, block, 0], spans[left, block, 1] = start, middle
        spans[left + 1, block, 0], spans[left + 1, block, 1] = middle, stop
    for node in range(left, min(left + 2, frontier.counts.n_nodes)):
        if frontier.nodes[node].searchable:
            entries = table.entries if node == 0 else moved
            search_entries(
                frontier.rule,
                frontier.nodes[node],
                frontier.features,
                candidates.allowed[node - first],
                table,
                entries[spans[node, block, 0] : spans[node, block, 1]],
                growth.pairs,
                growth.scan,
                candidates.splits,
                (node - first) * candidates.n_blocks + block,
            )


@kernel_part
def _route(growth: Growth, workspace: Workspace, node: int) -> Array:
    """A row's code is its side."""
    table, splits = workspace.table, growth.frontier.splits
    span = workspace.spans[node, table.feature_blocks[splits.records[node].feature]]
    entries = (table.entries if node == 0 else workspace.entries)[span[0] : span[1]]
    mark_sides(table, splits, node, growth.index, entries, workspace.sides)
    growth.goes_left[1] = 1
    return workspace.sides
