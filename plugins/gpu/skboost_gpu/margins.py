"""The training margins and their gradients, on the device."""

import functools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from skboost.backend import Array, Gradients, GrownTree, Margins, Targets, Tree
from skboost.backend.toolkit import Metric
from skboost.boosting import choose_gradient_grids
from skboost_gpu.arguments import pack
from skboost_gpu.device import Device, Launch, ceil_divide
from skboost_gpu.leaves import Router
from skboost_gpu.scores import ScoredRows
from skboost_gpu.source import CONSTANTS, DTYPES, WARP
from skboost_gpu.workspace import Steps

OBJECTIVES = {
    "reg:squarederror": "SQUARED_ERROR",
    "reg:logistic": "LOGISTIC",
    "binary:logistic": "LOGISTIC",
    "multi:softprob": "MULTINOMIAL",
    "multi:softmax": "MULTINOMIAL",
    "count:poisson": "POISSON",
    "reg:gamma": "TWEEDIE",
    "reg:tweedie": "TWEEDIE",
}
"""The objectives whose gradients a kernel computes, and their names there."""

_PURPOSE = "the gradients"


class DeviceMargins(Margins):
    """Keeps the margins beside the binned rows.

    The device chooses the grids, so that the host need not wait for the largest gradients. Hence
    `Gradients.pairs` are `Steps`, and the grids beside them are NaN.
    """

    def __init__(self, device: Device, router: Router, targets: Targets, n_threads: int) -> None:
        self._device, self._router, self._targets = device, router, targets
        n_outputs, n_rows = targets.loss.n_outputs, targets.n_rows
        self._rows = ScoredRows.with_initial_margins(device, targets, n_threads)
        self._folds: dict[Targets, ScoredRows] = {}
        is_multinomial = OBJECTIVES[targets.loss.name] == "MULTINOMIAL"
        sizes = {
            "pairs": (n_outputs * n_rows, "Pair"),
            "normalizers": (n_rows if is_multinomial else 0, "Normalizer"),
            "sampling": (1, "Sampling"),
            "largest": (n_outputs, "Magnitudes"),
            "tried": (n_outputs, "Grids"),
            "grids": (n_outputs, "Grids"),
        }
        buffers = device.allocate(sizes, _PURPOSE)
        self._pairs, self._normalizers = buffers.pop("pairs"), buffers.pop("normalizers")
        self._largest, self._grids = buffers["largest"], buffers["grids"]
        self._round = pack("Round", **buffers)
        device.upload(self._grids, np.ones(2 * n_outputs).view(DTYPES["Grids"]))
        self._magnitudes = device.pin(self._largest).view(np.float64).reshape(n_outputs, 2)
        self._write_gradients = device.record(self._list_launches(n_threads))

    def compute_gradients(
        self, round_index: int, subsample: float = 1.0, key: int = 0
    ) -> list[Gradients]:
        device, targets, n_outputs = self._device, self._targets, self._grids.size
        arguments = self._round, n_outputs, float(subsample), key
        device.launch("start_round", 1, *arguments, n_threads=WARP)
        self._write_gradients()
        device.fetch(self._largest, self._magnitudes)
        verify = functools.partial(
            choose_gradient_grids, self._magnitudes, targets.rows.weighting.total, round_index
        )
        return [
            Gradients(
                pairs=Steps(self._pairs, self._grids, output, verify),
                gradient_grid=math.nan,
                hessian_grid=math.nan,
            )
            for output in range(n_outputs)
        ]

    def add_tree(self, output: int, grown: GrownTree, learning_rate: float) -> Tree:
        tree = grown.tree.copy()
        values = tree.nodes["value"]
        values *= learning_rate
        self._router.add_leaf_values(grown.leaves, values, self._rows.margins_of(output))
        return tree

    def score(self, metric: Metric) -> float:
        return self._rows.score(metric)

    def score_rows(self, metric: Metric, targets: Targets) -> float:
        if targets not in self._folds:
            self._folds[targets] = self._rows.against(targets)
        return self._folds[targets].score(metric)

    def to_host(self) -> Array:
        return self._rows.to_host()

    def _list_launches(self, n_threads: int) -> Iterator[Launch]:
        device, rows, n_outputs = self._device, self._rows.struct, self._grids.size
        if self._normalizers.size > 0:
            n_blocks = device.blocks_to_loop_over(self._normalizers.size)
            yield Launch("find_normalizers", n_blocks, (rows, self._normalizers))
        n_blocks = n_outputs * ceil_divide(device.blocks_to_loop_over(self._pairs.size), n_outputs)
        arguments = rows, self._pack_loss(self._targets.loss, n_threads), self._round, self._pairs
        yield Launch("try_gradients", n_blocks, arguments)
        yield Launch("settle_gradients", n_blocks, arguments)

    def _pack_loss(self, loss: Any, n_threads: int) -> Array:
        objective, parameter, scales = OBJECTIVES[loss.name], 0.0, None
        if objective in ("POISSON", "TWEEDIE"):
            own = loss.objective
            parameter = own.longest_step if objective == "POISSON" else own.power
            # The summary of these losses looks at the targets alone.
            summary = loss.summarize(self._targets.rows, None, n_threads)
            scales = self._device.store(summary, "double", _PURPOSE)
        return pack(
            "Loss",
            objective=CONSTANTS[objective],
            parameter=float(parameter),
            scales=scales,
            normalizers=self._normalizers,
        )
