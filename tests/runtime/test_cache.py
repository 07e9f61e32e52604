import os
import subprocess
import sys

import pytest

HELPER = """
from skboost.runtime.compile import kernel
@kernel
def factor(): return {}
"""
CALLER = """
from helper import factor
from skboost.runtime.compile import kernel
@kernel
def scale(x): return x * factor()
"""
SCRIPT = "from caller import scale; print(scale(10), len(scale.dispatcher.stats.cache_hits))"


@pytest.fixture
def run(tmp_path):
    (tmp_path / "caller.py").write_text(CALLER)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}

    def run(factor, first="pass"):
        (tmp_path / "helper.py").write_text(HELPER.format(factor))
        command = [sys.executable, "-B", "-c", f"{first}; {SCRIPT}"]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    return run


def test_a_kernel_is_cached_until_a_helper_in_another_file_changes(run):
    assert [run(2), run(2), run(3)] == [["20", "0"], ["20", "1"], ["30", "0"]]


def test_code_that_was_imported_before_an_upgrade_is_not_cached_as_the_new(run):
    upgrade = f"import caller, pathlib; pathlib.Path('helper.py').write_text({HELPER.format(33)!r})"
    assert [run(2, upgrade), run(33)] == [["20", "0"], ["330", "0"]]


def test_files_that_are_cut_short_are_replaced(run, tmp_path):
    run(2)
    for path in tmp_path.glob("cache/*/*"):
        path.write_bytes(path.read_bytes()[:40])
    assert [run(2), run(2)] == [["20", "0"], ["20", "1"]]


def test_kernels_compile_where_standard_error_is_not_a_file(run):
    log = "type('Log', (), {'write': len, 'flush': print})"
    assert run(2, f"import sys; sys.stderr = {log}") == ["20", "0"]


def test_other_compile_flags_get_other_code(run):
    other = "from skboost.runtime import compile; compile._OPTIONS['error_model'] = 'python'"
    assert [run(2), run(2, other)] == [["20", "0"], ["20", "0"]]
