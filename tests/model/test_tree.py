import numpy as np
import pytest

from skboost.backend import TreeBuilder
from skboost.model.forest import Forest
from skboost.model.schema import Schema


def split_on(categories):
    builder = TreeBuilder()
    root, left, right = (builder.add_leaf(0.0, 1.0) for _ in range(3))
    builder.split(root, feature=0, left=left, right=right, gain=1.0, categories=categories)
    return builder.build()


@pytest.mark.parametrize("codes", [[], [0, 70], np.array([2.0, 3.0], np.float32)])
def test_a_split_sends_its_categories_left(codes):
    assert split_on(codes).left_categories(0).tolist() == list(codes)


@pytest.mark.parametrize("codes", [[-1], [0.5], [1, np.nan], [False, False, True]])
def test_what_is_not_a_list_of_codes_is_refused(codes):
    with pytest.raises(ValueError, match="whole codes"):
        split_on(codes)


def test_a_copy_is_equal_and_shares_nothing():
    tree = split_on([0, 70])
    copy = tree.copy()
    for name in ("nodes", "category_bits"):
        original, copied = getattr(tree, name), getattr(copy, name)
        assert np.array_equal(original, copied)
        assert copied.flags.writeable
        assert not np.shares_memory(original, copied)


@pytest.mark.parametrize(
    ("field", "value", "rule"),
    [("right", 3, "index is out of range"), ("category_words", 2, "category bits is out of range")],
)
def test_a_tree_cannot_reach_into_the_next_one_of_its_forest(field, value, rule):
    trees = [split_on([0]) for _ in range(3)]
    trees[1].nodes[field][0] = value
    with pytest.raises(ValueError, match=f"Tree 1: Node 0 .*{rule}"):
        Forest(trees, 0.0, Schema.from_columns(1, categories={0: ("a", "b")}))
