"""Short vectors of float64 for kernels, for loops that the compiler cannot vectorise itself.

They have ``+ - * /``, ``>`` and ``>=``, lane by lane, and a float beside one stands for every lane.
A comparison gives a mask for `where`. Each lane rounds as a float does, on any CPU.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from skboost.runtime.compiling.intrinsics import point_at

Vector: TypeAlias = Any

_INT32 = ir.IntType(32)


class _VectorType(types.Type):
    def __init__(self, lane: Any, n_lanes: int) -> None:
        self.lane, self.n_lanes = lane, n_lanes
        super().__init__(f"Vector({lane}, {n_lanes})")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _VectorType) -> None:
        lane = manager.lookup(kind.lane).get_value_type()
        super().__init__(manager, kind, ir.VectorType(lane, kind.n_lanes))


_PAIR, _TWO_PAIRS = _VectorType(types.float64, 2), _VectorType(types.float64, 4)


def _shuffle(builder: Any, vectors: Sequence[Any], lanes: list[int]) -> Any:
    return builder.shuffle_vector(*vectors, ir.VectorType(_INT32, len(lanes))(lanes))


def _widen(builder: Any, values: Any) -> list[Any]:
    """Repeat each scalar among the values for every lane of the vectors among them."""
    sizes = [each.type.count for each in values if isinstance(each.type, ir.VectorType)]

    def widen(value: Any) -> Any:
        if isinstance(value.type, ir.VectorType):
            return value
        first = builder.insert_element(ir.VectorType(value.type, 1)(None), value, _INT32(0))
        return _shuffle(builder, [first, first], [0] * sizes[0])

    return list(map(widen, values))


def _define(operation: Any, emit: Callable[..., Any], gives: Any = types.float64) -> None:
    """Give vectors of floats an operator, whose result has lanes of the type that it `gives`."""
    takes = types.float64

    def find_type(left: Any, right: Any) -> _VectorType | None:
        kind = left if isinstance(left, _VectorType) else right
        if isinstance(kind, _VectorType) and kind.lane == takes and {left, right} <= {kind, takes}:
            return _VectorType(gives, kind.n_lanes)
        return None

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return emit(builder, *_widen(builder, arguments))

    type_callable(operation)(lambda context: find_type)
    for kinds in ((_VectorType, _VectorType), (_VectorType, takes), (takes, _VectorType)):
        lower_builtin(operation, *kinds)(lower)


def _compare(symbol: str) -> Callable[..., Any]:
    return lambda builder, left, right: builder.fcmp_ordered(symbol, left, right)


_define(operator.add, ir.IRBuilder.fadd)
_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.fmul)
_define(operator.truediv, ir.IRBuilder.fdiv)
_define(operator.gt, _compare(">"), types.boolean)
_define(operator.ge, _compare(">="), types.boolean)


@intrinsic
def where(typing_context: Any, mask: Any, chosen: Any, other: Any) -> Any:
    """Take the lanes of `chosen` where the mask holds, and `other` elsewhere."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(*_widen(builder, arguments))

    return chosen(mask, chosen, other), emit


@intrinsic
def multiply_add(typing_context: Any, first: Any, second: Any, term: Any) -> Any:
    """Return ``first * second + term`` for four lanes, in one instruction if the CPU has it.

    So the last bit depends on the CPU, and must not reach a model.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = context.get_value_type(_TWO_PAIRS)
        kind = ir.FunctionType(vector, [vector] * 3)
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.fmuladd.v4f64")
        return builder.call(function, _widen(builder, arguments))

    return _TWO_PAIRS(first, second, term), emit


@intrinsic
def make_pair(typing_context: Any, first: Any, second: Any) -> Any:
    """Return a vector of two floats."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pair = context.get_constant_null(_PAIR)
        for lane, value in enumerate(arguments):
            pair = builder.insert_element(pair, value, _INT32(lane))
        return pair

    return _PAIR(types.float64, types.float64), emit


def _point_at_pair(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    address = point_at(context, builder, signature, arguments, span=2)
    return builder.bitcast(address, context.get_value_type(_PAIR).as_pointer())


@intrinsic
def load_pair(typing_context: Any, array: Any, index: Any) -> Any:
    """Return ``array[index : index + 2]`` as a vector."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = _point_at_pair(context, builder, signature, arguments)
        return builder.load(pointer, align=8, typ=context.get_value_type(_PAIR))

    return _PAIR(array, types.intp), emit


@intrinsic
def store_pair(typing_context: Any, array: Any, index: Any, pair: Any) -> Any:
    """Write a vector to ``array[index : index + 2]``."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _point_at_pair(context, builder, signature, arguments), align=8)

    return types.void(array, types.intp, _PAIR), emit


@intrinsic
def join_pairs(typing_context: Any, first: Any, second: Any) -> Any:
    """Return a vector of two pairs."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _shuffle(builder, arguments, [0, 1, 2, 3])

    return _TWO_PAIRS(_PAIR, _PAIR), emit


@intrinsic
def unzip_pairs(typing_context: Any, first: Any, second: Any) -> Any:
    """Return the first floats of the four pairs in two vectors, and their second floats."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        # In this order no float changes its half of the register, which is the quickest shuffle.
        halves = [_shuffle(builder, arguments, lanes) for lanes in ([0, 4, 2, 6], [1, 5, 3, 7])]
        return context.make_tuple(builder, signature.return_type, halves)

    return types.UniTuple(_TWO_PAIRS, 2)(_TWO_PAIRS, _TWO_PAIRS), emit


@intrinsic
def largest_lane(typing_context: Any, vector: Any) -> Any:
    """Return the largest of four floats, none of which is NaN."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (top,) = arguments
        for lanes in ([2, 3, 0, 1], [1, 0, 3, 2]):
            other = _shuffle(builder, [top, top], lanes)
            top = builder.select(builder.fcmp_ordered(">", other, top), other, top)
        return builder.extract_element(top, _INT32(0))

    return types.float64(_TWO_PAIRS), emit
