"""Leaves that are quantiles of their residuals: the rows' weights, and the guard against outliers.

A tree can gather a few far targets, such as sentinels, in one small leaf. Their quantile is then
far too, and every new row that falls there is ruined. So a far step needs more evidence.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from skboost.runtime.compiling.compile import Array, kernel
from skboost.runtime.numerics.grid import choose_grid, round_to_grid
from skboost.runtime.numerics.rows import Rows

# The tree chose its leaves among very many, so one may be several standard errors off by chance.
_STANDARD_ERRORS, _EXTRA_ROWS = 4.0, 2.0
# If this many rows of a leaf are all far out, its step is trusted.
_FEWEST_FAR_ROWS = 12
# A level that selects a leaf's least residual, or from the other end its greatest.
_EDGE = 2.0**-50


class TargetScales(NamedTuple):
    """What `skboost.fitting.intercept.measure_targets` finds out about the whole table.

    Attributes
    ----------
    far_residuals : tuple of float
        For each output, the size from which a residual is far. Empty if no row's is.
    usual_ranges : tuple of (float, float)
        For each output, the range beyond which a target itself is far, whatever its offset.
    scored_range : (float, float) or None
        Set if some targets, such as a fill value of 1e20, lie so far beyond this range that a mean
        loss would keep no digit of the other rows'.
    row_weight : float
        The weight of one row.
    mean_factors : tuple of float
        For each target, the mean of `Objective.quantile_weights`.
    """

    far_residuals: tuple[float, ...] = ()
    usual_ranges: tuple[tuple[float, float], ...] = ()
    scored_range: tuple[float, float] | None = None
    row_weight: float = 1.0
    mean_factors: tuple[float, ...] = ()

    def find_steps(
        self, output: int, level: float, select: Callable[[Any], Array], weigh: Callable[[], Array]
    ) -> Array:
        """Return each leaf's quantile, or where that is far, the near end of its confidence range.

        `select` returns the leaves' quantiles at a level: one for all, or one for each, where 0
        means that it is not needed. `weigh` returns `weigh_leaves` of the whole table.
        """
        steps = select(level)
        if not self.far_residuals or not (is_far := abs(steps) > self.far_residuals[output]).any():
            return steps
        (weights, outlying), levels, unit = weigh(), np.zeros(len(steps)), float(self.row_weight)
        for node in np.flatnonzero(is_far):
            levels[node] = doubt_step(steps[node], level, weights[node], outlying[node], unit)
        bounds = select(levels)
        for node in np.flatnonzero(levels):
            steps[node] = settle_step(steps[node], bounds[node], weights[node], unit)
        return steps

    def tabulate(self, n_outputs: int) -> Array:
        """Return, for kernels, each output's far residual and the two ends of its usual range."""
        if not self.far_residuals:
            return np.tile([np.inf, -np.inf, np.inf], (n_outputs, 1))
        return np.column_stack([self.far_residuals, self.usual_ranges])

    def weigh_leaves(
        self, output: int, leaves: Array, weights: Array, margins: Array, n_nodes: int
    ) -> Array:
        """Return the weight in each leaf: of all rows, and of those whose margins are far out."""
        outlying = weights * self._is_outlying(output, margins)
        return np.array([np.bincount(leaves, each, n_nodes) for each in (weights, outlying)])

    def clip_targets(self, y: Array, margins: Array) -> Array:
        """Return each output's targets, with the far ones brought in unless trees follow them."""
        if not self.far_residuals:
            return y
        clipped = np.empty(margins.shape)
        for output, (margin, limit) in enumerate(zip(margins, self.far_residuals, strict=True)):
            target = y[output % len(y)]
            np.clip(target, margin - limit, margin + limit, out=clipped[output])
            np.copyto(clipped[output], target, where=self._is_outlying(output, margin))
        return clipped

    def _is_outlying(self, output: int, margins: Array) -> Array:
        low, high = self.usual_ranges[output]
        return (margins < low) | (margins > high)


@kernel
def doubt_step(
    step: float, level: float, weight: float, outlying_weight: float, row_weight: float
) -> float:
    """Return the level at the near end of a far step's confidence range, or 0 to trust the step."""
    # Rows that earlier trees have carried far out are known to belong there.
    if 2 * outlying_weight > weight:
        return 0.0
    n_rows = max(weight / row_weight, 1.0)
    doubt = _STANDARD_ERRORS * np.sqrt(level * (1 - level) / n_rows) + _EXTRA_ROWS / n_rows
    return float(min(max(level - np.sign(step) * doubt, _EDGE), 1 - _EDGE))


@kernel
def settle_step(step: float, bound: float, weight: float, row_weight: float) -> float:
    """Return what replaces a doubted step, given the quantile at the level from `doubt_step`."""
    is_sure = weight / row_weight >= _FEWEST_FAR_ROWS and np.sign(bound) == np.sign(step)
    return bound if is_sure else 0.0


def weigh_rows(rows: Rows, factors: Array | None, scales: TargetScales, target: int) -> Array:
    """Return the sample weights times any factors, rounded so that any sum of them is exact."""
    weighting = rows.weighting
    weights = (
        np.ones(rows.y.shape[1]) if rows.weights is None else weighting.round_weights(rows.weights)
    )
    if factors is None:
        return weights
    # With a mean of 1, the factors keep the total weight, and so the grid has room for them.
    factors = factors / (scales.mean_factors[target] if scales.mean_factors else rows.mean(factors))
    grid = choose_grid(weighting.total, 2)
    if weighting.counts_rows:  # Rounding first makes a weight equal repeated rows.
        return np.maximum(round_to_grid(factors, grid), grid) * weights
    return np.maximum(round_to_grid(factors * weights, grid), grid * (weights > 0))
