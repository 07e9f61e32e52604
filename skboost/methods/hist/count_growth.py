"""The steps by which `grow_tree` finds splits in a `CountTable`.

A histogram holds, for each cut, the sums of the rows above it. So one vectorised pass over it finds
the few features that may hold the best split, and only those are searched. A split on a word sets
few rows apart, and only those are summed: the other child is what remains of the parent.
"""

import functools
from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from skboost.backend import Array, TreeParams
from skboost.backend.toolkit import (
    Candidates,
    CompiledGrower,
    Growth,
    HistogramCache,
    Record,
    Scan,
    add_pair,
    add_scaled,
    close_searches,
    find_bar,
    grow_tree,
    inline_kernel,
    kernel,
    kernel_part,
    may_pass,
    next_batch,
    open_searches,
    request_new_nodes,
    retire_builds,
    search_feature,
    shard_span,
)
from skboost.methods.hist.count_table import CountTable, lay_out_counts
from skboost.methods.presorted.entries import SortedTable
from skboost.methods.presorted.sweeps import mark_sides

_ENTRIES_PER_THREAD = 2**18
# Cuts are screened this many at a time.
_SCREENED_CUTS = 64


class Workspace(NamedTuple):
    """What the threads that grow one tree share.

    Attributes
    ----------
    sums : ndarray of float64, shape (n_slots, n_planes, 2 * n_cuts)
        The cache's histograms.
    stops : ndarray of int64, shape (n_nodes, n_blocks)
        The cut from which on the features are too rare in a node to split it or its descendants.
        From there on, their histograms hold nothing of use.
    sides : ndarray of uint8, shape (n_threads, n_rows)
        1 for each row that goes left.
    """

    table: CountTable
    cache: HistogramCache
    candidates: Candidates
    sums: Array
    stops: Array
    sides: Array


def prepare_counts(
    table: SortedTable, n_rows: int, params: TreeParams, cache_bytes: int
) -> CompiledGrower:
    """Return the grower of a table that `holds_counts`."""
    threads_per_tree = len(table.entries) / _ENTRIES_PER_THREAD
    counts = lay_out_counts(table, n_rows, max(1, min(params.n_threads, int(threads_per_tree))))
    return CompiledGrower(
        kernel=_grow,
        allocate=functools.partial(_allocate, counts, cache_bytes),
        bins=table.bins,
        params=params,
        n_rows=n_rows,
        n_codes=2,
        threads_per_tree=threads_per_tree,
        sharded=False,
    )


def _allocate(table: CountTable, cache_bytes: int, growth: Growth, n_workspaces: int) -> Workspace:
    frontier, n_blocks = growth.frontier, len(table.block_cuts) - 1
    n_planes, size = frontier.rule.n_planes, 2 * max(len(table.cut_features), 1)
    n_histograms = cache_bytes // n_workspaces // (8 * n_planes * size)
    cache = HistogramCache.allocate(n_histograms, 1, len(frontier.nodes))
    return Workspace(
        table=table,
        cache=cache,
        candidates=Candidates.allocate(frontier, 1, n_blocks),
        sums=np.zeros((cache.n_slots, n_planes, size)),
        stops=np.zeros((len(frontier.nodes), n_blocks), np.int64),
        sides=np.empty((growth.n_threads, len(growth.index.order)), np.uint8),
    )


@kernel
def _grow(growth: Growth, workspace: Workspace) -> None:
    grow_tree(growth, workspace, _plan, _search, _route)


@kernel_part
def _plan(growth: Growth, workspace: Workspace, stage: int) -> int:
    frontier, cache, candidates = growth.frontier, workspace.cache, workspace.candidates
    if stage == 0:
        open_searches(candidates, frontier)
        request_new_nodes(cache, frontier)
        return cache.counts.n_builds * candidates.n_blocks
    close_searches(candidates, frontier)
    retire_builds(cache, frontier)
    next_batch(frontier, candidates.batch_limit)
    return 0


@kernel_part
def _search(growth: Growth, workspace: Workspace, task: int) -> None:
    """Sum one block of a node, subtract it from its parent's, and search both children."""
    table, sums, nodes = workspace.table, workspace.sums, growth.frontier.nodes
    position, block = divmod(task, workspace.candidates.n_blocks)
    build, start = workspace.cache.builds[position], table.block_cuts[block]
    parent = nodes[build.node].parent
    stop = table.block_cuts[block + 1] if parent < 0 else workspace.stops[parent, block]
    span = shard_span(growth.index, int64(build.node), 0, 0)
    for plane in range(sums.shape[1]):
        pairs, own = growth.pairs if plane == 0 else growth.ones, sums[build.slot, plane]
        _sum_rows(table, block, stop, growth.index.order[span[0] : span[1]], pairs, own)
        if build.sibling >= 0:
            rest = sums[build.sibling_slot, plane][2 * start : 2 * stop]
            add_scaled(own[2 * start :], -1.0, rest)
    for node, slot in ((build.node, build.slot), (build.sibling, build.sibling_slot)):
        if node >= 0 and nodes[node].searchable:
            _search_block(growth, workspace, int64(node), block, stop, sums[slot])


