"""Links: how margins become predictions, and back."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from skboost.runtime.compile import Array, kernel, read_only
from skboost.runtime.exp import exp, fill_exp, log_each
from skboost.runtime.threads import map_ranges

_MIN_CELLS_PER_THREAD = 100_000


@dataclass(frozen=True)
class Link:
    """A function from predictions to margins, and its inverse.

    Attributes
    ----------
    name : str
    lower, upper : float
        Predictions lie strictly between these.
    forward : callable
        Takes predictions and returns margins.
    fill_inverse : callable or None
        Takes C-ordered margins of shape (n_rows, n_outputs), and writes to a second such array.
    """

    name: str
    lower: float
    upper: float
    forward: Callable[[Array], Array]
    fill_inverse: Callable[[Array, Array], None] | None

    def inverse(self, margins: Array, n_threads: int = 1) -> Array:
        """Turn margins of shape (n_rows, n_outputs) into predictions; the identity is no copy."""
        fill = self.fill_inverse
        if fill is None:
            return margins
        margins = read_only(np.ascontiguousarray(margins, np.float64))
        out = np.empty(margins.shape)
        map_ranges(
            lambda start, stop: fill(margins[start:stop], out[start:stop]),
            len(margins),
            n_threads,
            _MIN_CELLS_PER_THREAD // margins.shape[-1],
        )
        return out


@kernel
def _fill_sigmoid(margins: Array, out: Array) -> None:
    for index in range(len(out)):
        out[index] = 1.0 / (1.0 + exp(-margins[index]))


@kernel
def _subtract_row_maxima(margins: Array, out: Array) -> None:
    for row in range(len(out)):
        largest = -np.inf
        for output in range(out.shape[1]):
            largest = max(largest, margins[row, output])
        for output in range(out.shape[1]):
            out[row, output] = margins[row, output] - largest


@kernel
def _divide_by_row_sums(powers: Array, out: Array) -> None:
    for row in range(len(out)):
        total = 0.0
        for output in range(out.shape[1]):
            total += powers[row, output]
        for output in range(out.shape[1]):
            out[row, output] = powers[row, output] / total


def _invert_softmax(margins: Array, out: Array) -> None:
    # Rows are too short to vectorise, so the exponentials get a flat pass of their own.
    _subtract_row_maxima(margins, out)
    powers = np.empty(out.shape)
    _invert_log(read_only(out), powers)
    _divide_by_row_sums(powers, out)


def _invert_log(margins: Array, out: Array) -> None:
    fill_exp(margins.reshape(-1), out.reshape(-1))


def _invert_logit(margins: Array, out: Array) -> None:
    _fill_sigmoid(margins.reshape(-1), out.reshape(-1))


def _logit(probabilities: Array) -> Array:
    return log_each(probabilities / (1 - probabilities))


def _centred_log(probabilities: Array) -> Array:
    logs = log_each(probabilities)
    return logs - math.fsum(logs) / len(logs)


IDENTITY = Link("identity", -np.inf, np.inf, np.asarray, None)
LOG = Link("log", 0.0, np.inf, log_each, _invert_log)
LOGIT = Link("logit", 0.0, 1.0, _logit, _invert_logit)
SOFTMAX = Link("softmax", 0.0, 1.0, _centred_log, _invert_softmax)

LINKS = {link.name: link for link in (IDENTITY, LOG, LOGIT, SOFTMAX)}
