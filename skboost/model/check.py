"""The rules that a tree must keep before compiled code may walk it."""

import math

import numpy as np

from skboost.model.tree import LEAF, NODE, Tree
from skboost.runtime.compile import Array, Record, inline_kernel, kernel, read_only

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
    if not isinstance(tree, Tree):
        raise ValueError(f"Expected a Tree, not a {type(tree).__name__}.")
    if not _is_vector(tree.nodes, NODE) or not 0 < len(tree.nodes) < 2**31:
        raise ValueError("A tree's nodes must be a 1-D array of dtype NODE, with a root.")
    if not _is_vector(tree.category_bits, np.uint64):
        raise ValueError("A tree's category_bits must be a 1-D array of uint64.")
    node, rule = _find_fault(
        read_only(np.ascontiguousarray(tree.nodes)),
        len(tree.category_bits),
        read_only(np.ascontiguousarray(n_categories, np.int32)),
        np.zeros(len(tree.nodes), np.int32),
    )
    if rule != _KEPT:
        raise ValueError(f"Node {node} of the tree is invalid: {_RULES[rule]}.")


def _is_vector(array: object, dtype: object) -> bool:
    return isinstance(array, np.ndarray) and array.ndim == 1 and array.dtype == dtype


@kernel
def _find_fault(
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
