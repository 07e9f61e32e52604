"""The one place that sets compile flags."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
from numba import typeof, types
from numba._dispatcher import compute_fingerprint

from skboost.runtime.compiling.dispatchers import Callee, Entry
from skboost.runtime.compiling.fingerprint import remember_source

Array: TypeAlias = np.ndarray[Any, Any]
Record: TypeAlias = Any
"""One element of a structured array. Kernels get it by reference, so writes reach the array."""

Function = TypeVar("Function", bound=Callable[..., Any])

# No fastmath: results must not depend on the CPU. No reference counts (`_nrt`): each is an atomic
# instruction that threads would fight over, and they double the time to compile.
_OPTIONS = {
    "nopython": True,
    "nogil": True,
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
    "no_rewrites": True,
}


class Kernel:
    """A compiled function, callable from Python and from other kernels."""

    def __init__(self, function: Callable[..., Any], *, inline: bool) -> None:
        functools.update_wrapper(self, function)
        remember_source(function)
        self._function, self._inline = function, inline
        self._entries: dict[bytes, Callable[..., Any]] = {}

    @functools.cached_property
    def dispatcher(self) -> Entry:
        """Picks the compiled function for a call from Python."""
        return Entry(self._function, dict(_OPTIONS))

    @functools.cached_property
    def _numba_type_(self) -> Any:
        # Unpacking Python arguments is most of the code of a small kernel, so callees go without.
        options = _OPTIONS | {"no_cpython_wrapper": True, "forceinline": self._inline}
        self._callee = Callee(self._function, targetoptions=options)
        return types.Dispatcher(self._callee)

    # A call goes straight to the dispatcher, with no Python frame in between.
    __call__ = property(operator.attrgetter("dispatcher"))

    def find_entry(self, arguments: tuple[Any, ...]) -> Callable[..., Any]:
        """Return the compiled function for these arguments' types, which does not check them."""
        # The types of a grower's named tuples take a millisecond to find, as long as a small fit.
        try:
            fingerprint = compute_fingerprint(arguments)
        except (NotImplementedError, ValueError):  # It knows fewer types than `typeof` does.
            return self.dispatcher.compile(tuple(map(typeof, arguments)))
        if fingerprint not in self._entries:
            self._entries[fingerprint] = self.dispatcher.compile(tuple(map(typeof, arguments)))
        return self._entries[fingerprint]

    def __reduce__(self) -> str:
        return self.__qualname__  # type: ignore[attr-defined]


def kernel(function: Function) -> Function:
    """Compile a function with Numba on its first call, and cache the result on disk.

    A kernel is serial and releases the GIL. It cannot allocate or return an array: it writes to
    arrays that its caller owns. Arguments are positional, and each new combination of dtypes,
    layouts and writability compiles it again, so callers normalise those first.

    Parameters
    ----------
    function : callable
        A module-level function in Numba's subset of Python.

    Returns
    -------
    callable
        The compiled function, for Python and for other kernels.
    """
    return cast(Function, Kernel(function, inline=False))


def inline_kernel(function: Function) -> Function:
    """Compile a small `kernel` that is always inlined, so that loops around it can vectorise.

    Parameters
    ----------
    function : callable
        A module-level function in Numba's subset of Python.

    Returns
    -------
    callable
        The compiled function, for Python and for other kernels.
    """
    return cast(Function, Kernel(function, inline=True))


def kernel_part(function: Function) -> Function:
    """Mark a stage of a large `kernel`, which Numba pastes into its caller before compiling that.

    Numba optimises each function together with all that it calls, so a level of calls that is there
    only for the reader would cost the compile time of everything below it once more.

    Parameters
    ----------
    function : callable
        A module-level function in Numba's subset of Python, with one caller.

    Returns
    -------
    callable
        The function, for kernels.
    """
    part: Any = Kernel(function, inline=True)
    part.py_func, part.targetoptions = function, {"inline": "always"}
    return cast(Function, part)


def pin_types(function: Function) -> Function:
    """Return a `kernel` that trusts each call to have the argument types of its first.

    Numba takes 25 microseconds to check a grower's named tuples, a tenth of the time of a small
    tree. A call with other dtypes or layouts corrupts memory.
    """
    compiled = None

    def call(*arguments: Any) -> Any:
        nonlocal compiled
        if compiled is None:
            compiled = cast(Kernel, function).find_entry(arguments)
        return compiled(*arguments)

    return cast(Function, call)


def find_address(function: Callable[..., Any], *arguments: Any) -> int:
    """Return where a `kernel` is for these arguments' types, for `call_kernel`."""
    own = cast(Kernel, function)
    return own.dispatcher.addresses[own.find_entry(arguments)]


def read_only(array: Array) -> Array:
    """Return a view that cannot be written, which also gives kernels one signature for inputs."""
    view = array.view()
    view.setflags(write=False)
    return view


def aligned_empty(shape: tuple[int, ...], dtype: Any) -> Array:
    """Return an uninitialised array that starts on a cache line, so that no vector spans two."""
    n_bytes = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(n_bytes + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + n_bytes].view(dtype).reshape(shape)
