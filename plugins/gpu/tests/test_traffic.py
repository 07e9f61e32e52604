"""What crosses between the host and the device, and how often the host waits."""

import numpy as np
import pytest

from plugins.gpu.tests.fits import (
    assert_same_model,
    compare,
    make_estimator,
    make_table,
    on_gpu,
    to_classes,
)
from skboost import SKBoostClassifier, SKBoostRegressor

N_ROWS = 4000


def make_task(objective):
    X, y = make_table(N_ROWS, 3)
    if objective.startswith(("binary", "multi")):
        return SKBoostClassifier, X, to_classes(y, 3 if objective.startswith("multi") else 2)
    if objective == "reg:logistic":
        return SKBoostRegressor, X, 1 / (1 + np.exp(-y))
    return SKBoostRegressor, X, np.exp(np.column_stack([y, -y]) / 2)


@pytest.mark.parametrize(
    ("objective", "metrics"),
    [
        ("reg:squarederror", ["rmse", "mae"]),
        ("reg:logistic", ["rmse", "logloss"]),
        ("binary:logistic", ["logloss", "error"]),
        ("multi:softprob", ["mlogloss", "merror"]),
        ("count:poisson", ["poisson-nloglik"]),
        ("reg:gamma", ["gamma-deviance"]),
        ("reg:tweedie", None),
    ],
)
def test_only_trees_and_scores_come_back(objective, metrics, devices):
    kind, X, y = make_task(objective)
    estimator = make_estimator(kind, objective=objective, eval_metric=metrics, n_estimators=2)
    model = compare(estimator.set_params(max_depth=2), X, y, eval_set=[(X, y)])
    assert model.evals_result_
    assert devices[0].counts["bytes downloaded"] < N_ROWS


def test_other_metrics_are_scored_on_the_host(device_type):
    def logloss(y, probabilities):
        return float(probabilities.sum())

    kind, X, y = make_task("binary:logistic")
    compare(make_estimator(kind, eval_metric=["auc", logloss]), X, y, eval_set=[(X, y)])


def test_a_level_takes_seven_launches_and_one_wait(devices):
    X, y = make_table(N_ROWS, 3)
    for depth in (3, 6):
        on_gpu(make_estimator(n_estimators=1, max_depth=depth)).fit(X, y)
    more = devices[1].counts - devices[0].counts
    assert (more["launches"], more["synchronizations"]) == (3 * 7, 3)


def test_of_a_large_device_table_only_the_binning_sample_visits_the_host(devices, to_device):
    X, y = make_table(2**19, 1, missing=0)
    X[12_345] = np.nan
    estimator = make_estimator(n_estimators=1, max_depth=2)
    assert_same_model(on_gpu(estimator).fit(to_device(X), y), estimator.fit(X, y))
    assert devices[0].counts["bytes downloaded"] < 0.26 * X.nbytes
