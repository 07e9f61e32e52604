"""Log loss, for two classes and for more."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from skboost.losses.base import Loss
from skboost.losses.links import LOGIT, SOFTMAX, Link
from skboost.runtime.compile import Array, kernel
from skboost.runtime.exp import exp

# The true curvature vanishes as a model grows sure, and a leaf divides by it.
MIN_HESSIAN = 1e-16
# Long enough for the prefetcher to follow each class, short enough to stay in cache.
_SOFTMAX_TILE = 1024


class Logistic(Loss):
    """Log loss of a probability, for each target."""

    @property
    def link(self) -> Link:
        return LOGIT

    @property
    def default_metric(self) -> str:
        return "rmse" if self.name == "reg:logistic" and self.n_classes is None else "logloss"

    def check_targets(self, y: Array) -> None:
        self._require((y >= 0) & (y <= 1), y, "between 0 and 1")

    def write_output(
        self, y: Array, margins: Array, pairs: Array, output: int, summary: Any
    ) -> None:
        _logistic_gradients(y, margins, pairs)


class Softmax(Loss):
    """Log loss of one probability for each class."""

    @property
    def link(self) -> Link:
        return SOFTMAX

    @property
    def n_outputs(self) -> int:
        assert self.n_classes is not None
        return self.n_classes

    @property
    def default_metric(self) -> str:
        return "mlogloss"

    def intercept_terms(self, y: Array, class_weights: Array | None) -> Iterator[Array]:
        for code in range(self.n_outputs):
            yield (y[0] == code) * (1.0 if class_weights is None else class_weights[code])

    def intercept_from(self, means: Array) -> Array:
        return super().intercept_from(means / math.fsum(means))

    def write_gradients(
        self, y: Array, margins: Array, summary: Any, pairs: Array, start: int, stop: int
    ) -> None:
        scratch = np.empty((self.n_outputs + 2, min(_SOFTMAX_TILE, stop - start + 1)))
        _softmax_gradients(y[0], margins, pairs, start, stop, scratch)


@kernel
def _logistic_gradients(y: Array, margins: Array, pairs: Array) -> None:
    for row in range(len(y)):
        probability = 1.0 / (1.0 + exp(-margins[row]))
        pairs[2 * row] = probability - y[row]
        pairs[2 * row + 1] = max(probability * (1.0 - probability), MIN_HESSIAN)


@kernel
def _softmax_gradients(
    y: Array, margins: Array, pairs: Array, start: int, stop: int, scratch: Array
) -> None:
    """Work on a tile of rows, class by class, so that every inner loop vectorises."""
    n_classes = len(margins)
    largest, total = scratch[n_classes], scratch[n_classes + 1]
    for first in range(start, stop, len(total)):
        n_rows = min(len(total), stop - first)
        for row in range(n_rows):
            largest[row], total[row] = -np.inf, 0.0
        for code in range(n_classes):
            tile = margins[code][first:]
            for row in range(n_rows):
                largest[row] = max(largest[row], tile[row])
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
