"""Binning a table on the device, whether it comes from the host or is already there."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from skboost.backend import Array, TrainingData, TreeParams
from skboost.backend.toolkit import Bins, choose_binning_rows, find_bins, find_bins_in_sample
from skboost_gpu.arguments import Buffer, pack
from skboost_gpu.device import STAGE_BYTES, Device, Limits, Sizes, ceil_divide, count_bytes
from skboost_gpu.source import DTYPES, WARP
from skboost_gpu.table import DeviceTable, pack_table

_PURPOSE = "the binned table"
_PAIR_BYTES = DTYPES["Pair"].itemsize
_WORD_BYTES = 4
_BYTE_BINS = 256


class Layout(NamedTuple):
    """The shapes of a binned table and of its histograms.

    Attributes
    ----------
    n_slots : int
        The length of a histogram.
    n_levels : int
        The bins of all categorical features together.
    group_width : int
        How many features a block sums at once.
    n_shared_bins : int
        The bins that each of those has in shared memory. Any others are summed in global memory.
    """

    n_rows: int
    n_features: int
    n_slots: int
    n_levels: int
    bin_bytes: int
    group_width: int
    n_shared_bins: int

    @classmethod
    def choose(cls, bins: Bins, n_rows: int, limits: Limits) -> Self:
        """Choose the widest groups whose histograms fit in a block's shared memory."""
        features = bins.features
        counts = features["n_bins"] + features["has_missing"]
        bin_bytes = 1 if counts.max() <= _BYTE_BINS else 2
        # One column of thousands of categories would leave room for few features in every group.
        is_large = (features["n_categories"] > 0) & (counts > _BYTE_BINS)
        most_bins = int(np.where(is_large, _BYTE_BINS, counts).max())
        narrowest = _WORD_BYTES // bin_bytes
        width = min(WARP, max(narrowest, 1 << (len(features) - 1).bit_length()))
        fits = narrowest * most_bins * _PAIR_BYTES <= limits.shared_bytes
        while fits and width * most_bins * _PAIR_BYTES > limits.shared_bytes:
            width //= 2
        n_levels = int(features["n_bins"][features["n_categories"] > 0].sum())
        shape = n_rows, len(features), len(bins.edges), n_levels
        return cls(*shape, bin_bytes, width, most_bins if fits else 0)

    @property
    def n_groups(self) -> int:
        """The number of groups of features."""
        return ceil_divide(self.n_features, self.group_width)

    @property
    def row_length(self) -> int:
        """The bins in a row, padded so that a group of 32 is one aligned sector of memory."""
        return self.n_groups * self.group_width

    @property
    def shared_bytes(self) -> int:
        """The shared memory of a block that builds histograms."""
        return self.group_width * self.n_shared_bins * _PAIR_BYTES

    @property
    def sizes(self) -> Sizes:
        """The table's buffers."""
        return {
            "by_row": (self.n_rows * self.row_length * self.bin_bytes, "u8"),
            "by_feature": (self.n_rows * self.n_features * self.bin_bytes, "u8"),
            "features": (self.n_features, "Feature"),
        }


@dataclass(frozen=True, eq=False)
class BinnedTable:
    """A table's bins on the device. `struct` describes them to the kernels."""

    bins: Bins
    layout: Layout
    struct: Array


def choose_bins(device: Device, data: TrainingData, params: TreeParams) -> Bins:
    """Return the bins of `find_bins`. Of a table on the device, only its sample is downloaded."""
    table = data.X
    if not isinstance(table, DeviceTable):
        return find_bins(data, params)
    flags = device.store(np.zeros(data.n_features), "int", _PURPOSE)
    n_blocks = device.blocks_to_loop_over(data.n_rows * data.n_features)
    device.launch("mark_missing", n_blocks, table.pack(device), flags)
    rows = choose_binning_rows(data.n_rows, params)
    sample = TrainingData(
        X=table.take(rows).read_columns(device, 0, data.n_features),
        n_categories=data.n_categories,
        weights=None if data.weights is None else data.weights[rows],
    )
    has_missing = device.download(flags).astype(np.bool_)
    device.free(flags)
    return find_bins_in_sample(sample, has_missing, params)


