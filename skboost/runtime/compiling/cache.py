"""Where a kernel's machine code comes from: the installed package, the cache or the compiler.

A file is named after all that its code depends on, so it is never out of date, and processes never
overwrite each other's code.
"""

import contextlib
import functools
import sys
import uuid
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numba
from numba.core.caching import FunctionCache
from numba.core.registry import cpu_target

from skboost.runtime.compiling.fingerprint import digest, take_fingerprint
from skboost.runtime.compiling.levels import find_usable_levels, locate_level
from skboost.runtime.compiling.machine_code import MachineCode

_NUMBA_SETTINGS = ("BOUNDSCHECK", "DEBUGINFO_DEFAULT", "LOOP_VECTORIZE", "OPT", "SLP_VECTORIZE")


class Request(NamedTuple):
    """A kernel that is needed for some types of arguments."""

    function: Callable[..., Any]
    name: str
    """The name of its file in a package."""
    local_name: str
    """The name of its file in the cache, whose code is for this very CPU, Python and Numba."""

    @classmethod
    def create(
        cls, function: Callable[..., Any], signature: tuple[Any, ...], options: dict[str, Any]
    ) -> "Request":
        """Name the code that these compile options give."""
        source, bytecode = take_fingerprint(function, signature)
        settings = [int(getattr(numba.config, name) or 0) for name in _NUMBA_SETTINGS]
        cpu = cpu_target.target_context.codegen().magic_tuple()
        name = f"{function.__name__.strip('<>')}-{digest((source, options, settings))}"
        local = digest((bytecode, numba.__version__, sys.version_info[:2], cpu))
        return cls(function, f"{name}.kernel", f"{name}-{local}.kernel")


Supplier = Callable[[Request, Callable[[], MachineCode]], MachineCode]
"""Answers a request, if need be by calling the compiler that it is given."""


def supply_code(request: Request, compile_code: Callable[[], MachineCode]) -> MachineCode:
    """Return precompiled code, or cached code, or compile and cache it."""
    for level in find_usable_levels():
        if code := read_code(locate_level(level) / request.name):
            return code
    try:
        path = Path(FunctionCache(request.function).cache_path, request.local_name)
    except RuntimeError:  # No folder is writable.
        path = None
    if path and (code := read_code(path)):
        return code
    _announce_compilation(cached=path is not None)
    code = compile_code()
    if path and code.compiled is None:
        # A full disk costs the next process a compilation; it must not cost this one its fit.
        with contextlib.suppress(OSError):
            write_code(path, code)
    return code


def read_code(path: Path) -> MachineCode | None:
    """Return a file's code, unless it is missing, damaged or of no use to this process."""
    try:
        code = MachineCode.from_bytes(path.read_bytes())
    except (OSError, zlib.error):
        return None
    return code if code.can_link() else None


def write_code(path: Path, code: MachineCode) -> None:
    """Write a file that other processes see whole or not at all."""
    draft = path.with_name(f"{uuid.uuid4().hex}.draft")
    try:
        draft.write_bytes(code.to_bytes())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@functools.cache
def _announce_compilation(*, cached: bool) -> None:
    outlook = "Later runs reuse them." if cached else "Set NUMBA_CACHE_DIR to keep them."
    # Standard error may be None, a stand-in, or closed.
    with contextlib.suppress(AttributeError, ValueError):
        if sys.stderr.isatty():
            print(f"skboost: compiling kernels takes some seconds. {outlook}", file=sys.stderr)
