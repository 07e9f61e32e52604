"""For each time of an event, the rows that are still at risk."""

import math
import weakref
from typing import NamedTuple

import numpy as np

from skboost.runtime.compiling.compile import Array, kernel, read_only
from skboost.runtime.numerics.exp import exp
from skboost.runtime.numerics.grid import Weighting

# The rows of a table for `weigh_risks`. The first four have a number for each row of the data, and
# the others one for each time, followed by zeros.
POSITION, WEIGHT, HAS_EVENT, RISK, TOTAL, EVENTS, AT_RISK, GRID = range(8)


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
        table = self.tabulate(weights, weighting)
        shift = weigh_risks(table, read_only(np.array(margins)), bool(weighting.counts_rows))
        by_time = table[:, : len(self.times)]
        return Hazards(shift, table[RISK], by_time[EVENTS], by_time[AT_RISK])

    def tabulate(self, weights: Array | None, weighting: Weighting) -> Array:
        """Return the table for `weigh_risks`."""
        table, weights = np.zeros((GRID + 1, len(self.positions))), weighting.round_weights(weights)
        table[POSITION], table[WEIGHT], table[HAS_EVENT] = self.positions, weights, self.has_event
        for row, values in ((TOTAL, weights), (EVENTS, weights * self.has_event)):
            table[row] = np.bincount(self.positions, values, len(weights))
        return table


@kernel
def weigh_risks(table: Array, margins: Array, counts_rows: bool) -> float:
    """Fill the table's RISK and AT_RISK, and return `Hazards.shift`."""
    positions, weights, risks = table[POSITION], table[WEIGHT], table[RISK]
    at_risk, grids, shift = table[AT_RISK], table[GRID], -np.inf
    for row in range(len(margins)):
        shift = max(shift, margins[row] if weights[row] > 0 else -np.inf)
    for row in range(len(margins)):
        risks[row] = exp(max(margins[row] - shift, -600.0)) if weights[row] > 0 else 0.0
        at_risk[row] = grids[row] = 0.0
    # Each time has its own grid, since the last rows' risks can be far below the first's.
    for row in range(len(margins)):
        own = np.uint32(positions[row])
        grids[own] = max(grids[own], risks[row])
    for time in range(len(grids)):
        grids[time] = math.ldexp(1.0, math.frexp(grids[time] * table[TOTAL, time])[1] - 52)
    for row in range(len(margins)):
        own, weight = np.uint32(positions[row]), weights[row]
        steps = risks[row] / grids[own]
        at_risk[own] += np.rint(steps) * weight if counts_rows else np.rint(steps * weight)
    later = 0.0
    for time in range(len(grids) - 1, -1, -1):
        later += at_risk[time] * grids[time]
        at_risk[time] = later
    return shift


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
