import numpy as np
import pytest

from skboost.backend import TreeBuilder, TreeParams, leaf_values, split_gains


@pytest.mark.parametrize(
    ("params", "expected"),
    [
        ({}, [1.5, -0.5, 0.0]),
        ({"reg_lambda": 0}, [2.0, -1.0, 0.0]),
        ({"reg_alpha": 2}, [1.0, 0.0, 0.0]),
        ({"max_delta_step": 0.75}, [0.75, -0.5, 0.0]),
    ],
)
def test_leaf_values_are_regularised_newton_steps(params, expected):
    values = leaf_values(TreeParams(**params), [[-6, 3], [1, 1], [0, 0]])
    assert values.tolist() == expected


@pytest.mark.parametrize(
    ("params", "expected"),
    [
        ({}, [0, 2 + 1, 16 / 3 + 16 / 3, 0]),
        ({"gamma": 4}, [0, 0, 16 / 3 + 16 / 3, 0]),
        ({"min_child_weight": 2}, [0, 0, 16 / 3 + 16 / 3, 0]),
        ({"min_child_weight": 0, "reg_lambda": 0}, [0, 4 + 4 / 3, 16, 0]),
        ({"max_delta_step": 1}, [0, 2 + 1, 5 + 5, 0]),
    ],
)
def test_only_allowed_splits_have_a_gain(params, expected):
    gains = split_gains(TreeParams(**params), [[0, 0], [2, 1], [4, 2], [0, 4]], [0, 4])
    np.testing.assert_allclose(gains, expected)


def test_results_keep_the_leading_axes():
    assert isinstance(leaf_values(TreeParams(), [-4, 1]), float)
    assert split_gains(TreeParams(), np.ones((3, 5, 2)), [0, 4]).shape == (3, 5)
    assert split_gains(TreeParams(), np.ones((0, 2)), [0, 4]).shape == (0,)


def test_sums_of_another_shape_are_refused():
    with pytest.raises(ValueError, match=r"left must have the shape \(\.\.\., 2\)"):
        split_gains(TreeParams(), np.ones((2, 5)), [0, 4])
    with pytest.raises(ValueError, match=r"total must have the shape \(2,\)"):
        split_gains(TreeParams(), np.ones((5, 2)), np.ones((5, 2)))


@pytest.mark.parametrize(("covers", "expected"), [((1, 2), 0), ((2, 2), 1), ((3, 2), 1)])
def test_the_builder_sends_unseen_missing_values_to_the_heavier_child(covers, expected):
    builder = TreeBuilder()
    root, left, right = (builder.add_leaf(0.0, cover) for cover in (sum(covers), *covers))
    builder.split(root, feature=0, left=left, right=right, gain=1.0)
    assert builder.build().nodes[0]["missing_go_to_left"] == expected
