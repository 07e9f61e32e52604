"""A device that runs nothing, so that the driver can be taken through tables of any size.

It answers every search with a split into equal halves, so trees are full.
"""

import numpy as np
from skboost_gpu.grower import GPUGrower
from skboost_gpu.source import DTYPES
from skboost_gpu.table import DeviceTable

from plugins.gpu.tests.emulator import H100, EmulatedArray, EmulatedDevice
from skboost.backend import Sample, TrainingData, TreeParams, find_bins


class DryDevice(EmulatedDevice):
    """Every row has a hessian of one step, so a node's sum is also its number of rows."""

    hardware = H100
    capacity = 2**50

    def __init__(self, index=None, n_threads=1):
        super().__init__(index, n_threads)
        self.launches, self.bytes_allocated = [], 0

    def _allocate(self, n_bytes):
        self.bytes_allocated += n_bytes
        return self.bytes_allocated - n_bytes + 256, None

    def _copy_to_device(self, address, source):
        if source.dtype == DTYPES["Search"]:
            self._searches = source.copy()
        elif source.dtype == DTYPES["Move"]:
            self._n_rows = source["n_rows"][0]

    def _copy_to_host(self, target, address):
        target.view(np.uint8).fill(0)
        if target.dtype == DTYPES["Pair"]:
            target["hessian"][0] = self._n_rows
        elif target.dtype == DTYPES["Finding"]:
            target["gain"], target["next_bin"] = 1.0, 1
            target["rows"]["n_rows"] = self._searches["sum_hessian"]
            target["left_hessian"] = self._searches["sum_hessian"] // 2

    def _clear(self, address, n_bytes):
        pass

    def _launch(self, kernel, n_blocks, n_threads, shared_bytes, values):
        self.launches.append((kernel, n_blocks, n_threads, shared_bytes))


def prepare(device, n_rows, n_features, **parameters):
    """Return a grower for a table of that shape whose features fill their bins, and a sample."""
    params, n_categories = TreeParams(**parameters), np.zeros(n_features, np.int32)
    column = np.arange(params.max_bin, dtype=np.float32)[:, None]
    sample = np.broadcast_to(column, (params.max_bin, n_features))
    bins = find_bins(TrainingData(X=sample, n_categories=n_categories), params)
    cells = EmulatedArray(np.broadcast_to(np.float32(0), (n_rows, n_features)))
    data = TrainingData(X=DeviceTable(device.view(cells)), n_categories=n_categories)
    grower = GPUGrower.prepare(device, data, params, bins, 2**28)
    return grower, Sample(features=np.ones(n_features, np.bool_), key=0)
