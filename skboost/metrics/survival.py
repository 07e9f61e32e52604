"""Scores of predicted times and risks, where some rows show only bounds of their time."""

import numpy as np

from skboost.losses.risk_sets import find_risk_sets, read_bounds
from skboost.runtime.compiling.compile import Array, inline_kernel, kernel
from skboost.runtime.numerics.exp import log_each
from skboost.runtime.numerics.grid import exact_sum
from skboost.runtime.numerics.rows import Rows


def partial_likelihood(rows: Rows, margins: Array) -> float:
    """Return minus the logarithm of Cox's partial likelihood, for each event; 0 without any."""
    sets = find_risk_sets(rows.y)
    hazards = sets.find_hazards(margins, rows.weights, rows.weighting)
    totals = log_each(np.where(hazards.events > 0, hazards.at_risk, 1))
    terms = np.where(sets.has_event, totals[sets.positions] - (margins - hazards.shift), 0)
    return rows.mean(terms) / (rows.mean(sets.has_event.astype(np.float64)) or 1)


def concordance(rows: Rows, risks: Array) -> float:
    """Return Harrell's index. A tie counts half, and it is 0.5 if no pair's order is known."""
    lower, upper = read_bounds(rows.y)
    weights = np.array(rows.weighting.round_weights(rows.weights))
    # A row that is censored at a time outlives an event at that time.
    starts = np.where(lower == upper, lower, np.nextafter(lower, np.inf))
    ranks = np.unique(risks, return_inverse=True)[1].astype(np.int64)
    by_start, by_end = (np.argsort(-times).astype(np.int64) for times in (starts, upper))
    right, later, sums = np.zeros((3, len(weights)))
    _count_later(starts, upper, by_start, by_end, ranks, weights, sums, right, later)
    known = exact_sum(later, rows.weights)
    return exact_sum(right, rows.weights) / known if known else 0.5


def within_bounds(y: Array, times: Array) -> Array:
    """Return 1 where the predicted time lies within the row's bounds."""
    lower, upper = read_bounds(y)
    return ((lower <= times) & (times <= upper)).astype(np.float64)


@kernel
def _count_later(
    starts: Array,
    ends: Array,
    by_start: Array,
    by_end: Array,
    ranks: Array,
    weights: Array,
    sums: Array,
    right: Array,
    later: Array,
) -> None:
    """Go back in time, and weigh the rows that outlive each one: all, and those of lower risk.

    `sums` is a Fenwick tree of their weights, by the rank of their risk.
    """
    n_added, total = 0, 0.0
    for row in by_end:
        while n_added < len(starts) and starts[by_start[n_added]] > ends[row]:
            other = by_start[n_added]
            index = ranks[other]
            while index < len(sums):
                sums[index] += weights[other]
                index |= index + 1
            n_added, total = n_added + 1, total + weights[other]
        later[row] = total
        right[row] = (_sum_below(sums, ranks[row]) + _sum_below(sums, ranks[row] + 1)) / 2


@inline_kernel
def _sum_below(sums: Array, rank: int) -> float:
    total = 0.0
    while rank > 0:
        total += sums[rank - 1]
        rank &= rank - 1
    return total
