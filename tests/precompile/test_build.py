"""Real builds of two small kernels, in a copy of the package."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import skboost
from skboost.runtime.compiling import levels
from skboost.runtime.compiling.cache import read_code, write_code
from skboost.runtime.compiling.machine_code import MachineCode

TASKS = """
import numpy as np
from skboost.runtime.numerics.exp import exp_each, log_each
def run(): return exp_each(log_each(np.linspace(0.1, 9, 999))).tobytes().hex()
def fail(): raise KeyError("broken")
"""
BUILD = """
import tasks
from skboost.precompile import build
from skboost.runtime.compiling.levels import BASELINE, LEVELS
build.find_usable_levels = lambda: [BASELINE]  # So the others are built without being run.
for level in reversed(LEVELS):
    print(*build.build_level(level, [tasks.run, tasks.fail, tasks.run]))
"""
USE = """
import tasks
from skboost.runtime.compiling import cache
def read_code(path, read=cache.read_code):
    if code := read(path):
        print(path.parent.name)
    return code
cache.read_code = read_code
print(tasks.run())
"""


def run(folder, script, **variables):
    environment = {name: value for name, value in os.environ.items() if "NUMBA" not in name}
    options = {"cwd": folder, "env": environment | variables, "text": True, "timeout": 1200}
    return subprocess.check_output([sys.executable, "-c", script], **options).split()


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    ignore = shutil.ignore_patterns("__pycache__", "precompiled")
    shutil.copytree(Path(skboost.__file__).parent, folder / "skboost", ignore=ignore)
    (folder / "skboost/__init__.py").write_text("")  # Each process then starts sooner.
    (folder / "tasks.py").write_text(TASKS)
    assert run(folder, BUILD) == ["'broken'"] * len(levels.LEVELS)
    return folder


@pytest.fixture
def use(built, tmp_path):
    """Return the levels that were loaded, and whether the bits are those compiled on use."""
    folder = shutil.copytree(built, tmp_path / "moved")
    exec(TASKS, expected := {})

    def use(edit=lambda folder: None, **variables):
        edit(folder)
        *loaded, bits = run(folder, USE, **variables)
        return loaded, bits == expected["run"]()

    return use


def test_the_fastest_level_is_loaded_and_nothing_is_compiled(use, tmp_path):
    assert use() == (levels.find_usable_levels()[:1] * 2, True)
    assert not list(tmp_path.rglob("__pycache__/*.kernel"))


@pytest.mark.skipif(len(levels.find_usable_levels()) < 2, reason="needs AVX2")
@pytest.mark.parametrize(("lacking", "level"), [("avx512vl", "x86-64-v3"), ("bmi2", "x86-64")])
def test_a_cpu_that_lacks_one_feature_gets_the_level_below(use, lacking, level):
    script = f"""
import llvmlite.binding as llvm
features = llvm.get_host_cpu_features()
features[{lacking!r}] = False
llvm.get_host_cpu_features = lambda: features
"""
    assert use(lambda folder: (folder / "tasks.py").write_text(script + TASKS)) == (
        [level] * 2,
        True,
    )


def test_a_package_built_on_a_better_cpu_compiles_on_use(use):
    def drop_baseline(folder):
        shutil.rmtree(
            next(folder.glob(f"skboost/runtime/compiling/precompiled/*/{levels.BASELINE}"))
        )

    assert use(drop_baseline, NUMBA_CPU_NAME="generic") == ([], True)


def test_an_edited_kernel_is_compiled_and_the_other_is_loaded(use):
    def edit(folder):
        path = folder / "skboost/runtime/numerics/exp.py"
        path.write_text(path.read_text().replace("0.0 if x < -708.0", "0.0 if x < 0"))

    assert use(edit) == (levels.find_usable_levels()[:1], False)


def test_damaged_kernels_are_compiled_on_use(use):
    def damage(folder):
        for path in folder.rglob("*.kernel"):
            path.write_bytes(path.read_bytes()[:-9] + bytes(9))

    assert use(damage) == ([], True)


def test_bounds_checks_get_kernels_of_their_own(use):
    assert use(NUMBA_BOUNDSCHECK="1") == ([], True)


def test_code_that_calls_what_this_numba_lacks_is_not_loaded(tmp_path):
    for symbol, is_read in [("PyErr_Occurred", True), ("numba_of_another_version", False)]:
        write_code(tmp_path / "file", MachineCode(b"", "entry", [symbol], []))
        levels.find_usable_levels()  # This starts LLVM, as a request does.
        assert (read_code(tmp_path / "file") is not None) == is_read
