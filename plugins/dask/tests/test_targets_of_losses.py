"""What a loss measures of the whole table is the same on a cluster."""

import numpy as np
import pytest

from plugins.dask.tests.layouts import N_ROWS, check_same_fit, make_numbers, regressor

pytestmark = pytest.mark.usefixtures("client")

X, Y = make_numbers()
WEIGHTS = 0.5 + np.arange(N_ROWS) % 7 / 3


@pytest.mark.parametrize("multi_strategy", ["one_output_per_tree", "multi_output_tree"])
def test_far_targets(multi_strategy):
    y = np.where((np.arange(N_ROWS) % 40 == 0) | (X[:, 0] > np.quantile(X[:, 0], 0.97)), 1e6, Y)
    model = regressor(
        objective="reg:quantileerror", quantile_alpha=[0.5, 0.9], multi_strategy=multi_strategy
    )
    check_same_fit(model, X, y, sample_weight=WEIGHTS)


def test_relative_error():
    check_same_fit(regressor(objective="reg:mape"), X, np.exp(Y), sample_weight=WEIGHTS)


def test_a_matched_total():
    model = regressor(objective="reg:tweedie", match_total=True)
    check_same_fit(model, X, np.exp(Y), sample_weight=WEIGHTS)
