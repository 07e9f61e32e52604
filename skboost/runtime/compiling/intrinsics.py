"""Instructions that Numba does not reach, as LLVM code that any CPU target can lower.

Indices count elements of a contiguous array.
"""

from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_INT32 = ir.IntType(32)


def point_at(context: Any, builder: Any, signature: Any, arguments: Any, span: int = 1) -> Any:
    """Point at ``array[index]``, the first two arguments, and honour NUMBA_BOUNDSCHECK."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    index = arguments[1]
    if numba.config.BOUNDSCHECK and span:
        for offset in {0, span - 1}:
            cell = builder.add(index, index.type(offset))
            cgutils.do_boundscheck(context, builder, cell, array.nitems)
    return builder.gep(array.data, [index])


def _eight(context: Any, builder: Any, signature: Any, arguments: Any, at: int) -> tuple[Any, Any]:
    """Point at eight elements, of the array and from the index that are the arguments `at`."""
    vector = ir.VectorType(context.get_data_type(signature.args[at].dtype), 8)
    part = types.void(*signature.args[at : at + 2])
    address = point_at(context, builder, part, arguments[at : at + 2], span=8)
    return builder.bitcast(address, vector.as_pointer()), vector


@intrinsic
def add_pair(typing_context: Any, array: Any, index: Any, first: Any, second: Any) -> Any:
    """Add two floats to ``array[index : index + 2]`` with one vector instruction."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pair_type = ir.VectorType(ir.DoubleType(), 2)
        pair = ir.Constant(pair_type, None)
        for lane, value in enumerate(arguments[2:]):
            pair = builder.insert_element(pair, value, _INT32(lane))
        address = point_at(context, builder, signature, arguments, span=2)
        pointer = builder.bitcast(address, pair_type.as_pointer())
        total = builder.fadd(builder.load(pointer, align=8, typ=pair_type), pair)
        builder.store(total, pointer, align=8)

    return types.void(array, types.intp, types.float64, types.float64), emit


@intrinsic
def add_on_grid(typing_context: Any, total: Any, term: Any) -> Any:
    """Add two floats of an exact sum, which the compiler may then reorder and so vectorise."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fadd(*arguments, flags=["reassoc"])

    return types.float64(types.float64, types.float64), emit


@intrinsic
def prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    """Ask the L2 cache for ``array[index]`` ahead of its use. Any index is harmless.

    L1 can wait for only a few lines at a time, and histograms keep those busy: asking it instead
    makes a sparse node's histogram take half as long again.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        byte_pointer = ir.IntType(8).as_pointer()
        function_type = ir.FunctionType(ir.VoidType(), [byte_pointer, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        address = point_at(context, builder, signature, arguments, span=0)
        read, second_level, data = _INT32(0), _INT32(2), _INT32(1)
        builder.call(function, [builder.bitcast(address, byte_pointer), read, second_level, data])

    return types.void(array, types.intp), emit


@intrinsic
def copy_permuted(
    typing_context: Any, array: Any, index: Any, source: Any, start: Any, order: Any
) -> Any:
    """Copy eight uint32 from ``source[start:]`` to ``array[index:]``, which may overlap them.

    Byte ``i`` of the uint64 `order` says which of the eight goes to place ``i``.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, eight = _eight(context, builder, signature, arguments, 2)
        values = builder.load(pointer, align=4, typ=eight)
        picks = builder.zext(builder.bitcast(arguments[4], ir.VectorType(ir.IntType(8), 8)), eight)
        # With AVX2, LLVM makes one shuffle of this loop.
        result = ir.Constant(eight, None)
        for lane in map(_INT32, range(8)):
            value = builder.extract_element(values, builder.extract_element(picks, lane))
            result = builder.insert_element(result, value, lane)
        builder.store(result, _eight(context, builder, signature, arguments, 0)[0], align=4)

    return types.void(array, types.intp, source, types.intp, types.uint64), emit


@intrinsic
def locate_pairs(
    typing_context: Any, array: Any, index: Any, codes: Any, start: Any, offsets: Any, first: Any
) -> Any:
    """Write ``offsets[first:] + 2 * codes[start:]`` to ``array[index:]``, for eight elements.

    `array` and `offsets` have one unsigned type, which is wider than that of `codes`.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        target, narrow, bases = (
            _eight(context, builder, signature, arguments, at) for at in (0, 2, 4)
        )
        wide = builder.zext(builder.load(narrow[0], align=1, typ=narrow[1]), target[1])
        cells = builder.add(builder.load(bases[0], align=1, typ=bases[1]), builder.add(wide, wide))
        builder.store(cells, target[0], align=1)

    return types.void(array, types.intp, codes, types.intp, offsets, types.intp), emit


@intrinsic
def mask_of_pairs(typing_context: Any, array: Any, index: Any) -> Any:
    """Return a bit for each of the eight pairs in ``array[index:]`` whose second is positive."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sixteen = ir.VectorType(ir.IntType(64), 16)
        address = point_at(context, builder, signature, arguments, span=16)
        pairs = builder.load(builder.bitcast(address, sixteen.as_pointer()), align=8, typ=sixteen)
        odd = ir.VectorType(_INT32, 8)(list(range(1, 16, 2)))
        seconds = builder.shuffle_vector(pairs, pairs, odd)
        bits = builder.icmp_signed(">", seconds, seconds.type(None))
        return builder.zext(builder.bitcast(bits, ir.IntType(8)), ir.IntType(64))

    return types.uint64(array, types.intp), emit


@intrinsic
def store_bytes(typing_context: Any, array: Any, index: Any, packed: Any, base: Any) -> Any:
    """Write `base` plus each of the eight bytes of the uint64 `packed` to ``array[index:]``."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, eight = _eight(context, builder, signature, arguments, 0)
        values = builder.zext(builder.bitcast(arguments[2], ir.VectorType(ir.IntType(8), 8)), eight)
        first = builder.insert_element(eight(None), arguments[3], _INT32(0))
        bases = builder.shuffle_vector(first, first, ir.VectorType(_INT32, 8)(None))
        builder.store(builder.add(values, bases), pointer, align=4)

    return types.void(array, types.intp, types.uint64, array.dtype), emit


@intrinsic
def float_bits(typing_context: Any, value: Any) -> Any:
    """Read a float64 as an int64. Positive floats keep their order, and integer max vectorises."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], ir.IntType(64))

    return types.int64(types.float64), emit


@intrinsic
def atomic_load(typing_context: Any, array: Any, index: Any) -> Any:
    """Read an int64, and see all that its writer did before writing it."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = point_at(context, builder, signature, arguments)
        return builder.load_atomic(address, "acquire", 8, typ=ir.IntType(64))

    return types.int64(array, types.intp), emit


@intrinsic
def atomic_add(typing_context: Any, array: Any, index: Any, step: Any) -> Any:
    """Add to an int64 and return its earlier value."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = point_at(context, builder, signature, arguments)
        return builder.atomic_rmw("add", address, arguments[2], "seq_cst")

    return types.int64(array, types.intp, types.int64), emit


@intrinsic
def atomic_replace(typing_context: Any, array: Any, index: Any, old: Any, new: Any) -> Any:
    """Set an int64 to `new` if it still holds `old`, and say whether it did."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = point_at(context, builder, signature, arguments)
        return builder.extract_value(builder.cmpxchg(address, *arguments[2:], "seq_cst"), 1)

    return types.boolean(array, types.intp, types.int64, types.int64), emit
