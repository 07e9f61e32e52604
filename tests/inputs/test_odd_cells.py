"""One odd cell costs no batch, and a row's prediction does not depend on the rows beside it."""

import datetime
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from skboost import SKBoostClassifier, SKBoostRanker, SKBoostRegressor
from skboost.inputs import encode_table, learn_labels, learn_table

DAYS = pd.date_range("2024-01-01", periods=60)
CLEAN = pd.DataFrame(
    {
        "job": ["sales", "sales ", "chef"] * 20,
        "count": np.arange(60.0),
        "day": DAYS,
        "typed": DAYS.strftime("%d/%m/%Y"),
        "price": [f"${number}.50" for number in range(60)],
    }
)


@pytest.fixture(scope="module")
def schema():
    return learn_table(CLEAN)[0]


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("job", "sales  "),
        ("job", 5),
        ("count", "n/a"),
        ("count", "#DIV/0!"),
        ("day", "soon"),
        ("day", "2023-02-29"),
        ("typed", "01/13/2024"),
        ("typed", "soon"),
        ("price", "€5.50"),
        ("price", "$5,5"),
        ("price", "free"),
    ],
)
@pytest.mark.parametrize("n_rows", [1, 2, 60])
@pytest.mark.parametrize("convert", [list, pd.DataFrame, lambda rows: pd.DataFrame(rows).values])
def test_an_odd_cell_is_missing_alone_and_in_a_batch(schema, name, cell, n_rows, convert):
    rows = CLEAN[:n_rows].to_dict("records")
    expected = encode_table([rows[0] | {name: None}, *rows[1:]], schema).X
    with warnings.catch_warnings(action="ignore"):
        encoded = encode_table(convert([rows[0] | {name: cell}, *rows[1:]]), schema).X
    assert_array_equal(encoded, expected)


@pytest.mark.parametrize(
    ("name", "cell"), [("count", "12,5"), ("day", "01/02/2024"), ("day", 1_700_000_000)]
)
def test_an_ambiguous_cell_is_named_and_costs_no_batch(schema, name, cell):
    rows = CLEAN.to_dict("records")
    with pytest.warns(UserWarning, match=f"'{name}'.*{cell}"):
        encoded = encode_table([rows[0] | {name: cell}, *rows[1:]], schema).X
    assert_array_equal(encoded, encode_table([rows[0] | {name: None}, *rows[1:]], schema).X)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("job", [0, 1, 2] * 20),
        ("job", 2),
        ("count", ["yes", "no"] * 30),
        ("count", "large"),
        ("day", CLEAN["typed"]),
        ("typed", DAYS.strftime("%m/%d/%Y")),
        ("price", CLEAN["price"].str.replace("$", "€")),
    ],
)
def test_a_whole_column_of_another_kind_or_spelling_is_refused(schema, name, cells):
    with pytest.raises(ValueError, match=f"'{name}' held"):
        encode_table(CLEAN.assign(**{name: cells}), schema)


def test_text_that_spells_a_number_or_a_date_is_read_beside_real_ones(schema):
    first, second = CLEAN[:2].to_dict("records")
    mixed = [first | {"count": "0", "typed": datetime.date(2024, 1, 1), "price": 0.5}, second]
    for n_copies in (1, 30):
        expected = encode_table([first, second] * n_copies, schema).X
        assert_array_equal(encode_table(mixed * n_copies, schema).X, expected)


@pytest.mark.parametrize("values", [[1, 5, 19], [1, np.nan, 19]])
def test_intervals_and_periods_in_an_object_array_are_read_as_in_their_frame(values):
    X = pd.DataFrame(
        {0: pd.cut(values, [0, 3, 10, 20]), 1: pd.period_range("2024-01", periods=3, freq="M")}
    )
    schema, table = learn_table(X)
    for rows in (X.to_numpy(), X[:1].to_numpy(), X.astype(object), X.to_numpy().tolist()):
        assert_array_equal(encode_table(rows, schema).X, table.X[: len(rows)])


@pytest.mark.parametrize(
    "X",
    [
        CLEAN[:0],
        pd.DataFrame(columns=CLEAN.columns),
        pl.from_pandas(CLEAN[:0]),
        pl.from_pandas(CLEAN).lazy().head(0),
        pa.table(CLEAN[:0]),
        ds.dataset(pa.table(CLEAN[:0])),
        [],
    ],
    ids=type,
)
def test_no_rows_give_an_empty_result_of_the_right_shape(X):
    classifier = SKBoostClassifier(n_estimators=2).fit(CLEAN, CLEAN["job"])
    regressor = SKBoostRegressor(n_estimators=2).fit(CLEAN, np.eye(60, 2))
    ranker = SKBoostRanker(n_estimators=2).fit(CLEAN, np.arange(60) % 3, qid=np.arange(60) // 6)
    methods = [classifier.predict, classifier.predict_proba, regressor.predict, ranker.predict]
    methods += [classifier.apply, classifier.shap_values, regressor.shap_interaction_values]
    methods.append(lambda X: next(classifier.staged_predict_proba(X)))
    for method in methods:
        assert_array_equal(method(X), method(CLEAN)[:0], strict=True)


def test_no_rows_have_no_offsets():
    model = SKBoostRegressor(n_estimators=2, base_margin_column="count").fit(CLEAN, CLEAN["count"])
    for X in (CLEAN[:0], pl.from_pandas(CLEAN[:0]).lazy(), []):
        assert model.predict(X).shape == (0,)


def test_a_placeholder_among_durations_is_missing():
    minute = datetime.timedelta(minutes=1)
    schema, table = learn_table([[minute], ["n/a"]])
    assert_array_equal(table.X[:, 0], [60, np.nan])
    assert np.isnan(encode_table([["n/a"]], schema).X).all()


@pytest.mark.parametrize("make", [np.array, sparse.csr_array])
def test_a_matrix_of_no_rows_is_predicted_but_not_fitted(make):
    model = SKBoostRegressor(n_estimators=2).fit(np.eye(3), [1, 2, 3])
    assert model.predict(make(np.ones((0, 3)))).shape == (0,)
    with pytest.raises(ValueError, match="X has 2 features"):
        model.predict(make(np.ones((0, 2))))
    with pytest.raises(ValueError, match=r"0 sample\(s\)"):
        model.fit(make(np.ones((0, 3))), [])


@pytest.mark.parametrize("y", [["b", "a", None, "c"], [1, 0, np.nan, 2]])
def test_a_class_whose_rows_have_no_weight_is_still_a_class(y):
    classes, codes = learn_labels(pd.Series(y), 4, keep=np.array([True, False, False, True]))
    assert (classes.tolist(), codes.tolist()) == ([y[1], y[0], y[3]], [1, 2])


@pytest.mark.parametrize("cell", [b"x", {"key": 1}, ["a"], [1.5], datetime.timedelta(1)], ids=repr)
@pytest.mark.parametrize("name", CLEAN)
def test_a_cell_of_an_impossible_type_is_missing(name, cell):
    schema, (first, *others) = learn_table(CLEAN)[0], CLEAN.to_dict("records")
    expected = encode_table([first | {name: None}, *others], schema).X
    records = [first | {name: cell}, *others]
    for X in (records, pd.DataFrame(records)):
        with pytest.warns(UserWarning, match=f"'{name}'.*count as missing"):
            assert_array_equal(encode_table(X, schema).X, expected)
    with pytest.raises((TypeError, ValueError), match=name):
        encode_table([record | {name: cell} for record in others], schema)
