"""The rules that a tree must keep before compiled code may walk it."""

import math
from collections.abc import Sequence

import numpy as np

from skboost.model.packed import PackedTrees, pack_trees
from skboost.model.tree import LEAF, NODE, TERM, Tree
from skboost.runtime.compiling.compile import Array, Record, inline_kernel, kernel, read_only

_RULES = (
    "its value must be finite",
    "its cover must be finite and not negative",
    "its gain must not be NaN",
    "its threshold must not be NaN",
    "missing_go_to_left must be 0 or 1",
    "a leaf must have no children and no categories",
    "its feature is out of range",
    "a child's index is out of range",
    "children must come after their parent, which rules out cycles",
    "its slice of the category bits is out of range",
    "it splits categories of a column that has none",
    "it must have exactly one parent",
)
_KEPT = -1
_ONE_PARENT = len(_RULES) - 1


def check_tree(tree: Tree, n_categories: Array) -> None:
    """Make sure that a tree is well formed.

    Parameters
    ----------
    tree : Tree
        The tree, from a source that may be faulty.
    n_categories : ndarray of int32, shape (n_features,)
        Each column's number of categories; 0 for a numeric column.

    Raises
    ------
    ValueError
        It names the first faulty node and the rule that it breaks.
    """
    if fault := _describe_wrong_type(tree) or _describe_wrong_leaves(tree, n_categories):
        raise ValueError(fault)
    nodes, n_words = read_only(np.ascontiguousarray(tree.nodes)), len(tree.category_bits)
    n_categories = read_only(np.ascontiguousarray(n_categories, np.int32))
    node, rule = _find_fault_in_tree(nodes, n_words, n_categories, np.zeros(len(nodes), np.int32))
    if rule != _KEPT:
        raise ValueError(_describe_wrong_node(node, rule))


def pack_checked(trees: Sequence[Tree], n_categories: Array) -> PackedTrees:
    """Pack trees and check the copies, all in one pass. The error also names the faulty tree."""
    for index, tree in enumerate(trees):
        if fault := _describe_wrong_type(tree) or _describe_wrong_leaves(tree, n_categories):
            raise ValueError(f"Tree {index}: {fault}")
    packed = pack_trees(trees)
    starts = np.array([packed.node_starts, packed.category_starts])
    n_categories = read_only(np.ascontiguousarray(n_categories, np.int32))
    n_parents = np.zeros(len(packed.nodes), np.int32)
    index, node, rule = _find_fault(packed.nodes, starts, n_categories, n_parents)
    if rule != _KEPT:
        raise ValueError(f"Tree {index}: {_describe_wrong_node(node, rule)}")
    return packed


def _describe_wrong_type(tree: object) -> str | None:
    if not isinstance(tree, Tree):
        return f"Expected a Tree, not a {type(tree).__name__}."
    if not _is_array(tree.nodes, NODE) or not 0 < len(tree.nodes) < 2**31:
        return "A tree's nodes must be a 1-D array of dtype NODE, with a root."
    if not _is_array(tree.category_bits, np.uint64):
        return "A tree's category_bits must be a 1-D array of uint64."
    return None


def _describe_wrong_leaves(tree: Tree, n_categories: Array) -> str | None:
    vectors, terms = tree.vectors, tree.terms
    if vectors is not None and not (
        _is_array(vectors, np.float64, 2)
        and len(tree.nodes) == len(vectors) <= vectors.size
        and np.isfinite(vectors).all()
    ):
        return "A tree's vectors must be finite float64, with a row for each node."
    if terms is None:
        return None
    if vectors is not None or not _is_array(terms, TERM):
        return "A tree's terms must be a 1-D array of dtype TERM, and cannot go with vectors."
    leaves, features = terms["leaf"], terms["feature"]
    if not _are_positions(leaves, tree.nodes) or (tree.nodes["feature"][leaves] != LEAF).any():
        return "A tree's terms must belong to its leaves."
    if (leaves[1:] < leaves[:-1]).any():
        return "A tree's terms must be sorted by leaf."
    if not _are_positions(features, n_categories) or n_categories[features].any():
        return "A term's feature must be a column of numbers."
    is_finite = np.isfinite(terms["slope"]) & np.isfinite(terms["center"])
    if not (is_finite & (terms["low"] <= terms["high"])).all():
        return "A term's slope and center must be finite, and its low at most its high."
    return None


def _are_positions(positions: Array, array: Array) -> bool:
    return bool(((positions >= 0) & (positions < len(array))).all())


def _is_array(array: object, dtype: object, ndim: int = 1) -> bool:
    return isinstance(array, np.ndarray) and array.ndim == ndim and array.dtype == dtype


def _describe_wrong_node(node: int, rule: int) -> str:
    return f"Node {node} of the tree is invalid: {_RULES[rule]}."


@kernel
def _find_fault(
    nodes: Array, starts: Array, n_categories: Array, n_parents: Array
) -> tuple[int, int, int]:
    """`starts` has two rows: where each tree's nodes start, and where its category bits do."""
    for tree in range(starts.shape[1] - 1):
        own, n_words = (
            nodes[starts[0, tree] : starts[0, tree + 1]],
            starts[1, tree + 1] - starts[1, tree],
        )
        node, rule = _find_fault_in_tree(own, n_words, n_categories, n_parents[starts[0, tree] :])
        if rule != _KEPT:
            return tree, node, rule
    return 0, 0, _KEPT


@kernel
def _find_fault_in_tree(
    nodes: Array, n_words: int, n_categories: Array, n_parents: Array
) -> tuple[int, int]:
    for index in range(len(nodes)):
        node = nodes[index]
        rule = _broken_rule(node, index, len(nodes), n_words, n_categories)
        if rule != _KEPT:
            return index, rule
        if n_parents[index] != (index > 0):
            return index, _ONE_PARENT
        if node.feature != LEAF:
            n_parents[node.left] += 1
            n_parents[node.right] += 1
    return 0, _KEPT


@inline_kernel
def _broken_rule(node: Record, index: int, n_nodes: int, n_words: int, n_categories: Array) -> int:
    """Return the position in `_RULES` of a rule that the node breaks."""
    if not math.isfinite(node.value):
        return 0
    if not 0 <= node.cover < math.inf:
        return 1
    if math.isnan(node.gain):
        return 2
    if math.isnan(node.threshold):
        return 3
    if not 0 <= node.missing_go_to_left <= 1:
        return 4
    if node.feature == LEAF:
        return _KEPT if node.left == node.right == LEAF and node.category_words == 0 else 5
    if not 0 <= node.feature < len(n_categories):
        return 6
    if not (0 <= node.left < n_nodes and 0 <= node.right < n_nodes):
        return 7
    if node.left <= index or node.right <= index:
        return 8
    if node.category_words == 0:
        return _KEPT
    if node.category_words < 0 or not 0 <= node.category_start <= n_words - node.category_words:
        return 9
    return _KEPT if n_categories[node.feature] > 0 else 10
