"""Many trees in a few arrays, which is how kernels take them."""

import functools
import io
import struct
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from skboost.model.tree import LEAF, NODE, TERM, Tree, copy_nodes
from skboost.runtime.compiling.compile import Array, read_only


class PackedTrees(NamedTuple):
    """Trees end to end. Children, leaves and category slices count from their own tree's start."""

    nodes: Array
    node_starts: Array
    category_bits: Array
    category_starts: Array
    vectors: Array
    vector_starts: Array
    terms: Array
    term_starts: Array


def pack_trees(trees: Sequence[Tree]) -> PackedTrees:
    """Copy trees into read-only arrays."""
    return PackedTrees(
        *_join([tree.nodes for tree in trees], NODE),
        *_join([tree.category_bits for tree in trees], np.uint64),
        *_join([tree.vectors for tree in trees], np.float64),
        *_join([tree.terms for tree in trees], TERM),
    )


def unpack_trees(trees: PackedTrees, indices: Iterable[int]) -> list[Tree]:
    """Return views of some trees."""
    # A memory view yields Python's integers, which slice an array faster than NumPy's.
    nodes, bits, vectors, terms = (starts.data for starts in trees[1::2])
    return [
        Tree(
            own_nodes := trees.nodes[nodes[at] : nodes[at + 1]],
            trees.category_bits[bits[at] : bits[at + 1]],
            trees.vectors[vectors[at] : vectors[at + 1]].reshape(len(own_nodes), -1)
            if vectors[at] < vectors[at + 1]
            else None,
            trees.terms[terms[at] : terms[at + 1]] if terms[at] < terms[at + 1] else None,
        )
        for at in indices
    ]


def tree_of_each_node(trees: PackedTrees) -> Array:
    """Return, for each node, the position of its tree."""
    sizes = np.diff(trees.node_starts)
    return np.repeat(np.arange(len(sizes)), sizes)


def node_of_each_term(trees: PackedTrees) -> Array:
    """Return, for each term, the position of its leaf among all the nodes."""
    return trees.node_starts[:-1].repeat(np.diff(trees.term_starts)) + trees.terms["leaf"]


def count_outputs(trees: PackedTrees) -> Array:
    """Return each tree's number of outputs."""
    if not len(trees.vectors):
        return np.ones(len(trees.node_starts) - 1, np.int64)
    return np.maximum(np.diff(trees.vector_starts) // np.diff(trees.node_starts), 1)


def join_values(trees: PackedTrees) -> tuple[Array, Array]:
    """Return every tree's `Tree.values`, flat and end to end, and where each tree's start."""
    sizes = np.diff(trees.node_starts) * count_outputs(trees)
    has_vectors = np.diff(trees.vector_starts) > 0
    values, is_vector = np.empty(sizes.sum()), has_vectors.repeat(sizes)
    values[is_vector] = trees.vectors
    values[~is_vector] = trees.nodes["value"][~has_vectors[tree_of_each_node(trees)]]
    return values, np.r_[0, np.cumsum(sizes)]


def weigh_trees(trees: PackedTrees, weights: Array) -> PackedTrees:
    """Multiply each tree's values and slopes by its weight."""
    nodes, vectors, terms = copy_nodes(trees.nodes), trees.vectors.copy(), trees.terms.copy()
    starts = trees.node_starts, trees.vector_starts, trees.term_starts
    for numbers, own_starts in zip((nodes["value"], vectors, terms["slope"]), starts, strict=True):
        with np.errstate(over="ignore"):
            numbers *= weights.repeat(np.diff(own_starts))
        if not np.isfinite(numbers).all():
            raise ValueError("A tree's values, times its weight, must be finite.")
    return trees._replace(
        nodes=read_only(nodes), vectors=read_only(vectors), terms=read_only(terms)
    )


def drop_unused_features(trees: PackedTrees) -> tuple[PackedTrees, Array]:
    """Renumber the features that the trees read from 0; also return their former numbers."""
    nodes, terms = copy_nodes(trees.nodes), trees.terms.copy()
    is_split = nodes["feature"] != LEAF
    used = np.union1d(nodes["feature"][is_split], terms["feature"])
    nodes["feature"][is_split] = used.searchsorted(nodes["feature"][is_split])
    terms["feature"] = used.searchsorted(terms["feature"])
    return trees._replace(nodes=read_only(nodes), terms=read_only(terms)), used


def _join(arrays: Sequence[Array | None], dtype: Any) -> tuple[Array, Array]:
    sizes = [0 if array is None else array.size for array in arrays]
    if not any(sizes):
        return _pack_empty(dtype, len(sizes))
    # Joining bytes is many times faster than concatenating structured arrays, and the result can
    # never be made writable.
    joined = io.BytesIO()
    joined.writelines(each.tobytes() for each in arrays if each is not None)
    starts = struct.pack(f"{len(sizes) + 1}q", 0, *accumulate(sizes))
    return np.frombuffer(joined.getvalue(), dtype), np.frombuffer(starts, np.int64)


@functools.lru_cache(16)
def _pack_empty(dtype: Any, n_trees: int) -> tuple[Array, Array]:
    """Return the packed form of empty arrays. It is cached, since most rounds of a fit need it."""
    return np.frombuffer(b"", dtype), np.frombuffer(bytes(8 * (n_trees + 1)), np.int64)
