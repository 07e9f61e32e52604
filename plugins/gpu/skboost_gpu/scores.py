"""Scoring rows without fetching their margins."""

import functools
import math

import numpy as np
from scipy.special import gammaln

from skboost.backend import Array, Loss, Metric, Targets
from skboost_gpu.arguments import Buffer, pack
from skboost_gpu.device import Device
from skboost_gpu.source import CONSTANTS

_PURPOSE = "the targets and their scores"


def _metrics_for(loss: Loss) -> dict[str, str]:
    """List the metrics that have a kernel, and whose domain the loss has checked."""
    if loss.link.name == "softmax":
        return {"mlogloss": "MLOGLOSS", "merror": "MERROR"}
    metrics = {"rmse": "RMSE", "mae": "MAE"}
    if loss.link.name == "logit":
        metrics |= {"logloss": "LOGLOSS", "error": "ERROR_RATE"}
    if loss.link.name == "log":
        metrics["poisson-nloglik"] = "POISSON_NLOGLIK"
        metrics[f"tweedie-nloglik@{loss.tweedie_variance_power}"] = "TWEEDIE_NLOGLIK"
    if loss.name == "reg:gamma":
        metrics["gamma-deviance"] = "GAMMA_DEVIANCE"
    return metrics


def upload_targets(device: Device, targets: Targets, margins: Buffer) -> Array:
    """Copy targets and weights to the device, and describe them and their margins to kernels."""
    loss, rows = targets.loss, targets.rows
    arrays = {"y": rows.y, "weights": rows.weights, "class_weights": targets.class_weights}
    return pack(
        "Targets",
        **{
            name: None if values is None else device.store(values, "double", _PURPOSE)
            for name, values in arrays.items()
        },
        margins=margins,
        n_rows=targets.n_rows,
        n_targets=loss.n_targets,
        n_outputs=loss.n_outputs,
        counts_rows=rows.weighting.counts_rows,
    )


class Scorer:
    """Computes the usual metrics of the margins that `struct` describes, with the host's bits."""

    def __init__(self, device: Device, targets: Targets, struct: Array) -> None:
        self._device, self._targets, self._struct = device, targets, struct
        self._metrics = _metrics_for(targets.loss)
        sizes = {"largest": (1, "u64"), "steps": (2, "i64")}
        self._largest, self._steps = device.allocate(sizes, _PURPOSE).values()

    def score(self, metric: Metric) -> float | None:
        """Return the score, or None if it has no kernel or is not finite."""
        # A user's function may have a built-in metric's name, but is never row-wise.
        if not metric.row_wise or (name := self._metrics.get(metric.name)) is None:
            return None
        device, loss, weighting = self._device, self._targets.loss, self._targets.rows.weighting
        scoring = pack(
            "Scoring",
            metric=CONSTANTS[name],
            link=CONSTANTS[loss.link.name.upper()],
            power=float(loss.tweedie_variance_power),
            log_factorials=self._log_factorials if name == "POISSON_NLOGLIK" else None,
        )
        n_blocks = device.blocks_to_loop_over(self._targets.n_rows)
        device.clear(self._largest)
        device.launch("find_largest_term", n_blocks, self._struct, scoring, self._largest)
        largest = device.download(self._largest).view(np.float64).item()
        if not math.isfinite(largest * weighting.total):
            return None
        grids = weighting.choose_grids(largest)
        device.clear(self._steps)
        device.launch("sum_terms", n_blocks, self._struct, scoring, *grids, self._steps)
        mean = weighting.finish_sum(device.download(self._steps), largest) / weighting.total
        return math.sqrt(mean) if name == "RMSE" else mean

    @functools.cached_property
    def _log_factorials(self) -> Buffer:
        return self._device.store(gammaln(self._targets.rows.y + 1), "double", _PURPOSE)
