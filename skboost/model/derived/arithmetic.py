"""Columns that combine several columns of numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from skboost.model.derived.base import Derivation, name_outputs
from skboost.runtime.compiling.compile import Array, kernel, read_only

OPERATIONS = {"-": np.subtract, "/": np.divide}


@dataclass(frozen=True, kw_only=True, eq=False)
class Pair(Derivation):
    """The difference or the ratio of two columns. A result that is not finite is missing.

    Attributes
    ----------
    operation : {"-", "/"}
    """

    kind = "pair"

    operation: str

    @property
    def n_columns(self) -> int:
        return 1

    def is_consistent(self) -> bool:
        return len(self.sources) == 2 and self.operation in OPERATIONS

    def name_columns(self, names: Sequence[str]) -> list[str]:
        return [f" {self.operation} ".join(names[source] for source in self.sources)]

    def apply(self, cells: Array) -> Array:
        with np.errstate(all="ignore"):
            values = OPERATIONS[self.operation](cells[:, :1], cells[:, 1:]).astype(np.float32)
        values[np.isinf(values)] = np.nan
        return values


@dataclass(frozen=True, kw_only=True, eq=False)
class Projection(Derivation):
    """A linear function of many columns, for each output.

    Attributes
    ----------
    centers, scales : ndarray of float64
        A source counts as its distance from its center, times its scale; 0 if it is missing.
    lows, highs : ndarray of float64
        The bounds on that, so that one wild cell cannot outweigh the rest of its row.
    coefficients : ndarray of float64
        For each output in turn, one for each source.
    intercepts : ndarray of float64
        One for each output.
    """

    kind = "projection"
    knows_targets = True

    centers: Annotated[Array, np.float64]
    scales: Annotated[Array, np.float64]
    lows: Annotated[Array, np.float64]
    highs: Annotated[Array, np.float64]
    coefficients: Annotated[Array, np.float64]
    intercepts: Annotated[Array, np.float64]

    @property
    def n_columns(self) -> int:
        return len(self.intercepts)

    def is_consistent(self) -> bool:
        by_source = self.centers, self.scales, self.lows, self.highs
        return (
            all(len(each) == len(self.sources) for each in by_source)
            and len(self.coefficients) == len(self.sources) * len(self.intercepts)
            and all(
                np.isfinite(each).all() for each in (*by_source, self.coefficients, self.intercepts)
            )
        )

    def name_columns(self, names: Sequence[str]) -> list[str]:
        return name_outputs("projection", self.n_columns)

    def apply(self, cells: Array) -> Array:
        columns = np.empty((len(cells), self.n_columns), np.float32)
        _project(
            self.standardize(cells),
            read_only(self.coefficients),
            read_only(self.intercepts),
            columns,
        )
        return columns

    def standardize(self, cells: Array) -> Array:
        """Return what the coefficients multiply."""
        with np.errstate(all="ignore"):
            values = ((cells - self.centers) * self.scales).clip(self.lows, self.highs)
        values[np.isnan(values)] = 0
        return values

    def share_among_sources(self) -> Array:
        sizes = np.abs(self.coefficients).reshape(self.n_columns, -1).sum(axis=0)
        return sizes / sizes.sum() if sizes.any() else super().share_among_sources()


@kernel
def _project(values: Array, coefficients: Array, intercepts: Array, out: Array) -> None:
    """BLAS would add in an order that depends on the CPU and on the number of rows."""
    n_sources = values.shape[1]
    for row in range(len(values)):
        for output in range(out.shape[1]):
            total = intercepts[output]
            for source in range(n_sources):
                total += values[row, source] * coefficients[output * n_sources + source]
            out[row, output] = total
