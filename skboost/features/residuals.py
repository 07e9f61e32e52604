"""What the loss still has to explain of each row, for any objective."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from skboost.datasets.contract import Dataset
from skboost.datasets.margins import compute_pairs, summarize
from skboost.datasets.part import Part
from skboost.losses import Loss
from skboost.runtime.compiling.compile import Array

N_FOLDS = 5
"""A column that is fitted to the targets gives a training row its value in the other folds."""

_RANKED_ROWS = 4096

Residuals: TypeAlias = Callable[[Part], Iterator[Array]]
"""Yields the rows' residuals and then their hessians, within [-1, 1], for each of `count_means`."""


def count_means(loss: Loss) -> int:
    """Return how many residuals a row has: one for each output, but one for all quantiles."""
    return loss.n_targets if loss.refits_leaves else loss.n_outputs


def find_residuals(rows: Dataset) -> Residuals:
    """Return the function that gives the residuals of any part at its `Part.initial_margins`."""
    # The gradient of a robust loss is hardly more than a sign. Ranks resist outliers as well.
    if rows.loss.row_wise and not rows.loss.is_robust:
        summary = summarize(rows)
        largest = rows.parts.reduce(np.maximum, _find_largest, summary)
        return partial(_scale_pairs, summary=summary, largest=largest)
    (residuals,) = rows.excerpt(_RANKED_ROWS, _compute_residuals)
    return partial(_rank_residuals, ordered=np.sort(residuals.T))


def compute_shares(part: Part) -> Array:
    """Return each row's weight as a multiple of the table's mean weight."""
    assert part.weighting is not None
    n_rows, total, _ = part.weighting
    return np.ones(part.n_rows) if part.weights is None else part.weights / (total / n_rows)


def _find_largest(part: Part, summary: Any) -> Array:
    return np.abs(_compute_finite_pairs(part, summary)).max(axis=2)


def _scale_pairs(part: Part, summary: Any, largest: Array) -> Iterator[Array]:
    for (gradient, hessian), sizes in zip(
        _compute_finite_pairs(part, summary), largest, strict=True
    ):
        yield -gradient / (sizes[0] or 1.0)
        yield hessian / (sizes[1] or 1.0)


def _compute_finite_pairs(part: Part, summary: Any) -> Array:
    """Leave it to the first round to refuse gradients that overflow."""
    return np.nan_to_num(compute_pairs(part, summary), copy=False)


def _compute_residuals(part: Part) -> tuple[Array]:
    loss, y, margins = part.loss, part.y.reshape(part.n_rows, -1), part.starting_margins().T
    if (loss.n_classes or 0) > 2 and loss.n_outputs > 1:
        y = y == np.arange(loss.n_outputs)
    with np.errstate(all="ignore"):
        return (y[:, : count_means(loss)] - loss.link.inverse(margins)[:, : count_means(loss)],)


def _rank_residuals(part: Part, ordered: Array) -> Iterator[Array]:
    for residuals, known in zip(_compute_residuals(part)[0].T, ordered, strict=True):
        ranks = known.searchsorted(residuals, "left") + known.searchsorted(residuals, "right")
        yield ranks / len(known) - 1
        yield np.ones(part.n_rows)
