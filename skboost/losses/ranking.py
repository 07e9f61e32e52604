"""LambdaMART: a logistic loss on pairs of rows, each weighted by what swapping them would change.

A query's rows are always visited in ranked order, and rows that tie in both margin and relevance
share their gradients equally. So the order of the table does not matter, unless it is taken for the
order in which the rows were shown.
"""

import math
import numbers
from typing import ClassVar, NamedTuple

import numpy as np

from skboost.losses.compiled import CompiledObjective
from skboost.losses.kernels import MIN_HESSIAN
from skboost.losses.options import check_flag, check_number
from skboost.losses.position_bias import COST_STEPS, MOST_POSITIONS, estimate_biases
from skboost.runtime.compiling.compile import Array, inline_kernel, kernel, read_only
from skboost.runtime.numerics.exp import LOG_2, exp, log
from skboost.runtime.numerics.random import derive_key
from skboost.runtime.numerics.rows import MAX_RELEVANCE, Queries, Rows, rank_rows
from skboost.runtime.threads.pool import map_ranges

_TOP_POSITIONS = 32
_PAIRWISE, _NDCG, _MAP = range(3)
_MIN_ROWS_PER_THREAD = 2_000


class _Rule(NamedTuple):
    """Which pairs count, and for how much."""

    measure: int
    n_pairs: int
    draws_pairs: bool
    normalizes: bool
    divides_by_lead: bool
    discounts: Array
    # For each row, the share of its query's weight in the costs; empty unless those are wanted.
    cost_weights: Array
    # By the position where a row was shown: as the better of a pair, and as the worse.
    biases: Array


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
    # The row's position within its query in the table, and the positions by falling gain.
    shown_at: Array
    by_gain: Array
    # Of the pairs whose better and worse rows were shown at each two positions, for all queries.
    costs: Array


