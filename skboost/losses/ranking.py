"""LambdaMART: a logistic loss on pairs of rows, each weighted by what swapping them would change.

A query's rows are always visited in ranked order, and rows that tie in both margin and relevance
share their gradients equally. So the order of the table does not matter.
"""

from typing import ClassVar, NamedTuple

import numpy as np

from skboost.losses.base import WholeTableLoss
from skboost.losses.classification import MIN_HESSIAN
from skboost.runtime.compile import Array, inline_kernel, kernel, read_only
from skboost.runtime.exp import LOG_2, exp, log
from skboost.runtime.rows import MAX_RELEVANCE, Queries, Rows, rank_rows
from skboost.runtime.threads import map_ranges

TOP_POSITIONS = 32
"""A pair counts when one of its rows is ranked this high."""

_PAIRWISE, _NDCG, _MAP = range(3)
_MIN_ROWS_PER_THREAD = 2_000


class _Ranked(NamedTuple):
    """Scratch arrays for one query, by position."""

    margin: Array
    odds: Array
    gain: Array
    gradient: Array
    hessian: Array
    # Running sums, for average precision: of relevant rows, and of their reciprocal ranks.
    hits: Array
    reciprocal_ranks: Array


class Pairwise(WholeTableLoss):
    """Every pair of different relevance counts alike."""

    needs_groups = True
    has_intercept = False
    _measure: ClassVar[int] = _PAIRWISE

    @property
    def default_metric(self) -> str:
        return f"ndcg@{TOP_POSITIONS}"

    def estimate_intercept(self, rows: Rows, class_weights: Array | None) -> Array:
        return np.zeros(1)

    def summarize(self, rows: Rows, margins: Array, n_threads: int) -> Array:
        assert rows.queries is not None
        order, bounds = rows.queries.order.copy(), rows.queries.bounds
        gains, best = self._gains_and_best(rows.queries)
        discounts = rows.queries.discounts
        pairs = np.empty((len(order), 2))

        def write(start: int, stop: int) -> None:
            ranked = _Ranked(*np.empty((len(_Ranked._fields), len(discounts))))
            _lambda_gradients(
                self._measure,
                order,
                bounds[start : stop + 1],
                read_only(margins[0]),
                gains,
                best[start:stop],
                discounts,
                ranked,
                pairs,
            )

        map_ranges(write, len(best), n_threads, _MIN_ROWS_PER_THREAD * len(best) // len(order))
        return pairs.reshape(1, -1)

    def _gains_and_best(self, queries: Queries) -> tuple[Array, Array]:
        """Return each row's gain, and what divides each query's changes."""
        return queries.relevance, np.ones(len(queries))


class NDCG(Pairwise):
    """A pair counts by its effect on normalised discounted cumulative gain."""

    _measure = _NDCG

    def check_targets(self, y: Array) -> None:
        self._require((y >= 0) & (y <= MAX_RELEVANCE), y, f"a relevance from 0 to {MAX_RELEVANCE}")

    def _gains_and_best(self, queries: Queries) -> tuple[Array, Array]:
        return queries.gains, queries.best_dcg(TOP_POSITIONS)


class MeanAveragePrecision(Pairwise):
    """A pair counts by its effect on average precision."""

    _measure = _MAP

    @property
    def default_metric(self) -> str:
        return f"map@{TOP_POSITIONS}"

    def check_targets(self, y: Array) -> None:
        self._require((y == 0) | (y == 1), y, "0 or 1")

    def _gains_and_best(self, queries: Queries) -> tuple[Array, Array]:
        return queries.relevance, queries.n_relevant


@kernel
def _lambda_gradients(
    measure: int,
    order: Array,
    bounds: Array,
    margins: Array,
    gains: Array,
    best: Array,
    discounts: Array,
    ranked: _Ranked,
    pairs: Array,
) -> None:
    for query in range(len(best)):
        rows = order[bounds[query] : bounds[query + 1]]
        rank_rows(rows, margins, gains)
        _gather(rows, margins, gains, ranked)
        pull = _add_pairs(measure, len(rows), best[query], discounts, ranked)
        # A query with many pairs counts for more than one with few, but only logarithmically.
        damping = (log(1.0 + pull) / pull if pull > 1e-8 else 1.0) / LOG_2
        _scatter(rows, ranked, damping, pairs)


@inline_kernel
def _gather(rows: Array, margins: Array, gains: Array, ranked: _Ranked) -> None:
    hits = reciprocal_ranks = 0.0
    for position, row in enumerate(rows):
        hits += gains[row]
        reciprocal_ranks += gains[row] / (position + 1)
        ranked.hits[position], ranked.reciprocal_ranks[position] = hits, reciprocal_ranks
        ranked.margin[position], ranked.gain[position] = margins[row], gains[row]
        # One exponential for a row, rather than for each of its pairs.
        ranked.odds[position] = exp(max(margins[row] - margins[rows[0]], -700.0))
        ranked.gradient[position] = ranked.hessian[position] = 0.0


@inline_kernel
def _add_pairs(measure: int, n_rows: int, best: float, discounts: Array, ranked: _Ranked) -> float:
    """Add up each pair's derivatives, and return the total size of the gradients."""
    pull = 0.0
    all_tied = ranked.margin[0] == ranked.margin[n_rows - 1]
    for upper in range(min(n_rows, TOP_POSITIONS)):
        for lower in range(upper + 1, n_rows):
            if ranked.gain[upper] == ranked.gain[lower]:
                continue
            weight = _swap_change(measure, upper, lower, discounts, ranked) / best
            if not all_tied:
                # Close pairs are the ones that a small step can put right.
                weight /= ranked.margin[upper] - ranked.margin[lower] + 0.01
            in_order = ranked.gain[upper] > ranked.gain[lower]
            better, worse = (upper, lower) if in_order else (lower, upper)
            wrong = ranked.odds[worse] / (ranked.odds[worse] + ranked.odds[better])
            hessian = 2.0 * max(wrong * (1.0 - wrong), MIN_HESSIAN) * weight
            ranked.gradient[better] -= wrong * weight
            ranked.gradient[worse] += wrong * weight
            ranked.hessian[better] += hessian
            ranked.hessian[worse] += hessian
            pull += 2.0 * wrong * weight
    return pull


@inline_kernel
def _swap_change(measure: int, upper: int, lower: int, discounts: Array, ranked: _Ranked) -> float:
    """Return how much the unnormalised measure would change if two positions swapped rows."""
    if measure == _NDCG:
        return abs(ranked.gain[upper] - ranked.gain[lower]) * (discounts[upper] - discounts[lower])
    if measure == _MAP:
        precision_up = (ranked.hits[upper] - ranked.gain[upper] + 1.0) / (upper + 1)
        precision_down = ranked.hits[lower] / (lower + 1)
        between = ranked.reciprocal_ranks[lower - 1] - ranked.reciprocal_ranks[upper]
        return abs(precision_up - precision_down + between)
    return 1.0


@inline_kernel
def _scatter(rows: Array, ranked: _Ranked, factor: float, pairs: Array) -> None:
    """Write the derivatives to their rows, averaged over each run of ties."""
    first, gradient, hessian = 0, 0.0, 0.0
    for stop in range(1, len(rows) + 1):
        gradient += ranked.gradient[stop - 1]
        hessian += ranked.hessian[stop - 1]
        if (
            stop == len(rows)
            or ranked.margin[stop] != ranked.margin[first]
            or ranked.gain[stop] != ranked.gain[first]
        ):
            share = factor / (stop - first)
            for row in rows[first:stop]:
                pairs[row, 0], pairs[row, 1] = gradient * share, hessian * share
            first, gradient, hessian = stop, 0.0, 0.0
