import os
import subprocess
import sys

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


def test_a_kernel_is_cached_until_a_helper_in_another_file_changes(tmp_path):
    (tmp_path / "caller.py").write_text(CALLER)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}

    def run(factor):
        (tmp_path / "helper.py").write_text(HELPER.format(factor))
        command = [sys.executable, "-B", "-c", SCRIPT]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    assert [run(2), run(2), run(3)] == [["20", "0"], ["20", "1"], ["30", "0"]]
