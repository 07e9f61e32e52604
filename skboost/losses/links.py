"""Links: how margins become predictions, and back."""

import functools
import math
import reprlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from skboost.runtime.compiling.compile import Array, kernel, read_only
from skboost.runtime.numerics.exp import exp, exp_each, fill_exp, log_each
from skboost.runtime.threads.pool import map_ranges

_MIN_CELLS_PER_THREAD = 100_000
# Stands in for a mean at the edge of a link's range, such as that of all-zero counts.
_EDGE = 2.0**-40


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
        Takes C-ordered margins of shape (n_rows, n_outputs), and writes the predictions to a second
        array.
    over_classes : bool
        Whether the predictions are a probability for each class of one target.
    extra_columns : int
        How many more columns the predictions have than the margins.
    parts : tuple of Link
        If the outputs are the parameters of a distribution, the link of each.
    """

    name: str
    lower: float
    upper: float
    forward: Callable[[Array], Array]
    fill_inverse: Callable[[Array, Array], None] | None
    over_classes: bool = False
    extra_columns: int = 0
    parts: tuple["Link", ...] = ()

    def inverse(self, margins: Array, n_threads: int = 1) -> Array:
        """Turn margins of shape (n_rows, n_outputs) into predictions; the identity is no copy."""
        fill = self.fill_inverse
        if fill is None:
            return margins
        margins = read_only(np.ascontiguousarray(margins, np.float64))
        out = np.empty((len(margins), margins.shape[1] + self.extra_columns))
        map_ranges(
            lambda start, stop: fill(margins[start:stop], out[start:stop]),
            len(margins),
            n_threads,
            _MIN_CELLS_PER_THREAD // margins.shape[-1],
        )
        return out

    def classify(self, margins: Array) -> Array:
        """Return a classifier's predicted codes: one for each row, or for each row and label."""
        if self.over_classes:
            return (self.inverse(margins) if self.extra_columns else margins).argmax(axis=1)
        return (margins[:, 0] if margins.shape[1] == 1 else margins) > 0

    def find_probabilities(self, margins: Array) -> Array:
        """Return what a classifier's `predict_proba` does: a column for each class or label."""
        predictions = self.inverse(margins)
        if predictions.shape[1] > 1:
            return predictions
        return np.concatenate((1.0 - predictions, predictions), axis=1)

    def find_decisions(self, margins: Any) -> Any:
        """Return what `decision_function` does: with two classes, one number for each row."""
        if margins.shape[1] == 1:
            return margins[:, 0]
        if self.extra_columns:
            return log_each(np.maximum(self.inverse(margins), np.finfo(np.float64).tiny))
        return (
            margins[:, 1] - margins[:, 0]
            if self.over_classes and margins.shape[1] == 2
            else margins
        )

    def suits(self, n_outputs: int, n_classes: int | None) -> bool:
        """Say whether a model of so many outputs and classes can have this link."""
        if self.over_classes:
            return n_classes == n_outputs + self.extra_columns
        if n_classes is not None:
            return self.name in ("logit", "step") and n_classes in (1, 2)
        return len(self.parts) in (0, n_outputs)


def find_link(name: str | tuple[str, ...]) -> Link:
    """Return one of `LINKS`, or a link for each output: a tuple, or in a model, with commas."""
    name = name if isinstance(name, str) else ",".join(name)
    if name in LINKS:
        return LINKS[name]
    names = name.split(",")
    if not all(each in LINKS and not LINKS[each].over_classes for each in names):
        raise ValueError(
            f"The link {reprlib.repr(name)} is not one of {', '.join(LINKS)}, nor one of the first "
            "four for each output."
        )
    parts = tuple(LINKS[each] for each in names)
    forward = functools.partial(_forward_parts, parts)
    fill = functools.partial(_invert_parts, parts)
    return Link(name, -np.inf, np.inf, forward, fill, parts=parts)


def apply_link(link: str | tuple[str, ...], margins: Array) -> Array:
    """Turn margins into predictions as a model does, with the same bits on any machine.

    Parameters
    ----------
    link : str or tuple of str
        As an `Objective` states it.
    margins : ndarray of shape (n_rows,) or (n_rows, n_outputs)

    Returns
    -------
    ndarray
        Shaped like `margins`, but with one more column for the link "ordinal".
    """
    found, margins = find_link(link), np.asarray(margins, np.float64)
    if margins.ndim == 1 and not (found.over_classes or found.parts):
        return found.inverse(margins[:, None])[:, 0]
    if margins.ndim != 2 or len(found.parts) not in (0, margins.shape[1]):
        raise ValueError(f"The link {link!r} does not suit margins of shape {margins.shape}.")
    return found.inverse(margins)


def margins_of_means(link: Link, means: Array) -> Array:
    """Apply a link to means, which may lie at the edge of its range."""
    means = np.where(means <= link.lower, link.lower + _EDGE, means)
    return link.forward(np.where(means >= link.upper, link.upper - _EDGE, means))


def average_outputs(values: Array) -> Array:
    """Average one output after another: NumPy's own order would depend on the number of rows."""
    return values[0] if len(values) == 1 else functools.reduce(np.add, values) / len(values)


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


def _invert_step(margins: Array, out: Array) -> None:
    np.greater(margins, 0, out=out)


def _invert_ordinal(margins: Array, out: Array) -> None:
    """Margin 0 is the log-odds of exceeding the first class; the others, logs of their falls."""
    gaps = exp_each(margins[:, 1:])
    log_odds = np.subtract.accumulate(np.c_[margins[:, 0], gaps], axis=1)
    # The difference of two sigmoids as a product, which keeps its digits in both tails.
    out[:, 0] = 1.0
    out[:, 1:] = LOGIT.inverse(log_odds)
    out[:, :-1] *= LOGIT.inverse(-log_odds)
    out[:, 1:-1] *= np.where(gaps < 1e-8, gaps, 1 - exp_each(-gaps))


def _ordinal_margins(probabilities: Array) -> Array:
    above, below = np.cumsum(probabilities[:0:-1])[::-1], np.cumsum(probabilities[:-1])
    log_odds = log_each(above / below)
    return np.r_[log_odds[0], log_each(-np.diff(log_odds))]


def _forward_parts(parts: tuple[Link, ...], predictions: Array) -> Array:
    return np.array([part.forward(each) for part, each in zip(parts, predictions, strict=True)])


def _invert_parts(parts: tuple[Link, ...], margins: Array, out: Array) -> None:
    for output, part in enumerate(parts):
        out[:, [output]] = part.inverse(margins[:, [output]])


IDENTITY = Link("identity", -np.inf, np.inf, np.asarray, None)
LOG = Link("log", 0.0, np.inf, log_each, _invert_log)
LOGIT = Link("logit", 0.0, 1.0, _logit, _invert_logit)
# No margin can be told from a prediction of 0 or 1, so here a `base_score` is a margin.
STEP = Link("step", -np.inf, np.inf, np.asarray, _invert_step)
SOFTMAX = Link("softmax", 0.0, 1.0, _centred_log, _invert_softmax, over_classes=True)
ORDINAL = Link(
    "ordinal", 0.0, 1.0, _ordinal_margins, _invert_ordinal, over_classes=True, extra_columns=1
)

LINKS = {link.name: link for link in (IDENTITY, LOG, LOGIT, STEP, SOFTMAX, ORDINAL)}