def bin_table(device: Device, data: TrainingData, bins: Bins, layout: Layout) -> BinnedTable:
    """Bin a table. One on the host crosses in pieces, so its floats are never all on the device."""
    buffers = device.allocate(layout.sizes, _PURPOSE)
    device.upload(buffers["features"], _describe_features(bins))
    device.clear(buffers["by_row"])
    table = pack(
        "BinnedTable",
        **buffers,
        n_rows=layout.n_rows,
        n_features=layout.n_features,
        row_length=layout.row_length,
        bin_bytes=layout.bin_bytes,
    )
    edges = {
        "edges": device.store(bins.edges, "double", _PURPOSE),
        "category_bins": device.store(bins.category_bins, "int", _PURPOSE),
    }
    binner = _Binner(device, pack("Edges", **edges), table)
    if isinstance(data.X, DeviceTable):
        binner.bin_dense(data.X.pack(device))
    elif sparse.issparse(data.X):
        binner.bin_sparse(data.X, math.nan if data.absent_is_missing else 0.0)
    else:
        binner.bin_host_array(data.X)
    # Growers that borrow the bins may work on another stream.
    device.wait()
    device.free(*edges.values())
    return BinnedTable(bins, layout, table)


def _describe_features(bins: Bins) -> Array:
    features = np.zeros(len(bins.features), DTYPES["Feature"])
    for name in ("first_slot", "first_category", "n_bins", "n_categories", "monotone"):
        features[name] = bins.features[name]
    n_levels = features["n_bins"] * (features["n_categories"] > 0)
    features["first_level"] = np.cumsum(n_levels, dtype=np.int64) - n_levels
    return features


class _Binner(NamedTuple):
    device: Device
    edges: Array
    table: Array

    def bin_dense(self, values: Array, first_row: int = 0) -> None:
        n_cells = int(values["n_rows"][0] * values["n_columns"][0])
        n_blocks = self.device.blocks_to_loop_over(n_cells)
        self.device.launch("bin_dense", n_blocks, values, self.edges, self.table, first_row)

    def bin_host_array(self, X: Array) -> None:
        row_bytes = X.shape[1] * X.itemsize
        n_rows = min(len(X), max(1, STAGE_BYTES // row_bytes))
        cells = self.device.allocate({"cells": (n_rows * row_bytes, "u8")}, _PURPOSE)["cells"]
        for first_row in range(0, len(X), n_rows):
            piece = X[first_row : first_row + n_rows]
            self.device.upload(cells, piece.reshape(-1).view(np.uint8))
            values = pack_table(cells.address, piece.shape, (row_bytes, X.itemsize), X.dtype)
            self.bin_dense(values, first_row)
        self.device.free(cells)

    def bin_sparse(self, X: Any, absent: float) -> None:
        # With strides of zero, one value is a whole table of absent entries.
        value = self.device.store([absent], "double", _PURPOSE)
        self.bin_dense(pack_table(value.address, X.shape, (0, 0), value.dtype))
        kinds = {"rows": "i64", "features": "int", "values": "double"}
        entry_bytes = count_bytes({name: (1, kind) for name, kind in kinds.items()})
        step = max(1, min(X.nnz, STAGE_BYTES // entry_bytes))
        buffers = self.device.allocate({name: (step, kinds[name]) for name in kinds}, _PURPOSE)
        for start in range(0, X.nnz, step):
            self._bin_entries(X, start, min(start + step, X.nnz), list(buffers.values()))
        self.device.free(value, *buffers.values())

    def _bin_entries(self, X: Any, start: int, stop: int, buffers: list[Buffer]) -> None:
        first, last = X.indptr.searchsorted([start, stop - 1], side="right") - 1
        lengths = np.diff(X.indptr[first : last + 2].clip(start, stop))
        rows = np.repeat(np.arange(first, last + 1), lengths)
        arrays = rows, X.indices[start:stop], X.data[start:stop]
        for buffer, array in zip(buffers, arrays, strict=True):
            self.device.upload(buffer, np.ascontiguousarray(array, buffer.dtype))
        n_blocks = self.device.blocks_to_loop_over(len(rows))
        self.device.launch("bin_entries", n_blocks, *buffers, len(rows), self.edges, self.table)
