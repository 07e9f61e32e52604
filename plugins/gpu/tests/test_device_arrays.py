"""Fitting and predicting on arrays that are already on the device."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from ml_dtypes import bfloat16
from skboost_gpu import GPUHist
from skboost_gpu.cupy_device import CupyDevice

from plugins.gpu.tests.fits import (
    assert_same_bits,
    assert_same_model,
    make_estimator,
    make_table,
    on_gpu,
    to_classes,
)
from skboost import SKBoostClassifier
from skboost.backend import LEAF, Targets
from skboost.backend.toolkit import Forest
from skboost.losses import make_loss
from skboost.metrics import make_metric
from skboost.model.tree import TERM


def fit_both(estimator, to_device, X, y, **arguments):
    moved = {name: to_device(value) for name, value in arguments.items()}
    gpu = on_gpu(estimator).fit(to_device(X), to_device(y), **moved)
    assert_same_model(gpu, estimator.fit(X, y, **arguments))
    return gpu


@pytest.mark.parametrize("dtype", [np.dtype(code) for code in "?bhilBHILefd"], ids=str)
def test_every_dtype(dtype, to_device):
    X, y = make_table(300, 3, missing=0)
    X = {"b": X > 0, "u": 30 * X + 128}.get(dtype.kind, 30 * X).astype(dtype)
    gpu = fit_both(make_estimator(n_estimators=2), to_device, X, y)
    assert_same_bits(gpu.predict(to_device(X)).get(), gpu.predict(X))


def test_bfloat16_gives_the_model_of_the_same_numbers_in_float32(to_device):
    X, y = make_table(400, levels=(5,))
    X, y, weights = (each.astype(bfloat16) for each in (X, y, np.abs(y)))
    estimator = make_estimator(categorical_features=[0])
    gpu = on_gpu(estimator).fit(*map(to_device, (X, y, weights)))
    cpu = estimator.fit(*(each.astype(np.float32) for each in (X, y, weights)))
    assert_same_model(gpu, cpu)
    assert_same_bits(gpu.predict(to_device(X)).get(), cpu.predict(X.astype(np.float32)))
    assert_same_bits(gpu.apply(to_device(X)), cpu.apply(X.astype(np.float32)))


def test_floats_widen_exactly(to_device):
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    singles = (np.arange(2**16, dtype=np.uint32) * 65_537).view(np.float32)
    arrays = GPUHist().device_arrays()
    for values in (halves, halves.view(bfloat16), singles):
        table = arrays.encode(to_device(values[:, None]), np.nan, {})
        with np.errstate(invalid="ignore"):
            np.testing.assert_array_equal(arrays.read_column(table, 0), values.astype(np.float64))


def test_any_layout_is_read_in_place_and_left_unchanged(to_device):
    X, y = make_table(600, 8)
    X[np.isnan(X)] = -99.9
    X = np.asfortranarray(X, np.float32)
    whole, estimator = to_device(X), make_estimator(missing=-99.9)
    gpu = on_gpu(estimator).fit(whole[::-2, 1:7], y[::-2])
    assert_same_model(gpu, estimator.fit(X[::-2, 1:7], y[::-2]))
    assert_same_bits(whole.get(), X)


def test_categories_weights_and_validation_rows(to_device):
    X, y = make_table(900, levels=(7, 90))
    X[:, 1] = 3 * X[:, 1] - 50
    weights = np.arange(900.0) % 3
    estimator = make_estimator(categorical_features=[0, 1], early_stopping_rounds=2)
    gpu = fit_both(estimator, to_device, X, y, sample_weight=weights)
    fit_both(estimator, to_device, X[:600], y[:600], X_val=X[600:], y_val=y[600:])
    X[::7, 1] = 1e9
    assert_same_bits(gpu.predict(to_device(X)).get(), gpu.predict(X))


def test_encoded_tables_take_rows_and_further_columns(to_device):
    X, arrays = np.arange(12.0).reshape(6, 2), GPUHist().device_arrays()
    table = arrays.take_rows(arrays.encode(to_device(X), 4.0, {1: -X[:, 1]}), np.array([5, 2, 0]))
    table = arrays.encode(table, np.nan, {2: np.array([7.0, 8.0, 9.0])})
    table = arrays.take_rows(table, np.array([1, 0]))
    columns = [arrays.read_column(table, position) for position in range(table.shape[1])]
    np.testing.assert_array_equal(columns, [[np.nan, 10], [-5, -11], [8, 7]])
    with pytest.raises(IndexError, match="between 0 and 1"):
        arrays.take_rows(table, np.array([2]))
    with pytest.raises(ValueError, match="without gaps"):
        arrays.encode(table, np.nan, {4: np.zeros(2)})
    with pytest.raises(ValueError, match="each of the 2 rows"):
        arrays.encode(table, np.nan, {0: np.zeros(3)})


@pytest.mark.parametrize("n_classes", [2, 3])
def test_probabilities_and_labels_stay_on_the_device(n_classes, to_device):
    X, y = make_table(500)
    gpu = fit_both(make_estimator(SKBoostClassifier), to_device, X, 5 * to_classes(y, n_classes))
    for method in (gpu.predict, gpu.predict_proba, gpu.decision_function):
        assert_same_bits(method(to_device(X)).get(), method(X))


def test_links_base_margins_and_ranges_of_rounds(to_device):
    X, y = make_table(500)
    gpu = fit_both(make_estimator(objective="count:poisson"), to_device, X, np.exp(y))
    predicted = gpu.predict(to_device(X), base_margin=to_device(y), iteration_range=(1, 3))
    assert_same_bits(predicted.get(), gpu.predict(X, base_margin=y, iteration_range=(1, 3)))


def test_a_model_from_the_cpu_predicts_on_the_device(to_device):
    X, y = make_table(500)
    cpu = make_estimator().fit(X, y)
    assert_same_bits(cpu.predict(to_device(X)).get(), cpu.predict(X))


def add_vectors(tree, rng):
    return replace(tree, vectors=rng.normal(size=(len(tree.nodes), 2)))


def add_terms(tree, rng):
    leaves = np.flatnonzero(tree.nodes["feature"] == LEAF)[::2].repeat(2)
    terms = np.zeros(len(leaves), TERM)
    terms["leaf"], terms["feature"] = leaves, np.resize([2, 3], len(leaves))
    terms["slope"], terms["center"] = rng.normal(size=(2, len(leaves)))
    terms["low"], terms["high"] = -1.0, 0.7
    return replace(tree, terms=terms)


def test_weights_vectors_linear_leaves_and_uneven_rounds(to_device):
    (X, y), rng = make_table(400, levels=(70,)), np.random.default_rng(0)
    fitted = make_estimator(n_estimators=6, categorical_features=[0]).fit(X, y).model_
    trees, X[:, 0] = fitted.trees, np.clip(X[:, 0], 0, 60)
    trees[1:5:3] = [add_vectors(tree, rng) for tree in trees[1:5:3]]
    trees[2:6:3] = [add_terms(tree, rng) for tree in trees[2:6:3]]
    layout = {"rounds": [0, 0, 1, 1, 1, 2], "outputs": [2, 0, 1, 1, 1, 0], "weights": rng.random(6)}
    forest = Forest(trees, [0.1, 0.2, 0.3], fitted.schema, **layout)
    arrays = GPUHist().device_arrays()
    table = arrays.encode(to_device(X), np.nan, {})
    for rounds in [(0, 3), (1, 2)]:
        margins = arrays.predict_rounds(forest, range(*rounds), table, None).get()
        assert_same_bits(margins, forest.predict_margins(X, iteration_range=rounds))

    targets = Targets(loss=make_loss("reg:squarederror", n_targets=3), y=rng.normal(size=(400, 3)))
    metric, one_round = make_metric("rmse", targets.loss), trees[1:3]
    expected = Forest(one_round, np.zeros(3), fitted.schema, [0, 0], [0, 2]).predict_margins(X)
    with arrays.watch(table, targets, "cuda", 1) as rows:
        rows.add_round(one_round)
        assert rows.score([metric]) == [targets.score(metric, expected)]


def test_host_input_needs_no_gpu(to_device, monkeypatch):
    X, y = make_table(500)
    saved = pickle.dumps(fit_both(make_estimator(), to_device, X, y))
    monkeypatch.setattr(GPUHist, "_device_type", CupyDevice)
    monkeypatch.setattr(CupyDevice, "why_unavailable", staticmethod(lambda: "No GPU."))
    assert_same_bits(pickle.loads(saved).predict(X), make_estimator().fit(X, y).predict(X))


def test_complex_numbers_are_refused(to_device):
    with pytest.raises(ValueError, match="real numbers or booleans, not complex"):
        on_gpu(make_estimator()).fit(to_device(np.ones((9, 2), complex)), np.arange(9))


def test_a_table_on_another_gpu_is_refused(to_device):
    with pytest.raises(ValueError, match="X is on cuda:0, but device='cuda:1'"):
        on_gpu(make_estimator(device="cuda:1")).fit(to_device(np.ones((9, 2))), np.arange(9))


def test_automatic_settings_and_target_statistics(to_device):
    X, y = make_table(400, 3, levels=(60,))
    parameters = {"target_statistics": True, "categorical_features": [0], "max_depth": 2}
    gpu = fit_both(make_estimator(n_estimators="auto", **parameters), to_device, X, y)
    assert_same_bits(gpu.predict(to_device(X)).get(), gpu.predict(X))
