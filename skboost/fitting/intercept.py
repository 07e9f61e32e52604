"""The constant that a model starts from, alone or on top of each row's offset."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from skboost.datasets.contract import Dataset
from skboost.datasets.margins import compute_pairs, summarize
from skboost.datasets.part import Part
from skboost.losses import Loss
from skboost.runtime.compiling.compile import Array

_MOST_STEPS = 60
# The net gradient, as a share of the gradients' sizes, that is left to the trees.
_TOLERANCE = 1e-4


def can_add_intercept(loss: Loss) -> bool:
    """Say whether an intercept can be fitted on top of offsets."""
    return loss.has_intercept and not loss.couples_rows


def fit_intercept(rows: Dataset) -> Array:
    """Return the constant margins that suit the rows best, given their offsets."""
    loss = rows.loss
    has_offsets = rows.has_base_margin and can_add_intercept(loss)
    if not loss.has_intercept:
        return np.zeros(loss.n_outputs)
    if loss.starts_from_quantiles:
        if not has_offsets:
            return rows.estimate_intercept()
        shifted = (rows.derive(_subtract_offsets, output) for output in range(loss.n_outputs))
        return np.array([each.estimate_intercept()[output] for output, each in enumerate(shifted)])
    intercept = loss.intercept_from(np.array(rows.means(_intercept_terms)))
    if has_offsets:
        return _descend(rows, intercept - rows.means(_offsets))
    return _descend(rows, intercept) if loss.intercept_is_rough and loss.row_wise else intercept


def _descend(rows: Dataset, intercept: Array) -> Array:
    """Take Newton's steps: short ones behind a link, whose curvature changes quickly."""
    limit = np.inf if rows.loss.link.name == "identity" else 1.0
    for _ in range(_MOST_STEPS):
        shifted = rows.derive(_shift, intercept)
        means = np.reshape(shifted.means(_gradient_terms, summarize(shifted)), (-1, 3))
        gradient, hessian, size = means.T
        is_off = np.abs(gradient) > _TOLERANCE * size
        if not (is_off.any() and np.isfinite(means).all() and hessian.all()):
            break
        intercept = intercept - np.clip(gradient / hessian, -limit, limit)
    return intercept


def _intercept_terms(part: Part) -> Iterator[Array]:
    return part.loss.intercept_terms(part.targets().rows.y, part.class_weights)


def _offsets(part: Part) -> Iterator[Array]:
    assert part.base_margin is not None
    return iter(part.base_margin.T)


def _subtract_offsets(part: Part, output: int) -> Part:
    assert part.base_margin is not None
    return part.replace(y=(part.y.T - part.base_margin[:, output]).T)


def _shift(part: Part, intercept: Array) -> Part:
    offsets = part.base_margin
    return part.replace(initial_margins=intercept if offsets is None else offsets + intercept)


def _gradient_terms(part: Part, summary: Any) -> Iterator[Array]:
    factors = np.ones((1, 1))
    if part.class_weights is not None:
        factors = part.class_weights[part.y.reshape(part.n_rows, -1).T.astype(np.intp)]
    for output, pair in enumerate(compute_pairs(part, summary)):
        gradient, hessian = pair * factors[output % len(factors)]
        yield from (gradient, hessian, np.abs(gradient))
