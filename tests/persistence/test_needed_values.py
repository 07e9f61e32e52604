"""A stored or exported model holds only the categories that its predictions depend on."""

import gzip
import pickle

import numpy as np
import pandas as pd
import pytest
import xgboost
from numpy.testing import assert_allclose, assert_array_equal

from skboost import SKBoostRegressor, load_model
from skboost.backend import Forest, Schema, TreeBuilder
from skboost.boosting import Checkpoint
from skboost.inputs import encode_table
from skboost.storage.state import FitState
from tests.interop.runtime import assert_agrees


def make_table(n_rows=600):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "mail": [f"secret{row}@example.org" for row in range(n_rows)],
            "city": rng.choice(["Oslo", "Rome", "Lima"], n_rows),
            "size": rng.normal(size=n_rows),
            "shop": [f"shop{each}" for each in rng.integers(0, 70, n_rows)],
            "grade": pd.Categorical(["secret grade"] * n_rows, ordered=True),
        }
    )
    effects = X["shop"].str[4:].astype(int) % 3
    return X, X["size"] + (X["city"] == "Rome") * 2 + effects + rng.normal(0, 0.3, n_rows)


def store(model, path):
    model.save_model(path / "model.json")
    return load_model(path / "model.json"), pickle.loads(pickle.dumps(model))


def make_stump(categories, left):
    """Return a model that tells the categories `left` from all others and from unseen ones."""
    builder = TreeBuilder()
    root, yes, no = (builder.add_leaf(value, 1) for value in (0, 1, 0))
    codes = list(map(categories.index, left))
    builder.split(
        root, feature=0, left=yes, right=no, gain=1, categories=codes, missing_go_to_left=False
    )
    schema = Schema.from_columns(1, categories={0: categories}, names=("cell",))
    model = SKBoostRegressor()
    forest = Forest([builder.build()], [0], schema)
    model._state = FitState(forest=forest, objective="reg:squarederror", link="identity")
    return model


def test_no_file_pickle_or_export_holds_an_ignored_column(tmp_path):
    X, y = make_table()
    checkpoint = Checkpoint(tmp_path / "checkpoint.json.gz", 2)
    model = SKBoostRegressor(n_estimators=4, coverage=0.8, callbacks=[checkpoint]).fit(X, y)
    assert "mail" in model.ignored_features_
    for copy in store(model, tmp_path):
        assert copy.model_ == model.model_
        assert_array_equal(copy.predict(X), model.predict(X))
        assert_array_equal(copy.predict_interval(X), model.predict_interval(X))
        assert_array_equal(copy.shap_values(X), model.shap_values(X))
        assert_agrees(copy.to_onnx(), model, X.astype({"grade": str}))
    for content in (
        (tmp_path / "model.json").read_bytes(),
        gzip.decompress((tmp_path / "checkpoint.json.gz").read_bytes()),
        pickle.dumps(model),
        model.to_onnx().SerializeToString(),
    ):
        assert b"secret" not in content
        assert b"Rome" in content or b"Oslo" in content


@pytest.mark.parametrize("words", ["", " wrote to us about an order today"])
@pytest.mark.parametrize("others", [["size"], ["size", "city"]])
def test_a_booster_holds_no_ignored_column(others, words, recwarn):
    X, y = make_table()
    X["mail"] += words
    X = X.astype({"mail": "category", "city": "category"})[["mail", *others]]
    model = SKBoostRegressor(n_estimators=4).fit(X, y)
    booster = model.to_xgboost()
    assert b"secret" not in booster.save_raw()
    if "city" in others:
        assert "'mail'" in str(recwarn.pop().message)
        X = X.assign(mail=np.nan)
    assert_allclose(
        booster.predict(xgboost.DMatrix(X, enable_categorical=True)), model.predict(X), atol=1e-5
    )


@pytest.mark.parametrize(
    ("categories", "left", "kept"),
    [
        (("Lima", "Oslo", "Rome"), ["Oslo"], ("Oslo",)),
        (("Lima", "Oslo", "oslo "), ["Oslo"], ("Oslo", "oslo ")),
        (("1.1", "1.10", "2"), ["1.1"], ("1.1", "1.10")),
        (("2", "5", "Oslo"), ["Oslo"], ("Oslo",)),
        ((2, 5, "5", "Oslo"), [5], (5, "5")),
    ],
)
def test_any_spelling_predicts_the_same_without_the_unneeded_categories(
    categories, left, kept, tmp_path
):
    model = make_stump(categories, left)
    cells = [*categories, "OSLO", " Oslo", "lima", "new", 1.1, 2, 5, "5.0", None]
    batches = [cells, [2, 5], *([cell] for cell in cells)]
    for copy in store(model, tmp_path):
        assert copy.model_.schema.categories[0] == kept
        for batch in batches[0 if "2" in categories else 2 :]:
            X = pd.DataFrame({"cell": batch}, dtype=object)
            assert_array_equal(copy.predict(X), model.predict(X))


def test_forests_that_need_other_categories_are_not_equal():
    categories = ("Lima", "Oslo", "Rome")
    oslo, rome = (make_stump(categories, [city]).model_ for city in ("Oslo", "Rome"))
    assert oslo.trim() == oslo != rome.trim()


@pytest.mark.parametrize(
    "params", [{}, {"target_statistics": False, "subsample": 0.7}, {"max_depth": 1}], ids=str
)
def test_a_warm_start_from_a_stored_model_equals_one_fit(params, tmp_path):
    X, y = make_table()
    X["level"] = pd.cut(X["size"] * 0.1 + np.arange(len(X)) % 2, 3, labels=[*"cab"])
    whole = SKBoostRegressor(n_estimators=12, **params).fit(X, y)
    for copy in store(SKBoostRegressor(n_estimators=1, **params).fit(X, y), tmp_path):
        copy.set_params(n_estimators=12, warm_start=True).fit(X, y)
        assert copy.model_.schema == whole.model_.schema
        assert copy.model_ == whole.model_


def test_a_default_fit_resumes_from_its_checkpoint(tmp_path):
    X, y = make_table(300)
    stop = [Checkpoint(tmp_path / "model.json", 2), lambda progress: progress.iteration == 1]
    SKBoostRegressor(callbacks=stop).fit(X, y)
    resumed = load_model(tmp_path / "model.json").set_params(callbacks=None, warm_start=True)
    assert_array_equal(resumed.fit(X, y).predict(X), SKBoostRegressor().fit(X, y).predict(X))


def test_a_forest_pickled_by_itself_holds_no_ignored_column_and_keeps_its_codes():
    X, y = make_table()
    forest = SKBoostRegressor(n_estimators=4).fit(X, y).model_
    content = pickle.dumps(forest)
    assert b"secret" not in content
    rows = encode_table(X, forest.schema).X
    assert pickle.loads(content) == forest
    assert_array_equal(pickle.loads(content).predict_margins(rows), forest.predict_margins(rows))
