"""Folds: several fits on one binned table, each with some rows at a weight of zero."""

import numpy as np
import pytest
from skboost_gpu import GPUHist

from plugins.gpu.tests.fits import assert_same_bits, make_table
from skboost.backend import Sample, Targets, TrainingData, TreeParams, load_tree_method
from skboost.boosting import HostMargins
from skboost.losses import make_loss
from skboost.metrics import make_metric

X, Y = make_table(600)
DATA = TrainingData(X=X, n_categories=np.zeros(X.shape[1], np.int32))
HELD_OUT = np.arange(len(X)) % 3 == 0


def boost(grower, params, loss, y, weights, metrics=("rmse", "mape")):
    """Return the trees and the held-out rows' scores of two rounds."""
    targets = Targets(loss=loss, y=y, weights=weights * ~HELD_OUT)
    held_out = Targets(loss=loss, y=y, weights=weights * HELD_OUT)
    margins = grower.keep_margins(targets) or HostMargins(targets, params)
    nodes, scores = [], []
    for index in range(2):
        (gradients,) = margins.compute_gradients(index)
        grown = grower.grow(gradients, Sample(features=np.ones(X.shape[1], bool), key=index))
        nodes.append(margins.add_tree(0, grown, 0.5).nodes)
        for metric in (make_metric(name, loss) for name in metrics):
            scores.append(held_out.score(metric, margins.to_host()))
            if not isinstance(margins, HostMargins):
                assert margins.score_rows(metric, held_out) == scores[-1]
    return np.concatenate(nodes), scores


@pytest.mark.parametrize("weight", [2.0, 0.3], ids=["counts", "fractions"])
@pytest.mark.parametrize("objective", ["reg:squarederror", "reg:absoluteerror"])
def test_a_fold_grows_and_scores_as_on_the_cpu(objective, weight, device_type):
    loss, weights = make_loss(objective), np.full(len(X), weight)
    with GPUHist().prepare(DATA, TreeParams()) as table:
        for params in (TreeParams(max_depth=2), TreeParams(max_leaves=9, min_child_weight=0)):
            with load_tree_method("hist").prepare(DATA, params) as grower:
                expected = boost(grower, params, loss, Y, weights)
            with table.for_params(params) as grower:
                nodes, scores = boost(grower, params, loss, Y, weights)
            assert_same_bits(nodes, expected[0])
            assert scores == expected[1]


def test_a_fold_uploads_no_table_and_frees_only_its_own_memory(emulator, devices):
    params, loss, weights = TreeParams(max_depth=2), make_loss("reg:squarederror"), np.ones(len(X))
    with GPUHist().prepare(DATA, params) as table:
        of_the_bins = emulator.bytes_in_use
        with table.for_params(params) as grower:
            expected, _ = boost(grower, params, loss, Y, weights, ["rmse"])
        assert emulator.bytes_in_use == of_the_bins
        # The targets and weights of both parts, once, and some trees.
        assert devices[1].counts["bytes uploaded"] < 5 * Y.nbytes < X.nbytes
        assert_same_bits(boost(table, params, loss, Y, weights)[0], expected)
    assert emulator.bytes_in_use == 0
