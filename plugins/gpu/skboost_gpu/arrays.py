"""The core's hooks for CuPy arrays and DLPack tensors, and prediction on them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from skboost.backend import LEAF, Array, DeviceArrays, Forest, Link
from skboost_gpu.arguments import Buffer, pack
from skboost_gpu.device import Device
from skboost_gpu.source import CONSTANTS, DTYPES
from skboost_gpu.table import DeviceTable, cell_type

_PURPOSE = "prediction"


class GPUArrays(DeviceArrays):
    """Works on arrays on whichever GPU holds them."""

    def __init__(self, device_type: type[Device]) -> None:
        self._device_type = device_type

    def to_host(self, array: Any) -> Array:
        return self._device_type.to_host(self._device_type.view(array).array)

    def from_host(self, array: Array, like: Any) -> Any:
        with self._open_beside(like) as device:
            copy, buffer = device.create_array(array.shape, array.dtype)
            device.upload(buffer, np.ascontiguousarray(array))
        return copy

    def read_column(self, X: Any, position: int) -> Array:
        if not isinstance(X, DeviceTable):
            return self._device_type.to_host(self._device_type.view(X).array[:, position])
        with self._open_beside(X) as device:
            return X.read_columns(device, range(X.shape[1])[position], 1)[:, 0]

    def encode(self, X: Any, missing: float, columns: Mapping[int, Array]) -> DeviceTable:
        table = X if isinstance(X, DeviceTable) else DeviceTable(self._device_type.view(X))
        cell_type(table.source.dtype)
        return table.encode(missing, columns)

    def take_rows(self, X: DeviceTable, rows: Array) -> DeviceTable:
        return X.take(rows)

    def predict_margins(self, forest: Forest, X: DeviceTable, base_margin: Array | None) -> Any:
        n_rows, n_features = X.shape
        if n_features != forest.n_features:
            raise ValueError(f"X has {n_features} features, but the model has {forest.n_features}.")
        with self._open_beside(X) as device:
            initial = forest.intercept if base_margin is None else base_margin
            margins, buffer = device.create_array((n_rows, forest.n_outputs), np.float64)
            device.launch(
                "predict_margins",
                device.blocks_to_loop_over(n_rows),
                X.pack(device),
                _upload_forest(device, forest),
                device.store(initial, "double", _PURPOSE),
                0 if base_margin is None else forest.n_outputs,
                buffer,
            )
        return margins

    def invert_link(self, margins: Any, link: Link, complement: bool) -> Any:
        view = self._device_type.view(margins)
        n_rows, n_outputs = view.shape
        with self._open_beside(margins) as device:
            shape = n_rows, 2 * n_outputs if complement else n_outputs
            predictions, buffer = device.create_array(shape, np.float64)
            device.launch(
                "invert_link",
                device.blocks_to_loop_over(n_rows),
                Buffer(view.address, n_rows * n_outputs, view.dtype),
                *(n_rows, n_outputs, CONSTANTS[link.name.upper()], complement, buffer),
            )
        return predictions

    def _open_beside(self, array: Any) -> Device:
        view = array.source if isinstance(array, DeviceTable) else self._device_type.view(array)
        return self._device_type(view.device_index)


def _upload_forest(device: Device, forest: Forest) -> Array:
    trees, source = forest.trees, forest.nodes
    n_nodes = np.array([len(tree.nodes) for tree in trees], np.int64)
    n_words = np.array([len(tree.category_bits) for tree in trees], np.int64)
    if max(n_nodes.sum(), n_words.sum()) > np.iinfo(np.int32).max:
        raise ValueError(
            "This model has over 2**31 nodes or words of categories: pass a host array."
        )
    roots = np.cumsum(n_nodes) - n_nodes

    nodes = np.zeros(len(source), DTYPES["Node"])
    nodes["number"] = np.where(source["feature"] == LEAF, source["value"], source["threshold"])
    for name in ("feature", "missing_go_to_left", "category_words"):
        nodes[name] = source[name]
    for name in ("left", "right"):
        nodes[name] = source[name] + roots.repeat(n_nodes)
    first_words = np.cumsum(n_words) - n_words
    nodes["category_start"] = source["category_start"] + first_words.repeat(n_nodes)
    words = np.concatenate([np.zeros(0, np.uint64), *(tree.category_bits for tree in trees)])
    return pack(
        "Forest",
        nodes=device.store(nodes, "Node", _PURPOSE),
        roots=device.store(roots, "int", _PURPOSE),
        category_bits=device.store(words, "u64", _PURPOSE),
        n_trees=forest.n_trees,
        n_outputs=forest.n_outputs,
    )
