"""Conversions of forests with shapes that training seldom gives, on rows that sit on thresholds."""

import json
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest
import xgboost
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from skboost.inputs import encode_table
from skboost.interop.float32 import narrow_thresholds, next_float32, to_float32, widen_conditions
from skboost.interop.onnx.export import to_model_proto
from skboost.interop.xgboost.reading import read_xgboost
from skboost.interop.xgboost.writing import to_booster
from skboost.losses import find_link
from skboost.model.schema import Schema
from skboost.storage.state import FitState
from tests.model.forests import mixed_forest, random_forest

SHAPES = {
    "bushy": lambda: random_forest((8, 1, 20, 2, 13, 40) * 4, n_outputs=3),
    "one leaf": lambda: random_forest([1]),
    "no trees": lambda: random_forest([]),
    "chain": lambda: random_forest([1000], chain=True),
    "uneven rounds, weights and vectors": lambda: mixed_forest("vectors"),
}
CATEGORIES = {1: (0, 2, 5, 9, 40), 4: tuple(range(1000, 1150))}


@pytest.fixture(scope="module", params=SHAPES)
def model(request):
    return convertible(SHAPES[request.param]())


def convertible(forest):
    trees = [tree.copy() for tree in forest.trees]
    for tree in trees:
        thresholds = tree.nodes["threshold"]
        is_finite = np.isfinite(thresholds)
        thresholds[is_finite] = np.round(thresholds[is_finite].clip(-4, 4), 1)
    forest = forest.replace(trees=trees, schema=Schema.from_columns(6, categories=CATEGORIES))
    return FitState(forest=forest, objective="reg:squarederror", link="identity")


def draw_rows(missing_share=0.1):
    rng = np.random.default_rng(0)
    X = rng.integers(-42, 42, (2000, 6)) / 10
    for column, values in CATEGORIES.items():
        X[:, column] = rng.choice([*values, -1, 256, 1e9], len(X))
    X[rng.random(X.shape) < 0.2] = 0
    X[rng.random(X.shape) < missing_share] = np.nan
    return X


def predict(model, X):
    return model.forest.predict_margins(encode_table(X, model.forest.schema).X)


def test_xgboost_agrees_and_gives_the_model_back(model):
    X, booster = draw_rows(), to_booster(model, {}, sparse=False)
    expected = predict(model, X)
    assert_allclose(booster.predict(xgboost.DMatrix(X)).reshape(len(X), -1), expected, atol=1e-5)
    back = read_xgboost(json.loads(booster.save_raw("json")), missing=np.nan).state
    assert_allclose(predict(back, X), expected, atol=1e-5)


def test_a_booster_for_sparse_rows_reads_absent_entries_as_zeros(model):
    X, booster = draw_rows(missing_share=0), to_booster(model, {}, sparse=True)
    actual = booster.predict(xgboost.DMatrix(sparse.csr_matrix(X)))
    assert_allclose(actual.reshape(len(X), -1), predict(model, X), atol=1e-5)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_onnxruntime_agrees(model, dtype):
    X, proto = draw_rows(), to_model_proto(model, np.dtype(dtype))
    X[:50, 1] = 2.5
    onnx.checker.check_model(proto, full_check=True)
    session = onnxruntime.InferenceSession(proto.SerializeToString())
    assert_allclose(session.run(None, {"X": X.astype(dtype)})[0], predict(model, X), atol=1e-5)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_linear_leaves_go_to_onnx_and_are_refused_for_xgboost(dtype):
    model = convertible(mixed_forest("vectors", "terms"))
    test_onnxruntime_agrees(model, dtype)
    with pytest.raises(ValueError, match="linear leaves"):
        to_booster(model, {}, sparse=False)


@pytest.mark.parametrize(
    ("link", "n_classes"), [("ordinal", 4), ("identity,log,step", None), ("step", 2)]
)
def test_a_plugins_link_goes_to_onnx(link, n_classes):
    classes = None if n_classes is None else np.arange(n_classes)
    model = replace(convertible(mixed_forest()), objective="plugin", link=link, classes=classes)
    X, link = draw_rows(), find_link(link)
    session = onnxruntime.InferenceSession(
        to_model_proto(model, np.dtype(float)).SerializeToString()
    )
    outputs, margins = session.run(None, {"X": X}), predict(model, X)
    assert_allclose(outputs[-1], link.inverse(margins), rtol=1e-5, atol=1e-6)
    if n_classes:
        assert_array_equal(outputs[0].ravel(), link.classify(margins).ravel())
    if link.name != "step":
        with pytest.raises(ValueError, match=f"'plugin' has the link '{link.name}'"):
            to_booster(model, {}, sparse=False)


def test_an_intercept_that_is_added_to_offsets_moves_into_the_first_round():
    model, X = replace(convertible(mixed_forest()), adds_intercept=True), draw_rows()
    offsets = np.random.default_rng(0).normal(size=(len(X), 3))
    booster = to_booster(model, {}, sparse=False)
    actual = booster.predict(xgboost.DMatrix(X, base_margin=offsets))
    assert_allclose(actual, predict(model, X) + offsets, atol=1e-5)
    assert booster.num_boosted_rounds() == 4


def test_a_widened_condition_is_where_rounding_to_float32_crosses_it():
    bits = np.random.default_rng(0).integers(0, 0x7F800000, 10_000, np.uint32)
    conditions = np.r_[bits.view(np.float32), -bits.view(np.float32), np.float32([0, 1, 2, 1e-45])]
    thresholds = widen_conditions(conditions)
    assert (to_float32(thresholds) < conditions).all()
    assert (to_float32(np.nextafter(thresholds, np.inf)) >= conditions).all()
    assert_array_equal(next_float32(narrow_thresholds(thresholds), np.inf), conditions)


def test_a_narrowed_threshold_divides_float32_values_as_before():
    values = np.random.default_rng(0).normal(size=10_000).astype(np.float32)
    for others in (next_float32(values, np.inf), values + np.float32(0.2)):
        thresholds = values.astype(np.float64) / 2 + others / 2
        narrowed = narrow_thresholds(thresholds)
        assert (narrowed <= thresholds).all()
        assert (next_float32(narrowed, np.inf) > thresholds).all()
