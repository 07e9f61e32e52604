"""Kernels that weight, round and sample a range of rows' gradients, in place.

`pairs` has shape (n_outputs, 2 * n_rows): each output's gradients and hessians, interleaved.
"""

import numpy as np

from skboost.runtime.compiling.compile import Array, kernel
from skboost.runtime.numerics.grid import magnitude_bits, weight_factors
from skboost.runtime.numerics.random import uniform

# A gain squares a sum of gradients.
SMALLEST_SUM, LARGEST_SUM = 1e-145, 1e153


@kernel
def weight_by_class(pairs: Array, y: Array, class_weights: Array, start: int, stop: int) -> None:
    """Multiply each pair by its class's weight. A fraction between 0 and 1 counts as class 0."""
    for output in range(len(pairs)):
        out, codes = pairs[output][2 * start :], y[output % len(y)][start:stop]
        for row in range(len(codes)):
            factor = class_weights[np.uint32(codes[row])]
            out[2 * row] *= factor
            out[2 * row + 1] *= factor


@kernel
def round_pairs(
    pairs: Array,
    weights: Array,
    counts_rows: bool,
    grids: Array,
    start: int,
    stop: int,
    largest: Array,
) -> None:
    """Weight the pairs and round them to `grids`; raise `largest` to their former magnitudes.

    Both have shape (n_outputs, 2). `largest` holds the bits of floats, as int64. `weights` may
    be `NO_WEIGHTS`.
    """
    for output in range(len(pairs)):
        out = pairs[output][2 * start :]
        gradient_grid, hessian_grid = grids[output, 0], grids[output, 1]
        per_gradient_step, per_hessian_step = 1.0 / gradient_grid, 1.0 / hessian_grid
        largest_gradient, largest_hessian = largest[output, 0], largest[output, 1]
        for row in range(stop - start):
            gradient, hessian = out[2 * row], out[2 * row + 1]
            largest_gradient = max(largest_gradient, magnitude_bits(gradient))
            largest_hessian = max(largest_hessian, magnitude_bits(hessian))
            before, after = weight_factors(weights, counts_rows, start + row)
            # Adding zero turns -0.0, which a sum of integers cannot give, into 0.0.
            gradient_steps = np.rint(gradient * before * per_gradient_step) + 0.0
            hessian_steps = max(np.rint(hessian * before * per_hessian_step), 1.0)
            out[2 * row] = gradient_steps * after * gradient_grid
            out[2 * row + 1] = hessian_steps * after * hessian_grid
        largest[output, 0], largest[output, 1] = largest_gradient, largest_hessian


@kernel
def drop_unsampled(
    pairs: Array, subsample: float, key: int, first_row: int, start: int, stop: int
) -> None:
    """Zero the pairs of the rows that this round leaves out."""
    for output in range(len(pairs)):
        out = pairs[output][2 * start :]
        for row in range(stop - start):
            kept = np.float64(uniform(key, first_row + start + row) < subsample)
            out[2 * row] = out[2 * row] * kept + 0.0
            out[2 * row + 1] *= kept
