"""The targets, weights and queries that both losses and metrics work on."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from skboost.runtime.compiling.compile import Array, kernel, read_only
from skboost.runtime.numerics.exp import LOG_2, exp_each, log_each
from skboost.runtime.numerics.grid import Weighting

MAX_RELEVANCE = 31
"""The highest grade for NDCG, whose gains double with each grade."""


class Queries:
    """Rows grouped by query, with what their relevance alone decides, worked out once.

    Query ``q`` has the rows ``order[bounds[q]:bounds[q + 1]]``.
    """

    def __init__(self, groups: Array, relevance: Array) -> None:
        self.order = np.argsort(groups, kind="stable").astype(np.int64, copy=False)
        ordered = groups[self.order]
        starts_query = np.r_[True, ordered[1:] != ordered[:-1], True]
        self.bounds = np.flatnonzero(starts_query).astype(np.int64, copy=False)
        self.relevance = read_only(np.ascontiguousarray(relevance, np.float64))
        self._best_dcg: dict[tuple[int, bool], Array] = {}

    def __len__(self) -> int:
        return len(self.bounds) - 1

    @cached_property
    def gains(self) -> Array:
        """Each row's 2^relevance - 1, exact for whole grades."""
        whole = np.floor(self.relevance)
        fractions = exp_each((self.relevance - whole) * LOG_2)
        return read_only(np.ldexp(fractions, whole.astype(np.int32)) - 1)

    @cached_property
    def discounts(self) -> Array:
        """NDCG's discount for each position in the longest query."""
        return LOG_2 / log_each(2.0 + np.arange(np.diff(self.bounds).max()))

    @cached_property
    def n_relevant(self) -> Array:
        """The number of relevant rows in each query, for a relevance of 0 or 1."""
        return self.totals(self.relevance)

    def totals(self, values: Array) -> Array:
        """Add up the values of each query's rows."""
        return np.add.reduceat(values[self.order], self.bounds[:-1])

    def best_dcg(self, n_positions: int, exponential: bool) -> Array:
        """Return the discounted gain of each query's top positions in its best order."""
        if (n_positions, exponential) not in self._best_dcg:
            best, discounts = np.empty(len(self)), self.discounts[:n_positions]
            gains = self.gains if exponential else self.relevance
            _fill_best_dcg(self.order.copy(), self.bounds, gains, discounts, best)
            self._best_dcg[n_positions, exponential] = best
        return self._best_dcg[n_positions, exponential]


class Rows(NamedTuple):
    """Some rows without their features.

    Attributes
    ----------
    y : ndarray of shape (n_targets, n_rows)
        C-ordered and read-only: float32 for class codes, else float64.
    weights : ndarray of float64, shape (n_rows,), or None
    weighting : Weighting
    queries : Queries or None
    """

    y: Array
    weights: Array | None
    weighting: Weighting
    queries: Queries | None = None

    def mean(self, values: Array) -> float:
        """Return the weighted mean of one value for each row, the same in any order."""
        return self.weighting.mean(values, self.weights)


@kernel
def rank_rows(rows: Array, scores: Array, relevance: Array) -> None:
    """Sort a query's rows by falling score, and then by rising relevance.

    This is Shell's sort, which needs no memory and is quick on a few hundred rows.
    """
    gap = 1
    while 9 * gap < len(rows):
        gap = 3 * gap + 1
    while gap > 0:
        for index in range(gap, len(rows)):
            row, place = rows[index], index
            while place >= gap:
                other = rows[place - gap]
                tied = scores[other] == scores[row]
                if scores[other] > scores[row] or (tied and relevance[other] <= relevance[row]):
                    break
                rows[place] = other
                place -= gap
            rows[place] = row
        gap //= 3


@kernel
def _fill_best_dcg(order: Array, bounds: Array, gains: Array, discounts: Array, out: Array) -> None:
    for query in range(len(out)):
        rows = order[bounds[query] : bounds[query + 1]]
        rank_rows(rows, gains, gains)
        out[query] = 0.0
        for position in range(min(len(rows), len(discounts))):
            out[query] += gains[rows[position]] * discounts[position]


def squeeze(outputs: Array) -> Array:
    """Drop the second axis, that of the outputs, if there is only one."""
    return outputs[:, 0] if outputs.shape[1] == 1 else outputs
