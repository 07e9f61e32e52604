"""A driver in Python, on a table in two parts, grows the trees of `hist`."""

import functools

import numpy as np
import pytest

from skboost import backend
from skboost.methods import Hist
from tests.methods.growing import assert_same_bits, grow, make_gradients, make_table

PARTS = [slice(0, 700), slice(700, None)]


class Driver:
    def __init__(self, data, params, n_cached):
        self.params, self.n_cached = params, n_cached
        self.bins = backend.find_bins(data, params)
        self.layout = backend.lay_out_histogram(self.bins, data.n_rows)
        self.tables = [backend.bin_table(data.X[part], self.bins, self.layout, 1) for part in PARTS]
        self.allocate(4)

    def allocate(self, n_nodes):
        self.planner = backend.BatchPlanner(
            self.params, self.bins, n_nodes=n_nodes, batch_limit=3, n_cached=self.n_cached
        )
        self.parts = [backend.BinnedRows(table, self.planner.frontier) for table in self.tables]

    def grow(self, pairs, sample):
        planner, size = self.planner, self.layout.size * self.planner.frontier.rule.n_planes
        histograms = np.zeros((planner.n_slots, size))
        planner.plan_root()
        totals = [rows.start(pairs[part]) for rows, part in zip(self.parts, PARTS, strict=True)]
        planner.start_tree(*np.sum(totals, axis=0), sample)
        while True:
            builds, sums = planner.builds, np.zeros((len(planner.builds), size))
            for rows in self.parts:
                rows.accumulate(builds["node"], sums)
            histograms[builds["slot"]] = sums
            histograms[builds["sibling_slot"][builds["sibling"] >= 0]] -= sums[
                builds["sibling"] >= 0
            ]
            planner.search(histograms, self.layout)
            if not len(parents := planner.next_batch()):
                leaves = np.concatenate([rows.find_leaves() for rows in self.parts])
                return backend.GrownTree(planner.finish_tree(), leaves)
            sizes = sum(rows.partition(parents) for rows in self.parts)
            if parents[0] == 0:
                assert sizes[0].sum() == np.count_nonzero(pairs[:, 1])


@pytest.mark.parametrize("n_cached", [0, 100])
@pytest.mark.parametrize(
    "settings",
    [
        {"colsample_bynode": 0.7, "min_child_samples": 25},
        {"extra_trees": True},
        {"max_depth": 0, "max_leaves": 40, "grow_policy": "lossguide"},
    ],
    ids=str,
)
def test_a_planner_and_rows_in_parts_grow_the_tree_of_hist(settings, n_cached):
    data, signal = make_table(2000)
    gradients = make_gradients(signal, subsample=0.8)
    driver = Driver(data, backend.TreeParams(**settings), n_cached)
    sample = backend.Sample(features=np.ones(8, bool), key=1)
    grow_once = functools.partial(driver.grow, gradients.pairs, sample)
    grown = backend.grow_with_room(grow_once, driver.allocate)
    assert_same_bits(grown, grow(Hist(), data, gradients, **settings))
