"""For each time of an event, the rows that are still at risk."""

import weakref
from typing import NamedTuple

import numpy as np

from skboost.runtime.compiling.compile import Array
from skboost.runtime.numerics.exp import exp_each
from skboost.runtime.numerics.grid import Weighting


class Hazards(NamedTuple):
    """Breslow's estimate: events that tie all face the same rows.

    Attributes
    ----------
    shift : float
        What was taken from each margin, so that no risk overflows.
    risks : ndarray of shape (n_rows,)
        The exponential of each shifted margin; 0 for a row without weight.
    events, at_risk : ndarray of shape (n_times,)
        The weight of the events at each time, and the weighted risks of the rows that reach it.
    """

    shift: float
    risks: Array
    events: Array
    at_risk: Array

    def accumulate(self) -> Array:
        """Return the hazard up to each time, for a risk of 1."""
        return np.cumsum(self.events / np.where(self.events > 0, self.at_risk, 1))


class RiskSets:
    """Rows sorted by their time, which is done once for a fit.

    Attributes
    ----------
    times : ndarray of shape (n_times,)
        The distinct times, rising.
    positions : ndarray of shape (n_rows,)
        The position of each row's time among them.
    has_event : ndarray of bool, shape (n_rows,)
    """

    def __init__(self, times: Array, has_event: Array) -> None:
        self.times, self.positions = np.unique(times, return_inverse=True)
        self.has_event = has_event

    def find_hazards(self, margins: Array, weights: Array | None, weighting: Weighting) -> Hazards:
        """Weigh the risks. The sums are the same in any order, and for repeated rows."""
        weights = weighting.round_weights(weights)
        counts = weights > 0
        shift = float(margins.max(where=counts, initial=-np.inf))
        risks = np.where(counts, exp_each(np.maximum(margins - shift, -600.0)), 0.0)
        # Each time has its own grid, since the last rows' risks can be far below the first's.
        largest = np.zeros(len(self.times))
        np.maximum.at(largest, self.positions, risks)
        grids = np.ldexp(1.0, np.frexp(largest * self._total(weights))[1] - 52)
        steps = risks / grids[self.positions]
        steps = np.rint(steps) * weights if weighting.counts_rows else np.rint(steps * weights)
        at_risk = np.cumsum((self._total(steps) * grids)[::-1])[::-1]
        return Hazards(shift, risks, self._total(weights * self.has_event), at_risk)

    def _total(self, values: Array) -> Array:
        return np.bincount(self.positions, values, len(self.times))


_KNOWN: dict[int, RiskSets] = {}


def find_risk_sets(y: Array) -> RiskSets:
    """Return the risk sets of a read-only `Rows.y`, and keep them for as long as that lives."""
    if id(y) not in _KNOWN:
        lower, upper = read_bounds(y)
        _KNOWN[id(y)] = RiskSets(lower, upper == lower)
        weakref.finalize(y, _KNOWN.pop, id(y), None)
    return _KNOWN[id(y)]


def read_bounds(y: Array) -> tuple[Array, Array]:
    """Return the earliest and the latest time of each row's event, which may be infinity.

    Targets are finite. So either `y` is the two bounds, with a negative one for infinity, or it is
    one time, as XGBoost takes it: negative if the row was censored then.
    """
    return np.abs(y[0]), np.where(np.signbit(y[-1]), np.inf, y[-1])
