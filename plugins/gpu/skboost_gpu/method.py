"""The tree method."""

from typing import ClassVar

from skboost.backend import Capability, DeviceArrays, Grower, TrainingData, TreeMethod, TreeParams
from skboost.backend.toolkit import check_cache_bytes, check_row_count
from skboost_gpu.arrays import GPUArrays
from skboost_gpu.binning import choose_bins
from skboost_gpu.cupy_device import CupyDevice
from skboost_gpu.device import Device, choose_index
from skboost_gpu.grower import GPUGrower
from skboost_gpu.table import DeviceTable


class GPUHist(TreeMethod):
    """Histogram trees on an NVIDIA GPU. The model is that of `hist`, bit for bit.

    The estimator's `device` chooses the GPU. Without a number there, it is the one that holds `X`,
    or else CuPy's current one.

    Parameters
    ----------
    histogram_cache_bytes : int, default=256 MiB
        The most GPU memory for histograms, beside those of the nodes being split. The cache only
        saves time: every size, 0 included, gives the same model.
    """

    contract_version = 1
    capabilities = frozenset(
        {
            Capability.MISSING_VALUES,
            Capability.CATEGORICAL,
            Capability.SPARSE,
            Capability.LOSSGUIDE,
            Capability.UNLIMITED_DEPTH,
            Capability.MAX_LEAVES,
            Capability.MONOTONE_CONSTRAINTS,
            Capability.INTERACTION_CONSTRAINTS,
            Capability.COLSAMPLE_BYLEVEL,
            Capability.COLSAMPLE_BYNODE,
            Capability.CUDA,
            Capability.MIN_CHILD_SAMPLES,
            Capability.EXTRA_TREES,
            Capability.FEATURE_WEIGHTS,
        }
    )

    _device_type: ClassVar[type[Device]] = CupyDevice

    def __init__(self, *, histogram_cache_bytes: int = 2**28) -> None:
        self.histogram_cache_bytes = histogram_cache_bytes

    def why_unavailable(self) -> str | None:
        """Say whether CuPy, the driver or a GPU is lacking, and what to do about it."""
        return self._device_type.why_unavailable()

    def device_arrays(self) -> DeviceArrays:
        """Return the hooks for CuPy arrays and DLPack tensors."""
        return GPUArrays(self._device_type)

    def prepare(self, data: TrainingData, params: TreeParams) -> Grower:
        """Bin the table on the GPU."""
        n_bytes = check_cache_bytes(self.histogram_cache_bytes)
        check_row_count(data.n_rows)
        device = self._device_type(_choose_index(params.device, data), params.n_threads)
        try:
            bins = choose_bins(device, data, params)
            return GPUGrower.prepare(device, data, params, bins, n_bytes)
        except BaseException:
            device.close()
            device.trim()
            raise


def _choose_index(device: str, data: TrainingData) -> int | None:
    number = choose_index(device)
    if not isinstance(data.X, DeviceTable):
        return number
    index = data.X.source.device_index
    if number not in (None, index):
        raise ValueError(
            f"X is on cuda:{index}, but device={device!r}. Move X, or set device='cuda:{index}'."
        )
    return index
