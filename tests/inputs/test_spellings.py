"""Columns of text that settle their own spelling, as a spreadsheet exports them."""

import functools
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
from numpy.testing import assert_array_equal

from skboost import SKBoostRegressor, load_model
from skboost.datasets.disk import scanner
from skboost.inputs import Schema, TableSummary, encode_table, learn_table, summarize_table

YEAR = pd.date_range("2024-01-01", periods=366)
MONTHS = pd.date_range("2024-01-01", periods=12, freq="MS")
AMOUNTS = np.arange(-40, 200) * 1725 / 100


def frame(cells):
    return pd.DataFrame({"x": cells})


def assert_reads_as(cells, clean):
    expected, table = learn_table(frame(clean))
    schema, from_text = learn_table(frame(cells))
    assert schema == expected
    assert_array_equal(from_text.X, table.X)
    stored = pickle.loads(pickle.dumps(schema))
    assert_array_equal([encode_table({"x": cell}, stored).X[0] for cell in cells], table.X)


@pytest.mark.parametrize(
    "spelling",
    [
        *("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d. %m. %Y", "%m-%d-%Y"),
        *("%m/%d/%y", "%d/%m/%y", "%d.%m.%y", "%y-%m-%d", "%d-%b-%y"),
    ],
)
def test_a_year_of_dates_settles_the_order_of_their_fields(spelling):
    assert_reads_as(YEAR.strftime(spelling), YEAR)


def test_dates_without_leading_zeros():
    assert_reads_as([f"{day.month}/{day.day}/{day.year}" for day in YEAR], YEAR)


@pytest.mark.parametrize("spelling", ["%d.%m.%Y %H:%M", "%m/%d/%y %I:%M:%S %p", "%d/%m/%Y, %H:%M"])
def test_times_may_follow_the_dates(spelling):
    times = pd.date_range("2024-01-01", periods=300, freq="611min")
    assert_reads_as(times.strftime(spelling), times)


def test_years_of_two_digits_cross_the_millennium():
    days = pd.date_range("1995-01-01", "2005-01-01", freq="23D")
    assert_reads_as(days.strftime("%d/%m/%y"), days)


def test_gaps_and_iso_dates_may_lie_among_them():
    clean = pd.to_datetime(["2024-01-13", "2024-02-01", "2024-03-04", None, None])
    assert_reads_as(["13/01/2024", "01/02/2024", "2024-03-04", "n/a", None], clean)


@pytest.mark.parametrize(
    "cells",
    [
        MONTHS.strftime("%d/%m/%Y"),
        [*YEAR[:100].strftime("%d/%m/%Y"), *YEAR[100:].strftime("%m/%d/%Y")],
        pd.date_range("1935-01-01", "2000-01-01", freq="99D").strftime("%m/%d/%y"),
        ["13/01/24", "14/01/24"],
        [*YEAR.strftime("%d/%m/%Y"), "31/02/2024"],
    ],
)
def test_dates_that_stay_ambiguous_are_refused(cells):
    with pytest.raises(ValueError, match=r"'x' holds dates .*to_datetime"):
        learn_table(frame(cells))


def continental(amount, separator="."):
    return f"{amount:_.2f}".replace(".", ",").replace("_", separator)


@pytest.mark.parametrize(
    "spell",
    [
        "{:,.2f}".format,
        "${:.2f}".format,
        "{:.2f}%".format,
        "{:,.2f} kg".format,
        "USD {:,.2f}".format,
        continental,
        lambda x: continental(x, ""),
        lambda x: continental(x, " "),
        lambda x: continental(x, "\u202f") + "\u00a0€",
        lambda x: "R$ " + continental(x),
        lambda x: f"CHF {x:,.2f}".replace(",", "'"),
        lambda x: f"{x:,.2f}".replace("-", "\u2212"),
        lambda x: f"-${-x:,.2f}" if x < 0 else f"${x:,.2f}",
        lambda x: f"(${-x:,.2f})" if x < 0 else f"${x:,.2f}",
        lambda x: f" $ ({-x:,.2f}) " if x < 0 else f" $ {x:,.2f} ",
        lambda x: continental(-x) + "-" if x < 0 else continental(x),
    ],
)
def test_amounts_in_one_spelling_and_unit_are_their_numbers(spell):
    assert_reads_as([*map(spell, AMOUNTS), "n/a", None], [*AMOUNTS, np.nan, np.nan])


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["$9.99", "$19.99"], [9.99, 19.99]),
        (["$52,000", "$900"], [52_000, 900]),
        (["1,234", "1,234,567"], [1234, 1_234_567]),
        (["1.234", "1.234,50"], [1234, 1234.5]),
        ([" $ -   ", "$5.00"], [0, 5]),
        (["12,- €", "12,50 €", "- €"], [12, 12.5, 0]),
        (["₹12,34,567", "₹5"], [1_234_567, 5]),
    ],
)
def test_few_amounts_can_settle_their_spelling(cells, numbers):
    assert_reads_as(cells, numbers)


