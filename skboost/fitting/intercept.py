"""The constant that a model starts from, and how far the targets lie from it."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from skboost.datasets.contract import Dataset
from skboost.datasets.margins import compute_pairs, summarize
from skboost.datasets.part import Part
from skboost.losses import Loss
from skboost.losses.leaves import TargetScales
from skboost.losses.regression import Quantile
from skboost.runtime.compiling.compile import Array

_MOST_STEPS = 60
# The net gradient, as a share of the gradients' sizes, that is left to the trees.
_TOLERANCE = 1e-4
# A residual is far if it is so many times what this share of the nonzero ones stay within. For
# normal targets that is 4.6 standard deviations.
_FAR, _TYPICAL_SHARE = 4.0, 0.75
# Copies of a far target are no more evidence than one. So whole weights count as rows only up to
# this mean; beyond it, a few heavy sentinels would count as many rows.
_MOST_COPIES = 2.5
# Targets within so many times the usual range leave a mean loss enough digits for the other rows.
_SCORED_REACH = 2.0**20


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
        return np.array(
            [
                _find_quantile(rows, loss.leaf_level(output), _find_residuals, output, 0.0)
                for output in range(loss.n_outputs)
            ]
        )
    intercept = loss.intercept_from(np.array(rows.means(_intercept_terms)))
    if has_offsets:
        return _descend(rows, intercept - rows.means(_offsets))
    return _descend(rows, intercept) if loss.intercept_is_rough and loss.row_wise else intercept


def measure_targets(rows: Dataset) -> Dataset:
    """Return the rows with a loss that knows their `TargetScales`, if it refits its leaves."""
    if not rows.loss.refits_leaves:
        return rows
    # Where rows weigh by their targets, that weight says how much a far one counts.
    mean_factors = tuple(rows.means(_quantile_weights))
    scales = TargetScales(mean_factors=mean_factors) if mean_factors else _measure_spread(rows)
    loss = dataclasses.replace(rows.loss, target_scales=scales)
    measured = rows.derive(_replace_loss, loss)
    measured.loss = loss
    return measured


def _measure_spread(rows: Dataset) -> TargetScales:
    centres = fit_intercept(rows)
    limits = [_find_limit(rows, *each) for each in enumerate(centres)]
    if not any(rows.means(_exceed, i, centres[i], limit)[0] for i, limit in enumerate(limits)):
        return TargetScales()
    ranges: Any = zip(centres, limits, strict=True)
    if rows.has_base_margin:
        rows = rows.derive(_drop_offsets)
        ranges = ((each, _find_limit(rows, i, each)) for i, each in enumerate(fit_intercept(rows)))
    usual = np.array([(centre - limit, centre + limit) for centre, limit in ranges])
    reach = _SCORED_REACH * (usual.max() - usual.min())
    low, high = usual.min() - reach, usual.max() + reach
    least, greatest = rows.find_target_range()
    n_rows, total, counts_rows = rows.weighting
    return TargetScales(
        far_residuals=tuple(limits),
        usual_ranges=tuple(map(tuple, usual.tolist())),
        scored_range=(low, high) if least.min() < low or greatest.max() > high else None,
        row_weight=1.0 if counts_rows and total <= _MOST_COPIES * n_rows else total / n_rows,
    )


def _find_limit(rows: Dataset, output: int, centre: float) -> float:
    """Return the distance from the centre at which an output's targets are far."""
    # Where most targets are the same, the others show what is typical.
    (nonzero,) = rows.means(_exceed, output, centre, 0.0)
    level = min(1 - (1 - _TYPICAL_SHARE) * nonzero, 1 - 2.0**-50)
    return _FAR * _find_quantile(rows, level, _find_distances, output, centre)


def _find_quantile(
    rows: Dataset, level: float, read: Callable[..., Array], *arguments: Any
) -> float:
    """Return a weighted quantile of the values that a function reads from each part."""
    loss = Loss(objective=Quantile(level), name=rows.loss.name)
    values = rows.derive(_replace_targets, loss, read, arguments)
    values.loss = loss
    return float(values.estimate_intercept()[0])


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


def _find_residuals(part: Part, output: int, centre: float) -> Array:
    y = part.y.reshape(part.n_rows, -1)[:, output % part.loss.n_targets] - centre
    return y if part.base_margin is None else y - part.base_margin[:, output]


def _find_distances(part: Part, output: int, centre: float) -> Array:
    return np.abs(_find_residuals(part, output, centre))


def _exceed(part: Part, output: int, centre: float, limit: float) -> Iterator[Array]:
    yield 1.0 * (_find_distances(part, output, centre) > limit)


def _quantile_weights(part: Part) -> Iterator[Array]:
    each_target = map(part.loss.objective.quantile_weights, part.targets().rows.y)
    return (factors for factors in each_target if factors is not None)


def _drop_offsets(part: Part) -> Part:
    return part.replace(base_margin=None)


def _replace_loss(part: Part, loss: Loss) -> Part:
    return part.replace(loss=loss)


def _replace_targets(part: Part, loss: Loss, read: Callable[..., Array], arguments: Any) -> Part:
    y = read(part, *arguments)
    return part.replace(loss=loss, y=y, base_margin=None, initial_margins=None)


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
