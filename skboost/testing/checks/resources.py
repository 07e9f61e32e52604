"""What a failed fit leaves behind, told apart from what the rest of the process does meanwhile."""

import contextlib
import gc
import itertools
import multiprocessing
import os
import re
import threading
import tracemalloc
from collections.abc import Hashable
from pathlib import Path

from skboost.backend import Grower, TreeMethod
from skboost.testing.cases import Case, numeric_case
from skboost.testing.failure import ConformanceError
from skboost.testing.trials import blaming

_RULE = "After an error, closing a grower must free all that the fit took."
# A cache grows now and then, and so may whatever else the process runs. A leak grows at every fit.
_N_FITS = 6
# skboost's own pool starts its threads on demand, and keeps them.
_POOL_THREAD = re.compile(r"skboost_\d+")


class _Interruption(Exception):
    """Stands for an error in a callback, or for Ctrl-C."""


def check_resources_freed(method: TreeMethod) -> None:
    """A fit that fails leaves no thread, process, open file or memory behind."""
    case = numeric_case(4000).using(max_depth=2).but("in a fit that is interrupted")
    # The first fit may compile kernels and start pools that last as long as the process.
    _interrupt_fit(method, case)
    _require_handles_closed(method, case)
    _require_memory_freed(method, case)


def _require_handles_closed(method: TreeMethod, case: Case) -> None:
    # An exception's traceback keeps the grower alive, so a finaliser would come too late.
    growers, readings = [], [_list_handles()]
    for _ in range(_N_FITS):
        growers.append(_interrupt_fit(method, case))
        readings.append(_list_handles())
    growers.clear()
    gc.collect()
    for kind, uncollected in _list_handles().items():
        # Track the files that each fit left open. Other threads would disturb a mere count.
        lasting = [
            set.intersection(*(later[kind] for later in readings[fit + 1 :])) - readings[fit][kind]
            for fit in range(_N_FITS)
        ]
        if leaked := min(len(handles & uncollected) for handles in lasting):
            raise ConformanceError(_RULE, f"Each fit leaves {leaked} more {kind}.", str(case))
        if all(lasting):
            finding = f"Some {kind} outlive close(), until the grower is garbage."
            raise ConformanceError(_RULE, finding, str(case))


def _require_memory_freed(method: TreeMethod, case: Case) -> None:
    was_tracing = tracemalloc.is_tracing()
    tracemalloc.start()
    try:
        readings = [tracemalloc.get_traced_memory()[0]]
        for _ in range(_N_FITS):
            _interrupt_fit(method, case)
            gc.collect()
            readings.append(tracemalloc.get_traced_memory()[0])
            leaked = min(after - before for before, after in itertools.pairwise(readings))
            if leaked < 4 * len(case.X):
                return
    finally:
        if not was_tracing:
            tracemalloc.stop()
    raise ConformanceError(_RULE, f"Each fit leaves {leaked} more bytes.", str(case))


def _interrupt_fit(method: TreeMethod, case: Case) -> Grower:
    with blaming(case):
        grower = method.prepare(case.make_data(), case.params)
        with contextlib.suppress(_Interruption):
            with grower:
                grower.grow(*case.make_arguments())
                raise _Interruption
            rule = "A grower must let an error pass when it is closed."
            raise ConformanceError(rule, "Its __exit__ swallowed one.", str(case))
    return grower


def _list_handles() -> dict[str, set[Hashable]]:
    return {
        "threads": {
            each for each in threading.enumerate() if not _POOL_THREAD.fullmatch(each.name)
        },
        "processes": {child.pid for child in multiprocessing.active_children()},
        "open files": _list_open_files(),
    }


def _list_open_files() -> set[Hashable]:
    """Descriptors are reused, so each goes with the file that it stands for."""
    descriptors = Path("/dev/fd")
    files: set[Hashable] = set()
    for path in list(descriptors.iterdir()) if descriptors.is_dir() else []:
        with contextlib.suppress(OSError):  # Closed since, as the listing's own is.
            status = os.fstat(int(path.name))
            files.add((path.name, status.st_dev, status.st_ino))
    return files
