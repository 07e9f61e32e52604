"""The kernels under other orders of threads, other sizes of GPU, and sanitizers."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from scipy import sparse
from skboost_gpu import GPUHist, source

from plugins.gpu.tests.emulator import H100, T4, EmulatedArray
from plugins.gpu.tests.fits import (
    assert_same_bits,
    assert_same_model,
    compare,
    make_estimator,
    make_table,
    on_gpu,
    to_classes,
)
from skboost import SKBoostClassifier
from skboost.backend import Targets
from skboost.losses import make_loss
from skboost.metrics import make_metric


def run_every_kernel():
    X, y = make_table(1300, levels=(3, 70))
    labels, sampling = to_classes(y, 3), {"subsample": 0.9, "colsample_bynode": 0.8}
    estimator = make_estimator(SKBoostClassifier, n_estimators=1, categorical_features=[0, 1])
    validation = {"X_val": X[:300] + 1, "y_val": labels[:300]}
    cpu = estimator.set_params(**sampling).fit(X, labels, **validation)
    on_device = EmulatedArray(X)
    gpu = on_gpu(cpu).fit(on_device, labels, **validation)
    assert_same_model(gpu, cpu)
    assert_same_bits(gpu.predict_proba(on_device).get(), cpu.predict_proba(X))
    targets = Targets(loss=make_loss("multi:softprob", n_classes=3), y=labels)
    with GPUHist().device_arrays().watch(X, targets, "cuda", 1) as rows:
        rows.add_round(cpu.model_.trees)
        assert rows.score([make_metric("mlogloss", targets.loss)])[0] < 1.09
    estimator = make_estimator(n_estimators=1, objective="reg:absoluteerror", max_bin=400)
    estimator.set_params(max_leaves=9, interaction_constraints=[[0, 1, 2], [2, 3, 4]])
    compare(estimator, sparse.csr_array(X[:, 1:]), y)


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
