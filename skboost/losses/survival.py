"""Losses of a time to an event, of which some rows show only bounds. `read_bounds` reads `y`."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from skboost.losses import noise
from skboost.losses.compiled import CompiledObjective
from skboost.losses.kernels import KernelRows
from skboost.losses.loss import Loss
from skboost.losses.objective import name_objective
from skboost.losses.options import check_positive
from skboost.losses.risk_sets import (
    AT_RISK,
    EVENTS,
    HAS_EVENT,
    POSITION,
    RISK,
    find_risk_sets,
    read_bounds,
    weigh_risks,
)
from skboost.runtime.compiling.compile import Array, inline_kernel, kernel
from skboost.runtime.numerics.exp import exp, exp_each, log, log_each
from skboost.runtime.numerics.rows import Rows

# In a narrower interval of residuals the density is as good as flat, and a difference would cancel.
_NARROW = 1e-4
# Residuals count as no larger than these. The extreme distribution's slope is an exponential.
_FARTHEST, _FARTHEST_EXTREME = 50.0, 8.0


@kernel
def _cox_summary(rows: KernelRows, margins: Array) -> None:
    """Write all the pairs to ``rows.targets``.

    A row's expected events serve as its hessian: a close bound, and never negative.
    """
    table, pairs, hazard = rows.spare, rows.targets[0], 0.0
    weigh_risks(table, margins[0], rows.weighting.counts_rows)
    events, hazards = table[EVENTS], table[AT_RISK]
    for time in range(len(events)):
        hazard += events[time] / hazards[time] if events[time] > 0 else 0.0
        hazards[time] = hazard
    for row in range(table.shape[1]):
        expected = table[RISK, row] * hazards[np.uint32(table[POSITION, row])]
        pairs[2 * row], pairs[2 * row + 1] = expected - table[HAS_EVENT, row], expected


@kernel
def _copy_pairs(given: Array, margins: Array, pairs: Array, settings: Array) -> None:
    for cell in range(len(pairs)):
        pairs[cell] = given[cell]


@kernel
def _aft_losses(distribution: int, scale: float, bounds: Array, margins: Array, out: Array) -> None:
    lower, upper = bounds[::2], bounds[1::2]
    for row in range(len(out)):
        low, high = (lower[row] - margins[row]) / scale, (upper[row] - margins[row]) / scale
        width = (upper[row] - lower[row]) / scale
        if width == 0:
            out[row] = log(scale) + lower[row] - noise.log_density(distribution, low)
        elif width < _NARROW:
            out[row] = -log(width) - noise.log_density(distribution, (low + high) / 2)
        else:
            out[row] = -noise.log_between(distribution, low, high)


@kernel
def _aft_gradients(bounds: Array, margins: Array, pairs: Array, settings: Array) -> None:
    """Write Newton's pair, but with a hessian that stops a step two scales past the nearer bound.

    In a tail that is straight, the true hessian vanishes and Newton's steps diverge.
    """
    distribution, scale, lower, upper = int(settings[0]), settings[1], bounds[::2], bounds[1::2]
    farthest = _FARTHEST_EXTREME if distribution == noise.EXTREME else _FARTHEST
    for row in range(len(margins)):
        margin = max(margins[row], lower[row] - farthest * scale)
        margin = min(margin, upper[row] + _FARTHEST * scale)
        low, high = (lower[row] - margin) / scale, (upper[row] - margin) / scale
        if high - low < _NARROW:
            slope, curvature = noise.density_slopes(distribution, (low + high) / 2)
        else:
            slope, curvature = _censored_slopes(distribution, low, high)
        distance = max(low, -high, 0.0)
        pairs[2 * row] = -slope / scale
        pairs[2 * row + 1] = max(curvature, abs(slope) / (distance + 2.0)) / (scale * scale)


@inline_kernel
def _censored_slopes(distribution: int, low: float, high: float) -> tuple[float, float]:
    """Return the first two derivatives of minus `log_between`, as both bounds move."""
    log_chance, slope, bend = noise.log_between(distribution, low, high), 0.0, 0.0
    for z, sign in ((low, 1.0), (high, -1.0)):
        if abs(z) < np.inf:
            share = sign * exp(noise.log_density(distribution, z) - log_chance)
            slope += share
            bend += share * noise.density_slopes(distribution, z)[0]
    return slope, slope * slope - bend


class Survival(CompiledObjective):
    """One margin for a row's two bounds, or for a regressor's one column of times."""

    link = "log"

    def adapt(self, n_classes: int | None, n_columns: int, max_delta_step: float | None) -> None:
        if n_columns > 2:
            raise ValueError(
                f"Objective {name_objective(self)!r} takes one time for each row, not {n_columns}: "
                "use SKBoostSurvival."
            )
        self.n_targets = n_columns

    def present_targets(self, y: Array) -> Array:
        return np.array(read_bounds(y)) if len(y) == 2 else y

    def estimate_baseline(self, rows: Rows, margins: Array) -> Array:
        """Return the times of the events, and the hazard up to each for a margin of 0."""
        raise NotImplementedError

    def find_survival(self, baseline: Array | None, margins: Array, times: Array) -> Array:
        """Return the chance of outliving each time, of shape (n_rows, n_times)."""
        raise NotImplementedError

    def _require_events(self, is_censored: bool) -> None:
        if is_censored:
            raise ValueError(
                f"All rows are censored, so objective {name_objective(self)!r} has no event to "
                "learn from. In a column of times, a positive one is an event and a negative one "
                "is censored."
            )


def bounds_loss() -> Loss:
    """Return a loss that takes any bounds of times, to score them by."""
    objective = Survival()
    objective.adapt(None, 2, None)
    return Loss(objective=objective, name="survival", n_targets=2)


class Cox(Survival):
    """``survival:cox``: predicts a hazard ratio, by Cox's partial likelihood and Breslow's ties."""

    default_metric, has_intercept, couples_rows = "cox-nloglik", False, True
    gradient_kernel, summary_kernel = _copy_pairs, _cox_summary
    _family = "survival:cox"

    def check_targets(self, y: Array) -> None:
        lower, upper = read_bounds(np.atleast_2d(y.T))
        if (between := (lower != upper) & (upper < np.inf)).any():
            raise ValueError(
                f"Objective {name_objective(self)!r} takes exact and right-censored times, but a "
                f"row of y lies between {lower[between][0]:g} and {upper[between][0]:g}. Use "
                "'survival:aft'."
            )

    def compute_pairs(self, rows: Rows, margins: Array, n_threads: int) -> Array:
        self._require_events(np.signbit(rows.y[-1]).all())
        arrays = self.arrange_rows(rows, None, 1)
        _cox_summary(arrays, np.array(margins))
        return arrays.targets

    def arrange_rows(self, rows: Rows, scales: Any, n_outputs: int) -> KernelRows:
        table = find_risk_sets(rows.y).tabulate(rows.weights, rows.weighting)
        pairs = np.empty((1, 2 * rows.y.shape[1]))
        return super().arrange_rows(rows, None, 1)._replace(targets=pairs, spare=table)

    def estimate_baseline(self, rows: Rows, margins: Array) -> Array:
        sets = find_risk_sets(rows.y)
        hazards = sets.find_hazards(margins, rows.weights, rows.weighting)
        baseline = np.array([sets.times, hazards.accumulate() * exp_each(-hazards.shift)])
        return baseline[:, hazards.events > 0]

    def find_survival(self, baseline: Array | None, margins: Array, times: Array) -> Array:
        if baseline is None:
            raise ValueError(
                "Curves need the baseline hazard, which an imported model or a checkpoint lacks. "
                "Continue it on its training rows, with warm_start=True."
            )
        hazards = np.r_[0, baseline[1]][np.searchsorted(baseline[0], times, "right")]
        return exp_each(-exp_each(margins[:, None] + log_each(hazards)))


class AFT(Survival):
    """``survival:aft``: predicts a time, whose logarithm has noise of a given distribution.

    The parameters are those of `SKBoostSurvival`.
    """

    default_metric, intercept_is_rough = "aft-nloglik", True
    gradient_kernel = _aft_gradients
    _family = "survival:aft"

    def __init__(
        self, *, aft_loss_distribution: str = "normal", aft_loss_distribution_scale: float = 1.0
    ) -> None:
        self.aft_loss_distribution = aft_loss_distribution
        self.aft_loss_distribution_scale = aft_loss_distribution_scale

    def check_options(self) -> None:
        name = self.aft_loss_distribution
        if not isinstance(name, str) or name not in noise.DISTRIBUTIONS:
            raise ValueError(
                f"aft_loss_distribution must be 'normal', 'logistic' or 'extreme'; got {name!r}."
            )
        check_positive("aft_loss_distribution_scale", self.aft_loss_distribution_scale)

    def check_targets(self, y: Array) -> None:
        if (read_bounds(np.atleast_2d(y.T))[1] == 0).any():
            raise ValueError(
                f"Objective {name_objective(self)!r} models the logarithm of time, but y has an "
                "event at time 0. Give such rows an upper bound above 0, or use 'survival:cox'."
            )

    def loss(self, y: Array, margins: Array) -> Array:
        y, losses = np.array(np.transpose(y), np.float64, ndmin=2), np.empty(len(y))
        if np.shape(margins) != losses.shape:  # Kernels do not check their indices.
            raise ValueError(f"Expected one margin for each of {len(losses)} rows.")
        _aft_losses(*self._noise, _log_bounds(y)[0], np.array(margins, np.float64), losses)
        return losses

    def intercept_terms(self, y: Array) -> Array:
        lower, upper = read_bounds(np.atleast_2d(y.T))
        times = np.where(upper < np.inf, upper, lower)
        return np.c_[log_each(np.where(times > 0, times, 1.0)), np.sign(times)]

    def intercept(self, means: Array) -> Array:
        return means[:1] / (means[1] or 1.0)

    def scale_terms(self, y: Array, margins: Array) -> Iterator[Array]:
        yield 1.0 - np.signbit(y[-1])

    def scales_from(self, means: list[float]) -> list[float]:
        self._require_events(means[0] == 0)
        return []

    def write_gradients(
        self, y: Array, margins: Array, scales: list[float], pairs: Array, start: int, stop: int
    ) -> None:
        bounds, own = _log_bounds(y[:, start:stop])[0], np.array(margins[0, start:stop])
        _aft_gradients(bounds, own, pairs[0, 2 * start : 2 * stop], np.array(self._noise, float))

    def list_settings(self, scale: Any) -> Sequence[float]:
        return self._noise

    def arrange_rows(self, rows: Rows, scales: Any, n_outputs: int) -> KernelRows:
        return super().arrange_rows(rows, scales, n_outputs)._replace(targets=_log_bounds(rows.y))

    def estimate_baseline(self, rows: Rows, margins: Array) -> Array:
        upper = read_bounds(rows.y)[1]
        times = np.unique(
            upper[(upper < np.inf) & (rows.weighting.round_weights(rows.weights) > 0)]
        )
        return np.array([times, -self._log_survival(np.zeros(1), times)[0]])

    def find_survival(self, baseline: Array | None, margins: Array, times: Array) -> Array:
        return exp_each(self._log_survival(margins, times))

    @property
    def _noise(self) -> tuple[int, float]:
        distribution = noise.DISTRIBUTIONS.index(self.aft_loss_distribution)
        return distribution, float(self.aft_loss_distribution_scale)

    def _log_survival(self, margins: Array, times: Array) -> Array:
        distribution, scale = self._noise
        values = (log_each(times) - margins[:, None]) / scale
        noise.replace_by_log_above(distribution, values.reshape(-1))
        return values


def _log_bounds(y: Array) -> Array:
    """Return the logarithms of each row's two bounds, interleaved in one row."""
    return log_each(np.stack(read_bounds(y), axis=1)).reshape(1, -1)
