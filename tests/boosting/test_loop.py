import numpy as np
import pytest

from skboost import SKBoostRegressor
from skboost.backend import TreeMethodError
from skboost.boosting import HostMargins
from skboost.methods import Hist


class Garbling(HostMargins):
    def add_tree(self, output, grown, learning_rate):
        tree = super().add_tree(output, grown, learning_rate)
        tree.nodes["left"][0] = 2**30
        return tree


class KeepsGarblingMargins(Hist):
    def prepare(self, data, params):
        grower = super().prepare(data, params)
        grower.keep_margins = lambda targets: Garbling(targets, params)
        return grower


def test_a_tree_from_a_plugins_margins_is_checked_before_validation_rows_walk_it():
    X = np.arange(50.0)[:, np.newaxis]
    model = SKBoostRegressor(n_estimators=1, tree_method=KeepsGarblingMargins())
    with pytest.raises(TreeMethodError, match=r"Garbling\.add_tree .* index is out of range"):
        model.fit(X, X[:, 0], X_val=X.copy(), y_val=X[:, 0])
