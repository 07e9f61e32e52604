"""What happens to gradients between the loss and the grower, in place, for a range of rows.

`pairs` has shape (n_outputs, 2 * n_rows): each output's gradients and hessians, interleaved.
"""

from typing import NamedTuple

import numpy as np

from skboost.runtime.compiling.compile import Array, kernel
from skboost.runtime.numerics.grid import magnitude_bits, weight_factors
from skboost.runtime.numerics.random import derive_key, uniform

# A gain squares a sum of gradients, so sums beyond these would underflow or overflow.
SMALLEST_SUM, LARGEST_SUM = 1e-145, 1e153
# The counter for the sketch's signs. Rows draw from the same key, and none has this number.
_SIGNS_DRAW = 2**62


class PairRule(NamedTuple):
    """How a run weights and samples its rows.

    Attributes
    ----------
    weights, class_weights : ndarray
        Empty if there are none.
    counts_rows : bool
        As on `Weighting`.
    has_sketch : bool
        Whether one more row of pairs follows the outputs', for a tree with vector leaves.
    first_row : int
        As on `Targets`.
    """

    weights: Array
    class_weights: Array
    counts_rows: bool
    has_sketch: bool
    first_row: int
    subsample: float = 1.0


@kernel
def measure_pairs(
    pairs: Array, y: Array, rule: PairRule, key: int, start: int, stop: int, largest: Array
) -> None:
    """Weight a loss's pairs by class, add any sketch, and raise `largest` to their magnitudes.

    `largest` has shape (n_outputs, 2), and holds the bits of floats as int64.
    """
    if len(rule.class_weights):
        _weight_by_class(pairs[: len(pairs) - rule.has_sketch], y, rule.class_weights, start, stop)
    if rule.has_sketch:
        _write_sketch(pairs, key, start, stop)
    for output in range(len(pairs)):
        own, gradient, hessian = pairs[output][2 * start :], largest[output, 0], largest[output, 1]
        for row in range(stop - start):
            gradient = max(gradient, magnitude_bits(own[2 * row]))
            hessian = max(hessian, magnitude_bits(own[2 * row + 1]))
        largest[output, 0], largest[output, 1] = gradient, hessian


@kernel
def finish_pairs(
    pairs: Array, rule: PairRule, grids: Array, key: int, start: int, stop: int
) -> None:
    """Weight measured pairs by row, round them to `grids` (n_outputs, 2), and sample them."""
    _round_pairs(pairs, rule.weights, rule.counts_rows, grids, start, stop)
    if rule.subsample < 1:
        _drop_unsampled(pairs, rule.subsample, key, rule.first_row, start, stop)


@kernel
def _weight_by_class(pairs: Array, y: Array, class_weights: Array, start: int, stop: int) -> None:
    """Multiply each pair by its class's weight. A fraction between 0 and 1 counts as class 0."""
    for output in range(len(pairs)):
        out, codes = pairs[output][2 * start :], y[output % len(y)][start:stop]
        for row in range(len(codes)):
            factor = class_weights[np.uint32(codes[row])]
            out[2 * row] *= factor
            out[2 * row + 1] *= factor


@kernel
def _write_sketch(pairs: Array, key: int, start: int, stop: int) -> None:
    """Write, after the outputs' pairs, a signed sum of their gradients and their mean hessian."""
    n_outputs, out = len(pairs) - 1, pairs[-1][2 * start : 2 * stop]
    for cell in range(len(out)):
        out[cell] = 0.0
    key, first_sign, are_equal = derive_key(key, _SIGNS_DRAW), 0.0, True
    for output in range(n_outputs):
        sign = 1.0 if uniform(key, output) < 0.5 else -1.0
        first_sign = sign if output == 0 else first_sign
        are_equal &= sign == first_sign
        # Never give all outputs the same sign, since softmax gradients would then sum to zero. With
        # two outputs, that would leave just one pattern, so it is allowed.
        if are_equal and 2 <= output == n_outputs - 1:
            sign = -sign
        own, share = pairs[output][2 * start : 2 * stop], 1.0 / n_outputs
        for cell in range(len(out)):
            out[cell] += (share if cell & 1 else sign) * own[cell]


@kernel
def _round_pairs(
    pairs: Array, weights: Array, counts_rows: bool, grids: Array, start: int, stop: int
) -> None:
    for output in range(len(pairs)):
        out = pairs[output][2 * start :]
        gradient_grid, hessian_grid = grids[output, 0], grids[output, 1]
        per_gradient_step, per_hessian_step = 1.0 / gradient_grid, 1.0 / hessian_grid
        for row in range(stop - start):
            gradient, hessian = out[2 * row], out[2 * row + 1]
            before, after = weight_factors(weights, counts_rows, start + row)
            # Adding zero turns -0.0, which a sum of integers cannot give, into 0.0.
            gradient_steps = np.rint(gradient * before * per_gradient_step) + 0.0
            hessian_steps = max(np.rint(hessian * before * per_hessian_step), 1.0)
            out[2 * row] = gradient_steps * after * gradient_grid
            out[2 * row + 1] = hessian_steps * after * hessian_grid


@kernel
def _drop_unsampled(
    pairs: Array, subsample: float, key: int, first_row: int, start: int, stop: int
) -> None:
    """Zero the pairs of the rows that this round leaves out."""
    for output in range(len(pairs)):
        out = pairs[output][2 * start :]
        for row in range(stop - start):
            kept = np.float64(uniform(key, first_row + start + row) < subsample)
            out[2 * row] = out[2 * row] * kept + 0.0
            out[2 * row + 1] *= kept
