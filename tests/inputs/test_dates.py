"""Dates that arrive as text."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from skboost.inputs import encode_table, learn_table

DAYS = pd.date_range("2024-01-01", periods=40, freq="9D")


def frame(cells):
    return pd.DataFrame({"day": cells})


@pytest.mark.parametrize(
    ("text", "instant"),
    [
        ("2024-03-31", "2024-03-31"),
        (" 2024-03-31 09:05 ", "2024-03-31T09:05"),
        ("1969-12-31T23:59:59.1Z", "1969-12-31T23:59:59.1"),
        ("2024-03-31T09:05:01.123456789", "2024-03-31T09:05:01.123456789"),
        ("2024-03-31 09:05:01.25+02:00", "2024-03-31T07:05:01.25"),
        ("2024-03-31T23:00:00-0530", "2024-04-01T04:30"),
        ("2024-03-31 09:05:01 UTC", "2024-03-31T09:05:01"),
        ("9999-12-31", "9999-12-31"),
        ("2024/3/1 12:30 AM", "2024-03-01T00:30"),
        ("2024-03", "2024-03-01"),
        ("2024Q2", "2024-04-01"),
        ("2024-W02", "2024-01-08"),
        ("5 March 2024", "2024-03-05"),
        ("Sept 5, 2024 1:00 pm", "2024-09-05T13:00"),
        ("Tuesday, March 5th, 2024", "2024-03-05"),
        ("Tue, 05 Mar 2024  10:00:00 GMT", "2024-03-05T10:00"),
        ("05/Mar/2024 1:00\u202fPM", "2024-03-05T13:00"),
        ("Dec-2024", "2024-12-01"),
    ],
)
def test_text_gives_the_bits_of_the_datetime(text, instant):
    expected, table = learn_table(np.array([[instant]], "datetime64"))
    schema, from_text = learn_table([[text]])
    assert schema == expected
    assert from_text.X.item() == encode_table([[text]], expected).X.item() == table.X.item()


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: X,
        lambda X: X.astype(object),
        pl.from_pandas,
        pa.table,
        lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
    ],
)
def test_gaps_and_placeholders_are_missing_in_any_frame(convert):
    text = convert(frame([*DAYS.astype(str), None, "", "NaT", "n/a"]))
    expected, table = learn_table(frame([*DAYS, *[pd.NaT] * 4]))
    schema, from_text = learn_table(text)
    assert schema == expected
    assert_array_equal(from_text.X, table.X)
    assert_array_equal(encode_table(text[-3:], schema).X, table.X[-3:])


def test_a_column_of_dates_takes_text_in_a_category_dtype_or_beside_dates():
    schema, table = learn_table(frame(DAYS[:2]))
    mixed = [datetime.date(2024, 1, 1), "2024-01-10"]
    for cells in (pd.Categorical(DAYS[:2].astype(str)), mixed):
        assert_array_equal(encode_table(frame(cells), schema).X, table.X)


@pytest.mark.parametrize(
    "spelling", ["%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y %H:%M", "%d.%m.%y", "%m-%d-%Y"]
)
def test_ambiguous_dates_are_refused_unless_listed(spelling):
    X = frame(pd.date_range("2024-01-01", periods=12, freq="MS").strftime(spelling))
    with pytest.raises(ValueError, match=r"'day' holds dates in an ambiguous.*'01.*to_datetime"):
        learn_table(X)
    assert learn_table(X, categorical_features=["day"])[0].n_categories[0] == len(X)
    with pytest.raises(ValueError, match=r"'day' held dates in fit, but now holds \['01"):
        encode_table(X, learn_table(frame(DAYS))[0])


@pytest.mark.parametrize("stray", ["soon", "2023-02-29"])
def test_a_cell_that_is_no_date_among_dates_is_refused(stray):
    with pytest.raises(ValueError, match=rf"'day' holds dates but also \['{stray}'\]"):
        learn_table(frame([*DAYS.astype(str), stray]))


@pytest.mark.parametrize(
    "cells", [["May", "June"], ["1234-05", "1234-06"], ["20240101", "20240102"], ["n/a", "none"]]
)
def test_other_text_stays_categories(cells):
    assert learn_table(frame(cells))[0].kinds == ("category",)
