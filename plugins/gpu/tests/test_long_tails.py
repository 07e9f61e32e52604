"""Long tails have the same bins on the device."""

import numpy as np
import pytest

from plugins.gpu.tests.fits import compare, make_estimator, make_table

pytestmark = pytest.mark.usefixtures("device_type")


def test_long_tails_get_the_bins_of_the_cpu():
    X, _ = make_table(missing=0)
    X[:, 0], X[:, 1] = np.exp(1.5 * X[:, 0]), -np.exp(1.5 * X[:, 1])
    compare(make_estimator(), X, X[:, 0] + X[:, 1])