@kernel
def _sum_rows(
    table: CountTable, block: int, stop: int, rows: Array, pairs: Array, out: Array
) -> None:
    """Write the sums of the rows above each of a block's cuts, up to `stop`."""
    cuts, starts = table.cuts, table.row_starts[block * len(pairs) :]
    for cell in range(2 * table.block_cuts[block], 2 * stop):
        out[uint64(cell)] = 0.0
    for row in rows:
        gradient, hessian = pairs[row, 0], pairs[row, 1]
        for entry in range(starts[row], starts[int64(row) + 1]):
            add_pair(out, 2 * int64(cuts[uint64(entry)]), gradient, hessian)
    first, last = table.block_inner_cuts[block], table.block_inner_cuts[block + 1]
    for cut in table.inner_cuts[first:last][::-1]:
        if cut < stop:
            add_pair(out, 2 * cut, out[uint64(2 * cut + 2)], out[uint64(2 * cut + 3)])


@kernel_part
def _search_block(
    growth: Growth, workspace: Workspace, node: int, block: int, stop: int, sums: Array
) -> None:
    frontier, table, candidates = growth.frontier, workspace.table, workspace.candidates
    rule, record, own = frontier.rule, frontier.nodes[node], sums[0]
    number, start = node - frontier.counts.n_queued, table.block_cuts[block]
    allowed, index = candidates.allowed[number], number * candidates.n_blocks + block
    while stop > start and (
        own[uint64(2 * stop - 1)] < max(rule.min_child_weight, 2.0**-1022)
        or (len(sums) > 1 and sums[1, 2 * stop - 1] < rule.min_child_samples)
    ):
        stop -= 1
    if stop > start:
        last = table.cut_features[stop - 1]
        stop = table.first_cuts[last] + frontier.features[last].n_bins - 1
    workspace.stops[node, block] = stop

    bar, searched = find_bar(rule, record, 0.0), -1
    for first in range(start, stop, _SCREENED_CUTS):
        screened, n_hopeful = own[2 * first : 2 * min(first + _SCREENED_CUTS, stop)], 0
        for cut in range(len(screened) // 2):
            n_hopeful += may_pass(bar, screened[uint64(2 * cut)], screened[uint64(2 * cut + 1)])
        for cut in range(len(screened) // 2 if n_hopeful else 0):
            if not may_pass(bar, screened[uint64(2 * cut)], screened[uint64(2 * cut + 1)]):
                continue
            feature = frontier.features[table.cut_features[first + cut]]
            if feature.index != searched and allowed[feature.index]:
                searched, scan = feature.index, growth.scan
                count = _read_feature(sums, table.first_cuts[searched], record, feature, scan)
                search_feature(rule, record, feature, scan, count, candidates.splits, index)
                bar = find_bar(rule, record, candidates.splits.records[index].gain)


@inline_kernel
def _read_feature(sums: Array, first_cut: int, node: Record, feature: Record, scan: Scan) -> int:
    """Fill a scan with the bins that hold rows, and return their number."""
    count, previous, n_rows = 0, 0.0, int64(node.n_rows)
    for bin_ in range(feature.n_bins):
        gradient, hessian, n_above = node.sum_gradient, node.sum_hessian, 0
        if bin_ < feature.n_bins - 1:
            cell = uint64(2 * (first_cut + bin_))
            gradient, hessian = gradient - sums[0, cell], hessian - sums[0, cell + uint64(1)]
            n_above = int64(sums[1, cell]) if len(sums) > 1 else 0
        # An empty bin is overwritten by the next.
        scan.bins[count], scan.gradient[count], scan.hessian[count] = bin_, gradient, hessian
        scan.n_rows[bin_], n_rows = n_rows - n_above, n_above
        count, previous = count + (hessian > previous), hessian
    scan.n_rows[feature.n_bins] = 0
    return count


@kernel_part
def _route(growth: Growth, workspace: Workspace, node: int) -> Array:
    """A row's code is its side."""
    table, sides = workspace.table.by_feature, workspace.sides[growth.thread]
    mark_sides(table, growth.frontier.splits, node, growth.index, table.entries, sides)
    growth.goes_left[1] = 1
    return sides
