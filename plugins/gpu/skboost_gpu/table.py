"""A user's table on the device."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from skboost.backend import Array
from skboost_gpu.arguments import Buffer, pack
from skboost_gpu.device import ArrayView, Device
from skboost_gpu.source import CONSTANTS, DTYPES, NONE


def cell_type(dtype: np.dtype[Any]) -> int:
    """Return the kernels' number for a dtype, or raise a ValueError if they cannot read it."""
    name = "UINT8" if dtype == np.bool_ else dtype.name.upper()
    if name not in CONSTANTS:
        raise ValueError(f"X must hold real numbers or booleans, not {dtype}. Convert it first.")
    return CONSTANTS[name]


def pack_table(
    address: int,
    shape: tuple[int, ...],
    strides: tuple[int, ...],
    dtype: np.dtype[Any],
    **more: Any,
) -> Array:
    """Describe a table to the kernels. `more` sets the fields for rows, columns and a marker."""
    plain = {"rows": None, "replaced_by": None, "replacements": None, "missing": math.nan}
    return pack(
        "Table",
        cells=Buffer(address, 0, DTYPES["u8"]),
        row_stride=strides[0],
        column_stride=strides[1],
        n_rows=shape[0],
        n_columns=shape[1],
        cell_type=cell_type(dtype),
        **(plain | more),
    )


@dataclass(frozen=True, eq=False)
class DeviceTable:
    """An encoded table that is read where the user put it: no step copies or changes its cells.

    Attributes
    ----------
    source : ArrayView
        The user's array.
    missing : float
        Its cells that equal this are NaN.
    rows : ndarray of int64, or None
        The rows of `source` that the table has, if not all.
    columns : dict
        For some positions, a float for each of the table's rows. These replace a column of
        `source`, or follow its last.
    """

    source: ArrayView
    missing: float = math.nan
    rows: Array | None = None
    columns: Mapping[int, Array] = field(default_factory=dict)
    # Device copies of `rows` and `columns`.
    _uploaded: dict[str, tuple[Any, Buffer]] = field(default_factory=dict, init=False, repr=False)

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and columns."""
        n_rows, n_columns = self.source.shape
        n_columns = max(n_columns, 1 + max(self.columns, default=0))
        return n_rows if self.rows is None else len(self.rows), n_columns

    def encode(self, missing: float, columns: Mapping[int, Array]) -> Self:
        """Return the table with a marker for missing values, and with other or further columns."""
        dtype = self.source.dtype
        is_narrow = dtype.itemsize <= 2 or dtype == np.float32
        if is_narrow and abs(missing) <= float(np.finfo(np.float32).max):
            # The host reads such cells as float32, which holds -99.9 only approximately.
            missing = float(np.float32(missing))
        missing = self.missing if math.isnan(missing) else missing
        table = replace(self, missing=missing, columns={**self.columns, **columns})
        # Kernels do not check their indices.
        n_rows, n_columns = table.shape
        if not all(position in table.columns for position in range(self.shape[1], n_columns)):
            raise ValueError(
                f"Further columns must follow column {self.shape[1] - 1} without gaps."
            )
        if any(np.shape(values) != (n_rows,) for values in columns.values()):
            raise ValueError(f"A column must have a value for each of the {n_rows} rows.")
        return table

    def take(self, rows: Array) -> Self:
        """Select rows by their positions."""
        if len(rows) and not 0 <= rows.min() <= rows.max() < self.shape[0]:
            raise IndexError(f"Row positions must lie between 0 and {self.shape[0] - 1}.")
        columns = {position: values[rows] for position, values in self.columns.items()}
        rows = rows.astype(np.int64) if self.rows is None else self.rows[rows]
        return replace(self, rows=rows, columns=columns)

    def pack(self, device: Device) -> Array:
        """Describe the table to the kernels, for as long as it lives."""
        if self.rows is not None and "rows" not in self._uploaded:
            self._upload(device, "rows", self.rows)
        if self.columns and "replacements" not in self._uploaded:
            replaced_by = np.full(self.shape[1], NONE, np.int32)
            replaced_by[list(self.columns)] = np.arange(len(self.columns))
            self._upload(device, "replaced_by", replaced_by)
            self._upload(device, "replacements", np.array([*self.columns.values()], np.float64))
        buffers = {name: buffer for name, (_, buffer) in self._uploaded.items()}
        source = self.source
        return pack_table(
            source.address,
            self.shape,
            source.strides,
            source.dtype,
            missing=self.missing,
            **buffers,
        )

    def read_columns(self, device: Device, first: int, count: int) -> Array:
        """Copy adjacent columns to the host, as float64 of shape (n_rows, count)."""
        size = self.shape[0] * count
        out = device.allocate({"out": (size, "double")}, "a part of the table")["out"]
        n_blocks = device.blocks_to_loop_over(size)
        device.launch("gather_columns", n_blocks, self.pack(device), first, count, out)
        values = device.download(out).reshape(-1, count)
        device.free(out)
        return values

    def _upload(self, device: Device, name: str, values: Array) -> None:
        array, buffer = device.create_array(values.shape, values.dtype)
        device.upload(buffer, values)
        self._uploaded[name] = array, buffer
