"""Carrying Ctrl-C, which Python delivers to the main thread alone, to the threads that help it."""

import atexit
import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextvars import ContextVar, copy_context
from typing import TypeVar

Result = TypeVar("Result")

_SECONDS_BETWEEN_CHECKS = 0.05

# One event for each caller that waits for this thread, directly or through others.
_callers_left: ContextVar[tuple[threading.Event, ...]] = ContextVar("callers_left", default=())
_abandoned: set[threading.Thread] = set()


def check_interrupt() -> None:
    """Raise `KeyboardInterrupt` if the caller for whom this thread works has given up."""
    if any(event.is_set() for event in _callers_left.get()):
        raise KeyboardInterrupt


def delegate(work: Callable[[], Result], caller_left: threading.Event) -> Callable[[], Result]:
    """Wrap `work` for other threads, where `check_interrupt` raises once the event is set."""
    events = (*_callers_left.get(), caller_left)

    def run() -> Result:
        token = _callers_left.set(events)
        try:
            return work()
        finally:
            _callers_left.reset(token)

    return run


def settle(future: Future[Result], work: Callable[[], Result]) -> None:
    """Give a future the outcome of `work`, unless it was cancelled first."""
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)


def run_interruptibly(work: Callable[[], Result]) -> Result:
    """Run `work` on a thread of its own, so that Ctrl-C neither waits for it nor lands inside it.

    After Ctrl-C, the work goes on until its next `check_interrupt`.
    """
    if not threading.main_thread().is_alive():  # Python is exiting, and starts no more threads.
        return work()
    outcome: Future[Result] = Future()
    caller_left = threading.Event()
    arguments = (settle, outcome, delegate(work, caller_left))
    thread = threading.Thread(target=copy_context().run, args=arguments, daemon=True)
    try:
        thread.start()
        while not wait([outcome], _SECONDS_BETWEEN_CHECKS).done:
            check_interrupt()
    except BaseException:
        caller_left.set()
        if not outcome.cancel():
            _abandoned.add(thread)
        raise
    thread.join()
    return outcome.result()


def _join_abandoned() -> None:
    while _abandoned:
        _abandoned.pop().join()


@atexit.register
def _join_before_exit() -> None:
    # A normal exit destroys LLVM's globals under a thread that still uses them. After an uncaught
    # Ctrl-C, Python ends by the signal instead.
    if not isinstance(getattr(sys, "last_value", None), KeyboardInterrupt):
        _join_abandoned()


# A child would inherit the locks that such a thread holds, and no thread to release them.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_join_abandoned)
