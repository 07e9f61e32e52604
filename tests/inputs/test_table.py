import math
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from skboost.inputs import encode_table, learn_table
from skboost.model.schema import Schema

NAN = math.nan


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_c_ordered_floats_are_not_copied(dtype):
    X = np.arange(12, dtype=dtype).reshape(4, 3)
    schema, table = learn_table(X, keep=np.ones(4, bool))
    for encoded in (table.X, encode_table(X, schema).X):
        assert np.shares_memory(encoded, X)
        assert encoded.dtype == dtype
        assert not encoded.flags.writeable
    assert X.flags.writeable


def test_canonical_csr_is_not_copied():
    X = sparse.csr_array(np.eye(20, 5))
    encoded = learn_table(X)[1].X
    assert np.shares_memory(encoded.data, X.data)
    assert np.shares_memory(encoded.indices, X.indices)
    assert X.data.flags.writeable


@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        (np.array([True, False]), np.float32),
        (np.array([0.1, 6e4], np.float16), np.float32),
        (np.array([-(2**24), 2**24]), np.float32),
        (np.array([20240101, 20240102], np.int32), np.float64),
        (np.array([1, 2**40 + 1], np.uint64), np.float64),
        (np.array([0.1, 0.2], ">f8"), np.float64),
    ],
)
def test_numbers_take_the_narrowest_float_that_holds_them(values, dtype):
    encoded = learn_table(values[:, None])[1].X
    assert encoded.dtype == dtype
    assert encoded[:, 0].tolist() == values.tolist()


@pytest.mark.parametrize("container", [np.array, pd.DataFrame, sparse.csr_array])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_missing_marker_is_compared_in_the_precision_of_the_data(container, dtype):
    X = container(np.array([[-99.9, 1], [2, -99.9]], dtype))
    encoded = learn_table(X, missing=-99.9)[1].X
    assert_array_equal(sparse.csr_array(encoded).toarray(), [[NAN, 1], [2, NAN]])
    assert not np.isnan(sparse.csr_array(X).data).any()


def test_the_missing_marker_is_never_a_category():
    X = pd.DataFrame({"a": [7, -1, 3], "b": pd.Categorical([-1, 4, 4]), "c": [-1, 5, 6]})
    schema, table = learn_table(X, missing=-1, categorical_features=["a"])
    assert schema.categories == ((3, 7), (4,), None)
    assert_array_equal(table.X, [[1, NAN, NAN], [NAN, 0, 5], [0, 0, 6]])


def test_absent_entries_are_missing_only_if_zero_is():
    X = sparse.csr_array(np.eye(2))
    assert not learn_table(X)[1].absent_is_missing
    assert learn_table(X, missing=0)[1].absent_is_missing


def test_a_sparse_categorical_column_counts_absent_entries_as_zero():
    X = np.array([[0, 1.5], [-4, 0], [9, 0]])
    schema, table = learn_table(sparse.csr_array(X), categorical_features=[0])
    assert schema.categories[0] == (-4, 0, 9)
    assert_array_equal(table.X.toarray(), [[1, 1.5], [0, 0], [2, 0]])


def test_sparse_means_missing_keeps_stored_zeros():
    schema = Schema.from_columns(2, categories={0: (0, 5)}, sparse_means_missing=True)
    X = sparse.csr_array(([0.0, 5.0, 0.0], ([0, 1, 2], [0, 0, 1])), shape=(3, 2))
    table = encode_table(X, schema)
    assert table.absent_is_missing
    assert dict(table.X.todok().items()) == {(0, 0): 0, (1, 0): 1, (2, 1): 0}


def test_dropped_rows_leave_no_trace_in_the_schema():
    X = pd.DataFrame({"a": ["x", "rare", "y"], "b": [NAN, 1e300, NAN]})
    keep = np.array([True, False, True])
    assert learn_table(X, keep=keep)[0] == learn_table(X[keep])[0]


def test_categories_are_numbers_then_strings_whatever_the_order_of_rows():
    cells = ["b", 10, "é", 2.5, "B", None, 2.0, True]
    for rows in (cells, cells[::-1]):
        schema = learn_table(np.array(rows, object)[:, None])[0]
        assert schema.categories[0] == (1, 2, 2.5, 10, "B", "b", "é")


def test_large_integer_categories_stay_apart():
    ids = [2**60, 2**60 + 1, None]
    for X in (np.array(ids, object)[:, None], pd.DataFrame({"id": pd.array(ids, "Int64")})):
        assert_array_equal(learn_table(X, categorical_features=[0])[1].X[:, 0], [0, 1, NAN])


def test_a_code_column_maps_other_numbers_to_its_last_code():
    schema = Schema.from_columns(1, categories={0: (0, 1, 2, 3)}, kinds={0: "code"})
    X = np.array([[0, 2, 2.5, 3, 900, -1, np.inf, NAN]]).T
    assert_array_equal(encode_table(X, schema).X[:, 0], [0, 2, 2, 3, 3, 3, 3, NAN])
    with pytest.raises(ValueError, match=r"Column 0 .* only by their codes"):
        encode_table([["a"]], schema)


