"""Feature values and targets that defeat rounding, epsilons and careless bins."""

import numpy as np
import pytest

from skboost import SKBoostRegressor

LARGEST = np.finfo(np.float64).max


@pytest.fixture
def memorise(tree_method):
    """Return the predictions of one unregularised tree on its own rows."""

    def fit(x, y, **params):
        X = np.asarray(x).reshape(len(y), -1)
        model = SKBoostRegressor(
            n_estimators=1, learning_rate=1.0, reg_lambda=0.0, tree_method=tree_method, **params
        ).fit(X, y)
        assert (model.model_.trees[0].nodes["cover"] > 0).all()
        return model.predict(X)

    return fit


@pytest.mark.parametrize(
    "values",
    [
        np.array([20240101.0, 20240102.0]),
        np.array([20240101, 20240102]),
        np.array([1_700_000_000, 1_700_000_001]),
        np.array([1.0, np.nextafter(1.0, 2.0)]),
        np.array([1.0, np.nextafter(np.float32(1), np.float32(2))], np.float32),
        np.array([0.0, 5e-324]),
        np.array([np.nextafter(LARGEST, 0), LARGEST]),
        np.array([-LARGEST, LARGEST]),
        np.array([-np.inf, np.inf]),
        np.array([-np.inf, -LARGEST, -1, 2, LARGEST, np.inf, np.nan]),
    ],
    ids=str,
)
def test_distinct_values_are_separated(memorise, values):
    y = np.repeat(np.arange(len(values)), 10).astype(float)
    np.testing.assert_allclose(memorise(np.repeat(values, 10), y), y, atol=1e-9)


HOURS = np.arange(9600)
ANGLES = 2 * np.pi * HOURS / 24


@pytest.mark.parametrize(
    "x",
    [
        np.sin(ANGLES),
        np.cos(ANGLES).astype(np.float32),
        np.sin(ANGLES * 6),
        50 * np.sin(ANGLES / 7),
        np.cos(2 * np.pi * (1_700_000_000 + 900 * HOURS) / 86400),
        (0.1 * HOURS + 0.1 * (HOURS % 7)) - 0.1 * HOURS,
    ],
    ids=["sine", "float32", "quarters", "weeks", "epoch", "differences"],
)
def test_no_split_falls_between_roundings_of_one_value(x, tree_method):
    random = np.random.default_rng(0)
    X, y = np.column_stack([x, random.integers(0, 200, len(x))]), random.normal(size=len(x))
    X = X.astype(x.dtype)
    model = SKBoostRegressor(n_estimators=10, max_depth=10, tree_method=tree_method).fit(X, y)
    assert (model.model_.nodes["feature"] == 0).any()
    fresh = np.column_stack([X[:, 0], X[::-1, 1]])
    for other in (fresh.astype(float).round(9), fresh.astype(np.float32)):
        np.testing.assert_array_equal(model.predict(other), model.predict(fresh))


@pytest.mark.parametrize(
    "values",
    [
        [0, 20240101, 20240102, 20240103, 1_700_000_000.5, 1_700_000_001.5, 1_700_000_002.5],
        [0, 2460000.5, 2460000.5 + 1 / 86400, 2460000.5 + 2 / 86400, 2470000.5],
        [-999, -998, 1e-9, 2e-9, 3e-9, 4e-9],
        [-1e12, 0.1, 0.2, 0.3, 0.4, 1e12, 2e12],
        [1e-300, 1e-200, 1e-100, 0.1, 0.2, 0.5],
        [1 + 1e-12, 1 + 2e-12, 1 + 3e-12, 1 + 4e-12],
    ],
    ids=["dates", "Julian seconds", "small units", "outliers", "p-values", "one narrow range"],
)
def test_close_values_that_are_not_roundings_are_separated(memorise, values):
    y = np.repeat(np.arange(len(values)), 10).astype(float)
    np.testing.assert_allclose(memorise(np.repeat(values, 10), y), y, atol=1e-9)


def test_the_two_zeros_are_one_value(memorise):
    assert np.ptp(memorise(np.repeat([-0.0, 0.0], 2000), np.repeat([0.0, 1.0], 2000))) == 0


@pytest.mark.parametrize("scale", [1e-50, 1e200])
def test_the_scale_of_a_column_changes_no_partition(memorise, scale):
    X = np.random.default_rng(0).normal(size=(3000, 2))
    y = np.sin(3 * X[:, 0])
    np.testing.assert_array_equal(memorise(X * [scale, 1], y), memorise(X, y))


@pytest.mark.parametrize("positive", [0, 19])
def test_the_first_and_the_last_value_can_be_split_off(memorise, positive):
    x = np.tile(np.arange(20), 50)
    y = (x == positive).astype(float)
    np.testing.assert_allclose(memorise(x, y, max_depth=1), y, atol=1e-9)


def test_a_heavy_value_takes_one_bin(memorise):
    x = np.concatenate([np.zeros(100_000), np.linspace(1, 2, 500)])
    y = np.floor(8 * x)
    assert np.abs(memorise(x, y, max_depth=8) - y)[100_000:].mean() < 0.02


def test_one_huge_target_leaves_the_other_rows_fitted(tree_method):
    X = np.column_stack([np.arange(1000) == 0, np.linspace(0, 1, 1000)])
    y = np.where(X[:, 0], 1e9, 1 + X[:, 1])
    model = SKBoostRegressor(n_estimators=200, tree_method=tree_method).fit(X, y)
    np.testing.assert_allclose(model.predict(X)[1:], y[1:], atol=0.01)


@pytest.mark.parametrize(
    "X", [np.ones((50, 3)), np.full((50, 2), np.nan), np.ones((1, 3)), np.zeros((1, 1))]
)
def test_a_table_without_a_split_gives_the_mean(memorise, X):
    y = np.arange(len(X)) + 3.0
    np.testing.assert_allclose(memorise(X, y), y.mean())
