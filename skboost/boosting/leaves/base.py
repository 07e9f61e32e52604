"""What a kind of leaf must do, and the plainest kind."""

import functools
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from skboost.backend import TreeParams
from skboost.model.tree import LEAF, Tree
from skboost.runtime.compiling.compile import Array, kernel, read_only
from skboost.runtime.threads.pool import map_ranges

_MIN_ADDITIONS_PER_THREAD = 250_000


class RoundRows(NamedTuple):
    """The training rows in the middle of a round. Each array's first axis is the output.

    Attributes
    ----------
    margins : ndarray
    gradient_margins : ndarray
        Those at which `pairs` were computed. They differ from `margins` among parallel trees.
    pairs : ndarray
        Gradients and hessians, interleaved.
    """

    margins: Array
    gradient_margins: Array
    pairs: Array


class LeafFitter(ABC):
    """Fits the leaves under a tree method's splits, and moves the margins by them.

    Attributes
    ----------
    has_vectors : bool
        Whether one tree serves all outputs.
    is_compiled : bool
        Whether compiled rounds know how to do what `add_tree` does.
    checks_leaves : bool
        Whether `add_tree` is safe with positions that are out of range, which saves a pass.
    """

    has_vectors = is_compiled = checks_leaves = False

    @abstractmethod
    def add_tree(
        self, tree: Tree, leaves: Array, output: int, learning_rate: float, rows: RoundRows
    ) -> Tree:
        """Add a tree to the margins, and return it as the model stores it.

        `tree` is a copy that may be changed, and `leaves` is each row's position in it.
        """

    def allocate_quantiles(self, n_nodes: int) -> Any:
        """Return the `QuantileArrays` with which compiled rounds refit leaves, or None."""
        return None


class ConstantLeaves(LeafFitter):
    """Keeps the tree method's values.

    Parameters
    ----------
    params : TreeParams
    """

    is_compiled = checks_leaves = True

    def __init__(self, params: TreeParams) -> None:
        self._n_threads = params.n_threads

    def add_tree(
        self, tree: Tree, leaves: Array, output: int, learning_rate: float, rows: RoundRows
    ) -> Tree:
        values, margins = np.empty((1, len(tree.nodes) + 1)), rows.margins[output : output + 1]
        scale_values(tree.nodes, learning_rate, values)
        require_leaves(move_margins(values, leaves, margins, self._n_threads))
        return tree


def check_leaves(leaves: Any, n_rows: int, n_nodes: int, *, in_range: bool) -> Array:
    """Return `GrownTree.leaves` as kernels take them. If `in_range`, check every position."""
    leaves = np.asarray(leaves)
    require_leaves(leaves.shape == (n_rows,) and leaves.dtype.kind in "iu")
    if in_range or leaves.dtype != np.int32:
        require_leaves(0 <= leaves.min(initial=0) <= leaves.max(initial=0) < n_nodes)
    return read_only(np.ascontiguousarray(leaves, np.int32))


def require_leaves(holds: bool) -> None:
    """Raise an error about the tree method's leaves, unless a condition holds."""
    if not holds:
        raise ValueError(
            "The tree method returned an invalid result: GrownTree.leaves must hold, for each "
            "training row, the integer position of a leaf with a finite value."
        )


def move_margins(values: Array, leaves: Array, margins: Array, n_threads: int) -> bool:
    """Do `add_values` for all rows."""
    add = functools.partial(add_values, values, leaves, margins, margins)
    return all(map_ranges(add, len(leaves), n_threads, _MIN_ADDITIONS_PER_THREAD // len(values)))


@kernel
def scale_values(nodes: Array, learning_rate: float, out: Array) -> None:
    """Shrink a tree's values, and list them in `out[0]`: NaN for inner nodes, and one NaN more."""
    for index in range(len(nodes)):
        node = nodes[index]
        node.value *= learning_rate
        out[0, index] = node.value if node.left == LEAF else np.nan
    out[0, len(nodes)] = np.nan


@kernel
def add_values(
    values: Array, all_leaves: Array, margins: Array, moved: Array, start: int, stop: int
) -> bool:
    """Write some rows' margins plus their leaf values to `moved`, and say whether none was NaN.

    A position that is out of range gets the last value.
    """
    leaves, last, invalid = all_leaves[start:stop], np.uint32(values.shape[1] - 1), 0
    for output in range(len(values)):
        own, before, out = values[output], margins[output][start:], moved[output][start:]
        for row in range(len(leaves)):
            value = own[min(np.uint32(leaves[row]), last)]
            invalid |= value != value
            out[row] = before[row] + value
    return invalid == 0
