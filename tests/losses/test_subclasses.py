"""A fit uses whatever a subclass or a mixin overrides, and the traits that a plugin declares."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import d2_pinball_score, mean_pinball_loss

from skboost import SKBoostClassifier, SKBoostRanker, SKBoostRegressor, SKBoostSurvival, metrics
from skboost.objectives import (
    AbsoluteError,
    Logistic,
    Objective,
    Quantile,
    SquaredError,
    load_objective,
)

rng = np.random.default_rng(0)
X = rng.normal(size=(400, 3))
Y = np.exp(X[:, 0] / 2 + rng.normal(size=400) / 4)
WEIGHTS = rng.uniform(0.5, 2, 400)


def margins(objective, kind=SKBoostRegressor, y=Y, fit=(), **parameters):
    model = kind(objective=objective, **{"n_estimators": 8} | parameters)
    return model.fit(X, y, **dict(fit)).predict(X, output_margin=True)


class Asymmetric:
    def loss(self, y, margins):
        return np.where(margins < y, 5.0, 1.0) * (margins - y) ** 2 / 2

    def gradients(self, y, margins):
        cost = np.where(margins < y, 5.0, 1.0)
        return cost * (margins - y), cost


class PassingOn:
    calls = 0

    def gradients(self, y, margins):
        PassingOn.calls += 1
        return super().gradients(y, margins)


def mix(*bases):
    return type("Mixed", bases, {})


@pytest.mark.parametrize("n_estimators", [8, "auto"])
def test_gradients_and_loss_from_a_mixin_give_the_model_of_a_plugin(n_estimators):
    mixed, plugin = (
        margins(mix(Asymmetric, base)(), n_estimators=n_estimators)
        for base in (SquaredError, Objective)
    )
    assert_array_equal(mixed, plugin)
    assert np.mean(mixed > Y) > 0.6


TIMES = np.rec.fromarrays([WEIGHTS > 0.8, Y], names=["event", "time"])
TASKS = {
    "reg:squaredlogerror": (SKBoostRegressor, np.c_[Y, 100 * Y]),
    "reg:pseudohubererror": (SKBoostRegressor, np.c_[Y, 100 * Y]),
    "reg:quantileerror": (SKBoostRegressor, Y),
    "reg:mape": (SKBoostRegressor, Y),
    "count:poisson": (SKBoostRegressor, Y / 100),
    "binary:logistic": (SKBoostClassifier, Y > 1),
    "multi:softprob": (SKBoostClassifier, np.digitize(Y, [0.8, 1.3])),
    "rank:ndcg": (SKBoostRanker, np.digitize(Y, [0.8, 1.3])),
    "survival:cox": (SKBoostSurvival, TIMES),
    "survival:aft": (SKBoostSurvival, TIMES),
}


@pytest.mark.parametrize("name", TASKS)
def test_a_subclass_that_passes_the_gradients_on_gives_the_built_in_model(name):
    (kind, y), before = TASKS[name], PassingOn.calls
    fit = {"qid": np.arange(400) % 20} if kind is SKBoostRanker else {"sample_weight": WEIGHTS}
    options = {"quantile_alpha": [0.2, 0.7]} if name == "reg:quantileerror" else {}
    subclass = mix(PassingOn, type(load_objective(name)))
    base_score = {} if kind is SKBoostRanker else {"base_score": 0.5}
    own, built_in = (
        margins(each, kind, y, fit, **options, **base_score) for each in (subclass(), name)
    )
    assert PassingOn.calls > before
    assert_array_equal(own, built_in)


@pytest.mark.parametrize("base", [SquaredError, AbsoluteError])
def test_an_intercept_and_a_check_from_a_mixin_are_used(base):
    class Own:
        def intercept(self, means):
            return means + 7

        def check_targets(self, y):
            if y.min() < 0:
                raise ValueError("It is negative.")

    objective = mix(Own, base)()
    assert_allclose(margins(objective, n_estimators=0), Y.mean() + 7)
    with pytest.raises(ValueError, match="'Mixed' cannot take this y: It is negative"):
        margins(objective, y=-Y)


def test_a_link_from_a_mixin_is_used():
    class Logged:
        link = "log"

        def gradients(self, y, margins):
            return np.exp(margins) - y, np.exp(margins)

    model = SKBoostRegressor(objective=mix(Logged, SquaredError)(), n_estimators=8).fit(X, Y)
    assert_allclose(model.predict(X), np.exp(model.predict(X, output_margin=True)))


class DoubledScore:
    def score(self, y, predictions, weights=None):
        return 2 * super().score(y, predictions, weights)


class DoubledTerms:
    def terms(self, y, predictions):
        return 2 * super().terms(y, predictions)


class DoubledFinish:
    def finish(self, mean):
        return 2 * super().finish(mean)


class Misses(metrics.RowMetric):
    greater_is_better = False

    def terms(self, y, predictions):
        return np.abs(y - predictions)


@pytest.mark.parametrize(
    ("mixin", "base"),
    [
        *((DoubledScore, base) for base in (metrics.RMSE, metrics.AUC, metrics.NDCG, Misses)),
        *((DoubledTerms, base) for base in (metrics.LogLoss, metrics.ObjectiveLoss, Misses)),
        (DoubledFinish, metrics.RMSE),
    ],
)
def test_a_metrics_method_from_a_mixin_is_used(mixin, base):
    model = SKBoostClassifier(n_estimators=3, eval_metric=[base(), mix(mixin, base)()])
    model.fit(X[:300], Y[:300] > 1, eval_set=[(X[300:], Y[300:] > 1)], verbose=False)
    plain, doubled = model.evals_result_["validation_0"].values()
    assert_allclose(doubled, 2 * np.array(plain))


def wrap(built_in, **traits):
    methods = {"loss": staticmethod(built_in.loss), "gradients": staticmethod(built_in.gradients)}
    return type("Plugin", (Objective,), methods | traits)()


@pytest.mark.parametrize(
    ("built_in", "kind", "y", "traits"),
    [
        (SquaredError(), SKBoostRegressor, Y, {}),
        (Logistic(), SKBoostClassifier, Y > 1, {"task": "classification", "link": "logit"}),
        (AbsoluteError(), SKBoostRegressor, Y, {"leaf_quantiles": (0.5,)}),
    ],
)
def test_a_plugin_gets_the_default_penalties_of_the_built_in(built_in, kind, y, traits):
    own, expected = (
        kind(objective=objective, validation_fraction=None).fit(X, y).chosen_params_
        for objective in (wrap(built_in, **traits), built_in)
    )
    assert own["min_child_weight"] == expected["min_child_weight"]
    assert own["reg_lambda"] == expected["reg_lambda"]


def test_a_plugin_has_its_leaves_refitted_to_its_quantiles():
    class Bounds(Objective):
        leaf_quantiles = (0.1, 0.9)

        def loss(self, y, margins):
            return (self.gradients(y, margins)[0] * (margins - y[:, None])).mean(axis=1)

        def gradients(self, y, margins):
            return (margins > y[:, None]) - np.array([0.1, 0.9]), np.full(margins.shape, 0.1)

    below = Y[:, None] <= margins(Bounds(), n_estimators=30, max_depth=2)
    assert_allclose(below.mean(axis=0), [0.1, 0.9], atol=0.03)


class OuterDeciles(Objective):
    leaf_quantiles, exact_gradients = (0.1, 0.9), False

    def loss(self, y, margins):
        residuals = y[:, None] - margins
        return (residuals * (np.array(self.leaf_quantiles) - (residuals < 0))).mean(axis=1)

    def gradients(self, y, margins):
        return (margins > y[:, None]) - np.array(self.leaf_quantiles), np.ones(margins.shape)


@pytest.mark.parametrize("objective", [OuterDeciles(), mix(Quantile)([0.1, 0.9])])
def test_any_objective_of_quantiles_is_scored_at_its_own_levels(objective):
    model = SKBoostRegressor(objective=objective, n_estimators=8, eval_metric="quantile")
    model.fit(X, Y, eval_set=[(X, Y)], verbose=False)
    columns = list(zip(model.predict(X).T, (0.1, 0.9), strict=True))
    logged = model.evals_result_["validation_0"]["quantile"][-1]
    assert_allclose(logged, np.mean([mean_pinball_loss(Y, each, alpha=a) for each, a in columns]))
    shares = [d2_pinball_score(Y, each, alpha=level) for each, level in columns]
    assert_allclose(model.score(X, Y), np.mean(shares))


def test_quantile_alpha_may_not_contradict_the_levels_of_an_objective():
    with pytest.raises(ValueError, match="Set it in one place"):
        margins(OuterDeciles(), quantile_alpha=0.3)
