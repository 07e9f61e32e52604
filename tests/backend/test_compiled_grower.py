"""What `CompiledGrower` does for a plugin's kernel."""

import enum

import numpy as np
import pytest

from skboost.backend import Sample, TreeParams, kernel, pin_types
from skboost.methods import Exact, Hist
from tests.methods.growing import assert_same_bits, grow, make_gradients, make_table


def test_a_tree_that_outgrows_its_workspace_gets_a_larger_one():
    data, signal = make_table(3000)
    with Hist().prepare(data, TreeParams(max_depth=0, reg_lambda=0)) as grower:
        sizes, allocate = [], grower.allocate

        def record(growth, n_workspaces):
            sizes.append(len(growth.frontier.nodes))
            return allocate(growth, n_workspaces)

        grower.allocate = record
        grown = grower.grow(make_gradients(signal), Sample(features=np.ones(8, bool), key=0))
    assert sizes[0] < len(grown.tree.nodes) <= sizes[-1]


class Side(enum.Enum):
    LEFT, RIGHT = 0, 1


@kernel
def _is_right(side):
    return side == Side.RIGHT


def test_a_pinned_kernel_takes_types_that_have_no_fingerprint():
    assert list(map(pin_types(_is_right), Side)) == [False, True]


@pytest.mark.parametrize("method", [Hist(), Exact()], ids=["hist", "exact"])
def test_a_grower_for_other_parameters_grows_the_trees_of_a_fresh_one(method):
    data, signal = make_table(3000)
    gradients, sample = make_gradients(signal), Sample(features=np.ones(8, bool), key=1)
    first = {"max_depth": 3, "monotone_constraints": np.array([1, 1, -1, -1, 0, 0, 0, 0], np.int8)}
    second = {"max_depth": 0, "max_leaves": 30, "reg_lambda": 9.0, "colsample_bynode": 0.7}
    third = {"monotone_constraints": -first["monotone_constraints"]}
    with method.prepare(data, TreeParams(**first)) as grower:
        for params in (second, third):
            with grower.for_params(TreeParams(**params)) as other:
                assert other.bins is grower.bins
                expected = grow(method, data, gradients, **params)
                assert_same_bits(other.grow(gradients, sample), expected)
        assert_same_bits(grower.grow(gradients, sample), grow(method, data, gradients, **first))
