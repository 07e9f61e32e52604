"""The defaults suit a table whatever its size, its weights' scale and its offsets."""

import numpy as np
import pytest
import xgboost
from numpy.testing import assert_allclose
from scipy import special, stats
from sklearn.metrics import log_loss

from skboost import SKBoostClassifier, SKBoostRegressor


@pytest.mark.parametrize("n_rows", [15, 40, 150, 199])
def test_a_small_noisy_table_is_never_clearly_worse_than_the_prior(n_rows):
    losses = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(n_rows + 1000, 8))
        y = rng.random(len(X)) < special.expit(X[:, 0] / 2)
        model = SKBoostClassifier().fit(X[:n_rows], y[:n_rows])
        chances = model.predict_proba(X[n_rows:])[:, 1], np.full(1000, y[:n_rows].mean())
        losses.append([log_loss(y[n_rows:], each) for each in chances])
    own, prior = np.mean(losses, axis=0)
    assert own < 1.03 * prior


@pytest.mark.parametrize("n_estimators", ["auto", 20])
@pytest.mark.parametrize("scale", [2.0**-10, 2.0**20])
def test_auto_penalties_follow_the_scale_of_the_weights(n_estimators, scale):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(512, 4)), rng.uniform(0.5, 1.5, 512)
    y, weights = X[:, 0] + rng.normal(size=512) > 0, weights / weights.mean()
    model = SKBoostClassifier(n_estimators=n_estimators)
    expected = model.fit(X, y, weights).predict_proba(X)
    assert_allclose(model.fit(X, y, weights * scale).predict_proba(X), expected, atol=1e-6)


def test_tiny_class_weights_are_as_good_as_their_ratio():
    X = np.random.default_rng(0).normal(size=(300, 2))
    small, plain = (
        SKBoostClassifier(n_estimators=5, class_weight={0: size / 2, 1: size}).fit(X, X[:, 0] > 0)
        for size in (2.0**-20, 1)
    )
    assert_allclose(small.predict_proba(X), plain.predict_proba(X))


def test_whole_weights_equal_repeated_rows_in_a_default_fit():
    rng = np.random.default_rng(0)
    X, counts = rng.normal(size=(400, 4)), rng.integers(5, size=400)
    y = X[:, 0] + rng.normal(size=400)
    repeated = SKBoostRegressor().fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert SKBoostRegressor().fit(X, y, counts).model_ == repeated.model_


@pytest.mark.parametrize("objective", ["count:poisson", "reg:tweedie"])
def test_an_intercept_is_fitted_on_top_of_an_exposure(objective):
    rng = np.random.default_rng(0)
    X, days = rng.normal(size=(10_000, 2)), rng.integers(1, 366, size=10_000)
    claims, offset = rng.poisson(0.0003 * days * np.exp(X[:, 0] / 3)), np.log(days)
    model = SKBoostRegressor(objective=objective, n_estimators=20, learning_rate=0.05, max_depth=2)
    model.fit(X, claims, base_margin=offset)
    assert model.predict(X, base_margin=offset).sum() == pytest.approx(claims.sum(), rel=0.05)
    model.set_params(base_score=1.0).fit(X, claims, base_margin=offset)
    assert model.predict(X, base_margin=offset).sum() > 10 * claims.sum()


@pytest.mark.parametrize(
    ("kind", "params"),
    [
        (SKBoostRegressor, {}),
        (SKBoostRegressor, {"objective": "reg:pseudohubererror"}),
        (SKBoostRegressor, {"objective": "reg:quantileerror", "quantile_alpha": [0.2, 0.9]}),
        (SKBoostClassifier, {"scale_pos_weight": 3}),
    ],
)
def test_a_constant_in_the_offsets_changes_nothing(kind, params):
    rng = np.random.default_rng(0)
    X, offset = rng.normal(size=(500, 2)), rng.normal(size=500)
    y = X[:, 0] + offset + rng.normal(size=500)
    y = y > 1 if kind is SKBoostClassifier else y
    offset = np.c_[offset, offset] if "quantile_alpha" in params else offset
    model, results = kind(n_estimators=1, max_depth=1, **params), []
    for each in (offset, offset + 16):
        model.fit(X, y, base_margin=each, X_val=X[:50], y_val=y[:50], base_margin_val=each[:50])
        margins = model.predict(X, base_margin=each, output_margin=True)
        (log,) = model.evals_result_["validation_0"].values()
        results.append(np.r_[margins.ravel(), log])
    assert_allclose(*results, atol=0.01)


def test_a_high_quantile_is_closer_than_xgboosts():
    params, errors = {"objective": "reg:quantileerror", "quantile_alpha": 0.95}, []
    grid = np.linspace(0, 10, 500)
    truth = grid * np.sin(grid) + stats.norm.ppf(0.95) * (0.5 + grid / 5)
    for seed in range(4):
        rng = np.random.default_rng(seed)
        x = rng.uniform(0, 10, 1000)
        y = x * np.sin(x) + (0.5 + x / 5) * rng.normal(size=1000)
        models = SKBoostRegressor(**params), xgboost.XGBRegressor(n_jobs=1, **params)
        errors.append([m.fit(x[:, None], y).predict(grid[:, None]) - truth for m in models])
    own, peer = np.sqrt(np.square(errors).mean(axis=(0, 2)))
    assert own < peer


def test_monotone_constraints_are_refused_for_three_classes():
    x = np.arange(30)
    with pytest.raises(ValueError, match="monotone_constraints cannot hold for 3 classes"):
        SKBoostClassifier(monotone_constraints=[1]).fit(x[:, None], x // 10)
