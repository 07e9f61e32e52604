import re

import llvmlite.binding as llvm
import numba
import numpy as np
import pytest
from numba.core.codegen import CPUCodeLibrary
from numpy.testing import assert_array_equal
from scipy import sparse

from skboost.model.forest import Forest
from skboost.model.leaf_models import LeafModelWalker
from skboost.model.masks import transpose
from skboost.model.packed import pack_trees
from skboost.model.schema import Schema
from skboost.model.sweep import MAX_LEAVES, Sweeper
from skboost.model.tree import LEAF, NODE, Tree, TreeBuilder
from skboost.runtime.compiling.bits import empty_bits
from skboost.runtime.compiling.compile import read_only
from tests.model.forests import EXTREMES, add_leaves, mixed_forest, random_forest, random_rows

HUGE = np.finfo(np.float64).max


def sweep(forest, X, trees=None):
    margins = np.tile(forest.intercept, (len(X), 1))
    sweeper = Sweeper(pack_trees(forest.flatten().trees), forest.tree_outputs)
    sweeper.add_margins(trees or range(forest.n_trees), read_only(X), margins)
    return margins


def stump(threshold, missing_go_to_left):
    builder = TreeBuilder()
    root, left, right = (builder.add_leaf(value, 1) for value in (0, 0, 1))
    rule = {"feature": 0, "threshold": threshold, "missing_go_to_left": missing_go_to_left}
    builder.split(root, left=left, right=right, gain=1, **rule)
    return builder.build()


@pytest.fixture
def swept_rows(monkeypatch):
    counts, add_margins = [], Sweeper.add_margins

    def count(self, trees, X, margins):
        counts.append(len(X))
        add_margins(self, trees, X, margins)

    monkeypatch.setattr(Sweeper, "add_margins", count)
    return counts


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_outputs", [1, 3])
@pytest.mark.parametrize("n_rows", [0, 1, 512, 1100])
def test_margins_are_leaf_values_added_in_tree_order(dtype, n_outputs, n_rows):
    forest = random_forest([8, 1, 20, 2, 64, 65] * 3, n_outputs=n_outputs)
    X = random_rows(n_rows, dtype)
    assert_array_equal(sweep(forest, X), add_leaves(forest, X))


@pytest.mark.parametrize(
    "options",
    [
        {"n_leaves": [700, 257]},
        {"n_leaves": [1001], "chain": True},
        {"n_leaves": [1, 1]},
        {"n_leaves": []},
        {"features": (1, 4)},
        {"features": (3,)},
    ],
)
def test_trees_of_any_shape_are_swept(options):
    forest, X = random_forest(**options), random_rows(600)
    assert_array_equal(sweep(forest, X), add_leaves(forest, X))


def test_outputs_with_unequal_numbers_of_trees_are_swept():
    forest, X = mixed_forest(), random_rows(600)
    assert_array_equal(sweep(forest, X), add_leaves(forest, X))
    assert_array_equal(sweep(forest, X, range(3, 8)), add_leaves(forest[1:3], X))


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_vectors_and_linear_leaves_are_swept(container, monkeypatch):
    forest, X = Forest.combine([mixed_forest("vectors", "terms")] * 8, [1] * 8), random_rows(9000)
    monkeypatch.setattr(LeafModelWalker, "add_margins", None)
    assert_array_equal(forest.predict_margins(container(X)), add_leaves(forest, X))


def test_a_range_of_rounds_is_swept_alone():
    forest, X = random_forest([9] * 20, n_outputs=2), random_rows(100)
    assert_array_equal(sweep(forest, X, range(4, 16)), add_leaves(forest[2:8], X))


@pytest.mark.parametrize(
    "thresholds",
    [
        EXTREMES,
        [np.inf],
        [-np.inf],
        [-np.inf, 3.0],
        [-HUGE, 0.0, HUGE],
        [-0.0, 0.0, 5e-324],
        np.arange(1000.0),
        np.exp(np.arange(-300.0, 300.0)),
    ],
)
def test_values_at_and_beside_every_threshold_go_the_right_way(thresholds):
    trees = [stump(threshold, index % 2) for index, threshold in enumerate(thresholds)]
    forest = Forest(trees, [0], Schema.numeric(1))
    with np.errstate(over="ignore"):
        beside = [np.nextafter(thresholds, side) for side in (-np.inf, np.inf)]
    X = np.r_[thresholds, *beside, EXTREMES, np.nan][:, None]
    assert_array_equal(sweep(forest, X), add_leaves(forest, X))


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_a_large_batch_is_swept_and_a_single_row_never(container, swept_rows):
    forest, X = random_forest([12] * 60, features=(1, 3, 4)), random_rows(20_000)
    expected = add_leaves(forest, X)
    assert_array_equal(forest.predict_margins(container(X)), expected)
    assert_array_equal(forest.predict_margins(container(X[:1])), expected[:1])
    assert sum(swept_rows) == len(X)


def test_small_batches_are_walked_until_sweeping_would_have_paid(swept_rows):
    forest, X = random_forest([12] * 60), random_rows(200)
    first = forest.predict_margins(X)
    assert not swept_rows
    for _ in range(50):
        assert_array_equal(forest.predict_margins(X), first)
    assert swept_rows


@pytest.mark.parametrize("n_leaves", [MAX_LEAVES, MAX_LEAVES + 1])
def test_a_tree_is_swept_only_if_its_leaves_have_sixteen_bit_codes(n_leaves, swept_rows):
    nodes, splits = np.zeros(2 * n_leaves - 1, NODE), np.arange(n_leaves - 1)
    nodes["feature"] = nodes["left"] = nodes["right"] = LEAF
    nodes["left"][splits], nodes["right"][splits] = 2 * splits + 1, 2 * splits + 2
    nodes["feature"][splits], nodes["value"] = np.log2(splits + 1), np.arange(len(nodes))
    forest = Forest([Tree(nodes), *[stump(0, False)] * 200], [0], Schema.numeric(17))
    X = np.random.default_rng(0).normal(size=(8000, 17))
    expected = forest.apply(X, iteration_range=(0, 1)) + 200 * (X[:, :1] > 0)
    assert_array_equal(forest.predict_margins(X), expected)
    assert bool(swept_rows) == (n_leaves == MAX_LEAVES)


@pytest.mark.parametrize(
    ("triple", "instruction"),
    [("x86_64-pc-windows-msvc", r"xor\w*\s.*xmm"), ("aarch64-linux-gnu", r"eor\s+v\d+\.16b")],
)
def test_bit_operations_become_vector_code_on_a_baseline_cpu(triple, instruction, monkeypatch):
    # Take the code as it is emitted: later stages fit it to this machine's CPU.
    sources, add_ir_module = [], CPUCodeLibrary.add_ir_module

    def record(library, module):
        sources.append(str(module))
        add_ir_module(library, module)

    monkeypatch.setattr(CPUCodeLibrary, "add_ir_module", record)
    numba.njit(transpose.__wrapped__)(empty_bits(16))
    module = llvm.parse_assembly(next(source for source in sources if "<32 x i16>" in source))
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    machine = llvm.Target.from_triple(triple).create_target_machine(cpu="generic")
    module.triple, module.data_layout = triple, str(machine.target_data)
    assert re.search(instruction, machine.emit_assembly(module))
