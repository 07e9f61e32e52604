import datetime
import decimal
import subprocess
import sys

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from skboost.inputs import encode_table, learn_labels, learn_table

NUMBERS = [3, None, 1, 2]
FLAGS = [True, None, False, True]
WORDS = ["b", None, "a", "é"]
DECIMALS = [None if number is None else decimal.Decimal(number) for number in NUMBERS]
INSTANTS = ["1969-12-31T23:59:59", "NaT", "2024-03-31T00:59:59", "2024-03-31T01:00:00"]
SECONDS = [-1, np.nan, 1711846799, 1711846800]
NULL_IN_DICTIONARIES = pa.chunked_array(
    [pa.array(part).dictionary_encode(null_encoding="encode") for part in (WORDS[:2], WORDS[2:])]
)


def frame(column):
    if isinstance(column, pl.Series):
        return pl.DataFrame({"x": column})
    if isinstance(column, pa.Array | pa.ChunkedArray):
        return pa.table({"x": column})
    return pd.DataFrame({"x": column})


def describe(column):
    dtype = getattr(column, "dtype", None) or column.type
    return f"{type(column).__module__.split('.')[0]}-{dtype}"[:60]


def assert_reads_as(column, plain, expected):
    schema, table = learn_table(frame(column))
    assert schema == learn_table(frame(plain))[0]
    assert_array_equal(table.X[:, 0], expected)
    # Short columns and few rows take other paths than long ones.
    long = nw.concat([nw.from_native(frame(column))] * 200).to_native()
    assert_array_equal(encode_table(long, schema).X[:, 0], expected * 200)
    for row, value in enumerate(expected):
        assert_array_equal(encode_table(frame(column)[row : row + 1], schema).X, [[value]])


@pytest.mark.parametrize(
    "column",
    [
        *(
            pd.Series(NUMBERS, dtype=dtype)
            for dtype in ["Int64", "UInt8", "Float64", "Float32", "float16", "Sparse[float]", "O"]
        ),
        *(pd.Series(NUMBERS, dtype=f"{dtype}[pyarrow]") for dtype in ["int64", "double"]),
        *(pl.Series(NUMBERS, dtype=t) for t in [pl.Int8, pl.UInt64, pl.Int128, pl.Float32]),
        *(make(DECIMALS) for make in [pd.Series, pl.Series, pa.array]),
        pa.chunked_array([NUMBERS[:1], NUMBERS[1:]]),
        pa.array(NUMBERS, pa.float32()),
    ],
    ids=describe,
)
def test_numbers_with_missing_values(column):
    assert_reads_as(column, np.array(NUMBERS, float), [3, np.nan, 1, 2])


@pytest.mark.parametrize(
    "column",
    [
        *(pd.Series(FLAGS, dtype=dtype) for dtype in ["boolean", "bool[pyarrow]", "O"]),
        pl.Series(FLAGS),
        pa.array(FLAGS),
    ],
    ids=describe,
)
def test_booleans_with_missing_values(column):
    assert_reads_as(column, np.array(FLAGS, float), [1, np.nan, 0, 1])


@pytest.mark.parametrize(
    "column",
    [
        *(pd.Series(WORDS, dtype=t) for t in ["str", "string[python]", "string[pyarrow]"]),
        pd.Series(WORDS, dtype=pd.CategoricalDtype(["é", "unused", "b", "a"])),
        pd.Series(WORDS, dtype=pd.ArrowDtype(pa.string())),
        pd.Series(WORDS, dtype=pd.ArrowDtype(pa.dictionary(pa.int8(), pa.string()))),
        *(pl.Series(WORDS, dtype=t) for t in [pl.String, pl.Categorical]),
        pl.Series(WORDS, dtype=pl.Enum([*"ézba", *map(str, range(1000))])),
        *(pa.array(WORDS, kind) for kind in [pa.string(), pa.large_string(), pa.string_view()]),
        pa.chunked_array([pa.array(part).dictionary_encode() for part in (WORDS[:2], WORDS[2:])]),
        pa.array(WORDS).dictionary_encode(null_encoding="encode"),
        NULL_IN_DICTIONARIES,
        pd.Series(pd.arrays.ArrowExtensionArray(NULL_IN_DICTIONARIES)),
        pa.array([*WORDS, *map(str, range(1000))]).dictionary_encode()[:4],
    ],
    ids=describe,
)
def test_strings_with_missing_values(column):
    assert_reads_as(column, pd.Series(WORDS, dtype=object), [1, np.nan, 0, 2])


def instants(unit):
    return pd.Series(np.array(INSTANTS, f"datetime64[{unit}]"))


def in_paris(unit):
    return instants(unit).dt.tz_localize("UTC").dt.tz_convert("Europe/Paris")


@pytest.mark.parametrize(
    "column",
    [
        *map(instants, ["s", "ms", "us", "ns"]),
        *map(in_paris, ["s", "ns"]),
        in_paris("us").astype(object),
        in_paris("us").convert_dtypes(dtype_backend="pyarrow"),
        pl.from_pandas(in_paris("ms")),
        pa.array(in_paris("ns")),
    ],
    ids=describe,
)
def test_datetimes_are_instants_in_any_unit_or_zone(column):
    assert_reads_as(column, instants("s"), SECONDS)


