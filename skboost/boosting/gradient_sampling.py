"""Sampling rows in proportion to the size of their gradients, which least disturbs any gain."""

import math

import numpy as np

from skboost.backend.contract import Gradients
from skboost.runtime.compiling.compile import Array, kernel, read_only
from skboost.runtime.numerics.grid import choose_grid, exact_sum
from skboost.runtime.numerics.random import uniform

# The threshold is estimated from the rows at these fractions of the table. An error in it changes
# only the size of the sample. Steps of the golden ratio do not align with any pattern in the rows.
_PROBES = np.sort(np.arange(2048) * 0.6180339887498949 % 1)
# A row's size is |gradient| + this share of a typical Newton step times its hessian.
_HESSIAN_SHARE = 0.5


def sample_by_gradient(gradients: Gradients, subsample: float, key: int) -> Gradients:
    """Keep each row with the chance size / threshold, at most 1, and divide its pair by that."""
    pairs = gradients.pairs
    probe = np.abs(pairs.take((_PROBES * len(pairs)).astype(np.intp), axis=0))
    magnitudes, hessians = probe.T.compress(probe[:, 1] > 0, axis=1)
    if not magnitudes.any():
        return gradients
    step = _HESSIAN_SHARE * exact_sum(magnitudes) / exact_sum(hessians)
    threshold = _find_threshold(np.sort(magnitudes + step * hessians), subsample)
    # No pair grows past these, so all sums stay exact on grids that have room for both.
    gradient_grid = 2 * max(gradients.gradient_grid, choose_grid(threshold, len(pairs)))
    hessian_grid = 2 * max(gradients.hessian_grid, choose_grid(threshold / step, len(pairs)))
    sampled = np.empty(pairs.shape)
    _thin(pairs.reshape(-1), step, threshold, key, gradient_grid, hessian_grid, sampled.reshape(-1))
    return Gradients(
        pairs=read_only(sampled), gradient_grid=gradient_grid, hessian_grid=hessian_grid
    )


def _find_threshold(sizes: Array, subsample: float) -> float:
    """Return the threshold at which the chances of these ascending sizes average `subsample`."""
    # For each position: the expected number of rows left to sample, if all larger ones are kept.
    left = subsample * len(sizes) - np.arange(len(sizes))[::-1]
    first = len(sizes) - math.ceil(subsample * len(sizes))
    return float((np.cumsum(sizes)[first:] / left[first:]).min())


@kernel
def _thin(
    pairs: Array,
    step: float,
    threshold: float,
    key: int,
    gradient_grid: float,
    hessian_grid: float,
    out: Array,
) -> None:
    per_gradient_step, per_hessian_step = 1.0 / gradient_grid, 1.0 / hessian_grid
    for row in range(len(pairs) // 2):
        gradient, hessian = pairs[2 * row], pairs[2 * row + 1]
        size = abs(gradient) + step * hessian
        is_kept = uniform(key, row) * threshold < size
        factor = max(threshold / size, 1.0) if is_kept else 0.0
        out[2 * row] = np.rint(gradient * factor * per_gradient_step) * gradient_grid + 0.0
        out[2 * row + 1] = np.ceil(hessian * factor * per_hessian_step) * hessian_grid