class RankPairwise(CompiledObjective):
    """``rank:pairwise``: LambdaMART, in which every pair of different relevance counts alike.

    The parameters are those of `SKBoostRanker`.
    """

    task, couples_rows = "ranking", True
    _measure: ClassVar[int] = _PAIRWISE

    def __init__(
        self,
        *,
        lambdarank_pair_method: str = "topk",
        lambdarank_num_pair_per_sample: int | None = None,
        lambdarank_normalization: bool = True,
        lambdarank_score_normalization: bool = True,
        lambdarank_unbiased: bool = False,
        lambdarank_bias_norm: float = 1.0,
        ndcg_exp_gain: bool = True,
    ) -> None:
        self.lambdarank_pair_method = lambdarank_pair_method
        self.lambdarank_num_pair_per_sample = lambdarank_num_pair_per_sample
        self.lambdarank_normalization = lambdarank_normalization
        self.lambdarank_score_normalization = lambdarank_score_normalization
        self.lambdarank_unbiased = lambdarank_unbiased
        self.lambdarank_bias_norm = lambdarank_bias_norm
        self.ndcg_exp_gain = ndcg_exp_gain

    def check_options(self) -> None:
        method, count = self.lambdarank_pair_method, self.lambdarank_num_pair_per_sample
        if not isinstance(method, str) or method not in ("topk", "mean"):
            raise ValueError(f"lambdarank_pair_method must be 'topk' or 'mean'; got {method!r}.")
        if not (count is None or (isinstance(count, numbers.Integral) and 0 < count < 2**32)):
            raise ValueError(
                f"lambdarank_num_pair_per_sample must be a positive integer or None; got {count!r}."
            )
        for flag in ("normalization", "score_normalization", "unbiased"):
            check_flag(f"lambdarank_{flag}", getattr(self, f"lambdarank_{flag}"))
        check_flag("ndcg_exp_gain", self.ndcg_exp_gain)
        norm = self.lambdarank_bias_norm
        check_number(
            "lambdarank_bias_norm", norm, lambda x: 0 <= x < math.inf, "finite and at least 0"
        )
        if norm != 1 and not self.lambdarank_unbiased:
            raise ValueError("lambdarank_bias_norm has no effect without lambdarank_unbiased=True.")

    @property
    def default_metric(self) -> str:
        """The ranking measure, at the positions that the pairs reach."""
        family = "map" if self._measure == _MAP else "ndcg"
        return family if self._draws_pairs else f"{family}@{self._n_pairs}"

    def compute_pairs(self, rows: Rows, margins: Array, n_threads: int) -> Array:
        assert rows.queries is not None
        rule = _Rule(
            self._measure,
            self._n_pairs,
            self._draws_pairs,
            bool(self.lambdarank_normalization),
            bool(self.lambdarank_score_normalization),
            rows.queries.discounts,
            cost_weights=np.empty(0),
            biases=np.ones((2, 0)),
        )
        if self.lambdarank_unbiased:
            # The biases follow from the margins alone, so a warm start needs no memory of them.
            tracked = _TOP_POSITIONS if self._draws_pairs else min(self._n_pairs, MOST_POSITIONS)
            weights = rows.weighting.round_weights(rows.weights)
            plain = rule._replace(
                cost_weights=weights / weights.max(), biases=np.ones((2, tracked))
            )
            costs = self._visit_pairs(plain, rows.queries, margins[0], n_threads)[1]
            rule = rule._replace(biases=estimate_biases(costs, self.lambdarank_bias_norm))
        return self._visit_pairs(rule, rows.queries, margins[0], n_threads)[0].reshape(1, -1)

    @property
    def _draws_pairs(self) -> bool:
        return self.lambdarank_pair_method == "mean"

    @property
    def _n_pairs(self) -> int:
        """The partners that each row draws; or else how high one row of a pair must be ranked."""
        default = 1 if self._draws_pairs else _TOP_POSITIONS
        return int(self.lambdarank_num_pair_per_sample or default)

    def _visit_pairs(
        self, rule: _Rule, queries: Queries, margins: Array, n_threads: int
    ) -> tuple[Array, Array]:
        """Return the rows' derivatives, and the costs by position."""
        gains, best = self._gains_and_best(queries)
        order, pairs = queries.order.copy(), np.empty((len(margins), 2))
        longest, tracked = len(rule.discounts), rule.biases.shape[1]

        def write(start: int, stop: int) -> Array:
            costs = np.zeros((tracked, tracked), np.int64)
            ranked = _Ranked._make(
                [*np.empty((7, longest)), *np.empty((2, longest), np.int64), costs]
            )
            bounds = queries.bounds[start : stop + 1]
            _lambda_gradients(
                rule, order, bounds, read_only(margins), gains, best[start:stop], ranked, pairs
            )
            return costs

        least = _MIN_ROWS_PER_THREAD * len(best) // len(order)
        return pairs, np.sum(map_ranges(write, len(best), n_threads, least), axis=0)

    def _gains_and_best(self, queries: Queries) -> tuple[Array, Array]:
        """Return each row's gain, and what divides each query's changes."""
        return queries.relevance, np.ones(len(queries))


class RankNDCG(RankPairwise):
    """``rank:ndcg``: a pair counts by its effect on normalised discounted cumulative gain."""

    _measure = _NDCG

    def check_targets(self, y: Array) -> None:
        self._require(*check_relevance(y, self.ndcg_exp_gain))

    def _gains_and_best(self, queries: Queries) -> tuple[Array, Array]:
        n_positions = len(queries.discounts) if self._draws_pairs else self._n_pairs
        gains = queries.gains if self.ndcg_exp_gain else queries.relevance
        return gains, queries.best_dcg(n_positions, self.ndcg_exp_gain)


class RankMAP(RankPairwise):
    """``rank:map``: a pair counts by its effect on average precision."""

    _measure = _MAP

    def check_targets(self, y: Array) -> None:
        self._require((y == 0) | (y == 1), y, "0 or 1")

    def _gains_and_best(self, queries: Queries) -> tuple[Array, Array]:
        return queries.relevance, queries.n_relevant


def check_relevance(y: Array, exponential: bool) -> tuple[Array, Array, str]:
    """Return which grades NDCG takes, the grades, and the requirement in words."""
    if not exponential:
        return y >= 0, y, "a relevance of 0 or more"
    requirement = f"a relevance from 0 to {MAX_RELEVANCE} (or more, with ndcg_exp_gain=False)"
    return (y >= 0) & (y <= MAX_RELEVANCE), y, requirement


