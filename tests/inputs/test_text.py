"""Frames as `read_csv` returns them."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pytest
from numpy.testing import assert_array_equal

from skboost.inputs import encode_table, learn_table

READERS = {
    "pandas": lambda text: pd.read_csv(io.StringIO(text), keep_default_na=False, na_values=[""]),
    "arrow-backed": lambda text: pd.read_csv(
        io.StringIO(text), keep_default_na=False, na_values=[""], dtype_backend="pyarrow"
    ),
    "polars": lambda text: pl.read_csv(text.encode(), infer_schema_length=None),
    "pyarrow": lambda text: pyarrow.csv.read_csv(
        io.BytesIO(text.encode()), convert_options=pyarrow.csv.ConvertOptions(null_values=[""])
    ),
}


@pytest.fixture(params=READERS)
def read(request):
    def read(cells):
        lines = (f'{row},"{cell}"' if cell != "" else f"{row}," for row, cell in enumerate(cells))
        return READERS[request.param]("\n".join(["row,price", *lines]))

    return read


@pytest.mark.parametrize("stray", ["n/a", "1,234", "?", "12 kg", "#DIV/0!", "5%"])
def test_a_stray_cell_is_named_and_the_rest_are_numbers(read, stray):
    with pytest.warns(UserWarning, match="'price'") as caught:
        schema, table = learn_table(read([*range(3000), stray]))
    assert len(caught) == 1
    assert repr(stray) in str(caught[0].message)
    assert caught[0].filename == __file__
    assert not schema.n_categories.any()
    assert_array_equal(table.X[:, 1], [*range(3000), np.nan])


def test_a_model_fitted_with_a_stray_cell_reads_clean_files(read):
    with pytest.warns(UserWarning, match="n/a"):
        schema, _ = learn_table(read([1.5, 2, 3, "n/a"]))
    assert_array_equal(encode_table(read([7.5, ""]), schema).X[:, 1], [7.5, np.nan])
    with pytest.warns(UserWarning, match="'price'.*'oops'"):
        assert_array_equal(encode_table(read([7.5, "oops"]), schema).X[:, 1], [7.5, np.nan])


def test_a_stray_cell_in_a_column_that_was_numeric_is_missing(read):
    schema, _ = learn_table(read([1, 2]))
    assert_array_equal(encode_table(read([1, "n/a"]), schema).X[:, 1], [1, np.nan])


@pytest.mark.parametrize(
    "patterns", [["{:,}"], ["${}", "€{}"], ["{},5", "{}.5"], ["{} kg", "{} g"]]
)
def test_ambiguous_or_mixed_formats_are_refused_unless_listed(read, patterns):
    X = read([patterns[number % len(patterns)].format(number) for number in range(0, 1500, 7)])
    with pytest.raises(ValueError, match=r"'price'.*cells such as \['.*categorical_features"):
        learn_table(X)
    assert learn_table(X, categorical_features=["price"])[0].n_categories[1] == 215


def test_thousands_separators_in_the_few_largest_numbers_are_refused(read):
    with pytest.raises(ValueError, match="'1,000'"):
        learn_table(read([f"{number:,}" for number in range(1010)]))


def test_numbers_in_another_format_are_refused_in_prediction(read):
    with pytest.warns(UserWarning, match="n/a"):
        schema, _ = learn_table(read([1.5, 2, 3, "n/a"]))
    with pytest.raises(ValueError, match=r"'price'.*'2,5'"):
        encode_table(read(["2,5"]), schema)


def test_many_different_strays_are_refused(read):
    cells = [number / 4 for number in range(500)] + [f"<{number}" for number in range(60)]
    with pytest.raises(ValueError, match=r"'price'.*'<0'"):
        learn_table(read(cells))


def test_a_long_file_that_pandas_types_chunk_by_chunk():
    X = pd.DataFrame({"price": pd.Series([*range(20), *map(str, range(20, 40)), "n/a"])})
    with pytest.warns(UserWarning, match="'price'.*'n/a'"):
        assert_array_equal(learn_table(X)[1].X[:, 0], [*range(40), np.nan])


@pytest.mark.parametrize(
    "cells",
    [
        ["1", "2", "3+"],
        ["A1", "B2", "7"],
        [f"{code:05}" for code in range(0, 99_999, 999)],
        [str(code) for code in range(100)],
        ["01067", "n/a", *map(str, range(10_000, 10_100))],
        [f"10.0.{number}.1" for number in range(100)],
        [f"1.{number}.12" for number in range(100)],
        [f"{row}{seat}" for row in range(30) for seat in "ABC"],
        [*map(str, range(100)), *(f"PC {number}" for number in range(40)), "LINE"],
        [*(f"{number}.1" for number in range(100)), *(f"V{number}" for number in range(20))],
    ],
)
def test_labels_and_identifiers_are_categories(cells):
    assert learn_table(pd.DataFrame({"code": cells}))[0].n_categories[0] == len(cells)


def test_listing_a_column_keeps_it_categorical_without_a_warning(read):
    schema, _ = learn_table(read([*range(50), "n/a"]), categorical_features=["price"])
    assert schema.n_categories[1] == 51


def test_categories_match_in_a_file_that_lacks_the_words(read):
    schema, _ = learn_table(read([1, 2, "3+"]))
    assert_array_equal(encode_table(read([2, 1, ""]), schema).X[:, 1], [1, 0, np.nan])


def test_an_empty_column_takes_anything_later(read):
    schema, table = learn_table(read(["", ""]))
    assert np.isnan(table.X[:, 1]).all()
    for cells in (["", ""], [1, 2], ["a", "b"], ["2024-01-01", "2024-01-02"]):
        assert_array_equal(encode_table(read(cells), schema).X[:, 0], [0, 1])


@pytest.mark.parametrize("cells", [["a", "b"], [1.5, 2], ["2024-01-01", "2024-01-02"]])
def test_any_column_may_be_empty_later(read, cells):
    schema, _ = learn_table(read(cells))
    assert np.isnan(encode_table(read(["", ""]), schema).X[:, 1]).all()


@pytest.mark.parametrize(
    "X",
    [
        pd.DataFrame([[1, 2, 3]], columns=["a", "b", "a"]),
        pa.table([[1], [2], [3]], names=["a", "b", "a"]),
    ],
)
def test_duplicate_names_are_refused(X):
    with pytest.raises(ValueError, match=r"duplicate column names: \['a'\]"):
        learn_table(X)


def test_the_missing_marker_counts_among_numbers_that_arrive_as_text():
    frame = pd.DataFrame({"x": [*map(str, range(20)), "-999", "n/a"]})
    with pytest.warns(UserWarning, match="n/a"):
        _, table = learn_table(frame, missing=-999)
    assert np.flatnonzero(np.isnan(table.X)).tolist() == [20, 21]
