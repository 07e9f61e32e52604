"""Each loss's derivatives, against finite differences of its textbook formula."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import expit, logsumexp, softmax

from skboost.backend.margins import Targets
from skboost.losses import find_link, make_loss

N_ROWS = 600

# Each takes y of shape (n_rows,) and margins of shape (n_rows, n_outputs).
FORMULAS = {
    "reg:squarederror": lambda y, m: (m[:, 0] - y) ** 2 / 2,
    "reg:squaredlogerror": lambda y, m: (np.log1p(m[:, 0]) - np.log1p(y)) ** 2 / 2,
    "reg:pseudohubererror": lambda y, m: 4 * np.sqrt(1 + ((m[:, 0] - y) / 2) ** 2),
    "reg:absoluteerror": lambda y, m: np.abs(m[:, 0] - y),
    "reg:quantileerror": lambda y, m: np.maximum(0.8 * (y - m[:, 0]), 0.2 * (m[:, 0] - y)),
    "reg:logistic": lambda y, m: np.logaddexp(0, m[:, 0]) - y * m[:, 0],
    "binary:logistic": lambda y, m: np.logaddexp(0, m[:, 0]) - y * m[:, 0],
    "multi:softprob": lambda y, m: logsumexp(m, axis=1) - m[np.arange(len(y)), y],
    "count:poisson": lambda y, m: np.exp(m[:, 0]) - y * m[:, 0],
    "reg:gamma": lambda y, m: y * np.exp(-m[:, 0]) + m[:, 0],
    "reg:tweedie": lambda y, m: np.exp(0.7 * m[:, 0]) / 0.7 + y * np.exp(-0.3 * m[:, 0]) / 0.3,
}


def make_problem(objective):
    rng = np.random.default_rng(0)
    n_classes = {"binary:logistic": 2, "multi:softprob": 4}.get(objective)
    loss = make_loss(
        objective,
        n_classes=n_classes,
        huber_slope=2,
        quantile_alpha=0.8,
        tweedie_variance_power=1.3,
    )
    y = rng.uniform(0.1, 1 if objective == "reg:logistic" else 4, N_ROWS)
    if n_classes:
        y = (n_classes * rng.random(N_ROWS) ** 2).astype(int)
    return loss, y, rng.uniform(-0.5, 3, (N_ROWS, loss.n_outputs))


def derivatives(loss, y, margins):
    rows, margins = Targets(loss=loss, y=y).rows, np.ascontiguousarray(margins.T)
    pairs = np.empty((loss.n_outputs, 2 * len(y)))
    loss.write_gradients(rows.y, margins, loss.summarize(rows, margins, 1), pairs, 0, len(y))
    return pairs[:, ::2].T, pairs[:, 1::2].T


def finite_differences(objective, y, margins, step=1e-4):
    below, at, above = (
        np.transpose([FORMULAS[objective](y, margins + shift * unit) for unit in units])
        for units in [np.eye(margins.shape[1])]
        for shift in (-step, 0, step)
    )
    return (above - below) / (2 * step), (above - 2 * at + below) / step**2


@pytest.mark.parametrize(
    ("objective", "hessian_factor"),
    [
        ("reg:squarederror", 1),
        ("reg:logistic", 1),
        ("binary:logistic", 1),
        ("multi:softprob", 2),
        ("count:poisson", np.exp(0.7)),
    ],
)
def test_newton_losses_match_finite_differences(objective, hessian_factor):
    loss, y, margins = make_problem(objective)
    gradient, hessian = derivatives(loss, y, margins)
    slope, curvature = finite_differences(objective, y, margins)
    assert_allclose(gradient, slope, atol=1e-6)
    assert_allclose(hessian, hessian_factor * curvature, atol=1e-5)


@pytest.mark.parametrize(
    "objective", ["reg:gamma", "reg:tweedie", "reg:pseudohubererror", "reg:squaredlogerror"]
)
def test_safeguarded_losses_have_the_true_gradient_and_near_the_optimum_newtons_step(objective):
    loss, y, margins = make_problem(objective)
    gradient, hessian = derivatives(loss, y, margins)
    slope = finite_differences(objective, y, margins)[0]
    # These losses may be multiplied by a positive number, the same for every row.
    factor = np.median(gradient / slope)
    assert factor > 1 - 1e-6
    assert_allclose(gradient / factor, slope, atol=1e-6)
    assert hessian.min() > 0
    best = loss.link.forward(y)[:, None]
    gradient, hessian = derivatives(loss, y, best + 1e-7)
    assert_allclose(gradient / hessian, 1e-7, rtol=1e-4)


@pytest.mark.parametrize(
    ("objective", "factor"), [("reg:absoluteerror", 1), ("reg:quantileerror", 2)]
)
def test_smoothed_gradients_tend_to_the_true_ones_away_from_the_kink(objective, factor):
    loss, y, margins = make_problem(objective)
    margins[:2, 0] = 1000, -1000
    slope = finite_differences(objective, y, margins, step=1e-6)[0]
    shares = derivatives(loss, y, margins)[0] / (factor * slope)
    assert np.all((shares > 0) & (shares < 1))
    assert_allclose(shares[:2], 1, atol=2e-3)


@pytest.mark.parametrize("objective", sorted(FORMULAS.keys() - {"reg:pseudohubererror"}))
def test_no_constant_beats_the_intercept(objective):
    loss, y, _ = make_problem(objective)
    weights = np.random.default_rng(1).lognormal(size=N_ROWS)

    def mean_loss(constant):
        return np.average(FORMULAS[objective](y, np.tile(constant, (N_ROWS, 1))), weights=weights)

    intercept = Targets(loss=loss, y=y, weights=weights).estimate_intercept()
    assert mean_loss(intercept) <= minimize(mean_loss, intercept + 0.1).fun + 1e-12


@pytest.mark.parametrize("objective", ["binary:logistic", "multi:softprob"])
def test_class_weights_count_in_the_intercept_as_sample_weights_do(objective):
    loss, y, _ = make_problem(objective)
    factors = np.linspace(0.5, 3, loss.n_classes)
    assert_allclose(
        Targets(loss=loss, y=y, class_weights=factors).estimate_intercept(),
        Targets(loss=loss, y=y, weights=factors[y]).estimate_intercept(),
    )


@pytest.mark.parametrize("objective", ["count:poisson", "reg:tweedie", "reg:logistic"])
def test_all_zero_targets_have_a_finite_intercept(objective):
    loss = make_loss(objective)
    intercept = Targets(loss=loss, y=np.zeros(5)).estimate_intercept()
    assert 0 < loss.predict(intercept[None]) < 1e-9


@pytest.mark.parametrize("objective", ["binary:logistic", "multi:softprob"])
def test_saturated_margins_give_finite_gradients_and_positive_hessians(objective):
    loss, y, margins = make_problem(objective)
    gradient, hessian = derivatives(loss, y, (margins - 1) * 1e6)
    assert np.abs(gradient).max() == 1
    assert np.all((hessian > 0) & (hessian <= 0.5))


def test_rare_counts_keep_the_plain_poisson_gradient():
    y = np.r_[1, np.zeros(999)]
    gradient, _ = derivatives(make_loss("count:poisson"), y, np.zeros((1000, 1)))
    assert_array_equal(gradient[:, 0], 1 - y)


def between_cuts(margins):
    log_odds = margins[0] - np.r_[0, np.cumsum(np.exp(margins[1:]))]
    return -np.diff(np.r_[1, expit(log_odds), 0])


@pytest.mark.parametrize(
    ("name", "inverse"),
    [
        *{"identity": np.array, "log": np.exp, "logit": expit, "softmax": softmax}.items(),
        ("ordinal", between_cuts),
        ("log,identity,logit", lambda m: [np.exp(m[0]), m[1], expit(m[2])]),
    ],
)
def test_links_match_scipy_and_invert(name, inverse):
    margins, link = np.array([-3.0, 0.5, 2.5]), find_link(name)
    predictions = link.inverse(margins[None])[0]
    assert_allclose(predictions, inverse(margins), rtol=1e-14)
    assert_allclose(link.forward(predictions), margins, rtol=1e-14)


@pytest.mark.parametrize("name", ["probit", "", "log,", "log,softmax"])
def test_an_unknown_link_is_refused(name):
    with pytest.raises(ValueError, match="is not one of identity"):
        find_link(name)