def test_object_arrays_are_typed_column_by_column():
    X = np.array([[1, "b", None], [2.5, "a", 3], [pd.NA, NAN, 4]], object)
    schema, table = learn_table(X)
    assert schema.kinds == ("number", "category", "number")
    assert_array_equal(table.X, [[1, 1, NAN], [2.5, 0, 3], [NAN, NAN, 4]])


def test_lists_keep_numbers_beside_strings():
    assert learn_table([[1.5, "a"], [2.5, "b"]])[0].kinds == ("number", "category")


def test_masked_cells_are_missing():
    X = np.ma.masked_array([[1, 2], [3, 4]], [[0, 1], [0, 0]])
    assert_array_equal(learn_table(X)[1].X, [[1, NAN], [3, 4]])


@pytest.mark.parametrize("cell", [{"a": 1}, [1], b"bytes", 1j])
def test_a_cell_of_another_type_is_refused_with_its_column(cell):
    X = np.ones((2, 2), object)
    X[1, 1] = cell
    with pytest.raises(TypeError, match=r"Column 1 .* argument must be .* string.* number"):
        learn_table(X)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.ones(3), "Expected 2D array"),
        (np.ones((2, 2, 2)), "Expected 2D array"),
        (pd.Series([1, 2]), "Expected 2D array"),
        (None, "Expected 2D array"),
        (np.ones((0, 2)), r"0 sample\(s\)"),
        (pd.DataFrame(index=[0, 1]), r"0 feature\(s\)"),
        ([[1, 2], [3]], "equally long"),
        (np.ones((2, 2), complex), "Complex data"),
        (sparse.csr_array(np.ones((2, 2), complex)), "Complex data"),
        ([[10**400], [1]], "too large for float64"),
    ],
)
def test_what_is_not_a_table_is_refused(X, message):
    with pytest.raises(ValueError, match=message):
        learn_table(X)


@pytest.mark.parametrize("listed", [["b"], [1], [False, True], np.array([1]), pd.Index(["b"])])
def test_categorical_features_by_name_position_or_mask(listed):
    X = pd.DataFrame({"a": [1, 2], "b": [30, 10]})
    assert learn_table(X, categorical_features=listed)[0].categories == (None, (10, 30))


@pytest.mark.parametrize(
    ("listed", "message"),
    [(["b"], "set_output"), ([2], "from 0 to 1"), ([True], "mask of 1"), ("b", "must be a list")],
)
def test_bad_categorical_features_are_refused(listed, message):
    with pytest.raises(ValueError, match=f"categorical_features.*{message}"):
        learn_table(np.ones((2, 2)), categorical_features=listed)


def test_enable_categorical_false_refuses_unlisted_strings():
    X = pd.DataFrame({"city": ["a", "b"]})
    with pytest.raises(ValueError, match=r"'city'.*enable_categorical"):
        learn_table(X, enable_categorical=False)
    schema, _ = learn_table(X, enable_categorical=False, categorical_features=["city"])
    assert schema.kinds == ("category",)


@pytest.mark.parametrize("format", ["csr", "csc", "bsr", "coo"])
@pytest.mark.parametrize("index", [-1, 10**6])
def test_sparse_indices_out_of_range_are_refused(format, index):
    X = sparse.eye_array(3, format=format)
    (X.col if format == "coo" else X.indices)[1] = index
    with pytest.raises(ValueError, match="malformed sparse matrix"):
        learn_table(X)


def test_a_schema_survives_pickling_with_every_kind_of_category():
    schema = Schema.from_columns(
        3,
        categories={0: (-math.inf, 0.5, 2**63, "nan", "é"), 2: (0, 1)},
        kinds={1: "datetime", 2: "code"},
        missing=math.inf,
        sparse_means_missing=True,
    )
    copy = pickle.loads(pickle.dumps(schema))
    assert (copy.kinds, copy.categories) == (schema.kinds, schema.categories)
    assert (copy.missing, copy.sparse_means_missing) == (math.inf, True)


@pytest.mark.parametrize(
    "change",
    [
        {"n_features": 10**12},
        {"n_features": "2"},
        {"names": ["a", "a"]},
        {"missing": 10**400},
        {"sparse_means_missing": 1},
        {"columns": [{"position": 2, "kind": "empty", "categories": None}]},
        {"columns": [{"position": 0, "kind": [], "categories": None}]},
        {"columns": [{"position": 0, "kind": "category", "categories": [1, 1.0]}]},
        {"columns": [{"position": 0, "kind": "category", "categories": [[]]}]},
        {"columns": [{"position": 0, "kind": "code", "categories": []}]},
    ],
)
def test_a_malformed_schema_is_refused(change):
    with pytest.raises(ValueError, match=r"malformed|columns"):
        Schema.from_dict(Schema.numeric(2).to_dict() | change)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_codes_are_not_written_into_an_array_that_came_from_another_process(dtype):
    original = np.array([[10, 1], [30, 2], [20, 3]], dtype)
    X = pickle.loads(pickle.dumps(original))
    schema, table = learn_table(X, categorical_features=[0])
    assert table.X[:, 0].tolist() == encode_table(X, schema).X[:, 0].tolist() == [0, 2, 1]
    assert np.array_equal(X, original)
