"""Each objective in whole fits, with each built-in tree method."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax
from sklearn.metrics import mean_pinball_loss, ndcg_score, r2_score

from skboost import SKBoostClassifier, SKBoostRanker, SKBoostRegressor

ANY_TARGET = ["reg:squarederror", "reg:absoluteerror", "reg:pseudohubererror", "reg:quantileerror"]
POSITIVE_TARGET = ["reg:mape", "reg:squaredlogerror", "count:poisson", "reg:gamma", "reg:tweedie"]
REGRESSION = [*ANY_TARGET, *POSITIVE_TARGET, "reg:logistic"]
RANKING = ["rank:ndcg", "rank:map", "rank:pairwise"]

rng = np.random.default_rng(0)
X = rng.integers(40, size=(400, 2)) / 40
NOISE = rng.normal(size=400)
WAVE = (3 + 3 * X[:, 0] + np.sin(14 * X[:, 0]) + X[:, 1]) / 8
"""A target between 0 and 1 that mostly rises with the first column."""


@pytest.fixture
def make(tree_method):
    def make(objective, kind=SKBoostRegressor, **params):
        defaults = {"n_estimators": 20, "learning_rate": 0.3, "max_depth": 4}
        return kind(objective=objective, tree_method=tree_method, **defaults | params)

    return make


@pytest.mark.parametrize("objective", ANY_TARGET + POSITIVE_TARGET)
@pytest.mark.parametrize(("offset", "spread"), [(0, 1), (0, 1e-30), (0, 1e30), (1e9, 1), (1, 1e-9)])
def test_a_loss_converges_on_targets_of_any_offset_and_spread(make, objective, offset, spread):
    y = offset + spread * WAVE
    predictions = make(objective, n_estimators=50).fit(X, y).predict(X)
    assert r2_score(WAVE, (predictions - offset) / spread) > 0.98


@pytest.mark.parametrize("objective", POSITIVE_TARGET)
def test_a_loss_converges_on_targets_that_span_orders_of_magnitude(make, objective):
    y = 10 ** (8 * WAVE)
    predictions = make(objective, n_estimators=150).fit(X, y).predict(X)
    assert np.quantile(np.abs(np.log(predictions / y)), 0.9) < 0.3


@pytest.mark.parametrize("objective", ANY_TARGET)
def test_one_huge_target_leaves_the_other_rows_fitted(make, objective):
    flagged = np.c_[X, np.arange(400) == 0]
    y = np.r_[1e9, WAVE[1:]]
    # An outlier's pseudo-Huber hessian is near zero, so by default it cannot be split off.
    min_child_weight = 0 if objective == "reg:pseudohubererror" else 1
    model = make(objective, n_estimators=200, min_child_weight=min_child_weight)
    predictions = model.fit(flagged, y).predict(flagged)
    assert r2_score(y[1:], predictions[1:]) > 0.95


@pytest.mark.parametrize("objective", REGRESSION)
def test_a_constant_target_is_predicted(make, objective):
    assert_allclose(make(objective).fit(X, np.full(400, 0.3)).predict(X), 0.3, rtol=1e-12)


@pytest.mark.parametrize("objective", [*REGRESSION, "binary:logistic", *RANKING])
@pytest.mark.parametrize("direction", [1, -1])
def test_a_monotone_constraint_holds_with_each_loss(make, objective, direction):
    y, keywords = expit(8 * WAVE - 5 + NOISE / 2), {}
    if objective not in REGRESSION:
        y = (y > 0.5).astype(int)
    if objective in RANKING:
        keywords = {"qid": np.arange(400) % 20}
    kind = SKBoostRanker if keywords else SKBoostRegressor
    model = make(objective, kind, monotone_constraints=[direction, 0])
    model.fit(X * [direction, 1], y, **keywords)
    grid = np.stack(np.meshgrid(np.linspace(0, 1, 100), np.linspace(0, 1, 40)), axis=-1)
    predictions = model.predict(grid.reshape(-1, 2) * [direction, 1]).reshape(40, 100)
    assert np.all(np.diff(predictions) >= 0)
    assert np.all(predictions[:, -1] > predictions[:, 0])


@pytest.mark.parametrize("objective", REGRESSION)
def test_row_order_changes_no_bit_and_integer_weights_equal_repeated_rows(make, objective):
    y, counts = expit(WAVE + NOISE), np.arange(400) % 4
    rows = np.random.default_rng(1).permutation(np.repeat(np.arange(400), counts))
    assert_array_equal(
        make(objective).fit(X, y, sample_weight=counts).predict(X),
        make(objective).fit(X[rows], y[rows]).predict(X),
    )


@pytest.mark.parametrize("objective", REGRESSION)
def test_several_targets_equal_a_model_for_each(make, objective):
    y = expit(np.c_[WAVE, NOISE])
    apart = [make(objective).fit(X, column).predict(X) for column in y.T]
    assert_array_equal(make(objective).fit(X, y).predict(X), np.transpose(apart))


@pytest.mark.parametrize("objective", REGRESSION)
def test_a_warm_start_equals_one_fit(make, objective):
    y = expit(WAVE + NOISE)
    resumed = make(objective, n_estimators=4, warm_start=True, subsample=0.7, random_state=0)
    resumed.fit(X, y).set_params(n_estimators=8).fit(X, y)
    whole = make(objective, n_estimators=8, subsample=0.7, random_state=0).fit(X, y)
    assert_array_equal(resumed.predict(X), whole.predict(X))


@pytest.mark.parametrize("level", [0.1, 0.5, 0.9])
def test_weighted_quantile_loss_never_rises_and_reaches_its_level(make, level):
    y, weights = WAVE + NOISE / 4, np.geomspace(1, 1000, 400)
    model = make("reg:quantileerror", quantile_alpha=level, max_depth=2)
    stages = list(model.fit(X, y, sample_weight=weights).staged_predict(X))
    losses = [mean_pinball_loss(y, stage, sample_weight=weights, alpha=level) for stage in stages]
    assert np.all(np.diff(losses) <= 0)
    assert losses[-1] < 0.9 * losses[0]
    assert np.average(y <= stages[-1], weights=weights) == pytest.approx(level, abs=0.04)


def test_several_quantiles_never_cross_although_their_margins_do(make):
    model = make("reg:quantileerror", quantile_alpha=[0.45, 0.5, 0.55]).fit(X, WAVE + NOISE)
    margins = model.predict(X, output_margin=True)
    assert np.diff(margins).min() < 0
    assert_array_equal(model.predict(X), np.sort(margins))
    assert_array_equal(list(model.staged_predict(X))[-1], np.sort(margins))
    assert_allclose(model.shap_values(X).sum(axis=-1), margins, atol=1e-12)


def test_absolute_error_learns_a_target_that_is_mostly_zero(make):
    y = np.where(X[:, 0] > 0.8, 100 * WAVE, 0)
    assert r2_score(y, make("reg:absoluteerror").fit(X, y).predict(X)) > 0.99


def test_twice_the_exposure_gives_twice_the_count(make):
    counts, offsets = np.random.default_rng(1).poisson(5 * WAVE), np.zeros(400)
    model = make("count:poisson").fit(X, counts, base_margin=offsets)
    once, twice = (model.predict(X, base_margin=offsets + np.log(times)) for times in (1, 2))
    assert_allclose(twice, 2 * once, rtol=1e-12)


def test_three_classes_need_a_base_margin_for_each(make):
    with pytest.raises(ValueError, match="base_margin"):
        make("multi:softprob", SKBoostClassifier).fit(X, np.arange(400) % 3, base_margin=NOISE)


@pytest.mark.parametrize(("objective", "n_classes"), [("binary:logistic", 2), ("multi:softmax", 3)])
def test_separable_classes_keep_finite_margins_without_regularisation(make, objective, n_classes):
    y = (X[:, 0] * n_classes).astype(int)
    model = make(objective, SKBoostClassifier, n_estimators=500, reg_lambda=0, min_child_weight=0)
    assert np.isfinite(model.fit(X, y).decision_function(X)).all()
    assert_array_equal(model.predict(X), y)


@pytest.mark.parametrize("objective", RANKING)
def test_a_ranker_learns_the_order_within_unseen_queries(make, objective):
    # Across queries relevance falls as the first column rises; within each it rises.
    rng = np.random.default_rng(0)
    qid, merit = np.arange(2000) % 100, rng.random(2000)
    level = rng.random(100)[qid]
    features = np.c_[merit + 3 * level, rng.random(2000)]
    y, train = (merit > 0.1 + 0.7 * level).astype(int), qid < 70

    def unseen_ndcg(model, **keywords):
        scores = model.fit(features[train], y[train], **keywords).predict(features)
        return ndcg_score(*(column.reshape(20, 100).T[70:] for column in (y, scores)))

    ranked = unseen_ndcg(make(objective, SKBoostRanker), qid=qid[train])
    assert ranked > 0.9
    assert ranked > unseen_ndcg(make("reg:squarederror")) + 0.05


def squared_error(y_true, y_pred):
    y_pred -= y_true
    return y_pred, np.ones(len(y_true))


def weighted_squared_error(y_true, y_pred, *, sample_weight):
    return sample_weight * (y_pred - y_true), sample_weight


def logistic(y_true, y_pred):
    return expit(y_pred) - y_true, expit(y_pred) * expit(-y_pred)


def cross_entropy(y_true, y_pred):
    probabilities = softmax(y_pred, axis=1)
    return probabilities - np.eye(3)[y_true.astype(int)], 2 * probabilities * (1 - probabilities)


@pytest.mark.parametrize(
    ("function", "objective", "kind", "y"),
    [
        (squared_error, "reg:squarederror", SKBoostRegressor, WAVE),
        (weighted_squared_error, "reg:squarederror", SKBoostRegressor, WAVE),
        (logistic, "binary:logistic", SKBoostClassifier, np.where(WAVE > 0.6, "yes", "no")),
        (cross_entropy, "multi:softprob", SKBoostClassifier, np.digitize(WAVE, [0.5, 0.7])),
    ],
)
def test_a_custom_objective_reproduces_the_built_in_one(make, function, objective, kind, y):
    custom, built_in = (
        make(choice, kind, n_estimators=5).fit(X, y, sample_weight=np.exp(NOISE))
        for choice in (function, objective)
    )
    method = "predict" if kind is SKBoostRegressor else "predict_proba"
    assert_allclose(getattr(custom, method)(X), getattr(built_in, method)(X), atol=1e-9)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda g, h: (np.r_[g[:7], np.nan, g[8:]], h), "NaN or infinity in the gradient of row 7"),
        (lambda g, h: (g, h * np.inf), "NaN or infinity in the hessian"),
        (lambda g, h: (g[1:], h), r"a gradient of shape \(399,\)"),
        (lambda g, h: (g, 1.0), r"a hessian of shape \(\)"),
        (lambda g, h: (g, -h), "no positive hessian"),
        (lambda g, h: (g, "flat"), "a hessian that is not an array of numbers"),
        (lambda g, h: g, "an object of type ndarray, not a pair"),
    ],
)
def test_a_faulty_custom_objective_is_named_with_its_round(make, spoil, cause):
    results = iter([lambda *pair: pair] * 2 + [spoil])
    model = make(lambda y_true, y_pred: next(results)(*squared_error(y_true, y_pred)))
    with pytest.raises(ValueError, match=f"In round 2 the objective returned {cause}"):
        model.fit(X, WAVE)


def test_a_negative_hessian_counts_as_zero(make):
    negative, zero = (
        make(lambda y, margins, low=low: (margins - y, np.where(NOISE > 1, low, 1))).fit(X, WAVE)
        for low in (-5, 0)
    )
    assert_array_equal(negative.predict(X), zero.predict(X))
