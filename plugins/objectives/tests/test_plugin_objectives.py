"""The plugin's objectives keep the contract, and learn what they are for."""

import numpy as np
import pytest
from scipy.stats import norm
from skboost_objectives import Focal, NormalCRPS, QuadraticKappa
from sklearn.metrics import cohen_kappa_score, log_loss
from sklearn.model_selection import GridSearchCV

from skboost import SKBoostClassifier, SKBoostRegressor
from skboost.testing import check_metric, check_objective


@pytest.fixture
def X():
    return np.random.default_rng(0).normal(size=(4000, 3))


def noise(X):
    return np.random.default_rng(1).normal(size=len(X))


@pytest.mark.parametrize("name", ["focal", "ordinal", "normal"])
def test_an_objective_passes_the_kit(name):
    assert check_objective(name)


@pytest.mark.parametrize("name", ["kappa", "crps"])
def test_a_metric_passes_the_kit(name):
    assert check_metric(name)


@pytest.mark.parametrize("cuts", [[0], [-1, 1]])
def test_focal_loss_without_a_discount_is_log_loss(X, cuts):
    y = np.digitize(X[:, 0] + noise(X), cuts)
    focal, plain = (
        SKBoostClassifier(objective=objective, n_estimators=5, max_depth=2).fit(X, y)
        for objective in (Focal(gamma=0), None)
    )
    np.testing.assert_allclose(focal.predict_proba(X), plain.predict_proba(X), atol=1e-3)


def test_an_option_can_be_searched_by_the_objective_s_name(X):
    model = SKBoostClassifier(objective="focal", n_estimators=10, max_depth=2)
    search = GridSearchCV(model, {"objective__gamma": [5, 0]}, scoring="neg_log_loss", cv=2)
    assert search.fit(X, X[:, 0] + noise(X) > 0).best_params_ == {"objective__gamma": 0}


def test_ordered_classes_are_learned_from_fewer_rows_than_by_softmax(X):
    y = np.digitize(2 * X[:, 0] + noise(X), np.linspace(-3, 3, 7))
    models = [
        SKBoostClassifier(objective=objective, multi_strategy="one_output_per_tree")
        for objective in ("ordinal", None)
    ]
    ordinal, softmax = (
        log_loss(y[400:], model.fit(X[:400], y[:400]).predict_proba(X[400:])) for model in models
    )
    assert ordinal < softmax


def test_text_labels_have_no_order(X):
    with pytest.raises(ValueError, match="alphabet"):
        SKBoostClassifier(objective="ordinal").fit(X, np.resize(["low", "mid", "high"], len(X)))


def test_the_spread_follows_the_noise(X):
    truth = np.where(X[:, 1] > 0, 2.0, 0.5)
    y = 3 * X[:, 0] + truth * noise(X)
    mean, spread = SKBoostRegressor(objective="normal").fit(X[:3000], y[:3000]).predict(X[3000:]).T
    best = -norm.logpdf(y, 3 * X[:, 0], truth)[3000:].mean()
    assert -norm.logpdf(y[3000:], mean, spread).mean() < best + 0.1


def test_kappa_is_scikit_learn_s():
    rng = np.random.default_rng(0)
    y, chances, weights = rng.integers(4, size=200), rng.random((200, 4)), rng.random(200)
    expected = cohen_kappa_score(y, chances.argmax(1), weights="quadratic", sample_weight=weights)
    assert QuadraticKappa().score(y, chances, weights) == pytest.approx(expected)


def test_crps_is_the_squared_distance_between_the_two_distributions():
    grid = np.linspace(-30, 30, 600_001)
    expected = np.trapezoid((norm.cdf(grid, 1, 2) - (grid >= 2.5)) ** 2, grid)
    (term,) = NormalCRPS().terms(np.array([2.5]), np.array([[1.0, 2.0]]))
    assert term == pytest.approx(expected, rel=1e-3)
