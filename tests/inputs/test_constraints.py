import numpy as np
import pandas as pd
import pytest

from skboost.inputs import resolve_interaction_constraints, resolve_monotone_constraints
from skboost.model.schema import Schema

SCHEMA = Schema.from_columns(3, names=("a", "b", "c"), categories={1: ("x", "y")})


@pytest.mark.parametrize(
    "value",
    [
        [1, 0, -1],
        np.array([1.0, 0, -1]),
        "(1,0,-1)",
        {"a": 1, "c": -1},
        {0: 1, "c": -1},
        pd.Series({"c": -1, "b": 0, "a": 1}),
    ],
)
def test_every_spelling_of_monotone_constraints(value):
    assert resolve_monotone_constraints(value, SCHEMA).tolist() == [1, 0, -1]


@pytest.mark.parametrize("value", [None, (), "()", {}, [0, 0, 0]])
def test_no_monotone_constraint(value):
    assert resolve_monotone_constraints(value, SCHEMA) is None


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ([1], "1 entries, but X has 3"),
        ([2, 0, 0], "-1, 0 or 1"),
        ({"b": 1}, "'b' is categorical"),
        ({"z": 1}, "'z', but X has only"),
        ("(1,", "cannot be parsed"),
        (1, "sequence or a dict"),
    ],
)
def test_bad_monotone_constraints_are_refused(value, message):
    with pytest.raises(ValueError, match=message):
        resolve_monotone_constraints(value, SCHEMA)


@pytest.mark.parametrize("value", [[[0, 2]], [("a", "c")], "[[0, 2]]", np.array([[0, 2]])])
def test_only_the_listed_groups_take_room(value):
    assert resolve_interaction_constraints(value, SCHEMA).tolist() == [[1, 0, 1]]


def test_a_flat_list_is_not_a_list_of_groups():
    with pytest.raises(ValueError, match="list of lists"):
        resolve_interaction_constraints(["a", "c"], SCHEMA)


def test_names_without_a_frame_point_to_set_output():
    with pytest.raises(ValueError, match="set_output"):
        resolve_monotone_constraints({"a": 1}, Schema.numeric(1))
    with pytest.raises(ValueError, match="set_output"):
        resolve_interaction_constraints([["a"]], Schema.numeric(1))
