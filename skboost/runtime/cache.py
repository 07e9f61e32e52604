"""The on-disk cache of compiled kernels.

Numba's own cache has three faults that this one mends: it misses edits to helpers in other files,
it raises where no folder is writable, and two processes that save different signatures of one
function at once can overwrite each other's code.
"""

import contextlib
import functools
import hashlib
import inspect
import pickle
import sys
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.core import caching

from skboost.runtime.terminal import has_terminal

_FILE_ERRORS = (OSError, EOFError, pickle.UnpicklingError)
# Modules with kernels as they were imported: an upgrade may since have replaced their files.
_imported_sources: dict[str, str] = {}


class KernelCache(caching.NullCache):
    """Keeps each signature of a kernel in a file named after all that its code depends on."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        self._function, self._options = function, options
        _imported_sources[function.__module__] = _read_source(function.__module__)

    def load_overload(self, signature: Any, context: Any) -> Any:
        compiled = None
        if cache := self._open(signature, context.codegen()):
            try:
                compiled = cache.load_overload(signature, context)
            except _FILE_ERRORS:
                # A file that is cut short or unreadable costs a compilation, which replaces it.
                with contextlib.suppress(OSError):
                    cache.flush()
        if compiled is None:
            _announce_compilation(cached=cache is not None)
        return compiled

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if cache := self._open(signature, compiled.codegen):
            # A full disk costs the next process a compilation; it must not cost this one its fit.
            with contextlib.suppress(*_FILE_ERRORS):
                cache.save_overload(signature, compiled)

    def _open(self, signature: Any, codegen: Any) -> caching.FunctionCache | None:
        try:
            cache = caching.FunctionCache(self._function)
        except RuntimeError:  # No folder is writable.
            return None
        sources = [_fingerprint(name) for name in sorted(_dependencies(self._function.__module__))]
        build = (numba.__version__, sys.version_info[:2], numba.config.BOUNDSCHECK, self._options)
        digest = _digest(repr((sources, build, str(signature), codegen.magic_tuple())))
        name = f"{self._function.__name__}-{digest}"
        cache._cache_file = caching.IndexDataCacheFile(cache.cache_path, name, digest)
        return cache


def _dependencies(module_name: str) -> set[str]:
    """Find the modules whose kernels, intrinsics and named tuples a module's kernels can reach."""
    found, waiting = set(), [module_name]
    while waiting:
        if (name := waiting.pop()) not in found:
            found.add(name)
            values = list(vars(sys.modules[name]).values())
            waiting += [value.__module__ for value in values if _is_compiled_in(value)]
    return found


def _is_compiled_in(value: object) -> bool:
    if isinstance(value, type):
        return issubclass(value, tuple)
    return type(value).__name__ in {"Kernel", "_Intrinsic", "CPUDispatcher"}


def _fingerprint(module_name: str) -> str:
    """Hash a module's source and the constants that it imports, which Numba freezes."""
    constants = {
        name: value
        for name, value in vars(sys.modules[module_name]).items()
        if name.isupper() and isinstance(value, int | float | np.generic | np.dtype)
    }
    source = _imported_sources.get(module_name) or _read_source(module_name)
    return _digest(source + repr(constants))


def _read_source(module_name: str) -> str:
    try:
        return inspect.getsource(sys.modules[module_name])
    except (KeyError, OSError, TypeError):  # A notebook's kernels are told apart by their bytecode.
        return module_name


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:20]


@functools.cache
def _announce_compilation(*, cached: bool) -> None:
    if has_terminal():
        outlook = "Later runs reuse them." if cached else "Set NUMBA_CACHE_DIR to keep them."
        print(f"skboost: compiling kernels, which takes some seconds. {outlook}", file=sys.stderr)
