import numpy as np
import pytest

from skboost.backend import TreeBuilder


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
