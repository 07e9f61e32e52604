"""Gradients as compiled code asks for them, without a return to Python."""

from typing import NamedTuple

import numpy as np

from skboost.runtime.compiling.calls import call_kernel
from skboost.runtime.compiling.compile import Array, inline_kernel, kernel
from skboost.runtime.numerics.exp import exp
from skboost.runtime.numerics.grid import Weighting

# The true curvature vanishes as a model grows sure, and a leaf divides by it.
MIN_HESSIAN = 1e-16
# Long enough for the prefetcher to follow each class, short enough to stay in cache.
_SOFTMAX_TILE = 1024


class KernelRows(NamedTuple):
    """What the kernels of a `CompiledObjective` read and write in one run.

    Attributes
    ----------
    targets : ndarray of float64, shape (n_targets, k * n_rows)
        The `k` numbers that each row's gradient depends on, beside its margin.
    settings : ndarray of float64, shape (n_outputs, n)
        Those that all rows share.
    weights : ndarray
        Empty if there are none.
    far : ndarray
        `TargetScales.tabulate`.
    spare : ndarray of float64, two-dimensional
        For the ``summary_kernel``.
    """

    targets: Array
    settings: Array
    weights: Array
    weighting: Weighting
    far: Array
    spare: Array


class LossCall(NamedTuple):
    """The addresses of a loss's kernels, so that their caller need not be compiled for each loss.

    Softmax, whose outputs are not independent, has 0 for `gradients`. A loss that needs no
    `summary` each round has 0 for that.
    """

    gradients: int
    summary: int
    rows: KernelRows


def scratch_shape(n_outputs: int, n_rows: int) -> tuple[int, int]:
    """Return the shape of the scratch space for the gradients of up to so many rows."""
    return n_outputs + 2, min(_SOFTMAX_TILE, n_rows + 1)


@inline_kernel
def summarize_by_call(call: LossCall, margins: Array) -> None:
    """Do what `Loss.summarize` does."""
    if call.summary:
        call_kernel(call.summary, (call.rows, margins))


@inline_kernel
def write_gradients_by_call(
    call: LossCall, margins: Array, pairs: Array, start: int, stop: int, scratch: Array
) -> None:
    """Do what `Loss.write_gradients` does."""
    targets = call.rows.targets
    if not call.gradients:
        softmax_gradients(targets[0], margins, pairs, start, stop, scratch)
        return
    width = targets.shape[1] // margins.shape[1]
    for output in range(len(pairs)):
        y = targets[output % len(targets)][width * start : width * stop]
        own, out = margins[output][start:stop], pairs[output][2 * start : 2 * stop]
        call_kernel(call.gradients, (y, own, out, call.rows.settings[output]))


@kernel
def squared_error_gradients(y: Array, margins: Array, pairs: Array, settings: Array) -> None:
    """Write the pairs of half the squared residual."""
    for row in range(len(y)):
        pairs[2 * row] = margins[row] - y[row]
        pairs[2 * row + 1] = 1.0


@kernel
def logistic_gradients(y: Array, margins: Array, pairs: Array, settings: Array) -> None:
    """Write the pairs of log loss."""
    for row in range(len(y)):
        probability = 1.0 / (1.0 + exp(-margins[row]))
        pairs[2 * row] = probability - y[row]
        pairs[2 * row + 1] = max(probability * (1.0 - probability), MIN_HESSIAN)


@kernel
def softmax_gradients(
    y: Array, margins: Array, pairs: Array, start: int, stop: int, scratch: Array
) -> None:
    """Work on a tile of rows, class by class, so that every inner loop vectorises.

    `scratch` has the shape (n_classes + 2, rows of a tile).
    """
    n_classes = len(margins)
    largest, total = scratch[n_classes], scratch[n_classes + 1]
    for first in range(start, stop, len(total)):
        n_rows = min(len(total), stop - first)
        for row in range(n_rows):
            largest[row], total[row] = -np.inf, 0.0
        for code in range(n_classes):
            tile = margins[code][first:]
            for row in range(n_rows):
                # Without the addition this becomes a masked store, which some CPUs do slowly.
                largest[row] = max(largest[row], tile[row]) + 0.0
        for code in range(n_classes):
            tile, powers = margins[code][first:], scratch[code]
            for row in range(n_rows):
                powers[row] = exp(tile[row] - largest[row])
                total[row] += powers[row]
        for code in range(n_classes):
            labels, powers, out = y[first:], scratch[code], pairs[code][2 * first :]
            for row in range(n_rows):
                probability = powers[row] / total[row]
                out[2 * row] = probability - (1.0 if labels[row] == np.float32(code) else 0.0)
                out[2 * row + 1] = max(2.0 * probability * (1.0 - probability), MIN_HESSIAN)
