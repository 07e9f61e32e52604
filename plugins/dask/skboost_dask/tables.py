"""From Dask collections to pieces that hold the same rows of each argument."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from skboost.backend import Array
from skboost.estimators import Arguments, check_weights
from skboost_dask.blocks import is_collection, join_spans
from skboost_dask.pieces import Pieces
from skboost_dask.team import Team, table_name

_FIELDS = ("X", "y", "sample_weight", "base_margin")


class RawPiece(NamedTuple):
    """Rows as the user passed them, but for checked weights. `keep` marks the positive ones."""

    given: Arguments
    first_row: int
    n_rows: int
    keep: Array | None


def open_tables(team: Team, tables: Sequence[Arguments]) -> list[Pieces]:
    """Return each table as `RawPiece` values. A piece whose weights are all zero is left out."""
    opened = []
    all_lengths = team.load(list(map(_gather_collections, tables)))
    for index, (given, lengths) in enumerate(zip(tables, all_lengths, strict=True)):
        for field, length in lengths.items():
            if length != lengths["X"]:
                raise ValueError(
                    f"Found inconsistent numbers of samples: {given.name('X')} has "
                    f"{lengths['X']} rows, but {given.name(field)} has {length}. Rows are matched "
                    "by position, so filter them all alike."
                )
        if lengths["X"] == 0:
            raise ValueError(f"{given.name('X')} has 0 samples, and a minimum of 1 is required.")
        opened.append(Pieces(team, table_name(index)).derive(_open, given.names))
    for given, pieces in zip(tables, opened, strict=True):
        if not pieces.collect(len):
            name = given.name("sample_weight")
            raise ValueError(f"{name} is all zero. At least one weight must be non-zero.")
    return opened


@contextlib.contextmanager
def locating_errors(names: Mapping[str, str], first_row: int) -> Iterator[None]:
    """Say which table and which of its pieces an error is about."""
    try:
        yield
    except ValueError as error:
        table = names.get("X", "X")
        raise type(error)(f"In {table}, counting from its row {first_row}: {error}") from None


def _gather_collections(given: Arguments) -> dict[str, Any]:
    values = {field: getattr(given, field) for field in _FIELDS}
    values = {k: v for k, v in values.items() if v is not None or k in ("X", "y")}
    for field, value in values.items():
        if not is_collection(value):
            raise TypeError(
                f"{given.name(field)} must be a Dask array, DataFrame or Series, not "
                f"{type(value).__name__}. Wrap it with dask.array.from_array or "
                "dask.dataframe.from_pandas, or use skboost's own estimator."
            )
        if value.ndim not in ((2,) if field == "X" else (1, 2)):
            raise ValueError(f"{given.name(field)} cannot have {value.ndim} dimension(s).")
    return values


def _open(number: int, piece: tuple[int, dict[str, Any]], names: dict[str, str]) -> RawPiece | None:
    first_row, spans = piece
    given = Arguments(names=names, **{field: join_spans(each) for field, each in spans.items()})
    n_rows, weights = len(given.X), given.sample_weight
    if (
        weights is not None
        and np.asarray(weights).dtype.kind in "biuf"
        and not np.any(np.asarray(weights))
    ):
        return None
    with locating_errors(names, first_row):
        weights = check_weights(weights, n_rows, name=given.name("sample_weight"))
    keep = None if weights is None or weights.all() else weights > 0
    return RawPiece(given._replace(sample_weight=weights), first_row, n_rows, keep)
