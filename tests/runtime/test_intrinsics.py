"""The intrinsics compile for CPUs other than this one, and honour Numba's bounds checks."""

import re

import llvmlite.binding as llvm
import numba
import numpy as np
import pytest
from numba.core.codegen import CPUCodeLibrary

from skboost.runtime.compiling import bits, intrinsics, vectors
from skboost.runtime.compiling.bits import empty_bits, load_bits, repeat_lane, store_bits
from skboost.runtime.compiling.intrinsics import (
    add_on_grid,
    add_pair,
    atomic_add,
    atomic_load,
    atomic_replace,
    copy_permuted,
    float_bits,
    locate_pairs,
    mask_of_pairs,
    prefetch,
    store_bytes,
)
from skboost.runtime.compiling.vectors import (
    join_pairs,
    largest_lane,
    load_pair,
    make_pair,
    multiply_add,
    store_pair,
    unzip_pairs,
    where,
)
from skboost.runtime.numerics.exp import exp, log

CODES = np.zeros(8, np.uint8)
ARM_TARGETS = [
    ("aarch64-linux-gnu", "generic"),
    ("arm64-apple-macosx", "apple-m1"),
    ("aarch64-pc-windows-msvc", "generic"),
]


def use_every_intrinsic(sums, counters, order, rows, codes, index):
    store_pair(sums, index, make_pair(sums[1], sums[0]))
    four = join_pairs(load_pair(sums, index), load_pair(sums, 0))
    low, high = unzip_pairs(four, multiply_add(sums[1], four, four))
    sums[2] = largest_lane(where(low > high, low, 0.0))
    prefetch(sums, index)
    add_pair(sums, index, sums[0], add_on_grid(sums[0], sums[1]))
    atomic_replace(counters, index, atomic_load(counters, 0), float_bits(sums[0]))
    atomic_add(counters, index, 1)
    copy_permuted(order, 0, order, index, np.uint64(index))
    locate_pairs(order, 0, codes, index, order, index)
    store_bytes(order, index, mask_of_pairs(sums, 0), order[0])
    first, second, shift = load_bits(rows, 0), load_bits(rows, 1), repeat_lane(np.uint16(index))
    store_bits(rows, index, (first << shift | second >> shift) & first ^ second)


def emit(function, *arguments):
    """Return a function's LLVM code as Numba emits it, before it is fitted to this CPU."""
    sources, add_ir_module = [], CPUCodeLibrary.add_ir_module

    def record(library, module):
        sources.append(str(module))
        add_ir_module(library, module)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(CPUCodeLibrary, "add_ir_module", record)
        numba.njit(function)(*arguments)
    return next(text for text in sources if re.search(f"define .*{function.__name__}", text))


def assemble(source, triple, cpu):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    machine = llvm.Target.from_triple(triple).create_target_machine(cpu=cpu, opt=3)
    module = llvm.parse_assembly(source)
    module.triple, module.data_layout = triple, str(machine.target_data)
    passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(3))
    passes.getModulePassManager().run(module, passes)
    return machine.emit_assembly(module)


@pytest.fixture(scope="module")
def source():
    arrays = np.zeros(4), np.zeros(2, np.int64), np.zeros(9, np.uint32), empty_bits(2)
    return emit(use_every_intrinsic, *arrays, np.zeros(9, np.uint16), 1)


def test_no_intrinsic_is_left_out():
    names = {
        name
        for module in (bits, intrinsics, vectors)
        for name, value in vars(module).items()
        if isinstance(value, type(prefetch))
    }
    assert names <= set(use_every_intrinsic.__code__.co_names)


@pytest.mark.parametrize(("triple", "cpu"), ARM_TARGETS)
def test_the_intrinsics_become_arm64_instructions(source, triple, cpu):
    assembly = assemble(source, triple, cpu)
    for instruction in [
        r"prfm\s+pldl2keep",
        r"fadd.*\.2d",
        r"fmla.*\.2d",
        r"ldap?r\s",
        r"casal|ldaxr|__aarch64_cas8_acq_rel",
        r"ldaddal|stlxr|__aarch64_ldadd8_acq_rel",
        r"ushl.*\.8h",
    ]:
        assert re.search(instruction, assembly), instruction


@pytest.mark.parametrize("kernel", [exp, log], ids=["exp", "log"])
def test_arm64_fuses_no_multiplication_with_an_addition(kernel):
    # Every ARM64 CPU can, and a fused result has other bits.
    options = kernel.dispatcher.targetoptions
    assert not options.get("fastmath")
    source = emit(kernel.__wrapped__, 0.5)
    for triple, cpu in ARM_TARGETS:
        assembly = assemble(source, triple, cpu)
        assert "fmul" in assembly
        assert not re.search(r"fn?m(add|sub|la|ls)", assembly)


@pytest.mark.parametrize(
    ("function", "array", "last"),
    [
        (lambda array, index: add_pair(array, index, 1.0, 1.0), np.zeros(4), 2),
        (lambda array, index: atomic_add(array, index, 1), np.zeros(4, np.int64), 3),
        (lambda array, index: store_bits(array, index, load_bits(array, 0)), empty_bits(4), 3),
        (lambda array, index: copy_permuted(array, index, array, 0, 0), np.zeros(9, np.uint32), 1),
        (
            lambda array, index: locate_pairs(array, index, CODES, 0, array, 0),
            np.zeros(9, np.uint16),
            1,
        ),
    ],
    ids=["add_pair", "atomic_add", "store_bits", "copy_permuted", "locate_pairs"],
)
def test_bounds_checks_reach_the_intrinsics(function, array, last, monkeypatch):
    monkeypatch.setattr(numba.config, "BOUNDSCHECK", 1)
    checked = numba.njit(function, _nrt=False)
    # A view, so that an unchecked write still lands in the array.
    checked(array[:-1], last - 1)
    with pytest.raises(IndexError):
        checked(array[:-1], last)
