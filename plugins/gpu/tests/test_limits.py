"""Launches stay within CUDA's limits, and offsets right, at sizes that no emulator can run."""

import mmap

import numpy as np
import pytest
from skboost_gpu import GPUHist
from skboost_gpu.workspace import Steps

from plugins.gpu.tests.dry_run import DryDevice, prepare
from plugins.gpu.tests.emulator import H100, T4, EmulatedArray
from skboost.backend import Gradients


@pytest.mark.parametrize("hardware", [H100, T4], ids=["H100", "T4"])
@pytest.mark.parametrize(
    ("n_rows", "n_features", "max_bin"),
    [(10**8, 100, 256), (10**8, 5000, 256), (10**5, 5000, 1024), (2**32 - 1, 4, 65_536)],
)
def test_launches_fit_the_gpu(hardware, n_rows, n_features, max_bin, monkeypatch):
    monkeypatch.setattr(DryDevice, "hardware", hardware)
    device = DryDevice()
    grower, sample = prepare(device, n_rows, n_features, max_bin=max_bin, max_depth=11)
    buffers = device.allocate({"pairs": (n_rows, "Pair"), "grids": (1, "Grids")}, "gradients")
    gradients = Gradients(pairs=Steps(**buffers), gradient_grid=1.0, hessian_grid=1.0)
    assert len(grower.grow(gradients, sample).tree.nodes) == 2**12 - 1
    for kernel, n_blocks, _, n_threads, shared_bytes in device.launches:
        assert 0 < n_blocks < 2**31, kernel
        assert n_threads in range(32, 1025, 32), kernel
        assert shared_bytes <= hardware.shared_bytes, kernel


def test_the_workspace_does_not_grow_with_the_limit_on_depth():
    sizes = []
    for max_depth in (20, 31, 1000, 0):
        device = DryDevice()
        grower, _ = prepare(device, 10**6, 100, max_depth=max_depth)
        assert grower.growth.n_evictions == 0
        sizes.append(device.bytes_allocated)
    assert len(set(sizes)) == 1
    assert sizes[0] < 2**30 + 2**28


def test_cells_beyond_four_gibibytes_are_reached(emulator):
    # Only the pages that are written to take any memory.
    memory = mmap.mmap(-1, 2**32 + 2**20)
    X = np.frombuffer(memory, np.uint8).reshape(-1, 1024)
    X[-1, -1] = 7
    arrays = GPUHist().device_arrays()
    table = arrays.take_rows(arrays.encode(EmulatedArray(X), np.nan, {}), np.array([0, len(X) - 1]))
    assert arrays.read_column(table, 1023).tolist() == [0, 7]
