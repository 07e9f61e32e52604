"""Ceilings may spare a search features, but never the one with the best split."""

import itertools

import numpy as np
import pytest

from skboost import backend
from skboost.backend.growth.frontier import GROWING_NODE, Frontier, start_tree
from skboost.backend.histograms.reading import unpack_last_member
from skboost.backend.histograms.search import list_contenders
from skboost.backend.splits.bar import any_may_pass, find_bar, may_pass
from skboost.backend.splits.rule import SplitRule, Splits
from skboost.backend.splits.search import search_feature
from skboost.runtime.compiling.compile import kernel

N_LEVELS = [1, 2, 2, 3, 4, 5, 6, 7, 9, 30, 255]
RULES = [
    {},
    {"reg_lambda": 0.0, "min_child_weight": 0.0},
    {"reg_lambda": 1e6, "min_child_weight": 1e-3},
    {"min_child_weight": 40.0},
    {"reg_alpha": 3.0, "max_delta_step": 0.1},
    {"extra_trees": True},
]


@kernel
def _rate_and_search(frontier, allowed, layout, histogram, scan, splits, ceilings, leasts):
    """Write each feature's ceiling, and the bar that its own best split sets."""
    rule, node = frontier.rule, frontier.nodes[0]
    bar = find_bar(rule, node, -np.inf)
    for column in range(len(layout.n_codes)):
        start = layout.starts[column]
        count = list_contenders(
            bar, frontier, 0, allowed, layout, column, histogram, start, scan, 0
        )
        for contender in scan.contenders[:count]:
            member = layout.members[contender.position]
            feature = frontier.features[member.feature]
            sums = histogram[start:][: 2 * layout.n_codes[column]]
            n_bins = backend.read_feature(sums, member.step, feature, scan)
            search_feature(rule, node, feature, scan, n_bins, splits, member.feature)
            ceilings[member.feature] = contender.ceiling
            leasts[member.feature] = find_bar(rule, node, splits.records[member.feature].gain).least


def rate_and_search(rule, n_in_node, seed):
    random, n_rows = np.random.default_rng(seed), 4000
    X = random.integers(0, 3 * N_LEVELS, (n_rows, 3 * len(N_LEVELS))).astype(float)
    kinds = np.repeat(["complete", "missing", "categorical"], len(N_LEVELS))
    X[(random.random(X.shape) < 0.2) & (kinds != "complete")] = np.nan
    n_categories = np.where(kinds == "categorical", 3 * N_LEVELS, 0).astype(np.int32)
    params = backend.TreeParams(**rule)
    bins = backend.find_bins(backend.TrainingData(X=X, n_categories=n_categories), params)
    table = backend.bin_table(X, bins, backend.lay_out_histogram(bins, n_rows), 1)
    layout, pairs = table.layout, random.integers([-40, 1], [60, 16], (n_in_node, 2)) / 8
    assert layout.members["step"].max() > 1
    histogram = np.zeros(layout.size)
    for start, source in zip(layout.starts, table.sources, strict=False):
        codes = table.by_feature[source, :n_in_node]
        np.add.at(histogram[start:].reshape(-1, 2), codes, pairs)

    frontier = Frontier.allocate(params, bins, 3)
    start_tree(frontier, *pairs.sum(axis=0), seed)
    allowed, scan = np.ones(len(kinds), np.uint8), backend.Scan.allocate(256)
    splits, (ceilings, leasts) = Splits.allocate(len(kinds), 4), np.zeros((2, len(kinds)))
    _rate_and_search(frontier, allowed, layout, histogram, scan, splits, ceilings, leasts)
    can_split = splits.records["gain"] > 0
    return kinds[can_split], ceilings[can_split], leasts[can_split]


@pytest.mark.parametrize("rule", RULES, ids=str)
def test_no_feature_has_a_split_above_its_ceiling(rule):
    n_compared = 0
    for seed, n_in_node in enumerate([3, 12, 100, 100, 4000, 4000]):
        _, ceilings, leasts = rate_and_search(rule, n_in_node, seed)
        assert (ceilings >= leasts).all()
        n_compared += len(ceilings)
    assert n_compared > 20


@pytest.mark.parametrize("rule", [{}, {"min_child_weight": 40.0}, {"extra_trees": True}], ids=str)
def test_without_constraints_a_numeric_ceiling_is_its_best_split(rule):
    kinds, ceilings, leasts = rate_and_search(rule, 1000, 0)
    is_numeric = kinds != "categorical"
    assert is_numeric.sum() > 10
    np.testing.assert_allclose(ceilings[is_numeric], leasts[is_numeric], rtol=0.01)


@pytest.mark.parametrize("rule", RULES[:3], ids=str)
def test_rows_are_ruled_out_together_only_if_each_set_of_them_is(rule):
    random, verdicts = np.random.default_rng(0), set()
    rule = SplitRule.from_params(backend.TreeParams(**rule))
    subsets = np.array(list(itertools.product([0, 1], repeat=4))[1:])
    for _ in range(300):
        pairs = random.integers([-40, 1], [60, 16], (30, 2)) / 8
        node = np.zeros(1, GROWING_NODE)[0]
        node["sum_gradient"], node["sum_hessian"] = pairs.sum(axis=0)
        node["value"] = -node["sum_gradient"] / (node["sum_hessian"] + rule.reg_lambda)
        bar, own = find_bar(rule, node, 10 ** random.uniform(-5, 3)), pairs[:4]
        is_hopeful = any_may_pass(bar, *own.sum(axis=0), np.abs(own[:, 0]).sum())
        assert is_hopeful or not any(may_pass(bar, *sums) for sums in subsets @ own)
        verdicts.add(is_hopeful)
    assert True in verdicts
    assert False in verdicts or rule.min_child_weight == 0


def test_a_shared_column_unpacks_to_the_sums_of_its_members():
    sums = np.random.default_rng(0).integers(-9, 9, (4, 3, 5, 2)).astype(float)
    own, rest = np.zeros(8), np.zeros(30)
    unpack_last_member(sums.ravel(), 15, 4, own, rest)
    np.testing.assert_array_equal(own, sums.sum(axis=(1, 2)).ravel())
    unpack_last_member(rest, 5, 3, own, rest)
    np.testing.assert_array_equal(own[:6], sums.sum(axis=(0, 2)).ravel())
    np.testing.assert_array_equal(rest[:10], sums.sum(axis=(0, 1)).ravel())
