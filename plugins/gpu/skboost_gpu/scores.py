"""Scoring rows without fetching their margins."""

import math
from collections.abc import Callable, Iterator

import numpy as np
from scipy.special import gammaln

from skboost.backend import Array, Targets
from skboost.backend.toolkit import Loss, Metric
from skboost_gpu.arguments import Buffer, pack
from skboost_gpu.device import Device, Launch
from skboost_gpu.source import CONSTANTS, WARP

_PURPOSE = "the targets and margins"

# For each objective, the metrics with a kernel that its targets and predictions are known to suit.
_ERRORS = {"rmse": "RMSE", "mae": "MAE"}
_BINARY = _ERRORS | {"logloss": "LOGLOSS", "error": "ERROR_RATE"}
_CLASSES = {"mlogloss": "MLOGLOSS", "merror": "MERROR"}
_COUNTS = _ERRORS | {"poisson-nloglik": "POISSON_NLOGLIK"}
_METRICS = {
    "reg:squarederror": _ERRORS,
    "reg:absoluteerror": _ERRORS,
    "reg:pseudohubererror": _ERRORS,
    "reg:logistic": _BINARY,
    "binary:logistic": _BINARY,
    "multi:softprob": _CLASSES,
    "multi:softmax": _CLASSES,
    "count:poisson": _COUNTS,
    "reg:gamma": _COUNTS | {"gamma-deviance": "GAMMA_DEVIANCE"},
    "reg:tweedie": _COUNTS,
}


def _find_kernel(loss: Loss, metric: Metric) -> str | None:
    # A user's function may have a built-in metric's name, but is never row-wise.
    if not metric.row_wise or (metrics := _METRICS.get(loss.name)) is None:
        return None
    if loss.link.name == "log" and metric.name == f"tweedie-nloglik@{loss.tweedie_variance_power}":
        return "TWEEDIE_NLOGLIK"
    return metrics.get(metric.name)


class ScoredRows:
    """Targets on the device, beside margins of shape (n_outputs, n_rows).

    Attributes
    ----------
    margins : Buffer
    struct : ndarray
        Describes both to the kernels.
    """

    def __init__(self, device: Device, targets: Targets, margins: Buffer, n_threads: int) -> None:
        self._device, self._targets, self.margins = device, targets, margins
        self._n_threads, loss, rows = n_threads, targets.loss, targets.rows
        self.struct = pack(
            "Targets",
            y=self._store(rows.y),
            margins=margins,
            weights=self._store(rows.weights),
            class_weights=self._store(targets.class_weights),
            n_rows=targets.n_rows,
            first_row=targets.first_row,
            total_weight=float(rows.weighting.total),
            n_targets=loss.n_targets,
            n_outputs=loss.n_outputs,
            counts_rows=rows.weighting.counts_rows,
        )
        self._sum = device.allocate({"sum": (1, "Sum")}, _PURPOSE)["sum"]
        self._numbers = device.pin(self._sum).view(np.int64)
        self._recordings: dict[str, Callable[[], None]] = {}

    @classmethod
    def with_initial_margins(cls, device: Device, targets: Targets, n_threads: int) -> "ScoredRows":
        """Upload the targets, and give them margins of their own."""
        size, initial = targets.loss.n_outputs * targets.n_rows, targets.initial_margins
        margins = device.allocate({"margins": (size, "double")}, _PURPOSE)["margins"]
        rows = cls(device, targets, margins, n_threads)
        if initial is None:
            device.clear(margins)
        elif np.ndim(initial) == 2:
            device.upload(margins, np.ascontiguousarray(initial.T, np.float64))
        else:
            n_blocks = device.blocks_to_loop_over(size)
            device.launch("fill_margins", n_blocks, rows.struct, rows._store(initial))
        return rows

    def against(self, targets: Targets) -> "ScoredRows":
        """Return the same margins with other targets or weights."""
        if targets.loss.n_outputs * targets.n_rows != self.margins.size:
            raise ValueError(f"The targets must be those of the {self._targets.n_rows} rows.")
        return ScoredRows(self._device, targets, self.margins, self._n_threads)

    def margins_of(self, output: int) -> Buffer:
        """Return one output's margins."""
        return self.margins.part(output * self._targets.n_rows, self._targets.n_rows)

    def to_host(self) -> Array:
        """Return the margins, of shape (n_rows, n_outputs)."""
        return self._device.download(self.margins).reshape(-1, self._targets.n_rows).T

    def score(self, metric: Metric) -> float:
        """Return the host's score. The host computes one that has no kernel or is not finite."""
        kernel = _find_kernel(self._targets.loss, metric)
        if kernel is None or (mean := self._average(kernel)) is None:
            return self._targets.score(metric, self.to_host(), self._n_threads)
        return math.sqrt(mean) if kernel == "RMSE" else mean

    def _average(self, kernel: str) -> float | None:
        device, weighting = self._device, self._targets.rows.weighting
        if kernel not in self._recordings:
            self._recordings[kernel] = device.record(self._list_launches(kernel))
        self._recordings[kernel]()
        device.fetch(self._sum, self._numbers)
        device.wait()
        largest, steps = self._numbers.view(np.float64).item(0), self._numbers[1:]
        if not math.isfinite(largest * weighting.total):
            return None
        return weighting.finish_sum(steps, largest) / weighting.total

    def _list_launches(self, kernel: str) -> Iterator[Launch]:
        loss, rows = self._targets.loss, self._targets.rows
        scoring = pack(
            "Scoring",
            metric=CONSTANTS[kernel],
            link=CONSTANTS[loss.link.name.upper()],
            power=float(loss.tweedie_variance_power),
            log_factorials=self._store(
                gammaln(rows.y + 1) if kernel == "POISSON_NLOGLIK" else None
            ),
        )
        n_blocks = self._device.blocks_to_loop_over(self._targets.n_rows)
        # The ratio of the two grids is the same for any largest term.
        _, ratio = rows.weighting.choose_grids(1.0)
        yield Launch("start_sum", 1, (self._sum,), WARP)
        yield Launch("find_largest_term", n_blocks, (self.struct, scoring, self._sum))
        yield Launch("sum_terms", n_blocks, (self.struct, scoring, ratio, self._sum))

    def _store(self, values: Array | None) -> Buffer | None:
        return None if values is None else self._device.store(values, "double", _PURPOSE)
