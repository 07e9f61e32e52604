"""The kernels under other orders of threads, other sizes of GPU, and sanitizers."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from skboost_gpu import source

from plugins.gpu.tests.emulator import H100, T4
from plugins.gpu.tests.fits import (
    compare,
    make_estimator,
    make_table,
    run_every_kernel,
)


def test_the_scenario_runs_every_kernel(emulator, monkeypatch):
    launched, launch = set(), emulator._launch

    def record(self, each):
        launched.add(each.kernel)
        launch(self, each)

    monkeypatch.setattr(emulator, "_launch", record)
    run_every_kernel()
    assert launched == set(source.SIGNATURES)


@pytest.mark.parametrize("seed", [0, 1, 3, 4], ids=["ascending", "descending", "shuffled", "again"])
def test_any_order_of_blocks_warps_and_lanes(emulator, seed):
    emulator.seed = seed
    run_every_kernel()


def test_threads_interrupted_at_any_load_or_store(emulator):
    emulator.mode = "preempted"
    run_every_kernel()


@pytest.mark.parametrize("hardware", [H100, T4], ids=["H100", "T4"])
def test_full_sized_blocks_and_shared_memory(emulator, hardware):
    emulator.hardware = hardware._replace(multiprocessors=5)
    compare(make_estimator(n_estimators=1, max_depth=3), *make_table(6000, 37))


def test_no_access_is_out_of_bounds(emulator):
    """Run fits again, in a process whose allocations AddressSanitizer watches."""
    run_every_kernel()  # So that Numba need not compile under the sanitizer.
    runtimes = [
        subprocess.check_output(["g++", f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so")
    ]
    settings = {
        "LD_PRELOAD": " ".join(runtimes),
        "ASAN_OPTIONS": "detect_leaks=0",
        "SKBOOST_GPU_TEST_DEVICE": "sanitized",
    }
    chosen = "scenario or full_sized or width or row_counts or wide_bins or outgrows"
    command = [sys.executable, "-m", "pytest", "-qxs", Path(__file__).parent, "-k", chosen]
    result = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[:5000]
    assert "skipped" not in result.stdout
