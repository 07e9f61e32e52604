"""Calling a kernel by its address, so that the caller compiles without a copy of it."""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


@intrinsic
def call_kernel(typing_context: Any, address: Any, arguments: Any) -> Any:
    """Call a kernel that returns nothing, with a tuple of arguments.

    `address` must come from `find_address` for arguments of the very same types.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        convention, kinds = context.call_conv, list(arguments)
        pointer = convention.get_function_type(types.none, kinds).as_pointer()
        function = builder.inttoptr(values[0], pointer)
        unpacked = cgutils.unpack_tuple(builder, values[1])
        status, _ = convention.call_function(builder, function, types.none, kinds, unpacked)
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)

    return types.void(types.intp, arguments), emit
