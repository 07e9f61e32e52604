"""A kernel's two faces towards Numba: one for calls from Python, one for calls from kernels."""

import contextlib
import gc
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

from numba import config, types
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock
from numba.core.errors import TypingError
from numba.core.registry import CPUDispatcher

from skboost.runtime.compiling.cache import Request, Supplier, supply_code
from skboost.runtime.compiling.machine_code import MachineCode
from skboost.runtime.interrupts import check_interrupt, run_interruptibly

Signature = tuple[Any, ...]


class Entry(CPUDispatcher):
    """A kernel as Python sees it."""

    supplier: ClassVar[Supplier] = supply_code
    """The build of a package puts its own here."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        super().__init__(function, targetoptions=options)
        self._loaded: dict[Signature, Callable[..., Any]] = {}
        self.addresses: dict[Callable[..., Any], int] = {}

    def compile(self, signature: Signature) -> Callable[..., Any]:
        """Return the function for these types of arguments, which Numba calls from then on."""
        if global_compiler_lock.is_locked():  # By this thread, so no other could take it.
            return self._load(signature)
        return self._loaded.get(signature) or run_interruptibly(lambda: self._load(signature))

    @global_compiler_lock
    def _load(self, signature: Signature) -> Callable[..., Any]:
        if signature not in self._loaded:
            request = Request.create(self.py_func, signature, self.targetoptions)
            code = Entry.supplier(request, lambda: self._compile_code(signature))
            if signature not in self._cache_misses:
                self._cache_hits[signature] += 1
            entry, address = code.load(self.py_func)
            self.addresses[entry], self._loaded[signature] = address, entry
            self._insert([kind._code for kind in signature], entry, False)
        return self._loaded[signature]

    def _compile_code(self, signature: Signature) -> MachineCode:
        self._cache_misses[signature] += 1
        details = {"dispatcher": self, "args": signature, "return_type": None}
        with (
            _paused_collection(),
            _enabled_jit(),
            event.install_listener("numba:run_pass", _StopWhenAbandoned()),
            event.trigger_event("numba:compile", data=details),
        ):
            return MachineCode.extract(self._compiler.compile(signature, None))


class Callee(CPUDispatcher):
    """A kernel as other kernels see it."""

    def get_call_template(self, arguments: Signature, keywords: dict[str, Any]) -> Any:
        """Drop the values of constants, for each of which Numba would compile the kernel again."""
        return super().get_call_template(tuple(map(types.unliteral, arguments)), keywords)


class _StopWhenAbandoned(event.Listener):
    def on_start(self, _: event.Event) -> None:
        check_interrupt()

    def on_end(self, _: event.Event) -> None:
        pass


@contextlib.contextmanager
def _paused_collection() -> Iterator[None]:
    """Spare the compiler the full collections that its many small objects set off."""
    with contextlib.ExitStack() as stack:
        if gc.isenabled():
            stack.callback(gc.enable)
            gc.disable()
        yield


@contextlib.contextmanager
def _enabled_jit() -> Iterator[None]:
    """Set NUMBA_DISABLE_JIT aside, since the instructions that kernels use have no Python form."""
    was_disabled, config.DISABLE_JIT = config.DISABLE_JIT, 0
    try:
        yield
    except TypingError as error:
        if was_disabled:
            error.add_note("NUMBA_DISABLE_JIT is set, so kernels cannot call numba.jit functions.")
        raise
    finally:
        config.DISABLE_JIT = was_disabled
