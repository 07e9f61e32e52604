"""Trees made from other trees, and their comparison."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from skboost.model.tree import NODE, TERM, Tree, TreeBuilder, pack_categories
from skboost.runtime.compiling.compile import Array

_COMPARED_FIELDS = [name for name in NODE.names or () if not name.startswith("category_")]


def constant_tree(value: float) -> Tree:
    """Return a tree of one leaf."""
    builder = TreeBuilder()
    builder.add_leaf(value, 1.0)
    return builder.build()


def weigh_tree(tree: Tree, weight: float) -> Tree:
    """Return a tree that predicts what this one does in a forest, under that weight."""
    tree = tree.copy()
    tree.values[:] *= weight
    if tree.terms is not None:
        tree.terms["slope"] *= weight
    return tree


def with_left_categories(tree: Tree, codes: Mapping[int, ArrayLike]) -> Tree:
    """Return a tree in which some nodes, given by position, send these categories left."""
    if not codes:
        return tree
    nodes = tree.copy().nodes
    starts, sizes = nodes["category_start"], nodes["category_words"]
    sets = {n: tree.category_bits[starts[n] :][: sizes[n]] for n in np.flatnonzero(sizes).tolist()}
    sets |= {node: pack_categories(left) for node, left in codes.items()}
    sizes[list(sets)] = lengths = list(map(len, sets.values()))
    starts[list(sets)] = np.cumsum(lengths) - lengths
    return replace(tree, nodes=nodes, category_bits=np.concatenate(list(sets.values())))


def mark_left_categories(tree: Tree, node: int, n_categories: int) -> Array:
    """Say whether a split sends each category of its column left, and last a missing value."""
    split = tree.nodes[node]
    if split["category_words"]:
        goes_left, left = np.zeros(n_categories + 1, np.bool_), tree.left_categories(node)
        goes_left[left[left < n_categories]] = True
    else:
        goes_left = np.arange(n_categories + 1) <= split["threshold"]
    goes_left[-1] = split["missing_go_to_left"]
    return goes_left


def recode_categories(
    tree: Tree, old_codes: Mapping[int, Array], old_counts: Mapping[int, int]
) -> Tree:
    """Return a tree for other codes in some columns.

    `old_codes` has each new code's old one, or -1 for a category that is to count as missing.
    """
    sets = {
        node: np.flatnonzero(
            mark_left_categories(tree, node, old_counts[column])[old_codes[column]]
        )
        for node, column in enumerate(tree.nodes["feature"].tolist())
        if column in old_codes
    }
    return with_left_categories(tree, sets)


def split_outputs(tree: Tree) -> list[Tree]:
    """Return a tree for each of a tree's outputs. They share its gains equally."""
    if tree.vectors is None:
        return [tree]
    parts = [replace(tree, vectors=None).copy() for _ in tree.vectors.T]
    for part, values in zip(parts, tree.vectors.T, strict=True):
        part.nodes["value"] = values
        part.nodes["gain"] /= len(parts)
    return parts


def are_equal(first: Tree, second: Tree) -> bool:
    """Compare two trees, wherever each keeps a node's category bits, and in however many words."""
    splits_categories = first.nodes["category_words"] > 0
    terms = [np.zeros(0, TERM) if tree.terms is None else tree.terms for tree in (first, second)]
    return (
        all(np.array_equal(first.nodes[name], second.nodes[name]) for name in _COMPARED_FIELDS)
        and np.array_equal(first.values, second.values)
        and np.array_equal(terms[0], terms[1])
        and np.array_equal(splits_categories, second.nodes["category_words"] > 0)
        and all(
            np.array_equal(first.left_categories(node), second.left_categories(node))
            for node in np.flatnonzero(splits_categories).tolist()
        )
    )
