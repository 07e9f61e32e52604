"""A value of 512 bits for kernels, with ``&``, ``|``, ``^``, ``<<`` and ``>>``.

It is 32 lanes of uint16, which shifts do not cross. LLVM lowers it to whatever the CPU has: four
SSE2 or NEON registers, two of AVX2, or one of AVX-512. In memory it is a row of a C-ordered uint16
array of shape (n, 32), which `empty_bits` allocates.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from skboost.runtime.compiling.compile import Array, aligned_empty

LANE_BITS = 16
N_LANES = 32
N_BITS = LANE_BITS * N_LANES

_LANE = ir.IntType(LANE_BITS)
_VECTOR = ir.VectorType(_LANE, N_LANES)


class _BitsType(types.Type):
    pass


_BITS = _BitsType("skboost.Bits")
register_model(_BitsType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def empty_bits(count: int) -> Array:
    """Allocate rows of bits that each fill one cache line."""
    return aligned_empty((count, N_LANES), np.uint16)


@intrinsic
def load_bits(typing_context: Any, array: Any, row: Any) -> Any:
    """Read ``array[row]``."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _row_address(context, builder, signature, arguments)
        return builder.load(address, align=2, typ=_VECTOR)

    return _BITS(array, types.intp), emit


@intrinsic
def store_bits(typing_context: Any, array: Any, row: Any, bits: Any) -> Any:
    """Write ``array[row]``."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _row_address(context, builder, signature, arguments), align=2)

    return types.void(array, types.intp, _BITS), emit


@intrinsic
def repeat_lane(typing_context: Any, lane: Any) -> Any:
    """Make bits whose lanes all hold one value."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        index = ir.IntType(32)
        first = builder.insert_element(ir.Constant(_VECTOR, None), arguments[0], index(0))
        return builder.shuffle_vector(first, first, ir.VectorType(index, N_LANES)(None))

    return _BITS(types.uint16), emit


def _row_address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array, row = context.make_array(signature.args[0])(context, builder, arguments[0]), arguments[1]
    if context.enable_boundscheck:
        cgutils.do_boundscheck(context, builder, row, builder.extract_value(array.shape, 0))
    address = builder.gep(array.data, [builder.mul(row, row.type(N_LANES))])
    return builder.bitcast(address, _VECTOR.as_pointer())


def _define_operator(function: Callable[[Any, Any], Any], instruction: str) -> None:
    def find_type(first: Any, second: Any) -> Any:
        return _BITS if first == second == _BITS else None

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return getattr(builder, instruction)(*arguments)

    type_callable(function)(lambda context: find_type)
    lower_builtin(function, _BitsType, _BitsType)(emit)


_define_operator(operator.and_, "and_")
_define_operator(operator.or_, "or_")
_define_operator(operator.xor, "xor")
_define_operator(operator.lshift, "shl")
_define_operator(operator.rshift, "lshr")
