"""What a tree method may declare: a device, leaf values of its own, and counted rows."""

import numpy as np
import pytest

from skboost import SKBoostRegressor
from skboost.backend import Grower, TreeMethodError
from skboost.methods import Hist
from skboost.testing import ConformanceError, check_tree_method

X = np.random.default_rng(0).normal(size=(500, 3))
Y = X[:, 0] + X[:, 1] ** 2


class OnMetal(Hist):
    devices = frozenset({"mps"})
    seen = None

    def prepare(self, data, params):
        OnMetal.seen = params.device
        return super().prepare(data, params)


@pytest.mark.parametrize("device", ["mps", "mps:1", "cpu"])
def test_a_method_gets_the_devices_that_it_names(device):
    SKBoostRegressor(n_estimators=1, tree_method=OnMetal(), device=device).fit(X, Y)
    assert OnMetal.seen == device


@pytest.mark.parametrize(("method", "device"), [("auto", "mps"), (OnMetal(), "xpu:0")])
def test_a_device_that_the_method_does_not_name_is_refused(method, device):
    with pytest.raises(TreeMethodError, match=f"device='{device}' is not valid"):
        SKBoostRegressor(n_estimators=1, tree_method=method, device=device).fit(X, Y)


class HalfSteps(Hist):
    def __init__(self, *, declares=True):
        self.declares = declares

    def prepare(self, data, params):
        return HalfStepGrower(Hist().prepare(data, params), self.declares)


class HalfStepGrower(Grower):
    def __init__(self, inner, declares):
        self.inner, self.sets_leaf_values = inner, declares

    def grow(self, gradients, sample):
        grown = self.inner.grow(gradients, sample)
        grown.tree.nodes["value"] /= 2
        return grown


def test_a_grower_may_set_its_own_leaf_values_if_it_says_so():
    check_tree_method(HalfSteps(), checks=["leaf_values", "learning"])
    with pytest.raises(ConformanceError, match="Newton step"):
        check_tree_method(HalfSteps(declares=False), checks=["leaf_values"])
    own = SKBoostRegressor(n_estimators=3, learning_rate=0.5, tree_method=HalfSteps())
    plain = SKBoostRegressor(n_estimators=3, learning_rate=0.25)
    np.testing.assert_array_equal(own.fit(X, Y).predict(X), plain.fit(X, Y).predict(X))


def test_min_child_samples_counts_rows_whatever_their_weights(tree_method):
    model = SKBoostRegressor(n_estimators=3, min_child_samples=20, tree_method=tree_method)
    leaves = model.fit(X, Y, sample_weight=np.exp(2 * X[:, 2]) + 1).apply(X)
    assert min(np.unique(column, return_counts=True)[1].min() for column in leaves.T) == 20
