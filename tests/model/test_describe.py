import numpy as np
import pytest
from numpy.testing import assert_array_equal

from skboost.model.forest import Forest
from skboost.model.schema import Schema
from skboost.model.tree import TreeBuilder
from tests.model.forests import SCHEMA


def small_tree(gain):
    builder = TreeBuilder()
    for value, cover in [(0, 10), (1, 6), (2, 4), (3, 5), (4, 1)]:
        builder.add_leaf(value, cover)
    builder.split(0, feature=2, left=1, right=2, gain=gain, threshold=0.5, missing_go_to_left=True)
    builder.split(
        1, feature=1, left=3, right=4, gain=1, categories=[0, 3], missing_go_to_left=False
    )
    return builder.build()


FOREST = Forest([small_tree(8), small_tree(2)], [0, 0], SCHEMA)


@pytest.mark.parametrize(
    ("importance_type", "expected"),
    [
        ("weight", [2, 2]),
        ("gain", [1, 5]),
        ("total_gain", [2, 10]),
        ("cover", [6, 10]),
        ("total_cover", [12, 20]),
    ],
)
def test_importances_count_average_or_add_up_splits(importance_type, expected):
    assert_array_equal(FOREST.importances(importance_type), [0, *expected, 0, 0, 0])


def test_an_unknown_importance_type_is_refused():
    with pytest.raises(ValueError, match=r"total_cover, not 'split'"):
        FOREST.importances("split")


def test_the_frame_names_columns_and_categories():
    frame = FOREST.to_frame()
    assert frame["tree"].tolist() == frame["output"].tolist() == [0] * 5 + [1] * 5
    root, inner, leaf = (frame.iloc[row] for row in (5, 6, 7))
    assert root[["feature", "threshold", "left", "right", "gain"]].tolist() == [
        "a[0]<1",
        0.5,
        1,
        2,
        2,
    ]
    assert inner[["feature", "left_categories"]].tolist() == ['b:"x"', ["a", "d"]]
    assert leaf[["round", "node", "value", "cover"]].tolist() == [0, 2, 2, 4]
    assert leaf[["feature", "threshold", "gain", "missing_go_to_left"]].isna().all()


def test_a_forest_without_trees_has_no_nodes_and_no_importance():
    forest = Forest([], [0], Schema.numeric(2))
    assert forest.to_frame().shape == (0, FOREST.to_frame().shape[1])
    assert_array_equal(forest.importances(), np.zeros(2), strict=True)
