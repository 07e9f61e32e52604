"""A GPU that runs nothing, so that the real driver can be taken through tables of any size.

It answers every search with a split into equal halves, so trees are full.
"""

import contextlib
from collections import defaultdict
from types import SimpleNamespace

import numpy as np
from skboost_gpu.cupy_device import CupyDevice
from skboost_gpu.grower import GPUGrower
from skboost_gpu.source import DTYPES
from skboost_gpu.table import DeviceTable

from plugins.gpu.tests.emulator import H100, EmulatedArray, EmulatedDevice
from skboost.backend import Sample, TrainingData, TreeParams
from skboost.backend.toolkit import find_bins

_ROOT_HESSIAN = 2.0**60


def _ignore(*arguments, **keywords):
    pass


_STREAM = SimpleNamespace(ptr=0, begin_capture=_ignore, use=_ignore, synchronize=_ignore)
_STREAM.end_capture = lambda: SimpleNamespace(launch=_ignore)
_CUDA = SimpleNamespace(get_current_stream=lambda: _STREAM, Stream=lambda non_blocking: _STREAM)
_RUNTIME = SimpleNamespace(
    memcpyAsync=_ignore, memsetAsync=_ignore, memcpyHostToDevice=1, memcpyDeviceToHost=2
)


class DryDevice(CupyDevice):
    """All the plugin's Python, on calls of CuPy that return at once.

    Attributes
    ----------
    launches : list of Launch
        Those of a recording are listed once.
    """

    hardware = H100
    why_unavailable = staticmethod(_ignore)
    view = staticmethod(EmulatedDevice.view)
    to_host = staticmethod(EmulatedDevice.to_host)
    trim = _ignore

    def free_bytes(self):
        return 2**50

    def _open(self, index):
        self._cupy, self._runtime = SimpleNamespace(cuda=_CUDA), _RUNTIME
        self._device, self._kernels = contextlib.nullcontext(), defaultdict(lambda: _ignore)
        self.launches, self.bytes_allocated = [], 0
        self._depths, self._whole_trees = defaultdict(int), set()
        return 0, self.hardware

    def _allocate(self, n_bytes):
        self.bytes_allocated += n_bytes
        return self.bytes_allocated - n_bytes + 256, None

    def _allocate_pinned(self, n_bytes):
        return np.zeros(n_bytes, np.uint8)

    def _create_array(self, shape, dtype):
        return EmulatedArray(np.zeros(shape, dtype))

    def _copy_to_device(self, address, source):
        super()._copy_to_device(address, source)
        if source.dtype is DTYPES["Opening"]:
            self._parents = source["parent"].repeat(2).tolist()

    def _launch(self, launch):
        super()._launch(launch)
        self.launches.append(launch)
        if launch.kernel == "start_tree":
            self._batch = None
        elif launch.kernel == "open_batch":
            self._batch = [self._depths[parent] + 1 for parent in self._parents]
            self._depths.update(enumerate(self._batch, int(launch.arguments[-1])))

    def _copy_to_host(self, target, address, n_bytes):
        super()._copy_to_host(target, address, n_bytes)
        if target.dtype is DTYPES["GrowingNode"]:
            self._answer(target, n_bytes // target.itemsize)
        elif target.dtype == np.int64:
            # A score's largest term, and its steps.
            target[:] = np.float64(1).view(np.int64), 2**50, 0
        elif target.dtype == np.float64 and target.ndim == 1:
            target[:] = np.arange(len(target)) % 1009
        elif target.dtype != np.float64:
            target.fill(0)

    def _answer(self, nodes, count):
        if self._batch is not None:
            depths = np.array(self._batch)
        elif id(nodes) in self._whole_trees:
            # It still holds the last tree, and so takes none of the time that is measured.
            return
        else:
            depths = np.log2(np.arange(count) + 1).astype(int)
            if count > 1:
                self._whole_trees.add(id(nodes))
        nodes["sum_hessian"][:count] = _ROOT_HESSIAN / 2.0**depths
        splits = nodes["split"][:count]
        splits["gain"], splits["next_bin"] = 1.0, 1
        splits["left_hessian"] = nodes["sum_hessian"][:count] / 2


def make_empty_table(n_rows, n_features):
    """Return a device array that takes no memory."""
    return EmulatedArray(np.broadcast_to(np.float32(0), (n_rows, n_features)))


def prepare(device, n_rows, n_features, **parameters):
    """Return a grower for a table of that shape whose features fill their bins, and a sample."""
    params, n_categories = TreeParams(**parameters), np.zeros(n_features, np.int32)
    column = np.arange(params.max_bin, dtype=np.float32)[:, None]
    sample = np.broadcast_to(column, (params.max_bin, n_features))
    bins = find_bins(TrainingData(X=sample, n_categories=n_categories), params)
    table = DeviceTable(device.view(make_empty_table(n_rows, n_features)))
    data = TrainingData(X=table, n_categories=n_categories)
    grower = GPUGrower.prepare(device, data, params, bins, 2**28)
    return grower, Sample(features=np.ones(n_features, np.bool_), key=0)
