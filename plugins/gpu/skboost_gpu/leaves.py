"""Finding each training row's leaf."""

from typing import NamedTuple

import numpy as np

from skboost.backend import Array, Frontier
from skboost_gpu.arguments import Buffer
from skboost_gpu.binning import BinnedTable
from skboost_gpu.device import Device
from skboost_gpu.records import write_routes
from skboost_gpu.source import DTYPES

_PURPOSE = "the rows' leaves"


class Routes(NamedTuple):
    """A tree over bins. It stands for `GrownTree.leaves` while the margins are on the device."""

    nodes: Array
    left_bins: Array

    @classmethod
    def of(cls, frontier: Frontier) -> "Routes":
        """Copy the tree of a finished frontier."""
        nodes = np.zeros(frontier.counts["n_nodes"], DTYPES["Route"])
        splits, left_bins = frontier.splits
        write_routes(frontier.features, frontier.nodes, splits, left_bins.shape[1], nodes)
        return cls(nodes, left_bins[: len(nodes)].copy())


class Router:
    """Walks the rows of a binned table down trees."""

    def __init__(self, device: Device, table: BinnedTable) -> None:
        self._device, self._table = device, table
        self._n_blocks = device.blocks_to_loop_over(table.layout.n_rows)
        self._buffers: dict[str, Buffer] = {}

    def find_leaves(self, routes: Routes) -> Array:
        """Return the position of each row's leaf, on the host."""
        leaves = self._reserve("leaves", self._table.layout.n_rows, "int")
        self._device.launch("find_leaves", self._n_blocks, *self._describe(routes), leaves)
        return self._device.download(leaves)

    def add_leaf_values(self, routes: Routes, values: Array, margins: Buffer) -> None:
        """Add to each row's margin the value at the position of its leaf."""
        arguments = *self._describe(routes), self._upload("values", values, "double"), margins
        self._device.launch("add_leaf_values", self._n_blocks, *arguments)

    def _describe(self, routes: Routes) -> tuple[Array, Buffer, Buffer]:
        nodes = self._upload("nodes", routes.nodes, "Route")
        return self._table.struct, nodes, self._upload("left_bins", routes.left_bins, "u64")

    def _upload(self, name: str, values: Array, kind: str) -> Buffer:
        # Rounded up to a power of two, so that a fit allocates only a few times.
        buffer = self._reserve(name, 1 << values.size.bit_length(), kind)
        self._device.upload(buffer, values)
        return buffer

    def _reserve(self, name: str, size: int, kind: str) -> Buffer:
        if name in self._buffers and self._buffers[name].size < size:
            self._device.free(self._buffers.pop(name))
        if name not in self._buffers:
            self._buffers |= self._device.allocate({name: (size, kind)}, _PURPOSE)
        return self._buffers[name]
