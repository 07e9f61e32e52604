"""Kernel arguments, checked against the CUDA source. CuPy itself passes on any bytes it gets."""

import operator
from typing import Any, NamedTuple

import numpy as np

from skboost.backend import Array
from skboost_gpu.source import DTYPES, FIELDS, Parameter


class Buffer(NamedTuple):
    """A contiguous run of device memory. It does not keep that memory alive."""

    address: int
    size: int
    dtype: np.dtype[Any]

    @property
    def nbytes(self) -> int:
        """The length in bytes."""
        return self.size * self.dtype.itemsize

    def part(self, start: int, size: int) -> "Buffer":
        """Return `size` elements from `start` on."""
        if not 0 <= start <= start + size <= self.size:
            raise IndexError(f"Elements {start} to {start + size} are not among {self.size}.")
        return Buffer(self.address + start * self.dtype.itemsize, size, self.dtype)


def convert(owner: str, parameter: Parameter, value: Any) -> Any:
    """Return a value as the scalar or the struct that a parameter takes, or raise a TypeError."""
    dtype = parameter.dtype
    if parameter.is_pointer:
        if value is None:
            return np.uint64(0)
        if isinstance(value, Buffer) and value.dtype == dtype:
            return np.uint64(value.address)
    elif dtype.names:
        if isinstance(value, np.ndarray) and value.shape == (1,) and value.dtype == dtype:
            return value
    elif isinstance(value, (int, np.integer)):
        return dtype.type(operator.index(value))
    elif isinstance(value, float) and dtype.kind == "f":
        return dtype.type(value)
    wanted = f"a buffer of {dtype}" if parameter.is_pointer else dtype
    raise TypeError(f"{parameter.name!r} of {owner} must be {wanted}; got {value!r}.")


def pack(struct: str, **values: Any) -> Array:
    """Build one of the source's structs, as the array of one record that CuPy passes by value."""
    fields = FIELDS[struct]
    if values.keys() != {field.name for field in fields}:
        raise TypeError(f"{struct} has the fields {DTYPES[struct].names}; got {tuple(values)}.")
    record = tuple(convert(struct, field, values[field.name]) for field in fields)
    return np.array([record], DTYPES[struct])
