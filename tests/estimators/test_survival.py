import numpy as np
import pandas as pd
import pytest
import xgboost
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skboost import SKBoostSurvival, load_model


def make_rows(n_rows, seed):
    """Exponential times whose rate is exp(x0), in whole tenths and censored at random."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (n_rows, 3))
    times, ends = rng.exponential(np.exp(-X[:, 0])), rng.exponential(3, n_rows)
    observed = np.ceil(10 * np.minimum(times, ends)) / 10
    return X, np.rec.fromarrays([times <= ends, observed], names="event,time")


X, Y = make_rows(4000, 0)
X_NEW, Y_NEW = make_rows(500, 1)
SMALL = {"n_estimators": 40, "max_depth": 2, "learning_rate": 0.1}
WEIBULL = {"objective": "survival:aft", "aft_loss_distribution": "extreme"}


def bounds_of(y):
    return np.c_[y.time, np.where(y.event, y.time, np.inf)]


@pytest.mark.parametrize("params", [SMALL, SMALL | WEIBULL, {}], ids=["cox", "aft", "default"])
def test_curves_are_near_the_true_ones(params):
    model, times = SKBoostSurvival(**params).fit(X, Y), np.array([0.3, 1, 2])
    truth = np.exp(-np.exp(X_NEW[:, :1]) * times)
    curves = model.predict_survival_function(X_NEW, times)
    assert np.abs(curves - truth).mean() < 0.04
    assert_allclose(model.predict_survival_function(X_NEW[:1])[0](times), curves[0])
    assert np.corrcoef(np.log(model.predict(X_NEW)), X_NEW[:, 0])[0, 1] > 0.95


def test_the_score_is_the_share_of_ordered_pairs_that_are_predicted():
    model = SKBoostSurvival(**SMALL).fit(X, Y)
    risks, (event, time) = model.predict(X_NEW), (Y_NEW.event, Y_NEW.time)
    is_sooner = (time[:, None] < time) | ((time[:, None] == time) & ~event)
    agrees = (np.sign(risks[:, None] - risks) + 1) / 2
    assert model.score(X_NEW, Y_NEW) == pytest.approx(agrees[event[:, None] & is_sooner].mean())


def test_cox_with_ties_has_the_loss_of_xgboost():
    model = SKBoostSurvival(**SMALL).fit(X, Y, X_val=X_NEW, y_val=Y_NEW)
    signed, signed_new = (np.where(y.event, y.time, -y.time) for y in (Y, Y_NEW))
    peer = xgboost.XGBRegressor(objective="survival:cox", n_jobs=1, **SMALL)
    peer.fit(X, signed, eval_set=[(X_NEW, signed_new)], verbose=False)
    ours, theirs = (each.evals_result()["validation_0"]["cox-nloglik"] for each in (model, peer))
    assert ours[0] - ours[-1] > 0.05
    assert ours[-1] == pytest.approx(theirs[-1], abs=0.01)


@pytest.mark.parametrize("distribution", ["normal", "logistic", "extreme"])
def test_every_kind_of_censoring_has_the_loss_of_xgboost(distribution):
    bounds = bounds_of(Y)
    bounds[::5, 0] = 0
    bounds[1::5] *= [0.5, 2]
    params = {"objective": "survival:aft", "aft_loss_distribution": distribution}
    bounds[(bounds[:, 0] == 0) & (bounds[:, 1] == np.inf)] = 1
    model = SKBoostSurvival(**params, **SMALL | {"n_estimators": 100})
    ours = model.fit(X, bounds, eval_set=[(X, bounds)]).evals_result_["validation_0"]
    rows = xgboost.DMatrix(X, label_lower_bound=bounds[:, 0], label_upper_bound=bounds[:, 1])
    params |= {"max_depth": 2, "eta": 0.1, "nthread": 1}
    theirs = float(xgboost.train(params, rows, 100).eval(rows).rpartition(":")[2])
    assert ours["aft-nloglik"][-1] == pytest.approx(theirs, rel=0.02)


@pytest.mark.parametrize("params", [{}, WEIBULL], ids=["cox", "aft"])
def test_forms_of_y_weights_and_files_change_nothing(params, tmp_path):
    def fit(*rows):
        return SKBoostSurvival(**params, n_estimators=5).fit(*rows)

    model, counts = fit(X, Y), np.arange(len(X)) % 3
    for y in (bounds_of(Y), pd.DataFrame({"days": Y.time, "died": Y.event.astype(int)})):
        assert fit(X, y).model_ == model.model_
    assert fit(X, Y, counts).model_ == fit(X.repeat(counts, 0), Y.repeat(counts)).model_
    model.save_model(tmp_path / "model.json")
    curves = load_model(tmp_path / "model.json").predict_survival_function(X_NEW, [1, 2])
    assert_array_equal(curves, model.predict_survival_function(X_NEW, [1, 2]))


def test_it_is_tuned_in_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), SKBoostSurvival(n_estimators=10, max_depth=2))
    search = GridSearchCV(pipeline, {"skboostsurvival__learning_rate": [0, 0.3]}, cv=2).fit(X, Y)
    assert_allclose(search.cv_results_["mean_test_score"], [0.5, 0.65], atol=0.03)


@pytest.mark.parametrize(
    ("bounds", "message"),
    [
        ([[2, 2], [-3, 4]], "Row 1 .* negative time"),
        ([[5, 4], [2, 2]], "Row 0 .* upper bound below the lower"),
        ([[2, np.inf], [3, np.inf]], "All rows of y are censored"),
        ([[2, 2], [np.nan, 3]], "missing time"),
        ([[2, 3], [4, 4]], "survival:aft"),
    ],
)
def test_bad_times_are_named(bounds, message):
    with pytest.raises(ValueError, match=message):
        SKBoostSurvival(n_estimators=1).fit(X[:2], bounds)