@pytest.mark.parametrize(
    "cells",
    [
        [f"{number:,}" for number in range(1001, 9000, 37)],
        [f"{'$€'[row % 2]}{row}.50" for row in range(50)],
        [f"{row}%" if row % 2 else f"0.{row}" for row in range(50)],
    ],
)
def test_amounts_that_stay_ambiguous_are_refused(cells):
    with pytest.raises(ValueError, match="'x' looks numeric"):
        learn_table(frame(cells))


@pytest.mark.parametrize("cells", [["1,2", "1,3", "2"], ["5 A", "6 A"], ["40-47-84", "20-45-45"]])
def test_answers_and_codes_stay_categories(cells):
    assert learn_table(frame(cells))[0].kinds == ("category",)


@pytest.mark.parametrize(
    "parts",
    [
        [["01/02/2024"], ["13/02/2024 10:00"], [None], ["2024-01-01"]],
        [["1,234"], ["n/a"], ["1,016.68"], ["12"], [7]],
    ],
)
def test_parts_settle_together_what_one_alone_leaves_open(parts):
    def summarize(**options):
        summaries = (summarize_table(frame(part), **options) for part in parts)
        return functools.reduce(TableSummary.merge, summaries)

    schema = summarize(needs_values=summarize().incomplete).to_schema()
    expected, table = learn_table(frame([cell for (cell,) in parts]))
    assert schema.spellings
    assert schema.to_dict() == expected.to_dict()
    assert_array_equal([encode_table(frame(part), schema).X[0] for part in parts], table.X)


def test_a_part_keeps_few_of_its_amounts_unless_another_has_strays():
    amounts = summarize_table(frame([f"{number / 4:,.2f}" for number in range(20_000)]))
    assert len(amounts.columns[0].values) < 50
    assert not amounts.incomplete
    assert amounts.to_schema().spellings == {0: (".", "")}
    assert amounts.merge(summarize_table(frame(["free"]))).incomplete == {0}


def test_parts_that_settle_different_orders_are_refused():
    first, second = (summarize_table(frame([cell])) for cell in ("13/01/2024", "01/13/2024"))
    with pytest.raises(ValueError, match=r"no one order.*'01/13/2024', '13/01/2024'"):
        first.merge(second).to_schema()


@pytest.fixture(scope="module")
def tables():
    amounts = np.random.default_rng(0).integers(0, 300_000, len(YEAR)) / 100
    clean = pd.DataFrame({"day": YEAR, "amount": amounts})
    text = pd.DataFrame({"day": YEAR.strftime("%d.%m.%Y"), "amount": map(continental, amounts)})
    return clean, text, amounts + 10 * np.arange(len(YEAR))


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: X,
        pl.from_pandas,
        pa.table,
        lambda X: pl.from_pandas(X).lazy(),
        lambda X: ds.dataset(pa.table(X)),
    ],
)
def test_an_export_gives_the_clean_model_which_remembers_its_spelling(
    tables, convert, tmp_path, monkeypatch
):
    monkeypatch.setattr(scanner, "BATCH_CELLS", 20)
    clean, text, y = tables
    expected = SKBoostRegressor(n_estimators=5).fit(clean, y)
    SKBoostRegressor(n_estimators=5).fit(convert(text), y).save_model(tmp_path / "model.json")
    model = load_model(tmp_path / "model.json")
    assert model.model_ == expected.model_
    for X in (convert(text), clean):
        assert_array_equal(model.predict(X), expected.predict(clean))
    assert_array_equal(model.predict(convert(text[31:32])), expected.predict(clean[31:32]))


def test_a_warm_start_learns_a_spelling_that_the_first_rows_lacked(tables):
    clean, text, y = tables
    first = SKBoostRegressor(n_estimators=2).fit(clean, y)
    expected = SKBoostRegressor(n_estimators=2).fit(clean, y, xgb_model=first)
    model = SKBoostRegressor(n_estimators=2).fit(text, y, xgb_model=first)
    assert_array_equal(model.predict(text[31:32]), expected.predict(clean[31:32]))


@pytest.mark.parametrize(
    "spellings",
    [
        [{"position": 0, "order": "dmy"}],
        [{"position": 1, "order": "ydm"}],
        [{"position": 2, "order": "dmy"}],
        [{"position": 0, "decimal": ";", "unit": ""}],
        [{"position": 0, "decimal": ",", "unit": 1}],
    ],
)
def test_a_malformed_spelling_is_refused(spellings):
    data = Schema.from_columns(2, kinds={1: "datetime"}).to_dict()
    with pytest.raises(ValueError, match=r"malformed.*spelling"):
        Schema.from_dict(data | {"spellings": spellings})
