"""Finding each training row's leaf."""

import functools
from typing import NamedTuple

import numpy as np

from skboost.backend import Array
from skboost.backend.toolkit import Frontier
from skboost_gpu.arguments import Buffer
from skboost_gpu.binning import BinnedTable
from skboost_gpu.device import Device, Scratch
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
        self._scratch = Scratch(device, _PURPOSE)

    def find_leaves(self, routes: Routes) -> Array:
        """Return the position of each row's leaf, on the host."""
        self._device.launch("find_leaves", self._n_blocks, *self._upload(routes), self._leaves)
        return self._device.download(self._leaves)

    def add_leaf_values(self, routes: Routes, values: Array, margins: Buffer) -> None:
        """Add to each row's margin the value at the position of its leaf."""
        routes.nodes["value"] = values[routes.nodes["position"]]
        self._device.launch("add_leaf_values", self._n_blocks, *self._upload(routes), margins)

    @functools.cached_property
    def _leaves(self) -> Buffer:
        sizes = {"leaves": (self._table.layout.n_rows, "int")}
        return self._device.allocate(sizes, _PURPOSE)["leaves"]

    def _upload(self, routes: Routes) -> tuple[Array, Buffer, Buffer]:
        nodes = self._scratch.upload("nodes", routes.nodes)
        return self._table.struct, nodes, self._scratch.upload("left_bins", routes.left_bins)
