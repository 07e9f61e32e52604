import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import skboost
from skboost import SKBoostClassifier, SKBoostRegressor
from tests.interop.runtime import assert_agrees, run
from tests.interop.tables import fit_task, make_frame, make_matrix

skl2onnx = pytest.importorskip(
    "skl2onnx", reason="skl2onnx 1.20 does not import with scikit-learn 1.10.", exc_type=ImportError
)
data_types = skl2onnx.common.data_types


@pytest.fixture(autouse=True)
def registered():
    skboost.register_skl2onnx()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("task", ["poisson", "two targets", "binary", "multilabel", "ndcg"])
def test_after_a_scaler(task, dtype):
    X, y = make_matrix()
    X = X.astype(dtype)
    scaler = StandardScaler().fit(X)
    pipeline = make_pipeline(scaler, fit_task(task, skboost, "SKBoost", scaler.transform(X), y))
    options = {"zipmap": False} if is_classifier(pipeline) else None
    assert_agrees(skl2onnx.to_onnx(pipeline, X[:1], options=options), pipeline, X)


def test_probabilities_are_keyed_by_label_by_default():
    X, y = make_matrix()
    pipeline = make_pipeline(StandardScaler(), SKBoostClassifier(n_estimators=3))
    pipeline.fit(X, np.array(["low", "mid", "high"])[np.digitize(y, [0, 1])])
    labels, rows = run(skl2onnx.to_onnx(pipeline, X[:1].astype(np.float32)), X)
    assert_array_equal(labels, pipeline.predict(X))
    assert_allclose(pd.DataFrame(rows)[pipeline.classes_], pipeline.predict_proba(X), atol=1e-6)


def test_after_a_column_transformer():
    X, y = make_frame()
    X = X[["size", "colour"]].astype({"colour": object}).fillna({"colour": ""})
    columns = make_column_transformer(
        (StandardScaler(), ["size"]), (OneHotEncoder(sparse_output=False), ["colour"])
    )
    pipeline = make_pipeline(columns, SKBoostRegressor(n_estimators=4)).fit(X, y)
    types = [
        ("size", data_types.FloatTensorType([None, 1])),
        ("colour", data_types.StringTensorType([None, 1])),
    ]
    assert_agrees(skl2onnx.convert_sklearn(pipeline, initial_types=types), pipeline, X)


def test_strings_and_categories_reach_the_step_as_they_are():
    X, y = make_frame()
    pipeline = make_pipeline(SKBoostRegressor(n_estimators=4)).fit(X, y)
    types = [
        (
            n,
            (data_types.StringTensorType if n == "colour" else data_types.FloatTensorType)(
                [None, 1]
            ),
        )
        for n in X
    ]
    assert_agrees(skl2onnx.convert_sklearn(pipeline, initial_types=types), pipeline, X)


def test_a_base_margin_is_refused():
    X, y = make_matrix()
    model = SKBoostRegressor(n_estimators=1).fit(X, y, base_margin=y)
    with pytest.raises(ValueError, match="base_margin"):
        skl2onnx.to_onnx(make_pipeline(model), X[:1])


def test_the_example_in_the_manual(tmp_path, monkeypatch):
    """The test of the other examples leaves it out, since skl2onnx may not import."""
    page = (Path(__file__).parents[2] / "docs" / "export.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(re.findall(r"```py(?:thon)?\n(.*?)```", page, re.DOTALL)), names)
    assert_agrees(names["proto"], names["pipeline"], names["rows"])


def test_class_labels_can_be_an_output():
    X, y = make_matrix()
    model = SKBoostClassifier(n_estimators=1).fit(X, np.where(y > 0, "yes", "no"))
    options = {"zipmap": False, "output_class_labels": True}
    assert run(skl2onnx.to_onnx(model, X[:1], options=options), X)[2].tolist() == ["no", "yes"]
