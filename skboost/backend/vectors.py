"""Kernels for trees with vector leaves. `pairs` is as in `rounding`, with the sketch last."""

import numpy as np

from skboost.model.tree import LEAF
from skboost.runtime.compiling.compile import Array, kernel
from skboost.runtime.numerics.random import derive_key, uniform

# Beyond any row, whose draws come from the same key.
_SIGNS_DRAW = 2**62


@kernel
def write_sketch(pairs: Array, key: int, start: int, stop: int) -> None:
    """Write, after the outputs' pairs, a signed sum of their gradients and their mean hessian."""
    n_outputs, out = len(pairs) - 1, pairs[-1][2 * start : 2 * stop]
    for cell in range(len(out)):
        out[cell] = 0.0
    key, first_sign, are_equal = derive_key(key, _SIGNS_DRAW), 0.0, True
    for output in range(n_outputs):
        sign = 1.0 if uniform(key, output) < 0.5 else -1.0
        first_sign = sign if output == 0 else first_sign
        are_equal &= sign == first_sign
        # Under softmax the gradients of all classes cancel. Two outputs need both choices.
        if are_equal and 2 <= output == n_outputs - 1:
            sign = -sign
        own, share = pairs[output][2 * start : 2 * stop], 1.0 / n_outputs
        for row in range(stop - start):
            out[2 * row] += sign * own[2 * row]
            out[2 * row + 1] += share * own[2 * row + 1]


@kernel
def sum_pairs(leaves: Array, pairs: Array, sums: Array) -> None:
    """Add each row's pairs to its leaf in `sums`, of shape (n_outputs, n_nodes, 2)."""
    for output in range(len(sums)):
        own, out = pairs[output], sums[output]
        for row in range(len(leaves)):
            leaf = np.uint32(leaves[row])
            out[leaf, 0] += own[2 * row]
            out[leaf, 1] += own[2 * row + 1]


@kernel
def sum_children(nodes: Array, sums: Array) -> None:
    """Fill in the sums of the inner nodes from those of the leaves."""
    for out in sums:
        for index in range(len(nodes) - 1, -1, -1):
            node = nodes[index]
            if node.left != LEAF:
                out[index, 0] = out[node.left, 0] + out[node.right, 0]
                out[index, 1] = out[node.left, 1] + out[node.right, 1]


@kernel
def add_vectors(leaves: Array, values: Array, margins: Array) -> None:
    """Add to each row's margins its leaf's `values`, of shape (n_outputs, n_nodes)."""
    for output in range(len(margins)):
        own, out = values[output], margins[output]
        for row in range(len(leaves)):
            out[row] += own[np.uint32(leaves[row])]
