"""The training margins and their gradients, on the device."""

from typing import Any

import numpy as np

from skboost.backend import Array, Gradients, GrownTree, Margins, Metric, Targets, Tree
from skboost.boosting import choose_gradient_grids
from skboost_gpu.arguments import Buffer, pack
from skboost_gpu.device import Device, ceil_divide
from skboost_gpu.leaves import Router
from skboost_gpu.scores import Scorer, upload_targets
from skboost_gpu.source import CONSTANTS, DTYPES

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

_PURPOSE = "the targets, margins and gradients"


class DeviceMargins(Margins):
    """Keeps the margins beside the binned rows. Its `Gradients.pairs` are buffers of steps."""

    def __init__(self, device: Device, router: Router, targets: Targets, n_threads: int) -> None:
        self._device, self._router, self._targets = device, router, targets
        self._n_threads = n_threads
        loss, n_rows = targets.loss, targets.n_rows
        self._n_outputs = loss.n_outputs
        self._is_multinomial = OBJECTIVES[loss.name] == "MULTINOMIAL"
        self._buffers = device.allocate(
            {
                "margins": (loss.n_outputs * n_rows, "double"),
                "pairs": (loss.n_outputs * n_rows, "Pair"),
                "normalizers": (n_rows if self._is_multinomial else 0, "Normalizer"),
                "grids": (loss.n_outputs, "Grids"),
                "largest": (2 * loss.n_outputs, "u64"),
            },
            _PURPOSE,
        )
        self._struct = upload_targets(device, targets, self._buffers["margins"])
        self._loss = self._pack_loss(loss)
        self._start_margins(targets.initial_margins)
        self._set_grids([1.0] * (2 * loss.n_outputs))
        self._scorers = {targets: Scorer(device, targets, self._struct)}

    def compute_gradients(
        self, round_index: int, subsample: float = 1.0, key: int = 0
    ) -> list[Gradients]:
        device, targets, largest = self._device, self._targets, self._buffers["largest"]
        if self._is_multinomial:
            n_blocks = device.blocks_to_loop_over(targets.n_rows)
            device.launch("find_normalizers", n_blocks, self._struct, self._buffers["normalizers"])
        sampling = pack(
            "Sampling", subsample=float(subsample), key=key, first_row=targets.first_row
        )
        # Grids seldom change. Trying the last round's saves a second pass over memory.
        device.clear(largest)
        self._write_gradients(sampling)
        magnitudes = device.download(largest).view(np.float64).reshape(-1, 2)
        grids = choose_gradient_grids(magnitudes, targets.rows.weighting.total, round_index)
        if grids != self._grids:
            self._set_grids(grids)
            self._write_gradients(sampling)
        return [
            Gradients(
                pairs=self._part_of("pairs", output),
                gradient_grid=grids[2 * output],
                hessian_grid=grids[2 * output + 1],
            )
            for output in range(self._n_outputs)
        ]

    def add_tree(self, output: int, grown: GrownTree, learning_rate: float) -> Tree:
        tree = grown.tree.copy()
        tree.nodes["value"] *= learning_rate
        values = np.ascontiguousarray(tree.nodes["value"])
        self._router.add_leaf_values(grown.leaves, values, self._part_of("margins", output))
        return tree

    def score(self, metric: Metric) -> float:
        return self.score_rows(metric, self._targets)

    def score_rows(self, metric: Metric, targets: Targets) -> float:
        if targets not in self._scorers:
            struct = upload_targets(self._device, targets, self._buffers["margins"])
            self._scorers[targets] = Scorer(self._device, targets, struct)
        score = self._scorers[targets].score(metric)
        return targets.score(metric, self.to_host(), self._n_threads) if score is None else score

    def to_host(self) -> Array:
        return self._device.download(self._buffers["margins"]).reshape(self._n_outputs, -1).T

    def _write_gradients(self, sampling: Array) -> None:
        n_outputs, buffers = self._n_outputs, self._buffers
        n_blocks = self._device.blocks_to_loop_over(n_outputs * self._targets.n_rows)
        self._device.launch(
            "write_gradients",
            n_outputs * ceil_divide(n_blocks, n_outputs),
            *(self._struct, self._loss, sampling),
            *(buffers["grids"], buffers["pairs"], buffers["largest"]),
        )

    def _set_grids(self, grids: list[float]) -> None:
        self._grids = grids
        self._device.upload(self._buffers["grids"], np.array(grids).view(DTYPES["Grids"]))

    def _pack_loss(self, loss: Any) -> Array:
        objective, parameter, scales = OBJECTIVES[loss.name], 0.0, None
        if objective in ("POISSON", "TWEEDIE"):
            parameter = loss.longest_step if objective == "POISSON" else loss.power
            # The summary of these losses looks at the targets alone.
            scales = loss.summarize(self._targets.rows, None, self._n_threads)
        return pack(
            "Loss",
            objective=CONSTANTS[objective],
            parameter=float(parameter),
            scales=self._store(scales),
            normalizers=self._buffers["normalizers"],
        )

    def _start_margins(self, initial: Array | None) -> None:
        device, margins = self._device, self._buffers["margins"]
        if initial is None:
            device.clear(margins)
        elif np.ndim(initial) == 2:
            device.upload(margins, np.ascontiguousarray(initial.T, np.float64))
        else:
            n_blocks = device.blocks_to_loop_over(margins.size)
            device.launch("fill_margins", n_blocks, self._struct, self._store(initial))

    def _store(self, values: Any) -> Buffer | None:
        return None if values is None else self._device.store(values, "double", _PURPOSE)

    def _part_of(self, name: str, output: int) -> Buffer:
        return self._buffers[name].part(output * self._targets.n_rows, self._targets.n_rows)
