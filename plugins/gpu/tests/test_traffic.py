"""What crosses between the host and the device, and how often the host waits."""

from collections import Counter

import numpy as np
import pytest
from scipy import sparse
from skboost_gpu import levels
from skboost_gpu.source import DTYPES

from plugins.gpu.tests.fits import (
    assert_same_bits,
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


def count_per_round(devices, estimator, X, y, **arguments):
    """Return what all devices are asked for in a fit's last round."""
    totals = []

    def note(progress):
        totals.append(sum((each.counts for each in devices), Counter()))

    compare(estimator.set_params(callbacks=[note]), X, y, **arguments)
    return totals[-1] - totals[-2]


@pytest.mark.parametrize(
    ("n_classes", "parameters"),
    [
        (2, {}),
        (3, {"subsample": 0.8, "colsample_bytree": 0.8, "colsample_bynode": 0.7}),
        (2, {"categorical_features": [0], "interaction_constraints": [[0, 1], [2, 3]]}),
    ],
    ids=["plain", "classes and samples", "categories and constraints"],
)
def test_a_depthwise_round_waits_once(n_classes, parameters, devices):
    X, y = make_table(1000, 4, levels=(9,))
    estimator = make_estimator(SKBoostClassifier, n_estimators=2, max_depth=8, **parameters)
    assert count_per_round(devices, estimator, X, to_classes(y, n_classes))["waits"] == 1


def test_a_round_too_large_for_one_wait_takes_several(devices, monkeypatch):
    monkeypatch.setattr(levels, "STAGE_BYTES", 2 * 15 * DTYPES["GrowingNode"].itemsize)
    X, y = make_table(300, 3)
    estimator = make_estimator(SKBoostClassifier, n_estimators=2, max_depth=4)
    assert count_per_round(devices, estimator, X, to_classes(y, 5))["waits"] == 3


@pytest.mark.parametrize("is_on_device", [False, True], ids=["host", "device"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_validation_rows_are_scored_on_the_device(n_classes, is_on_device, devices, to_device):
    X, y = make_table(N_ROWS, 3, levels=(70,))
    labels, weights = to_classes(y, n_classes), np.arange(N_ROWS) % 3 / 7
    estimator = make_estimator(SKBoostClassifier, max_depth=2, categorical_features=[0])
    validation = {"y_val": labels, "sample_weight_val": weights}
    cpu = estimator.fit(X[:300], labels[:300], X_val=X, **validation)
    X_val = to_device(X) if is_on_device else X
    assert_same_model(on_gpu(cpu).fit(X[:300], labels[:300], X_val=X_val, **validation), cpu)
    # All that one device sends back is a score for each round.
    assert 3 * DTYPES["Sum"].itemsize in [each.counts["bytes downloaded"] for each in devices]


def test_validation_rows_that_are_sparse_or_too_many_are_scored_on_the_host(emulator, devices):
    X, y = make_table(N_ROWS, 3, missing=0)
    emulator.capacity = 4 * X.nbytes
    validation = [(X, y), (sparse.csr_array(X[:50]), y[:50])]
    compare(make_estimator(max_bin=16), X[:200], y[:200], eval_set=validation)
    assert sum(each.counts["bytes uploaded"] for each in devices) < X.nbytes / 2


def test_a_default_fit_uploads_and_bins_the_table_once(emulator, monkeypatch):
    binned, launch = [], emulator._launch

    def record(self, each):
        if each.kernel == "bin_dense":
            binned.append(each.arguments[0]["n_rows"].item())
        launch(self, each)

    monkeypatch.setattr(emulator, "_launch", record)
    X, y = make_table(300, 2)
    compare(SKBoostRegressor(max_bin=8, random_state=0), X, y)
    assert binned == [300]


def test_a_forest_is_uploaded_once_for_all_predictions(devices, to_device):
    X, y = make_table(300, levels=(70,))
    model, on_device = make_estimator(n_estimators=5).fit(X, y), to_device(X)
    for rounds in (None, None, None):
        predicted = model.predict(on_device, iteration_range=rounds).get()
        assert_same_bits(predicted, model.predict(X, iteration_range=rounds))
    first, *later = (each.counts["bytes uploaded"] for each in devices)
    assert first > 32 * len(model.model_.nodes)
    assert later == [model.model_.intercept.nbytes] * 2
    # A refit makes another forest, perhaps at the address of the first.
    assert_same_bits(model.fit(X, -y).predict(on_device).get(), model.predict(X))


def test_of_a_large_device_table_only_the_binning_sample_visits_the_host(devices, to_device):
    X, y = make_table(2**19, 1, missing=0)
    X[12_345] = np.nan
    estimator = make_estimator(n_estimators=1, max_depth=2)
    assert_same_model(on_gpu(estimator).fit(to_device(X), y), estimator.fit(X, y))
    assert devices[0].counts["bytes downloaded"] < 0.26 * X.nbytes
