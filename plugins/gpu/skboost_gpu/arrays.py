"""The core's hooks for CuPy arrays and DLPack tensors, and prediction on them."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from skboost.backend import Array, DeviceArrays, Targets
from skboost.backend.toolkit import Forest, Link
from skboost_gpu.arguments import Buffer
from skboost_gpu.device import Device, choose_index
from skboost_gpu.forest import upload_forest
from skboost_gpu.source import CONSTANTS
from skboost_gpu.table import DeviceTable, cell_type
from skboost_gpu.validation import GPUValidation

_PURPOSE = "prediction"
_LINKS = ("identity", "log", "logit", "softmax")


class GPUArrays(DeviceArrays):
    """Works on arrays on whichever GPU holds them."""

    def __init__(self, device_type: type[Device]) -> None:
        self._device_type = device_type

    def to_host(self, array: Any) -> Array:
        return self._download(self._device_type.view(array).array)

    def from_host(self, array: Array, like: Any) -> Any:
        with self._open_beside(like) as device:
            copy, buffer = device.create_array(array.shape, array.dtype)
            device.upload(buffer, np.ascontiguousarray(array))
        return copy

    def read_column(self, X: Any, position: int) -> Array:
        if not isinstance(X, DeviceTable):
            return self._download(self._device_type.view(X).array[:, position])
        with self._open_beside(X) as device:
            return X.read_columns(device, range(X.shape[1])[position], 1)[:, 0]

    def encode(self, X: Any, missing: float, columns: Mapping[int, Array]) -> DeviceTable:
        table = X if isinstance(X, DeviceTable) else DeviceTable(self._device_type.view(X))
        cell_type(table.source.dtype)
        return table.encode(missing, columns)

    def take_rows(self, X: DeviceTable, rows: Array) -> DeviceTable:
        return X.take(rows)

    def predict_margins(self, forest: Forest, X: DeviceTable, base_margin: Array | None) -> Any:
        return self.predict_rounds(forest, range(forest.n_rounds), X, base_margin)

    def predict_rounds(
        self, forest: Forest, rounds: range, X: DeviceTable, base_margin: Array | None
    ) -> Any:
        n_rows, n_features = X.shape
        if rounds.step != 1 or not 0 <= rounds.start <= rounds.stop <= forest.n_rounds:
            raise ValueError(f"{rounds} is no run of the model's {forest.n_rounds} rounds.")
        if n_features != forest.n_features:
            raise ValueError(f"X has {n_features} features, but the model has {forest.n_features}.")
        with self._open_beside(X) as device:
            initial = forest.intercept if base_margin is None else base_margin
            margins, buffer = device.create_array((n_rows, forest.n_outputs), np.float64)
            device.launch(
                "predict_margins",
                device.blocks_to_loop_over(n_rows),
                X.pack(device),
                *(upload_forest(device, forest), rounds.start, rounds.stop),
                device.store(initial, "double", _PURPOSE),
                0 if base_margin is None else forest.n_outputs,
                buffer,
            )
        return margins

    def invert_link(self, margins: Any, link: Link, complement: bool) -> Any:
        if link.name not in _LINKS:
            return super().invert_link(margins, link, complement)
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

    @contextlib.contextmanager
    def watch(
        self, X: Any, targets: Targets, device: str, n_threads: int
    ) -> Iterator[GPUValidation | None]:
        if not isinstance(X, DeviceTable | np.ndarray):
            yield None
            return
        index = X.source.device_index if isinstance(X, DeviceTable) else choose_index(device)
        gpu = self._device_type(index, n_threads)
        try:
            # The host can score these rows too, so copy them only if they leave room for training.
            fits = isinstance(X, DeviceTable) or X.nbytes <= gpu.free_bytes() // 8
            yield GPUValidation(gpu, X, targets, n_threads) if fits else None
        finally:
            gpu.close()
            gpu.trim()

    def _download(self, array: Any) -> Array:
        values = self._device_type.to_host(array)
        return values.astype(np.float32) if values.dtype.name == "bfloat16" else values

    def _open_beside(self, array: Any) -> Device:
        view = array.source if isinstance(array, DeviceTable) else self._device_type.view(array)
        return self._device_type(view.device_index)
