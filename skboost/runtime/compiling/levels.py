"""The kinds of CPU for which kernels are compiled ahead of time."""

import functools
import sys
from pathlib import Path

import llvmlite.binding as llvm
from numba.core.registry import cpu_target

_ARCHITECTURE = llvm.get_process_triple().partition("-")[0]
_V2 = {"crc32", "cx16", "popcnt", "sahf", "sse3", "sse4.1", "sse4.2", "ssse3"}
_V3 = _V2 | {"avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave"}
_V4 = _V3 | {"avx512bw", "avx512cd", "avx512dq", "avx512f", "avx512vl"}

LEVELS: dict[str, set[str]] = (
    {"x86-64-v4": _V4, "x86-64-v3": _V3, "x86-64": set()}
    if _ARCHITECTURE == "x86_64"
    else {"generic": set()}
)
"""LLVM's name for each level, the fastest first, and the features that its code may use."""
BASELINE = list(LEVELS)[-1]


@functools.cache
def find_usable_levels() -> list[str]:
    """List the levels that this CPU can run and that Numba's settings allow, the fastest first."""
    _, _, allowed = cpu_target.target_context.codegen().magic_tuple()
    features = {name[1:] for name in allowed.split(",") if name.startswith("+")}
    if features:
        features &= {name for name, present in llvm.get_host_cpu_features().items() if present}
    return [level for level, needed in LEVELS.items() if needed <= features]


def locate_level(level: str) -> Path:
    """Return the folder of a level's kernels, which only an installed wheel has."""
    return Path(__file__).with_name("precompiled") / f"{sys.platform}-{_ARCHITECTURE}" / level
