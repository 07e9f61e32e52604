"""Rows as dicts, as a web service gets them."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from skboost import SKBoostClassifier
from skboost.inputs import encode_table, learn_table

N_ROWS = 200


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "amount": rng.integers(-4, 20, N_ROWS) / 4,
            "city": rng.choice(["Lyon", "Köln", "01067"], N_ROWS),
            "store": rng.choice([-1, 7, 205], N_ROWS),
            "size": pd.Categorical(rng.choice([*"SML"], N_ROWS), [*"SML"], ordered=True),
            "placed": pd.date_range("2024-03-25", periods=N_ROWS, freq="61min", tz="Europe/Paris"),
            "notes": None,
        }
    )
    return X.mask(rng.random(X.shape) < 0.1).assign(is_new=rng.random(N_ROWS) < 0.5)


@pytest.fixture(scope="module")
def records(frame):
    return json.loads(frame.to_json(orient="records", date_format="iso"))


@pytest.fixture(scope="module")
def model(frame):
    y = (frame["amount"] > 2) ^ (frame["city"] == "Lyon")
    return SKBoostClassifier(n_estimators=3).fit(frame, y)


@pytest.mark.parametrize("missing", [np.nan, -1, 0.25])
def test_records_are_the_rows_of_their_frame_alone_and_in_a_list(frame, records, missing):
    schema, table = learn_table(frame, missing=missing, categorical_features=["store"])
    with_datetimes = [
        record | {"placed": None if time is pd.NaT else time.to_pydatetime()}
        for record, time in zip(records, frame["placed"], strict=True)
    ]
    for rows in (records, with_datetimes, frame.to_dict("records")):
        assert_array_equal(encode_table(rows, schema).X, table.X)
        assert_array_equal([encode_table(row, schema).X[0] for row in rows[:50]], table.X[:50])


@pytest.mark.parametrize(
    "method", ["predict", "predict_proba", "decision_function", "apply", "shap_values"]
)
def test_every_method_takes_keys_in_any_order_and_ignores_others(model, frame, records, method):
    predict = getattr(model, method)
    shuffled = [{"id": [1], **dict(reversed(record.items()))} for record in records]
    assert_array_equal(predict(shuffled), predict(frame))
    assert_array_equal(predict(shuffled[3]), predict(frame[3:4]))


def test_stages_and_scores_take_records(model, frame, records):
    assert_array_equal([*model.staged_predict_proba(records)], [*model.staged_predict_proba(frame)])
    assert model.score(records, model.predict(frame)) == 1


@pytest.mark.parametrize("n_rows", [1, 50])
@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"amount": "12,50"}, ValueError, "'amount' held numbers"),
        ({"amount": [1.5, 2]}, TypeError, "'amount' cannot be read"),
        ({"amount": [1, 2]}, ValueError, "'amount' held numbers in fit, but now holds lists"),
        ({"amount": 10**400}, ValueError, "too large"),
        ({"placed": "01/02/2024"}, ValueError, "'placed' held dates"),
        ({"placed": 1_700_000_000}, ValueError, "'placed' held dates"),
    ],
)
def test_a_value_of_another_kind_is_refused(model, records, n_rows, change, error, message):
    with pytest.raises(error, match=message):
        model.predict([records[0] | change] * n_rows)


def test_an_absent_key_is_refused_by_name(model, records):
    partial = {key: value for key, value in records[1].items() if key not in ("city", "size")}
    with pytest.raises(ValueError, match=r"Record 1 of X lacks the keys \['city', 'size'\]"):
        model.predict([records[0], partial])
    with pytest.raises(TypeError, match="item 1 is None"):
        model.predict([records[0], None])


def test_records_need_a_model_with_names(records):
    with pytest.raises(ValueError, match="without column names"):
        encode_table(records, learn_table(np.ones((1, 7)))[0])
    with pytest.raises(ValueError, match="only prediction takes dicts"):
        learn_table(records)


def test_a_matrix_that_is_a_dict_is_no_record():
    X = sparse.dok_array(np.eye(2))
    assert_array_equal(encode_table(X, learn_table(X)[0]).X.toarray(), np.eye(2))
