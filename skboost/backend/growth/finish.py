"""From a complete frontier, which speaks of bins, to a `Tree`, which speaks of values."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from skboost.backend.binning.bins import Bins
from skboost.backend.binning.edges import midpoint
from skboost.backend.growth.frontier import Frontier
from skboost.backend.splits.rule import Splits, bin_goes_left
from skboost.model.tree import LEAF, NODE, Tree
from skboost.runtime.compiling.compile import Array, Record, inline_kernel, kernel, pin_types

Result = TypeVar("Result")


class _OutOfNodesError(Exception):
    """Its argument is the number of nodes that did not suffice."""


def grow_with_room(grow: Callable[[], Result], enlarge: Callable[[int], None]) -> Result:
    """Return ``grow()``. Whenever it fills its frontier, call ``enlarge(n_nodes)`` and try again.

    So memory follows the trees that a fit grows, and not those that its limits would allow.

    Parameters
    ----------
    grow : callable
        Grows a tree, or several, from the start.
    enlarge : callable
        Replaces the frontiers, and all else that is sized by their number of nodes.
    """
    while True:
        try:
            return grow()
        except _OutOfNodesError as error:
            n_nodes = 4 * error.args[0]
        enlarge(n_nodes)


def require_room(frontier: Frontier) -> None:
    """Have `grow_with_room` start again if a frontier is full."""
    if frontier.counts["is_full"]:
        raise _OutOfNodesError(len(frontier.nodes))


def finish_tree(frontier: Frontier, bins: Bins) -> Tree:
    """Return the tree of a complete frontier, whose nodes each know their ``position`` in it."""
    require_room(frontier)
    n_nodes, n_leaves = frontier.counts["n_nodes"], frontier.counts["n_leaves"]
    grown = frontier.nodes[:n_nodes]
    nodes = np.zeros(2 * n_leaves - 1, NODE)
    n_words = _write_nodes_unchecked(grown, frontier.splits.records, bins, nodes)
    tree = Tree(nodes, np.zeros(n_words, np.uint64))
    if n_words > 0:
        write_categories(grown, frontier.splits, bins, nodes, tree.category_bits)
    return tree


@inline_kernel
def split_threshold(bins: Bins, split: Record) -> float:
    """Return the value at or below which a numeric split sends rows left."""
    feature = bins.features[split.feature]
    if split.next_bin == feature.n_bins:
        return np.inf
    edge = bins.edges[feature.first_slot + split.bin]
    next_edge = bins.edges[feature.first_slot + split.next_bin]
    return midpoint(edge, next_edge) if feature.is_exact else edge


@kernel
def write_nodes(grown: Array, splits: Array, bins: Bins, nodes: Array) -> int:
    """Fill a tree's zeroed nodes, and return how many words its sets of categories take."""
    for index in range(len(grown)):
        source, split = grown[index], splits[index]
        if index > 0 and not grown[source.parent].accepted:
            continue
        node = nodes[source.position]
        # Adding zero turns -0.0 into 0.0, so that equal trees have equal bytes.
        node.value, node.cover = source.value + 0.0, source.sum_hessian
        node.feature = node.left = node.right = LEAF
        if source.accepted:
            node.feature, node.gain = split.feature, split.gain
            node.left, node.right = grown[source.left].position, grown[source.left + 1].position
            node.missing_go_to_left = split.missing_go_to_left
            node.category_words = (bins.features[split.feature].n_categories + 63) >> 6
            if node.category_words == 0:
                node.threshold = split_threshold(bins, split)
    n_words = 0
    for index in range(len(nodes)):
        if nodes[index].category_words > 0:
            nodes[index].category_start = n_words
            n_words += nodes[index].category_words
    return n_words


_write_nodes_unchecked = pin_types(write_nodes)


@kernel
def write_categories(grown: Array, splits: Splits, bins: Bins, nodes: Array, words: Array) -> None:
    """Fill those words, which are zero."""
    for index in range(len(grown)):
        if grown[index].accepted:
            split, start = splits.records[index], nodes[grown[index].position].category_start
            feature = bins.features[split.feature]
            if feature.n_bins == feature.n_categories:  # Each code is its own bin.
                for word in range((feature.n_bins + 63) >> 6):
                    words[start + word] = splits.left_bins[index, word]
                continue
            for code in range(feature.n_categories):
                bin_ = bins.category_bins[feature.first_category + code]
                left = bin_goes_left(split, splits.left_bins[index], feature, bin_)
                words[start + (code >> 6)] |= np.uint64(left) << np.uint64(code & 63)
