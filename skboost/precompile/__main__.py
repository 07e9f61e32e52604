"""``python -m skboost.precompile own|all``, which the build backend runs in an unpacked wheel."""

import sys
import traceback

from skboost.precompile.build import build_level
from skboost.precompile.jobs import list_jobs
from skboost.runtime.compiling.levels import LEVELS, find_usable_levels

if __name__ == "__main__":
    levels = {"own": find_usable_levels()[:1], "all": list(reversed(LEVELS))}[sys.argv[1]]
    for level in levels:
        print(f"Compiling kernels for {level}", flush=True)
        if errors := build_level(level, [job.run for job in list_jobs()]):
            traceback.print_exception(errors[0])
            sys.exit(f"{len(errors)} jobs failed.")
