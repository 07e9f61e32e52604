"""Running the jobs on all cores, and writing each kernel that they call into this package."""

import contextlib
import functools
import multiprocessing
import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, ProcessPoolExecutor, wait
from pathlib import Path

import joblib

from skboost.runtime.compiling.cache import Request, read_code, write_code
from skboost.runtime.compiling.dispatchers import Entry
from skboost.runtime.compiling.levels import BASELINE, find_usable_levels, locate_level
from skboost.runtime.compiling.machine_code import MachineCode

Task = Callable[[], object]

# Each process takes about 500 MB, and more would only wait for the few large kernels.
_MAX_PROCESSES = 6
_SECONDS_BEFORE_RETRY = 0.05


class _NotReady(BaseException):
    """Another process is compiling a kernel. No handler of errors in a job may catch this."""


def build_level(level: str, tasks: Sequence[Task]) -> list[BaseException]:
    """Compile the kernels that some tasks call, and return the errors of the tasks that fail.

    A level that this CPU cannot run needs the baseline built first: the tasks then run on that.
    """
    runnable = level if level in find_usable_levels() else BASELINE
    locate_level(level).mkdir(parents=True, exist_ok=True)
    # Numba reads its target once, on import, so each level gets new processes.
    for name in [name for name in os.environ if name.startswith("NUMBA_")]:
        del os.environ[name]
    os.environ.update(NUMBA_CPU_NAME=level, NUMBA_CPU_FEATURES="")
    n_processes = min(joblib.cpu_count(), _MAX_PROCESSES)
    errors = []
    with ProcessPoolExecutor(n_processes, multiprocessing.get_context("spawn")) as pool:
        pending = {pool.submit(_attempt, level, runnable, task): task for task in tasks}
        while pending:
            for attempt in wait(pending, return_when=FIRST_COMPLETED).done:
                task, error = pending.pop(attempt), attempt.exception()
                if isinstance(error, _NotReady):
                    pending[pool.submit(_attempt, level, runnable, task)] = task
                elif error is not None:
                    errors.append(error)
    return errors


def _attempt(level: str, runnable: str, task: Task) -> None:
    Entry.supplier = functools.partial(_supply, locate_level(level), locate_level(runnable))
    task()


def _supply(
    target: Path, runnable: Path, request: Request, compile_code: Callable[[], MachineCode]
) -> MachineCode:
    with contextlib.suppress(FileExistsError):
        _compile_once(target / request.name, compile_code)
    if runnable == target and not (target / request.name).exists():
        time.sleep(_SECONDS_BEFORE_RETRY)
        raise _NotReady
    if code := read_code(runnable / request.name):
        return code
    raise RuntimeError(f"{runnable / request.name} cannot be loaded.")


def _compile_once(path: Path, compile_code: Callable[[], MachineCode]) -> None:
    """Write a kernel, or raise FileExistsError if another process is doing so."""
    claim = path.with_suffix(".claim")
    claim.touch(exist_ok=False)
    try:
        if not path.exists():
            if (code := compile_code()).compiled is not None:
                raise RuntimeError(f"{path.name} holds addresses or objects of this process.")
            write_code(path, code)
    finally:
        claim.unlink()
