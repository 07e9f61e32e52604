"""The targets, weights and queries that both losses and metrics work on."""

from typing import NamedTuple

import numpy as np

from skboost.runtime.compile import Array, kernel, read_only
from skboost.runtime.exp import LOG_2, exp_each, log_each
from skboost.runtime.grid import Weighting

MAX_RELEVANCE = 31
"""The highest grade for NDCG, whose gains double with each grade."""


class Queries(NamedTuple):
    """Rows grouped by query: query ``q`` has the rows ``order[bounds[q]:bounds[q + 1]]``."""

    order: Array
    bounds: Array

    @classmethod
    def of(cls, groups: Array) -> "Queries":
        """Group rows by their query's identifier."""
        order = np.argsort(groups, kind="stable")
        ordered = groups[order]
        bounds = np.flatnonzero(np.r_[True, ordered[1:] != ordered[:-1], True])
        return cls(order.astype(np.int64, copy=False), bounds.astype(np.int64, copy=False))

    @property
    def n_queries(self) -> int:
        """The number of queries."""
        return len(self.bounds) - 1

    def discounts(self) -> Array:
        """Return NDCG's discount for each position in the longest query."""
        return LOG_2 / log_each(2.0 + np.arange(np.diff(self.bounds).max()))

    def best_dcg(self, gains: Array, n_positions: int) -> Array:
        """Return the discounted gain of each query's top positions in its best order."""
        best = np.empty(self.n_queries)
        discounts = self.discounts()[:n_positions]
        _fill_best_dcg(self.order.copy(), self.bounds, read_only(gains), discounts, best)
        return best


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


def relevance_gains(relevance: Array) -> Array:
    """Return 2^relevance - 1, exactly for whole grades."""
    whole = np.floor(relevance)
    return np.ldexp(exp_each((relevance - whole) * LOG_2), whole.astype(np.int32)) - 1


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
