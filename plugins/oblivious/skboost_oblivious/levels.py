"""Choosing a level's one split, and giving it to the leaves."""

from numba import int64, uint64

from skboost.backend import Array
from skboost.backend.toolkit import (
    Frontier,
    Growth,
    HistogramLayout,
    Record,
    RowIndex,
    Scan,
    add_scaled,
    find_slot,
    inline_kernel,
    kernel,
    shard_span,
    split_leaf,
)
from skboost_oblivious.cuts import is_one_hot, rank_categories, read_cuts, score_scan
from skboost_oblivious.workspace import Cuts, Workspace


@inline_kernel
def score_column(frontier: Frontier, workspace: Workspace, scan: Scan, column: int) -> None:
    """Add the leaves whose histograms are at hand to the gains of a column's features."""
    layout = workspace.table.layout
    for position in range(layout.first_members[column], layout.first_members[column + 1]):
        member = layout.members[position]
        workspace.cuts.best[member.feature].gain = 0.0
        if frontier.in_tree[member.feature]:
            _score_feature(frontier, workspace, member, scan)


@inline_kernel
def _column_span(layout: HistogramLayout, column: int) -> tuple[int, int]:
    return layout.starts[column], layout.starts[column] + 2 * layout.n_codes[column]


@inline_kernel
def _score_feature(frontier: Frontier, workspace: Workspace, member: Record, scan: Scan) -> None:
    """One thread adds up a feature's leaves, in order, so the gains always have the same bits."""
    level, cuts = workspace.level, workspace.cuts
    start, stop = _column_span(workspace.table.layout, int64(member.column))
    rule, histograms, step = frontier.rule, workspace.histograms, int64(member.step)
    feature, best = frontier.features[member.feature], cuts.best[member.feature]
    first = feature.first_slot
    if level.depth == 0 and feature.n_categories > 0:
        root = histograms.sums[find_slot(histograms.cache, 0), start:stop]
        best.n_cuts = rank_categories(rule, root, step, feature, scan, cuts.order[first:])
    count, last, n_sides = best.n_cuts, first + best.n_cuts, 1 + feature.has_missing
    if level.first_leaf == 0:
        for cut in range(first, last):
            cuts.gains[0, uint64(cut)] = cuts.gains[1, uint64(cut)] = 0.0

    for position in range(level.first_leaf, level.last_leaf):
        leaf = workspace.leaves[position]
        if cuts.allowed[leaf, member.feature]:
            sums = histograms.sums[find_slot(histograms.cache, leaf), start:stop]
            missing = read_cuts(rule, sums, step, feature, cuts.order[first:last], scan)
            for side in range(n_sides):
                if side == 0 or missing[1] > 0:
                    extra = side * missing[0], side * missing[1]
                    score_scan(rule, frontier.nodes[leaf], feature, scan, count, extra)
                add_scaled(scan.gains, 1.0, cuts.gains[side, first:last])
    _find_best_cut(cuts.gains, first, n_sides, best)


@kernel
def _find_best_cut(gains: Array, first: int, n_sides: int, best: Record) -> None:
    """Of equal gains the lowest cut wins, and then the one that sends missing values right."""
    top, top_cut, top_side = 0.0, 0, 0
    for side in range(n_sides):
        for cut in range(best.n_cuts):
            gain = gains[uint64(side), uint64(first + cut)]
            if gain >= top and (gain > top or cut < top_cut):
                top, top_cut, top_side = gain, cut, side
    best.gain, best.cut, best.missing_go_to_left = top, top_cut, top_side


@inline_kernel
def split_level(growth: Growth, workspace: Workspace) -> None:
    """Split each leaf that allows the level's best split."""
    frontier, table, cuts, scan = growth.frontier, workspace.table, workspace.cuts, growth.scan
    index = _find_best_feature(cuts)
    feature, best = frontier.features[index], cuts.best[index]
    if best.gain == 0:
        return
    member, histograms = table.layout.members[best.member], workspace.histograms
    order = cuts.order[feature.first_slot : feature.first_slot + best.n_cuts]
    for position in range(workspace.level.n_leaves):
        leaf = workspace.leaves[position]
        if not cuts.allowed[leaf, index]:
            continue
        slot = find_slot(histograms.cache, leaf)
        if slot >= 0:
            start, stop = _column_span(table.layout, int64(member.column))
            sums, step = histograms.sums[slot, start:stop], int64(member.step)
        else:
            sums, step = workspace.column[: 2 * (feature.n_bins + feature.has_missing)], 1
            _sum_feature(growth.index, leaf, table.by_feature[index], growth.pairs, sums)
        missing = read_cuts(frontier.rule, sums, step, feature, order, scan)
        extra = best.missing_go_to_left * missing[0], best.missing_go_to_left * missing[1]
        score_scan(frontier.rule, frontier.nodes[leaf], feature, scan, best.n_cuts, extra)
        if scan.gains[best.cut] > 0:
            split, left_bins = frontier.splits.records[leaf], frontier.splits.left_bins[leaf]
            _write_split(split, frontier.nodes[leaf], index, best, scan, missing)
            if feature.n_categories > 0:
                first = best.cut if is_one_hot(frontier.rule, feature) else 0
                _write_bins(order[first : best.cut + 1], left_bins)
            split_leaf(frontier, leaf, workspace.level.depth + 1 == frontier.policy.max_depth)


@kernel
def _sum_feature(index: RowIndex, node: int, row_bins: Array, pairs: Array, out: Array) -> None:
    """Sum one feature's bins over a node's rows, for a node whose histogram is gone."""
    for cell in range(len(out)):
        out[cell] = 0.0
    for shard in range(index.spans.shape[1]):
        for position in range(*shard_span(index, node, shard, 0)):
            row = index.order[position]
            out[2 * int64(row_bins[row])] += pairs[row, 0]
            out[2 * int64(row_bins[row]) + 1] += pairs[row, 1]


@inline_kernel
def _find_best_feature(cuts: Cuts) -> int:
    """Of equal gains the lowest feature wins."""
    top = 0
    for feature in range(len(cuts.best)):
        if cuts.best[feature].gain > cuts.best[top].gain:
            top = feature
    return top


@inline_kernel
def _write_split(
    split: Record,
    node: Record,
    feature: int,
    best: Record,
    scan: Scan,
    missing: tuple[float, float],
) -> None:
    cut, missing_go_to_left = best.cut, best.missing_go_to_left
    split.gain, split.feature, split.bin, split.next_bin = scan.gains[cut], feature, cut, cut + 1
    split.left_gradient = scan.gradient[cut] + missing_go_to_left * missing[0]
    split.left_hessian = scan.hessian[cut] + missing_go_to_left * missing[1]
    split.missing_go_to_left = missing_go_to_left
    if missing[1] == 0:
        split.missing_go_to_left = 2 * split.left_hessian >= node.sum_hessian


@inline_kernel
def _write_bins(bins: Array, words: Array) -> None:
    for word in range(len(words)):
        words[word] = 0
    for position in range(len(bins)):
        words[bins[position] >> 6] |= uint64(1) << uint64(bins[position] & 63)
