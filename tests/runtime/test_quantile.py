import numpy as np
import pytest
from sklearn.metrics import mean_pinball_loss

from skboost.runtime.numerics.quantile import weighted_quantile


@pytest.mark.parametrize("level", [0.01, 0.25, 0.5, 0.9])
@pytest.mark.parametrize("n_rows", [1, 2, 7, 200])
@pytest.mark.parametrize("n_distinct", [1, 4, 1000])
def test_a_weighted_quantile_is_that_of_repeated_rows(level, n_rows, n_distinct):
    rng = np.random.default_rng(n_rows)
    values, counts = rng.integers(n_distinct, size=n_rows) - 2.0, rng.integers(1, 4, n_rows)
    expected = np.quantile(np.repeat(values, counts), level, method="averaged_inverted_cdf")
    assert weighted_quantile(values, counts, level) == expected


def test_no_value_has_a_lower_pinball_loss():
    rng = np.random.default_rng(0)
    values, weights = rng.normal(size=40), rng.integers(1, 1000, 40) / 64

    def loss(value):
        return mean_pinball_loss(values, np.full(40, value), sample_weight=weights, alpha=0.8)

    assert loss(weighted_quantile(values, weights, 0.8)) == min(map(loss, values))