@pytest.mark.parametrize("make", [pd.Series, pl.Series, pa.array])
def test_dates_and_durations_are_seconds(make):
    dates = [datetime.date(1970, 1, 2), None, datetime.date(9999, 1, 1)]
    assert_reads_as(make(dates), np.array(dates, "M8[s]"), [86400, np.nan, 253370764800])
    durations = [datetime.timedelta(milliseconds=-1500), None, datetime.timedelta(days=1)]
    assert_reads_as(make(durations), np.array(durations, "m8[ms]"), [-1.5, np.nan, 86400])


def test_periods_are_the_instants_at_which_they_start():
    months = pd.Series(["1970-02", None], dtype="period[M]")
    assert_reads_as(months, np.array(["1970-02-01", "NaT"], "M8[s]"), [31 * 86400, np.nan])


def test_times_and_numbers_are_not_mistaken_for_each_other():
    times, numbers = frame(instants("s")), frame(np.array(SECONDS))
    for fitted, given in ((times, numbers), (numbers, times)):
        with pytest.raises(ValueError, match=r"'x' held .* in fit, but now holds"):
            encode_table(given, learn_table(fitted)[0])


def test_a_slice_of_a_column_with_many_categories():
    X = frame(pd.Categorical([None, *(f"{code:04}" for code in range(2000))]))
    schema, table = learn_table(X)
    for rows in (slice(None, None, -20), slice(0, 1), slice(7, 8), slice(0, 3)):
        assert_array_equal(encode_table(X[rows], schema).X, table.X[rows])


@pytest.mark.parametrize("dtype", ["category", "Int64", "int64[pyarrow]"])
def test_large_integer_categories_stay_apart_in_few_rows(dtype):
    X = frame(pd.Series([2**60, 2**60 + 1, None], dtype="Int64").astype(dtype))
    if dtype == "category":
        X["x"] = X["x"].cat.rename_categories(np.array([2**60, 2**60 + 1]))
    schema, _ = learn_table(X, categorical_features=["x"])
    assert_array_equal(encode_table(X, schema).X[:, 0], [0, 1, np.nan])


def test_intervals_are_ranked():
    schema, _ = learn_table(frame(pd.cut([1, 5, 19], [0, 3, 10, 20])))
    assert schema.levels == {0: ("(0, 3]", "(3, 10]", "(10, 20]")}


def test_labels_in_chunks_with_dictionaries_of_their_own():
    y = pa.chunked_array([pa.array([*part]).dictionary_encode() for part in ("ba", "cb")])
    classes, codes = learn_labels(y, 4)
    assert (classes.tolist(), codes.tolist()) == ([*"abc"], [1, 0, 2, 1])


@pytest.mark.parametrize("fill", [0, np.nan])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_sparse_dummies_beside_sparse_numbers_equal_the_dense_frame(fill, dtype):
    numbers = pd.arrays.SparseArray([0, 1.5, np.nan], fill_value=fill, dtype=dtype)
    X = pd.get_dummies(pd.Series([*"aba"]), sparse=True).assign(x=numbers)
    schema, table = learn_table(X)
    assert schema == learn_table(X.sparse.to_dense())[0]
    assert sparse.issparse(table.X) == (fill == 0)
    assert_array_equal(
        sparse.csr_array(table.X).toarray(), [[1, 0, 0], [0, 1, 1.5], [1, 0, np.nan]]
    )


def test_an_all_sparse_frame_stays_sparse():
    X = pd.DataFrame(np.eye(3)).astype(pd.SparseDtype(float, 0))
    assert_array_equal(learn_table(X)[1].X.toarray(), np.eye(3))


def test_mixed_dtypes_keep_every_digit():
    X = pd.DataFrame({"a": np.float32([0.1]), "b": [20240101], "c": [True], "d": np.uint64([7])})
    assert learn_table(X)[1].X.tolist() == [[np.float32(0.1).item(), 20240101, 1, 7]]


@pytest.mark.parametrize("make", [pd.Series, pl.Series, pa.array])
def test_nested_cells_are_refused_with_their_column(make):
    with pytest.raises(TypeError, match="'x' cannot be read"):
        learn_table(frame(make([[1.5], [2.5]])))


def test_a_lazy_frame_is_refused():
    with pytest.raises(TypeError, match="collect"):
        learn_table(pl.LazyFrame({"x": [1]}))


def test_names_must_all_be_strings_or_none_of_them():
    assert learn_table(pd.DataFrame([[1, 2]]))[0].names is None
    with pytest.raises(TypeError, match="string names"):
        learn_table(pd.DataFrame([[1, 2]], columns=["a", 0]))


def test_reading_an_array_imports_no_frame_library():
    script = (
        "import sys; sys.modules.update(pandas=None, polars=None, pyarrow=None);"
        "from skboost.inputs import learn_table; print(learn_table([[1, 'a']])[0].kinds)"
    )
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert output.stdout == "('number', 'category')\n", output.stderr
