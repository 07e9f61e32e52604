import dataclasses
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skboost import SKBoostClassifier, SKBoostRegressor, load_model

OFFSET = np.random.default_rng(2).normal(scale=3, size=600)
METHODS = ["predict", "predict_proba", "decision_function"]
METHODS += [*(f"staged_{name}" for name in METHODS), "shap_values", "score"]
METHODS += ["shap_interaction_values"]


@pytest.fixture
def features(X):
    return pd.DataFrame(X, columns=list("abcd"))


@pytest.fixture
def frame(features):
    return features.assign(offset=OFFSET)[["a", "offset", "b", "c", "d"]]


def call(model, method, X, y, **options):
    result = getattr(model, method)(X, *([y] if method == "score" else []), **options)
    return list(result) if method.startswith("staged") else result


@pytest.mark.parametrize("method", METHODS)
def test_rows_without_their_offsets_are_refused(X, y, method):
    model = SKBoostClassifier(n_estimators=2).fit(X, y > 0, base_margin=OFFSET)
    with pytest.raises(ValueError, match=r"base_margin=0.*base_margin_column"):
        call(model, method, X, y > 0)
    assert_array_equal(
        call(model, method, X, y > 0, base_margin=0),
        call(model, method, X, y > 0, base_margin=0 * OFFSET),
    )


def test_validation_sets_and_warm_starts_without_offsets_are_refused(X, y):
    model = SKBoostRegressor(n_estimators=1).fit(X, y, base_margin=OFFSET)
    with pytest.raises(ValueError, match="base_margin_val=0"):
        model.fit(X, y, base_margin=OFFSET, X_val=X, y_val=y)
    with pytest.raises(ValueError, match=r"base_margin_eval_set\[0\]=0"):
        model.fit(X, y, base_margin=OFFSET, eval_set=[(X, y)])
    with pytest.raises(ValueError, match="base_margin=0"):
        model.set_params(n_estimators=2, warm_start=True).fit(X, y)


def test_zero_means_no_offset_to_a_model_that_has_none(X, y):
    expected = SKBoostRegressor(n_estimators=2).fit(X, y + 9).predict(X)
    model = SKBoostRegressor(n_estimators=2).fit(X, y + 9, base_margin=0)
    assert_array_equal(model.predict(X), expected)
    assert_array_equal(model.predict(X, base_margin=0), expected)


@pytest.mark.parametrize("adds_intercept", [False, True])
def test_an_offset_adds_to_the_intercept_only_if_it_did_in_the_fit(X, y, adds_intercept):
    model = SKBoostRegressor(n_estimators=2).fit(X, y + 9)
    plain, state = model.predict(X), model._state
    model._state = dataclasses.replace(state, used_base_margin=True, adds_intercept=adds_intercept)
    expected = plain + OFFSET - (0 if adds_intercept else state.forest.intercept)
    assert_allclose(model.predict(X, base_margin=OFFSET), expected, atol=1e-12)
    assert_allclose(model.shap_values(X, base_margin=OFFSET).sum(axis=1), expected, atol=1e-10)


@pytest.mark.parametrize("method", METHODS)
def test_a_column_of_offsets_equals_the_argument(features, frame, y, method):
    model = SKBoostClassifier(n_estimators=2, base_margin_column="offset").fit(frame, y > 0)
    expected = SKBoostClassifier(n_estimators=2).fit(features, y > 0, base_margin=OFFSET)
    assert_array_equal(
        call(model, method, frame, y > 0),
        call(expected, method, features, y > 0, base_margin=OFFSET),
    )
    with pytest.raises(ValueError, match="base_margin_column='offset', but X has no such"):
        call(model, method, features, y > 0)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.table])
def test_validation_sets_of_any_library_have_the_column_too(features, frame, y, convert):
    model = SKBoostRegressor(n_estimators=2, base_margin_column="offset")
    model.fit(convert(frame), y, eval_set=[(convert(frame[:99]), y[:99])])
    validation = {"X_val": features[:99], "y_val": y[:99], "base_margin_val": OFFSET[:99]}
    expected = SKBoostRegressor(n_estimators=2).fit(features, y, base_margin=OFFSET, **validation)
    assert model.evals_result_ == expected.evals_result_
    assert model.feature_names_in_.tolist() == list("abcd")
    assert_array_equal(model.apply(convert(frame)), model.apply(features))


def test_the_column_travels_through_a_pipeline_a_search_and_a_scorer(frame, y):
    columns = make_column_transformer(
        (StandardScaler(), ["a", "b"]), remainder="passthrough", verbose_feature_names_out=False
    )
    booster = SKBoostRegressor(n_estimators=10, base_margin_column="offset")
    pipeline = make_pipeline(columns, booster).set_output(transform="pandas")
    search = GridSearchCV(pipeline, {"skboostregressor__max_depth": [2]}, scoring="r2", cv=2)
    assert search.fit(frame, y + OFFSET).best_score_ > 0.95


def test_files_pickles_and_callbacks_keep_the_column(frame, y, tmp_path):
    copies = []
    model = SKBoostRegressor(n_estimators=1, base_margin_column="offset")
    clone(model).set_params(callbacks=[lambda p: copies.append(p.estimator())]).fit(frame, y)
    model.fit(frame, y).save_model(tmp_path / "model.json")
    for copy in (*copies, load_model(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.predict(frame), model.predict(frame))


def test_records_carry_the_column_as_a_key(frame, y):
    model = SKBoostRegressor(n_estimators=1, base_margin_column="offset").fit(frame, y)
    records = frame[:3].to_dict("records")
    assert_array_equal(model.predict(records[0]), model.predict(frame[:1]))
    assert model.score(records, y[:3]) == model.score(frame[:3], y[:3])
    for index in (2, 0):
        del records[index]["offset"]
        with pytest.raises(ValueError, match="'offset'"):
            model.predict(records)


def test_a_number_overrides_the_column_but_an_array_is_ambiguous(features, frame, y):
    model = SKBoostRegressor(n_estimators=1, base_margin_column="offset").fit(frame, y)
    assert_array_equal(model.predict(frame, base_margin=0), model.predict(features, base_margin=0))
    with pytest.raises(ValueError, match="Leave out one"):
        model.predict(frame, base_margin=OFFSET)
    with pytest.raises(ValueError, match="Leave out one"):
        model.fit(frame, y, base_margin=OFFSET)


def test_a_faulty_column_is_refused_by_name(X, frame, y):
    model = SKBoostRegressor(n_estimators=1, base_margin_column="offset")
    with pytest.raises(ValueError, match=r"no such column.*set_output"):
        model.fit(X, y, base_margin=OFFSET)
    with pytest.raises(ValueError, match=r"X\['offset'\] contains infinity"):
        model.fit(frame.assign(offset=-np.inf), y)


@pytest.mark.parametrize(
    "params",
    [
        {"categorical_features": [2]},
        {"monotone_constraints": {1: 1}},
        {"interaction_constraints": [[0, 2]]},
    ],
)
def test_positions_after_the_column_are_refused_as_ambiguous(frame, y, params):
    with pytest.raises(ValueError, match=f"{next(iter(params))} .* ambiguous"):
        SKBoostRegressor(base_margin_column="offset", **params).fit(frame, y)
