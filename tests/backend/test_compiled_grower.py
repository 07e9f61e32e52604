"""What `CompiledGrower` does for a plugin's kernel."""

import enum

import numpy as np

from skboost.backend import Sample, TreeParams, kernel
from skboost.methods import Hist
from skboost.methods.hist.grower import HistogramGrower
from skboost.runtime.compile import pin_types
from tests.methods.growing import make_gradients, make_table


def test_scratch_space_is_allocated_again_for_a_larger_workspace(monkeypatch):
    sizes, allocate = [], HistogramGrower.allocate_scratch

    def record(grower, workspace):
        sizes.append(len(workspace.frontier.nodes))
        return allocate(grower, workspace)

    monkeypatch.setattr(HistogramGrower, "allocate_scratch", record)
    data, signal = make_table(3000)
    with Hist().prepare(data, TreeParams(max_depth=0, reg_lambda=0)) as grower:
        grown = grower.grow(make_gradients(signal), Sample(features=np.ones(8, bool), key=0))
    assert sizes[0] < len(grown.tree.nodes) <= sizes[-1]


class Side(enum.Enum):
    LEFT, RIGHT = 0, 1


@kernel
def _is_right(side):
    return side == Side.RIGHT


def test_a_pinned_kernel_takes_types_that_have_no_fingerprint():
    assert list(map(pin_types(_is_right), Side)) == [False, True]
