"""One decision tree."""

from dataclasses import dataclass, field
from typing import SupportsFloat

import numpy as np
from numpy.typing import ArrayLike

from skboost.runtime.compiling.compile import Array, Record, inline_kernel

LEAF = -1
"""The `feature`, `left` and `right` of a leaf."""

NODE = np.dtype(
    [
        ("threshold", np.float64),
        ("value", np.float64),
        ("gain", np.float64),
        ("cover", np.float64),
        ("feature", np.int32),
        ("left", np.int32),
        ("right", np.int32),
        ("category_start", np.int32),
        ("category_words", np.int32),
        # As wide as the others, so that no padding byte can make equal trees differ.
        ("missing_go_to_left", np.int32),
    ],
    align=True,
)

TERM = np.dtype(
    [(name, np.float64) for name in ("slope", "center", "low", "high")]
    + [(name, np.int32) for name in ("leaf", "feature")],
    align=True,
)


@dataclass(frozen=True, eq=False)
class Tree:
    """A binary tree whose root is node 0 and whose children come after their parents.

    `TreeBuilder` is the easy way to make one.

    Attributes
    ----------
    nodes : ndarray of dtype NODE
        ``feature``, ``left``, ``right``
            The column that the node tests and the positions of its children; `LEAF` in a leaf.
        ``threshold``
            A number goes left when ``x <= threshold``.
        ``missing_go_to_left``
            1 if NaN goes left, else 0.
        ``category_start``, ``category_words``
            The node's slice of `category_bits`. It has no words unless it splits categories.
        ``value``
            What the node predicts, or would predict as a leaf.
        ``gain``, ``cover``
            The split's gain, and the sum of the hessians of the node's rows.
    category_bits : ndarray of uint64
        A category goes left when bit ``code % 64`` of word ``code // 64`` of the node's slice is
        set. Codes past the end of the slice go right.
    vectors : ndarray of float64, shape (n_nodes, n_outputs), or None
        For a tree of several outputs, what each node predicts, in place of ``value``.
    terms : ndarray of dtype TERM, or None
        For a tree with linear leaves, sorted by ``leaf``. Each term adds
        ``slope * (clip(x, low, high) - center)`` to its leaf's ``value``, where x is the row's
        number in the column ``feature``. It adds nothing if x is missing.
    """

    __module__ = "skboost.backend"

    nodes: Array
    category_bits: Array = field(default_factory=lambda: np.zeros(0, np.uint64))
    vectors: Array | None = None
    terms: Array | None = None

    @property
    def values(self) -> Array:
        """What each node predicts, without any terms, of shape (n_nodes, n_outputs)."""
        return self.nodes["value"][:, np.newaxis] if self.vectors is None else self.vectors

    @property
    def n_outputs(self) -> int:
        """The number of margins that it adds to."""
        return 1 if self.vectors is None else self.vectors.shape[1]

    def copy(self) -> "Tree":
        """Return an equal tree with writable arrays of its own."""
        vectors = None if self.vectors is None else self.vectors.copy()
        terms = None if self.terms is None else self.terms.copy()
        return Tree(copy_nodes(self.nodes), self.category_bits.copy(), vectors, terms)

    def left_categories(self, node: int) -> Array:
        """Return the sorted codes of the categories that a node sends left."""
        start, n_words = self.nodes[node]["category_start"], self.nodes[node]["category_words"]
        return unpack_categories(self.category_bits[start : start + n_words])


class TreeBuilder:
    """Builds a `Tree` node by node: add the root as a leaf, then add two leaves for each split."""

    def __init__(self) -> None:
        self._nodes: list[Array] = []
        self._category_bits: list[int] = []

    def add_leaf(self, value: SupportsFloat, cover: SupportsFloat) -> int:
        """Add a leaf and return its position.

        Parameters
        ----------
        value : float
            The leaf's prediction, without the learning rate.
        cover : float
            The sum of its rows' hessians.
        """
        node = np.zeros((), NODE)
        node["feature"] = node["left"] = node["right"] = LEAF
        node["value"], node["cover"] = value, cover
        self._nodes.append(node)
        return len(self._nodes) - 1

    def split(
        self,
        node: int,
        *,
        feature: int,
        left: int,
        right: int,
        gain: float,
        threshold: float = 0.0,
        categories: ArrayLike | None = None,
        missing_go_to_left: bool | None = None,
    ) -> None:
        """Turn a leaf into the parent of two later leaves.

        Parameters
        ----------
        node, left, right : int
            Positions that `add_leaf` returned.
        feature : int
            The column to test.
        gain : float
            The split's gain, which importances add up.
        threshold : float, optional
            For a numeric column: a row goes left when ``x <= threshold``.
        categories : array-like of int, optional
            For a categorical column: the codes that go left.
        missing_go_to_left : bool, optional
            Where NaN goes. Leave it out if the node has no missing value: NaN then follows the
            child with the greater cover, and of equal ones the left.
        """
        if missing_go_to_left is None:
            missing_go_to_left = bool(self._nodes[left]["cover"] >= self._nodes[right]["cover"])
        words = None if categories is None else pack_categories(categories)
        parent = self._nodes[node]
        parent["feature"], parent["left"], parent["right"] = feature, left, right
        parent["threshold"], parent["gain"] = threshold, gain
        parent["missing_go_to_left"] = missing_go_to_left
        if words is not None:
            parent["category_start"] = len(self._category_bits)
            parent["category_words"] = len(words)
            self._category_bits += words.tolist()

    def build(self) -> Tree:
        """Return the tree."""
        return Tree(np.array(self._nodes, NODE), np.array(self._category_bits, np.uint64))


def copy_nodes(nodes: Array) -> Array:
    """Copy them as bytes, since NumPy copies records field by field."""
    return np.frombuffer(bytearray(nodes.tobytes()), nodes.dtype)


def pack_categories(codes: ArrayLike) -> Array:
    """Turn category codes into the fewest words of bits, and at least one."""
    codes = np.asarray(codes)
    # NumPy would read a mask as the codes 0 and 1, and count a negative code from the end.
    if codes.dtype == np.bool_ or not np.all((codes >= 0) & (codes == np.floor(codes))):
        raise ValueError("categories must list whole codes from 0 up, with no NaN, and not a mask.")
    codes = codes.astype(np.int64)
    flags = np.zeros(64 * (codes.max(initial=0) // 64 + 1), np.bool_)
    flags[codes] = True
    return np.packbits(flags, bitorder="little").view("<u8").astype(np.uint64, copy=False)


def unpack_categories(words: Array) -> Array:
    """Turn words of bits into sorted category codes."""
    return np.flatnonzero(np.unpackbits(words.astype("<u8").view(np.uint8), bitorder="little"))


@inline_kernel
def goes_left(node: Record, category_bits: Array, x: float) -> bool:
    """Say which way a node sends a value. This is the definition that fast paths must match."""
    if x != x:
        return node.missing_go_to_left != 0
    if node.category_words == 0:
        return x <= node.threshold
    if not 0 <= x < 64.0 * node.category_words:
        return False
    code = np.int64(x)
    word = category_bits[node.category_start + (code >> 6)]
    return (word >> np.uint64(code & 63)) & np.uint64(1) != 0
