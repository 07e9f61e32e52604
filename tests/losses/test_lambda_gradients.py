"""LambdaMART's gradients, against a slow version that really swaps each pair."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.metrics import average_precision_score, ndcg_score

from skboost.backend.margins import Targets
from skboost.losses import make_loss

MEASURES = {
    "rank:pairwise": None,
    "rank:ndcg": lambda y, scores: ndcg_score([2**y - 1], [scores]),
    "rank:map": average_precision_score,
}


def lambdas(objective, y, margins, groups, n_threads=1):
    loss = make_loss(objective)
    rows = Targets(loss=loss, y=y, groups=groups).rows
    return loss.summarize(rows, margins[None], n_threads).reshape(-1, 2)


def slow_lambdas(measure, y, margins):
    pairs, pull = np.zeros((len(y), 2)), 0
    for better, worse in itertools.permutations(range(len(y)), 2):
        if y[better] > y[worse]:
            swapped = margins.copy()
            swapped[[better, worse]] = margins[[worse, better]]
            change = abs(measure(y, margins) - measure(y, swapped)) if measure else 1
            lead = margins[better] - margins[worse]
            weight, wrong = change / (abs(lead) + 0.01), expit(-lead)
            pairs[[better, worse], 0] += [-wrong * weight, wrong * weight]
            pairs[[better, worse], 1] += 2 * wrong * (1 - wrong) * weight
            pull += 2 * wrong * weight
    return pairs * np.log2(1 + pull) / pull


def make_queries(objective, n_rows, n_queries):
    rng = np.random.default_rng(0)
    y = rng.integers(2 if objective == "rank:map" else 4, size=n_rows)
    return y, rng.normal(size=n_rows), rng.integers(n_queries, size=n_rows)


@pytest.mark.parametrize("objective", MEASURES)
def test_each_pair_is_weighted_by_the_effect_of_swapping_it(objective):
    y, margins, groups = make_queries(objective, 24, 2)
    pairs = lambdas(objective, y, margins, groups)
    for rows in (groups == 0, groups == 1):
        assert_allclose(pairs[rows], slow_lambdas(MEASURES[objective], y[rows], margins[rows]))


@pytest.mark.parametrize("objective", MEASURES)
@pytest.mark.parametrize("spread", [0, 1, 1e4])
def test_neither_row_order_nor_threads_matter_even_with_ties(objective, spread):
    y, margins, groups = make_queries(objective, 6000, 100)
    margins = margins.round() * spread
    order = np.random.default_rng(1).permutation(len(y))
    pairs = lambdas(objective, y, margins, groups)
    assert np.isfinite(pairs).all()
    assert_array_equal(lambdas(objective, y[order], margins[order], groups[order], 2), pairs[order])


@pytest.mark.parametrize("objective", MEASURES)
def test_a_query_with_nothing_to_order_has_no_gradient(objective):
    pairs = lambdas(objective, np.array([0, 0, 1, 1, 1]), np.arange(5.0), np.array([0, 0, 1, 1, 2]))
    assert_array_equal(pairs, 0)
