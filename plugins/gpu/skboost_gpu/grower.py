"""The grower: a binned table on a device, and the way in which trees grow on it."""

import functools
from collections.abc import Sequence
from typing import Self

import numpy as np

from skboost.backend import (
    Gradients,
    Grower,
    GrownTree,
    Margins,
    Sample,
    Targets,
    TrainingData,
    TreeParams,
)
from skboost.backend.toolkit import Bins
from skboost_gpu.arguments import pack
from skboost_gpu.batches import BatchGrowth
from skboost_gpu.binning import BinnedTable, Layout, bin_table
from skboost_gpu.device import Device, count_bytes
from skboost_gpu.leaves import Router
from skboost_gpu.levels import LevelGrowth, grows_by_levels
from skboost_gpu.margins import OBJECTIVES, DeviceMargins
from skboost_gpu.source import DTYPES
from skboost_gpu.workspace import ONE_SPLIT, Budget, Steps, row_sizes


class GPUGrower(Grower):
    """Grows trees on a binned table. It owns `device`, and closes it."""

    def __init__(
        self, device: Device, table: BinnedTable, params: TreeParams, cache_bytes: int
    ) -> None:
        self.device, self._table, self._params = device, table, params
        self._cache_bytes = cache_bytes
        self._router = Router(device, table)

    @classmethod
    def prepare(
        cls, device: Device, data: TrainingData, params: TreeParams, bins: Bins, cache_bytes: int
    ) -> Self:
        """Bin a table, unless there is no room to grow a tree on it."""
        layout = Layout.choose(bins, data.n_rows, device.limits)
        least = (
            layout.sizes,
            row_sizes(layout),
            ONE_SPLIT.sizes(layout, bins.n_category_words, params),
        )
        shape = f"{data.n_rows:,} x {data.n_features:,}"
        device.require(sum(map(count_bytes, least)), f"a table of {shape} as dense bins")
        return cls(device, bin_table(device, data, bins, layout), params, cache_bytes)

    @functools.cached_property
    def growth(self) -> LevelGrowth | BatchGrowth:
        """Made on first use, so that a grower that only lends its bins takes no more memory."""
        budget = Budget.choose(
            self._table, self._params, self._cache_bytes, self.device.free_bytes()
        )
        if grows_by_levels(self._params, budget):
            return LevelGrowth(self.device, self._table, self._params)
        return BatchGrowth(self.device, self._table, self._params, budget)

    def for_params(self, params: TreeParams) -> Self:
        """Return a grower that borrows the bins, and frees only its own memory."""
        device = type(self.device)(self.device.index, params.n_threads)
        return type(self)(device, self._table, params, self._cache_bytes)

    def keep_margins(self, targets: Targets) -> Margins | None:
        """Keep the margins on the device, if a kernel computes the loss's gradients."""
        if targets.loss.name not in OBJECTIVES:
            return None
        return DeviceMargins(self.device, self._router, targets, self._params.n_threads)

    def grow(self, gradients: Gradients, sample: Sample) -> GrownTree:
        """Grow one tree."""
        return self.grow_round([gradients], [sample])[0]

    def grow_round(
        self, gradients: Sequence[Gradients], samples: Sequence[Sample]
    ) -> list[GrownTree]:
        """Grow a tree for each output."""
        if isinstance(first := gradients[0].pairs, Steps):
            steps = (each.pairs for each in gradients)
            grown = list(self.growth.grow(zip(steps, samples, strict=True)))
            if first.verify is not None:
                first.verify()
            return grown
        # Each upload is queued just before its tree, so all can use one buffer.
        grown = list(self.growth.grow(zip(map(self._upload, gradients), samples, strict=True)))
        return [GrownTree(each.tree, self._router.find_leaves(each.leaves)) for each in grown]

    def close(self) -> None:
        """Give the device's memory back to the driver."""
        self.device.close()
        self.device.trim()

    @functools.cached_property
    def _host_steps(self) -> Steps:
        sizes = {"pairs": (self._table.layout.n_rows, "Pair"), "grids": (1, "Grids")}
        buffers = self.device.allocate(sizes, "gradients")
        return Steps(buffers["pairs"], buffers["grids"])

    def _upload(self, gradients: Gradients) -> Steps:
        device, n_rows, steps = self.device, self._table.layout.n_rows, self._host_steps
        if (shape := np.shape(gradients.pairs)) != (n_rows, 2):
            raise ValueError(f"Gradients must have the shape {(n_rows, 2)}; got {shape}.")
        floats = np.ascontiguousarray(gradients.pairs, np.float64)
        device.upload(steps.pairs, floats.reshape(-1).view(DTYPES["Pair"]))
        grids = pack("Grids", gradient=gradients.gradient_grid, hessian=gradients.hessian_grid)
        device.upload(steps.grids, grids)
        device.launch("count_steps", device.blocks_to_loop_over(n_rows), steps.pairs, n_rows, grids)
        return steps
