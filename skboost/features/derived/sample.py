"""Evenly spaced rows of a table, brought to this process. They do not depend on its parts."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from skboost.datasets.contract import Dataset
from skboost.datasets.part import Part
from skboost.features.residuals import Residuals, compute_shares
from skboost.runtime.compiling.compile import Array


class Sample(NamedTuple):
    """Rows that are few enough to try derived columns on.

    Attributes
    ----------
    X : ndarray of float64, shape (n_rows, n_columns)
    residuals, hessians : ndarray of shape (n_rows, n_means)
    shares : ndarray
        The rows' weights, as multiples of the mean.
    places, statistic_folds : ndarray
        As on `Part`.
    """

    X: Array
    residuals: Array
    hessians: Array
    shares: Array
    places: Array
    statistic_folds: Array


def draw_sample(
    rows: Dataset, most_rows: int, columns: Sequence[int], residuals: Residuals
) -> Sample:
    """Return some columns of some rows, with their residuals."""
    return Sample(*_read_evenly(rows, most_rows, _read_sample, columns, residuals))


def draw_text(rows: Dataset, most_rows: int, column: int) -> Array:
    """Return the cells of a column of text, in the rows that `draw_sample` gives."""
    return _read_evenly(rows, most_rows, _read_text, column)[0]


def _read_evenly(
    rows: Dataset, most_rows: int, read: Callable[..., Sequence[Array]], *arguments: Any
) -> list[Array]:
    """Return the arrays that a function reads from at most so many rows, joined."""
    pieces = filter(None, rows.parts.collect(_read_part, most_rows, read, arguments))
    return [np.concatenate(arrays) for arrays in zip(*pieces, strict=True)]


def _read_part(
    part: Part, most_rows: int, read: Callable[..., Sequence[Array]], arguments: Sequence[Any]
) -> Sequence[Array] | None:
    assert part.weighting is not None
    if part.weighting.n_rows <= most_rows:
        return read(part, *arguments)
    # Steps of the golden ratio fall in with no cycle of the rows, as every seventh row would.
    positions = np.arange(part.first_row, part.first_row + part.n_rows, dtype=np.uint64)
    turns = positions * np.uint64(0x9E3779B97F4A7C15)
    chosen = np.flatnonzero(turns < np.uint64((most_rows << 64) // part.weighting.n_rows))
    return read(part.take(chosen), *arguments) if len(chosen) else None


def _read_text(part: Part, column: int) -> tuple[Array]:
    return (part.table.read_text(column),)


def _read_sample(part: Part, columns: Sequence[int], residuals: Residuals) -> Sample:
    assert part.places is not None
    assert part.statistic_folds is not None
    X = np.column_stack(list(part.table.read_columns(columns).values())).astype(np.float64)
    terms = np.column_stack(list(residuals(part)))
    return Sample(
        X, terms[:, ::2], terms[:, 1::2], compute_shares(part), part.places, part.statistic_folds
    )
