"""Hashes of all that a kernel's machine code depends on.

Numba copies into a kernel every function and constant that it names, from any module. Its own
cache looks at the kernel's file alone, and so serves stale code after an edit elsewhere.
"""

import enum
import hashlib
import inspect
import linecache
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from types import CodeType, ModuleType
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.core.typing.templates import builtin_registry

# Numba has its own versions of what these offer, so their names say enough.
_LIBRARIES = sys.stdlib_module_names | {"llvmlite", "numba", "numpy"}


class Fingerprint(NamedTuple):
    """Two hashes of a function and all that it reaches."""

    source: str
    """Of the text and the constants: the same for any version of Python."""
    bytecode: str
    """Of what this process runs, which may have no text, or be older than its file."""


_Reading = tuple[Fingerprint, tuple[Any, ...]]
"""The hashes of one function and its constants, and the functions that it names."""

_imported_lines: dict[Callable[..., Any], list[str]] = {}
_readings: dict[Callable[..., Any], list[_Reading]] = defaultdict(list)


def remember_source(function: Callable[..., Any]) -> None:
    """Keep a new kernel's text, since an upgrade may replace its file before it is first called."""
    _imported_lines[function] = _read_lines(function)


def take_fingerprint(function: Callable[..., Any], signature: tuple[Any, ...]) -> Fingerprint:
    """Hash a kernel for some types of arguments."""
    reached = [function]
    sources, bytecodes = [_describe(signature, [], reached)], []
    for each in reached:  # The list grows on the way.
        # A global may have changed since Numba compiled a helper, which keeps the earlier value.
        if (reading := _read_function(each)) not in _readings[each]:
            _readings[each].append(reading)
        for fingerprint, callees in _readings[each]:
            sources.append(fingerprint.source)
            bytecodes.append(fingerprint.bytecode)
            reached += [callee for callee in dict.fromkeys(callees) if callee not in reached]
    return Fingerprint(digest(sources), digest(bytecodes))


def digest(value: object) -> str:
    """Hash the `repr` of a value."""
    return hashlib.sha256(repr(value).encode()).hexdigest()[:20]


def _read_function(function: Any) -> _Reading:
    codes = list(_nested_code(function.__code__))
    names = sorted({name for code in codes for name in code.co_names})
    values = [(name, function.__globals__[name]) for name in names if name in function.__globals__]
    cells = [cell.cell_contents for cell in function.__closure__ or ()]
    callees: list[Any] = []
    constants = _describe((*values, *cells, function.__defaults__), names, callees)
    if (lines := _imported_lines.get(function)) is not None:
        last = max(end or 0 for code in codes for _, end, _, _ in code.co_positions())
        lines = lines[function.__code__.co_firstlineno - 1 : last]
    else:
        # An intrinsic also depends on the types and operators that its file registers with Numba.
        lines = _read_lines(function)
        callees += _find_overloads(function)
    bytecode = [
        (code.co_code, code.co_names, [each for each in code.co_consts if not inspect.iscode(each)])
        for code in codes
    ]
    return Fingerprint(digest((lines, constants)), digest(bytecode)), tuple(callees)


def _describe(value: Any, attributes: list[str], callees: list[Any]) -> Any:
    """Reduce a constant or a type to plain values, and add the functions in it to `callees`."""

    def describe_each(values: Any) -> list[Any]:
        return [_describe(each, attributes, callees) for each in values]

    match value:
        case enum.Enum():
            return value.name, describe_each([type(value)])
        case enum.EnumMeta():
            return repr(value.__members__)
        case np.ndarray() | np.generic():
            return value.dtype.descr, value.shape, digest(value.tobytes())
        case None | int() | float() | complex() | str() | bytes() | slice() | np.dtype():
            return value
        case tuple():
            return getattr(value, "_fields", None), describe_each(value)
        case type():
            return value.__name__, getattr(value, "_fields", None)
        # The names of these types leave out a tuple's fields, an enum's values and a kernel's code.
        case types.BaseTuple():
            return getattr(value, "fields", None), describe_each(value)
        case types.EnumMember():
            return describe_each([value.instance_class])
        case types.Dispatcher():
            return describe_each([value.dispatcher.py_func])
        case types.Type():
            return str(value)
        case ModuleType() if not _is_in_library(value.__name__):
            return _describe_module(value, attributes, callees)
    function = inspect.unwrap(value) if callable(value) else value
    if inspect.isfunction(function) and not _is_in_library(function.__module__):
        callees.append(function)
        return function.__qualname__, getattr(value, "targetoptions", None)
    return getattr(value, "__name__", type(value).__name__)


def _describe_module(module: ModuleType, attributes: list[str], callees: list[Any]) -> Any:
    """Describe what code that uses these names can reach as ``module.name``, at any depth."""
    modules, found = [module], []
    for each in modules:
        for name in attributes:
            value = getattr(each, name, None)
            if not isinstance(value, ModuleType):
                found.append(_describe(value, attributes, callees))
            elif value not in modules and not _is_in_library(value.__name__):
                modules.append(value)
    return found


def _find_overloads(function: Callable[..., Any]) -> list[Any]:
    """List the implementations that `numba.extending.overload` gave a plain function."""
    kinds = [kind for value, kind in builtin_registry.globals if value is function]
    found = [getattr(each, "_overload_func", None) for kind in kinds for each in kind.templates]
    return [each for each in found if each and not _is_in_library(each.__module__)]


def _is_in_library(module_name: str | None) -> bool:
    return module_name != "__main__" and str(module_name).partition(".")[0] in _LIBRARIES


def _nested_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in filter(inspect.iscode, code.co_consts):
        yield from _nested_code(constant)


def _read_lines(function: Callable[..., Any]) -> list[str]:
    linecache.checkcache(function.__code__.co_filename)
    return linecache.getlines(function.__code__.co_filename, function.__globals__)
