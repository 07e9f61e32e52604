import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from sklearn.exceptions import DataConversionWarning

from skboost.inputs import (
    check_base_margin,
    check_class_count,
    check_queries,
    check_regression_targets,
    check_weights,
    encode_labels,
    learn_labels,
)

MAKERS = [list, np.array, pd.Series, pd.Categorical, pl.Series, pa.array]


@pytest.mark.parametrize("make", MAKERS)
@pytest.mark.parametrize(
    "labels", [[9, 2, 5, 2], ["b", "é", "a", "b"], [True, False] * 2, [1.0, 0, 2, 1], [7] * 4]
)
def test_labels_become_positions_among_the_sorted_classes(labels, make):
    classes, codes = learn_labels(make(labels), 4)
    assert classes.tolist() == sorted(set(labels))
    assert classes[codes].tolist() == labels
    assert_array_equal(encode_labels(make(labels[:2]), 2, classes), codes[:2])


@pytest.mark.parametrize("dtype", ["Int64", "boolean", "Float64", "int64[pyarrow]"])
def test_nullable_labels(dtype):
    classes, codes = learn_labels(pd.Series([1, 0, 1], dtype=dtype), 3)
    assert (classes.tolist(), codes.tolist()) == ([0, 1], [1, 0, 1])


@pytest.mark.parametrize("make", [list, pd.Series, pd.Categorical, pl.Series, pa.array])
@pytest.mark.parametrize("labels", [["a", None, "b"], [1, None, 2]])
def test_a_missing_label_is_refused_unless_its_row_is_dropped(labels, make):
    with pytest.raises(ValueError, match="y contains NaN"):
        learn_labels(make(labels), 3)
    classes, _ = learn_labels(make(labels), 3, keep=np.array([True, False, True]))
    assert classes.tolist() == labels[::2]


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([0.5, 1], "Unknown label type: continuous"),
        ([np.inf, 1], "infinity"),
        (["a", 1], "cannot be sorted"),
        ([[0, 2], [1, 0]], "must be 0 or 1"),
        ([0, 1, 1], "inconsistent numbers of samples"),
        (None, "requires y"),
    ],
)
def test_bad_labels_are_refused(y, message):
    with pytest.raises(ValueError, match=message):
        learn_labels(y, 2)


def test_a_validation_label_not_seen_in_training_is_named():
    with pytest.raises(ValueError, match=r"y_val .* not seen in training: \['c'\]"):
        encode_labels(["a", "c"], 2, np.array(["a", "b"]))


def test_a_column_of_labels_gets_scikit_learns_warning():
    with pytest.warns(DataConversionWarning):
        assert learn_labels([[3], [4]], 2)[1].tolist() == [0, 1]


def test_multilabel_codes_are_the_labels_even_if_all_are_one():
    classes, codes = learn_labels(np.ones((2, 3), bool), 2)
    assert (classes.tolist(), codes.tolist()) == ([False, True], [[1] * 3] * 2)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([1, np.nan], "NaN, first in row 1"),
        (pd.Series([None, 1], dtype="Int64"), "NaN, first in row 0"),
        ([1, -np.inf], "infinity"),
        (["a", "b"], "must hold numbers"),
        (np.array([1, 2], "datetime64[D]"), "must hold numbers"),
    ],
)
def test_bad_regression_targets_are_refused(y, message):
    with pytest.raises(ValueError, match=message):
        check_regression_targets(y, 2)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, -1], "negative"),
        ([1, np.nan], "NaN"),
        ([0, 0], "all zero"),
        ([1e308, 1e308], "too large"),
        ([[1], [1]], "one weight for each row"),
    ],
)
def test_bad_weights_are_refused(weights, message):
    with pytest.raises(ValueError, match=f"sample_weight.*{message}"):
        check_weights(weights, 2)


def test_a_base_margin_needs_a_column_for_each_output():
    assert check_base_margin([1, 2], 2, 1).tolist() == [[1], [2]]
    with pytest.raises(ValueError, match=r"base_margin.*\(2, 3\)"):
        check_base_margin([1, 2], 2, 3)


def test_queries_come_as_identifiers_or_sizes():
    assert check_queries(pd.Series(["q", "p", "q"]), None, 3).tolist() == [1, 0, 1]
    assert check_queries(None, [1, 0, 2], 3).tolist() == [0, 1, 1]
    with pytest.raises(ValueError, match="add up to 2"):
        check_queries(None, [1, 1], 3)
    with pytest.raises(ValueError, match="not both"):
        check_queries([0], [1], 1)


def test_labels_that_are_likelier_amounts_than_classes_are_refused():
    check_class_count(1000, 1000)
    check_class_count(3000, 100_000)
    for n_classes, n_rows in [(30_000, 300_000), (1500, 3000), (5000, 300_000)]:
        with pytest.raises(ValueError, match=rf"{n_classes:,} distinct labels.*SKBoostRegressor"):
            check_class_count(n_classes, n_rows)


def test_one_number_is_the_base_margin_of_every_row_and_output():
    assert check_base_margin(0, 2, 3).tolist() == [[0, 0, 0], [0, 0, 0]]
