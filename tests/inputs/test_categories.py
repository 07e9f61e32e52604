"""Categories that are ranked, that are spelled another way, or that a warm start brings."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from skboost.inputs import Schema, encode_table, extend_table, learn_table

SIZES = ["XS", "S", "M", "L", "XL"]
FRAMES = {
    "pandas": lambda cells: pd.DataFrame({"x": cells}),
    "pandas category": lambda cells: pd.DataFrame({"x": pd.Categorical(cells)}),
    "polars": lambda cells: pl.DataFrame({"x": cells}),
    "arrow": lambda cells: pa.table({"x": cells}),
    "objects": lambda cells: np.array(cells, object)[:, None],
}


@pytest.fixture(params=FRAMES)
def frame(request):
    return FRAMES[request.param]


def sizes(cells, levels=SIZES):
    return pd.DataFrame({"x": pd.Categorical(cells, levels, ordered=True)})


def categorical(X):
    return learn_table(X, categorical_features=[0])[0]


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: X,
        pa.table,
        lambda X: pa.concat_tables([pa.table(X[:1]), pa.table(X[1:])]),
        lambda X: pa.table(X).to_pandas(types_mapper=pd.ArrowDtype),
        lambda X: pl.from_pandas(X).cast(pl.String).cast(pl.Enum(SIZES)),
    ],
)
def test_an_ordered_dtype_becomes_ranks_with_its_unused_levels(convert):
    schema, table = learn_table(convert(sizes(["L", None, "S"])))
    assert (schema.kinds, schema.levels) == (("ordered",), {0: tuple(SIZES)})
    assert not schema.n_categories.any()
    assert_array_equal(table.X[:, 0], [3, np.nan, 1])
    assert pickle.loads(pickle.dumps(schema)) == schema


def test_levels_are_matched_by_value_whatever_their_later_dtype():
    schema, _ = learn_table(sizes(["S"]))
    for X in (sizes(["XL", "XS"], SIZES[::-1]), pd.DataFrame({"x": ["xl", "XS"]})):
        assert_array_equal(encode_table(X, schema).X[:, 0], [4, 0])


def test_listing_an_ordered_column_makes_it_categories():
    assert categorical(sizes(["S", "L"])).categories == (("L", "S"),)


@pytest.mark.parametrize(
    ("known", "cells", "codes"),
    [
        (["no", "yes"], ["YES", " no ", "Yes\t", "maybe", None], [1, 0, 1, np.nan, np.nan]),
        (["Köln", "New York"], ["KO\u0308LN", "new\u00a0 york"], [0, 1]),
        (["A", "a", "b"], ["A", "a", "B"], [0, 1, 2]),
        (["01067", "10115"], [1067, 10115, 99], [0, 1, np.nan]),
        (["01067", "10115"], [1067.0, None], [0, np.nan]),
        (["01067", "10115"], ["1067", "10115.0"], [0, 1]),
        ([1067, 10115], ["01067", " 10115", "x"], [0, 1, np.nan]),
        (["False", "True"], [True, False], [1, 0]),
        ([False, True], ["TRUE", "false"], [1, 0]),
        ([0.1, 0.2], [np.float32(0.2).item()], [1]),
        ([2**60, 2**60 + 1], [str(2**60 + 1)], [1]),
        (["0e1", "1.1"], ["0e2", "1.10"], [np.nan, np.nan]),
    ],
)
def test_a_cell_matches_the_one_category_that_it_spells(frame, known, cells, codes):
    schema = categorical(frame(known))
    assert_array_equal(encode_table(frame(cells * 300), schema).X[:, 0], codes * 300)
    assert_array_equal(encode_table(frame(cells[:1]), schema).X[:, 0], codes[:1])


@pytest.mark.parametrize(("known", "cell"), [(["Yes", "yes"], "YES"), (["01067", "1067"], 1067)])
def test_a_cell_that_fits_two_categories_is_unseen(frame, known, cell):
    schema = categorical(frame(known))
    for n_rows in (1, 600):
        assert np.isnan(encode_table(frame([cell] * n_rows), schema).X).all()


def test_an_exact_match_wins():
    X = pd.DataFrame({"x": pd.Categorical(["yes"] * 40, ["YES", "yes"])})
    assert (encode_table(X, categorical(pd.DataFrame({"x": ["Yes", "yes"]}))).X == 1).all()


def test_a_schema_of_the_first_format_reads_cells_as_it_did():
    data = categorical([["01067"], ["2"], ["yes"]]).to_dict()
    del data["reads_literally"]
    schema = pickle.loads(pickle.dumps(Schema.from_dict(data)))
    assert_array_equal(encode_table([["YES"], ["yes"]], schema).X[:, 0], [np.nan, 2])
    assert_array_equal(encode_table([[1067], [2]], schema).X[:, 0], [np.nan, 1])


@pytest.mark.parametrize(
    ("known", "cells", "categories", "codes"),
    [
        (["m", "n"], ["z", "N", "a", None], ("m", "n", "a", "z"), [3, 1, 2, np.nan]),
        ([5, 7], [9, 1, 7], (5, 7, 1, 9), [3, 2, 1]),
        (["01067"], [1069, 1067], ("01067", "1069"), [1, 0]),
        ([1067], ["01069", "01067"], (1067, 1069), [1, 0]),
    ],
)
def test_new_categories_come_after_the_old_ones(frame, known, cells, categories, codes):
    earlier = categorical(frame(known))
    schema, table = extend_table(frame(cells), earlier)
    assert schema.categories == (categories,)
    assert_array_equal(table.X[:, 0], codes)
    assert schema.extends(earlier)
    assert not earlier.extends(schema)
    assert extend_table(frame(cells), schema)[0] is schema


def test_codes_are_not_taken_for_new_categories(frame):
    with pytest.raises(ValueError, match="not their codes"):
        extend_table(frame([0, 1]), categorical(frame(["a", "b"])))


def test_a_column_that_was_empty_is_learned():
    earlier, _ = learn_table(pd.DataFrame({"a": [None], "b": [None], "c": [None]}))
    schema, _ = extend_table(pd.DataFrame({"a": ["x"], "b": [1.5], "c": [None]}), earlier)
    assert schema.kinds == ("category", "number", "empty")
    assert schema.extends(earlier)


def test_new_levels_must_rank_above_the_old_ones():
    earlier, _ = learn_table(sizes(["S"]))
    schema, table = extend_table(sizes(["XXL"], [*SIZES, "XXL"]), earlier)
    assert schema.extends(earlier)
    assert table.X.item() == 5
    with pytest.raises(ValueError, match=r"'x' has the new levels \['XXS'\]"):
        extend_table(sizes(["XXS"], ["XXS", *SIZES]), earlier)
