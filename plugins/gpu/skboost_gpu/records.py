"""Host kernels that translate between the frontier and the records that CUDA kernels take.

The GPU waits while these run, once for each level. They are compiled for that reason.
"""

from skboost.backend import (
    Array,
    FeatureChoice,
    Record,
    choose_features,
    inline_kernel,
    kernel,
)
from skboost_gpu.source import CONSTANTS, NONE, WARP

ROWS_PER_WARP = CONSTANTS["ROWS_PER_LANE"] * WARP


@inline_kernel
def _write_cut(features: Array, split: Record, first_word: int, cut: Record) -> None:
    feature = features[split.feature]
    cut.feature, cut.last_left_bin, cut.missing_bin = split.feature, split.bin, feature.n_bins
    cut.missing_go_to_left = split.missing_go_to_left
    cut.first_word = first_word if feature.n_categories > 0 else NONE


@kernel
def write_moves(
    features: Array,
    splits: Array,
    segments: Array,
    parents: Array,
    n_rows: int,
    n_words: int,
    moves: Array,
) -> int:
    """Describe the partition of each parent, and return the number of warps for them all."""
    n_warps = 0
    for index in range(len(parents)):
        move, segment = moves[index], segments[parents[index]]
        _write_cut(features, splits[parents[index]], index * n_words, move.cut)
        move.source, move.target = segment.start, (segment.start + n_rows) % (2 * n_rows)
        move.n_rows, move.first_warp, move.n_moved = segment.n_rows, n_warps, 0
        n_warps += (segment.n_rows + ROWS_PER_WARP - 1) // ROWS_PER_WARP
    return n_warps


@kernel
def write_builds(planned: Array, first_child: int, builds: Array) -> bool:
    """Describe the histograms that the cache has planned, and say whether any is subtracted."""
    subtracts = False
    for index in range(len(planned)):
        plan, build = planned[index], builds[index]
        build.child, build.slot, build.swapped = plan.node - first_child, plan.slot, 0
        build.parent_slot = plan.sibling_slot if plan.sibling >= 0 else NONE
        subtracts |= plan.sibling >= 0
    return subtracts


@kernel
def write_searches(
    nodes: Array, node_slots: Array, first_child: int, n_children: int, searches: Array
) -> int:
    """Describe the batch's children that may be split, and return their number."""
    count = 0
    for child in range(n_children):
        node, search = nodes[first_child + child], searches[count]
        if node.searchable:
            search.sum_gradient, search.sum_hessian = node.sum_gradient, node.sum_hessian
            search.value, search.lower, search.upper = node.value, node.lower, node.upper
            search.child, search.slot = child, node_slots[first_child + child]
            count += 1
    return count


@kernel
def write_allowed_features(
    choice: FeatureChoice,
    in_tree: Array,
    nodes: Array,
    splits: Array,
    searched: Array,
    allowed: Array,
) -> None:
    """Mark the features that each searched node may split on."""
    for index in range(len(searched)):
        choose_features(choice, in_tree, nodes, splits, searched[index], allowed[index])


@kernel
def read_findings(findings: Array, searched: Array, splits: Array, segments: Array) -> None:
    """Copy each searched node's split to the frontier, and note where its rows are."""
    for index in range(len(searched)):
        found, split = findings[index], splits[searched[index]]
        split.gain, split.feature = found.gain, found.feature
        split.left_gradient, split.left_hessian = found.left_gradient, found.left_hessian
        split.missing_go_to_left = found.missing_go_to_left
        split.bin, split.next_bin = found.bin, found.next_bin
        segments[searched[index]] = found.rows


@kernel
def write_routes(features: Array, nodes: Array, splits: Array, n_words: int, routes: Array) -> None:
    """Describe a finished frontier as a tree that rows can walk."""
    for index in range(len(routes)):
        node, route = nodes[index], routes[index]
        route.left, route.position = node.left if node.accepted else NONE, node.position
        if node.accepted:
            _write_cut(features, splits[index], index * n_words, route.cut)
