"""Many trees in four arrays, which is how kernels take them."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from skboost.model.tree import LEAF, NODE, Tree
from skboost.runtime.compile import Array, read_only


class PackedTrees(NamedTuple):
    """Trees end to end. Children and category slices still count from their own tree's start."""

    nodes: Array
    node_starts: Array
    category_bits: Array
    category_starts: Array


def pack_trees(trees: Sequence[Tree]) -> PackedTrees:
    """Copy trees into read-only arrays."""
    return PackedTrees(
        _join([tree.nodes for tree in trees], NODE),
        _starts([len(tree.nodes) for tree in trees]),
        _join([tree.category_bits for tree in trees], np.uint64),
        _starts([len(tree.category_bits) for tree in trees]),
    )


def unpack_tree(trees: PackedTrees, index: int) -> Tree:
    """Return a view of one tree."""
    return Tree(
        trees.nodes[trees.node_starts[index] : trees.node_starts[index + 1]],
        trees.category_bits[trees.category_starts[index] : trees.category_starts[index + 1]],
    )


def tree_of_each_node(trees: PackedTrees) -> Array:
    """Return, for each node, the position of its tree."""
    sizes = np.diff(trees.node_starts)
    return np.repeat(np.arange(len(sizes)), sizes)


def drop_unused_features(trees: PackedTrees) -> tuple[PackedTrees, Array]:
    """Renumber the features that the trees test from 0; also return their former numbers."""
    nodes = trees.nodes.copy()
    is_split = nodes["feature"] != LEAF
    used, nodes["feature"][is_split] = np.unique(nodes["feature"][is_split], return_inverse=True)
    return trees._replace(nodes=read_only(nodes)), used


def _join(arrays: Sequence[Array], dtype: DTypeLike) -> Array:
    # Joining bytes is many times faster than concatenating structured arrays, and the result can
    # never be made writable.
    parts = [np.ascontiguousarray(array).view(np.uint8).data for array in arrays]
    return np.frombuffer(b"".join(parts), dtype)


def _starts(sizes: list[int]) -> Array:
    return np.frombuffer(np.array([0, *accumulate(sizes)], np.int64).tobytes(), np.int64)
