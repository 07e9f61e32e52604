"""Validation rows whose margins are kept and scored on the device."""

from collections.abc import Sequence
from itertools import accumulate, repeat

import numpy as np

from skboost.backend import Array, Targets, Tree
from skboost.backend.toolkit import Metric
from skboost.boosting import ValidationSet
from skboost_gpu.arguments import pack
from skboost_gpu.device import Device, Scratch
from skboost_gpu.forest import Placed, join_trees
from skboost_gpu.scores import ScoredRows
from skboost_gpu.table import DeviceTable, pack_table

_PURPOSE = "a validation set"


class GPUValidation(ValidationSet):
    """Walks each round's trees on a table of the device, or on a copy of a dense host array."""

    def __init__(
        self, device: Device, X: DeviceTable | Array, targets: Targets, n_threads: int
    ) -> None:
        # Keep the table alive, since its description holds pointers into it.
        self._device, self._X = device, X
        self._table = X.pack(device) if isinstance(X, DeviceTable) else _upload_table(device, X)
        self._rows = ScoredRows.with_initial_margins(device, targets, n_threads)
        self._scratch = Scratch(device, _PURPOSE)
        self._n_blocks = device.blocks_to_loop_over(targets.n_rows)

    def add_round(self, trees: Sequence[Tree]) -> None:
        *outputs, n_outputs = accumulate((tree.n_outputs for tree in trees), initial=0)
        arrays = join_trees(map(Placed, trees, repeat(0), outputs), n_outputs)
        buffers = {name: self._scratch.upload(name, values) for name, values in arrays.items()}
        forest = pack("Forest", **buffers, n_outputs=n_outputs)
        self._device.launch("add_round", self._n_blocks, self._table, forest, self._rows.margins)

    def score(self, metrics: Sequence[Metric]) -> list[float]:
        return [self._rows.score(metric) for metric in metrics]


def _upload_table(device: Device, X: Array) -> Array:
    X = np.ascontiguousarray(X)
    cells = device.store(X.reshape(-1).view(np.uint8), "u8", _PURPOSE)
    return pack_table(cells.address, X.shape, X.strides, X.dtype)
