from functools import partial

import numpy as np
import pytest
from sklearn import metrics

from skboost.backend.margins import Targets
from skboost.losses import make_loss
from skboost.metrics import make_metric, make_metrics

BINARY = make_loss("binary:logistic", n_classes=2)
MULTICLASS = make_loss("multi:softprob", n_classes=3)
REGRESSION = make_loss("reg:gamma")

OF_LABELS = [
    *("accuracy_score", "balanced_accuracy_score", "cohen_kappa_score", "f1_score", "hamming_loss"),
    *("jaccard_score", "matthews_corrcoef", "precision_score", "recall_score", "zero_one_loss"),
]
OF_PROBABILITIES = [
    *("average_precision_score", "brier_score_loss", "d2_brier_score", "d2_log_loss_score"),
    *("log_loss", "mean_squared_error", "r2_score", "roc_auc_score"),
]
OF_NUMBERS = [
    *("d2_absolute_error_score", "explained_variance_score", "mean_absolute_error"),
    *("mean_gamma_deviance", "mean_pinball_loss", "median_absolute_error", "r2_score"),
]


def score(function, loss, y, margins, **fields):
    return Targets(loss=loss, y=y, **fields).score(make_metric(function, loss), margins)


@pytest.mark.parametrize(
    ("loss", "name"),
    [(BINARY, name) for name in OF_LABELS + OF_PROBABILITIES]
    + [(REGRESSION, name) for name in OF_NUMBERS],
)
def test_scikit_learns_functions_get_what_they_take_and_know_which_way_is_up(loss, name):
    truth, noise, weights = np.random.default_rng(0).normal(size=(3, 200))
    function, weights = getattr(metrics, name), np.exp(weights)
    y = truth > 0 if loss is BINARY else np.exp(truth)
    good, bad = (truth + noise / 3)[:, None], noise[:, None]
    predictions = loss.predict(good)[:, 0]
    y_pred = predictions > 0.5 if name in OF_LABELS else predictions
    value = score(function, loss, y, good, weights=weights)
    assert value == pytest.approx(function(y, y_pred, sample_weight=weights))
    rises = value > score(function, loss, y, bad, weights=weights)
    assert make_metric(function, loss).greater_is_better == rises


def test_multiclass_functions_cope_with_rows_that_lack_a_class():
    y, margins = np.array([0, 2, 2]), np.eye(3)
    expected = score("mlogloss", MULTICLASS, y, margins)
    assert score(metrics.log_loss, MULTICLASS, y, margins) == pytest.approx(expected)
    micro_f1 = partial(metrics.f1_score, average="micro")
    assert score(micro_f1, MULTICLASS, y, margins) == pytest.approx(2 / 3)


def test_a_function_of_a_ranker_is_averaged_over_queries():
    rng = np.random.default_rng(0)
    y, margins, groups = np.tile([0, 1], 30), rng.normal(size=(60, 1)), np.arange(60) % 5
    value, expected = (
        score(metric, make_loss("rank:ndcg"), y, margins, groups=groups)
        for metric in (partial(metrics.ndcg_score, k=3), "ndcg@3")
    )
    assert value == pytest.approx(expected)


def test_a_function_is_minimised_unless_it_says_otherwise():
    def profit(y_true, y_pred):
        return 0.0

    assert not make_metric(profit, BINARY).greater_is_better
    profit.greater_is_better = True
    assert make_metric(profit, BINARY).greater_is_better


def test_functions_of_one_name_get_distinct_keys():
    functions = [partial(metrics.fbeta_score, beta=beta) for beta in (1, 2)]
    names = [metric.name for metric in make_metrics(functions, BINARY)]
    assert names == ["fbeta_score", "fbeta_score_1"]


def test_a_function_cannot_overwrite_the_margins():
    def scribble(y_true, y_pred):
        y_true[:] = y_pred[:] = 0
        return 0

    y, margins = np.ones(3), np.ones((3, 1))
    score(scribble, make_loss("reg:squarederror"), y, margins)
    assert y.all()
    assert margins.all()


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda estimator, X, y, sample_weight: X[0], "cannot read X"),
        (lambda estimator, X, y: 0.0, "Give it a sample_weight parameter"),
        (lambda y_true, y_pred: 0.0, "Give it a sample_weight parameter"),
        (lambda y_true, y_pred, sample_weight: ("name", 0.0), "must return one number"),
        (lambda y_true, y_pred, sample_weight: None, "must return one number"),
    ],
)
def test_an_unusable_function_is_refused(function, message):
    with pytest.raises(ValueError, match=message):
        score(function, REGRESSION, np.ones(3), np.ones((3, 1)), weights=np.arange(1, 4))
