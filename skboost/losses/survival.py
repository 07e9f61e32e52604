"""Losses of a time to an event, of which some rows show only bounds. `read_bounds` reads `y`."""

from collections.abc import Iterator

import numpy as np

from skboost.losses import noise
from skboost.losses.compiled import CompiledObjective
from skboost.losses.loss import Loss
from skboost.losses.objective import name_objective
from skboost.losses.options import check_positive
from skboost.losses.risk_sets import find_risk_sets, read_bounds
from skboost.runtime.compiling.compile import Array, inline_kernel, kernel, read_only
from skboost.runtime.numerics.exp import exp, exp_each, log, log_each
from skboost.runtime.numerics.rows import Rows

# In a narrower interval of residuals the density is as good as flat, and a difference would cancel.
_NARROW = 1e-4
# Residuals count as no larger than these. The extreme distribution's slope is an exponential.
_FARTHEST, _FARTHEST_EXTREME = 50.0, 8.0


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
        """Take a row's expected events as its hessian: a close bound, and never negative."""
        self._require_events(np.signbit(rows.y[-1]).all())
        sets = find_risk_sets(rows.y)
        hazards = sets.find_hazards(margins[0], rows.weights, rows.weighting)
        expected = hazards.risks * hazards.accumulate()[sets.positions]
        return np.stack([expected - sets.has_event, expected], axis=1).reshape(1, -1)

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
        _aft_losses(*self._arguments(y, margins), losses)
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
        arguments = self._arguments(y[:, start:stop], margins[0, start:stop])
        _aft_gradients(*arguments, pairs[0, 2 * start : 2 * stop])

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

    def _arguments(self, y: Array, margins: Array) -> tuple[int, float, Array, Array, Array]:
        lower, upper = map(log_each, read_bounds(y))
        return *self._noise, lower, upper, read_only(np.ascontiguousarray(margins, np.float64))


@kernel
def _aft_losses(
    distribution: int, scale: float, lower: Array, upper: Array, margins: Array, out: Array
) -> None:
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
def _aft_gradients(
    distribution: int, scale: float, lower: Array, upper: Array, margins: Array, pairs: Array
) -> None:
    """Write Newton's pair, but with a hessian that stops a step two scales past the nearer bound.

    In a tail that is straight, the true hessian vanishes and Newton's steps diverge.
    """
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
