"""What every kind of derived column provides."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Self, get_args, get_origin

import numpy as np

from skboost.model.plain import expect, expect_keys, read_numbers, write_numbers
from skboost.runtime.compiling.compile import Array, read_only


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Derivation(ABC):
    """A recipe for some columns of numbers.

    A file holds its fields as their annotations say. That of an array names its dtype.

    Attributes
    ----------
    kind : str
        Its name in a model file.
    reads_text : bool
        Whether its one source is a column of text. Otherwise its sources are numbers or times.
    knows_targets : bool
        Whether it was fitted to the targets, so that it flatters the rows that it was fitted to.
    sources : tuple of int
        The positions of the user's columns that it reads.
    """

    kind: ClassVar[str]
    reads_text: ClassVar[bool] = False
    knows_targets: ClassVar[bool] = False

    sources: tuple[int, ...]

    def __post_init__(self) -> None:
        # Kernels check no index, and a file may hold anything.
        if not (self.sources and self.is_consistent() and self.n_columns):
            raise ValueError(f"The fields of a derivation of kind {self.kind!r} do not agree.")

    @property
    @abstractmethod
    def n_columns(self) -> int:
        """The number of columns that it gives."""

    @abstractmethod
    def is_consistent(self) -> bool:
        """Say whether the fields have lengths and values that suit each other."""

    @abstractmethod
    def name_columns(self, names: Sequence[str]) -> list[str]:
        """Name its columns, given the names of the user's."""

    @abstractmethod
    def apply(self, cells: Array) -> Array:
        """Return its columns, as float32 of shape (n_rows, n_columns).

        `cells` holds strings and None if it `reads_text`. Otherwise it is a C-ordered float64
        matrix with a column for each source.
        """

    def share_among_sources(self) -> Array:
        """Return each source's share of the credit for its columns. The shares add up to 1."""
        return np.full(len(self.sources), 1 / len(self.sources))

    def to_dict(self) -> dict[str, Any]:
        """Return data that strict JSON keeps exactly."""
        fields = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        return {"kind": self.kind} | {name: _write(value) for name, value in fields.items()}

    @classmethod
    def from_dict(cls, data: Any) -> Self:
        """Undo `to_dict`."""
        fields = dataclasses.fields(cls)
        expect_keys(data, "A derivation", ["kind", *(field.name for field in fields)])
        return cls(**{f.name: _read(data[f.name], f.name, f.type) for f in fields})

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Derivation) and self.to_dict() == other.to_dict()

    def __hash__(self) -> int:
        return hash((self.kind, self.sources))


def name_outputs(name: str, n_outputs: int) -> list[str]:
    """Name a column that exists once for each output of a model."""
    return [name] if n_outputs == 1 else [f"{name} {output}" for output in range(n_outputs)]


def _write(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return write_numbers(value)
    return list(value) if isinstance(value, tuple) else value


def _read(value: Any, name: str, kind: Any) -> Any:
    if get_origin(kind) is Annotated:
        return read_only(read_numbers(value, get_args(kind)[1], name))
    if get_origin(kind) is tuple:
        return tuple(expect(each, get_args(kind)[0], name) for each in expect(value, list, name))
    return expect(value, kind, name)
