"""Scores of the order within each query.

Rows with tied predictions score their average over every order. A query's weight is the mean of
its rows'. Without queries, all rows form one.
"""

from collections.abc import Callable

import numpy as np

from skboost.runtime.compiling.compile import Array, inline_kernel, kernel, read_only
from skboost.runtime.numerics.grid import Weighting
from skboost.runtime.numerics.rows import Queries, Rows, rank_rows

Measure = Callable[[Queries, Array, int], tuple[Array, Array]]
"""Takes the scores and the number of positions. Returns what each query reaches, and could."""


def average_queries(
    measure: Measure, rows: Rows, predictions: Array, k: int | None, without_relevant: float
) -> float:
    """Return the weighted mean of each query's share of its best, in the top `k` positions."""
    n_rows = len(predictions)
    queries = rows.queries or Queries(np.zeros(n_rows), rows.y[0])
    scores = read_only(np.ascontiguousarray(predictions[:, 0], np.float64))
    reached, best = measure(queries, scores, min(int(k or n_rows), n_rows))
    ratios = np.divide(reached, best, np.full(len(best), float(without_relevant)), where=best > 0)
    weights = None
    if rows.weights is not None:
        totals = queries.totals(rows.weighting.round_weights(rows.weights))
        weights = totals / np.diff(queries.bounds)
    return Weighting.of(weights, len(ratios)).mean(ratios, weights)


def add_gains(queries: Queries, scores: Array, k: int, exponential: bool) -> tuple[Array, Array]:
    """Measure discounted cumulative gain, with a gain of 2^y - 1 if `exponential`, else y."""
    gains, reached = queries.gains if exponential else queries.relevance, np.zeros(len(queries))
    _add_dcg(queries.order.copy(), queries.bounds, scores, gains, queries.discounts[:k], reached)
    return reached, queries.best_dcg(k, exponential)


def add_precisions(queries: Queries, scores: Array, k: int) -> tuple[Array, Array]:
    """Measure the precisions at the relevant rows."""
    reached = np.zeros(len(queries))
    _add_precisions(queries.order.copy(), queries.bounds, scores, queries.relevance, k, reached)
    return reached, np.minimum(queries.n_relevant, k)


def count_pairs(queries: Queries, scores: Array, k: int) -> tuple[Array, Array]:
    """Measure the pairs of different relevance that are in order: the AUC of a query."""
    in_order, n_pairs = np.zeros((2, len(queries)))
    order, scratch = queries.order.copy(), np.zeros((2, len(scores)), np.int64)
    _count_pairs(order, queries.bounds, scores, queries.relevance, scratch, in_order, n_pairs)
    return in_order, n_pairs


@inline_kernel
def _find_tie(rows: Array, first: int, scores: Array, gains: Array) -> tuple[int, float]:
    """Return where the run of equal scores from position `first` stops, and its total gain."""
    stop, gain = first + 1, gains[rows[first]]
    while stop < len(rows) and scores[rows[stop]] == scores[rows[first]]:
        gain += gains[rows[stop]]
        stop += 1
    return stop, gain


@kernel
def _add_dcg(
    order: Array, bounds: Array, scores: Array, gains: Array, discounts: Array, out: Array
) -> None:
    for query in range(len(out)):
        rows = order[bounds[query] : bounds[query + 1]]
        rank_rows(rows, scores, gains)
        first = 0
        while first < min(len(rows), len(discounts)):
            stop, gain = _find_tie(rows, first, scores, gains)
            for discount in discounts[first:stop]:
                out[query] += gain / (stop - first) * discount
            first = stop


@kernel
def _add_precisions(
    order: Array, bounds: Array, scores: Array, y: Array, n_positions: int, out: Array
) -> None:
    for query in range(len(out)):
        rows = order[bounds[query] : bounds[query + 1]]
        rank_rows(rows, scores, y)
        first, hits_before = 0, 0.0
        while first < min(len(rows), n_positions):
            stop, hits = _find_tie(rows, first, scores, y)
            # Given a hit at one position of the tie, the chance of one at any other.
            others = (hits - 1) / max(stop - first - 1, 1)
            for position in range(first, min(stop, n_positions)):
                precision = (hits_before + 1 + (position - first) * others) / (position + 1)
                out[query] += hits / (stop - first) * precision
            first, hits_before = stop, hits_before + hits


@kernel
def _count_pairs(
    order: Array,
    bounds: Array,
    scores: Array,
    y: Array,
    scratch: Array,
    in_order: Array,
    n_pairs: Array,
) -> None:
    """Go down each query's ranking, and count the more relevant rows that each row has passed."""
    n_better = scratch[0]
    for query in range(len(n_pairs)):
        start, stop = bounds[query], bounds[query + 1]
        rows, passed = order[start:stop], scratch[1][start:stop]
        rank_rows(rows, y, y)
        run = 0
        for position in range(len(rows)):
            if y[rows[position]] != y[rows[run]]:
                run = position
            n_better[rows[position]] = run
            n_pairs[query] += run

        # A tie starts with its least relevant rows, so none of its pairs counts as passed.
        rank_rows(rows, scores, y)
        tie = run = 0
        for position in range(len(rows)):
            row = rows[position]
            if scores[row] != scores[rows[tie]]:
                tie = run = position
            elif y[row] != y[rows[run]]:
                run = position
            in_order[query] += _count_below_and_add(passed, n_better[row]) + 0.5 * (run - tie)


@inline_kernel
def _count_below_and_add(counts: Array, value: int) -> int:
    """Count the smaller values in a Fenwick tree, and then add this one."""
    total, index = 0, value
    while index > 0:
        total += counts[index - 1]
        index &= index - 1
    index = value
    while index < len(counts):
        counts[index] += 1
        index |= index + 1
    return total