@kernel
def _lambda_gradients(
    rule: _Rule,
    order: Array,
    bounds: Array,
    margins: Array,
    gains: Array,
    best: Array,
    ranked: _Ranked,
    pairs: Array,
) -> None:
    for query in range(len(best)):
        rows = order[bounds[query] : bounds[query + 1]]
        rank_rows(rows, margins, gains)
        _gather(rows, margins, gains, ranked)
        if rule.biases.size:
            _find_shown_positions(rows, ranked)
        if rule.draws_pairs:
            _add_drawn_pairs(rule, rows, best[query], ranked)
            factor = 1.0 / rule.n_pairs
        else:
            pull = _add_top_pairs(rule, rows, best[query], ranked)
            # A query with many pairs counts for more than one with few, but only logarithmically.
            factor = (log(1.0 + pull) / pull if pull > 1e-8 else 1.0) / LOG_2
        _scatter(rows, ranked, factor if rule.normalizes else 1.0, pairs)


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
def _find_shown_positions(rows: Array, ranked: _Ranked) -> None:
    from_last = ranked.by_gain[: len(rows)]
    for position in range(len(rows)):
        from_last[position] = position
    rank_rows(from_last, rows, rows)
    for index, position in enumerate(from_last):
        ranked.shown_at[position] = len(rows) - 1 - index


@inline_kernel
def _add_top_pairs(rule: _Rule, rows: Array, best: float, ranked: _Ranked) -> float:
    """Add the pairs that reach the top positions, and return the total size of the gradients."""
    pull = 0.0
    for upper in range(min(len(rows), rule.n_pairs)):
        for lower in range(upper + 1, len(rows)):
            if ranked.gain[upper] != ranked.gain[lower]:
                pull += _add_pair(rule, rows, upper, lower, best, ranked)
    return pull


@inline_kernel
def _add_drawn_pairs(rule: _Rule, rows: Array, best: float, ranked: _Ranked) -> None:
    """Let each row draw partners of another relevance. The margins seed it, anew in each round."""
    by_gain, key = ranked.by_gain[: len(rows)], 0
    for position in range(len(rows)):
        by_gain[position] = position
        key = derive_key(key, int(np.float64(ranked.margin[position] + 0.0).view(np.int64)))
    rank_rows(by_gain, ranked.gain, ranked.margin)
    first = stop = 0
    for index, position in enumerate(by_gain):
        if index == stop:
            first = index
            while stop < len(rows) and ranked.gain[by_gain[stop]] == ranked.gain[position]:
                stop += 1
        n_others = len(rows) - (stop - first)
        for draw in range(rule.n_pairs if n_others else 0):
            drawn = derive_key(key, index * rule.n_pairs + draw) % n_others
            partner = by_gain[drawn if drawn < first else drawn + stop - first]
            _add_pair(rule, rows, min(position, partner), max(position, partner), best, ranked)


@inline_kernel
def _add_pair(
    rule: _Rule, rows: Array, upper: int, lower: int, best: float, ranked: _Ranked
) -> float:
    """Add the derivatives of a pair of positions, and return the size of its gradients."""
    weight = _swap_change(rule.measure, upper, lower, rule.discounts, ranked) / best
    if rule.divides_by_lead and ranked.margin[0] != ranked.margin[len(rows) - 1]:
        # Close pairs are the ones that a small step can put right.
        weight /= ranked.margin[upper] - ranked.margin[lower] + 0.01
    in_order = ranked.gain[upper] > ranked.gain[lower]
    better, worse = (upper, lower) if in_order else (lower, upper)
    wrong = ranked.odds[worse] / (ranked.odds[worse] + ranked.odds[better])
    if rule.biases.size:
        clicked, skipped = ranked.shown_at[better], ranked.shown_at[worse]
        if max(clicked, skipped) < rule.biases.shape[1]:
            if len(rule.cost_weights):
                cost = (
                    -log(max(1.0 - wrong, MIN_HESSIAN)) * weight * rule.cost_weights[rows[better]]
                )
                ranked.costs[clicked, skipped] += np.int64(cost * COST_STEPS)
            weight /= rule.biases[0, clicked] * rule.biases[1, skipped]
    hessian = 2.0 * max(wrong * (1.0 - wrong), MIN_HESSIAN) * weight
    ranked.gradient[better] -= wrong * weight
    ranked.gradient[worse] += wrong * weight
    ranked.hessian[better] += hessian
    ranked.hessian[worse] += hessian
    return 2.0 * wrong * weight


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
