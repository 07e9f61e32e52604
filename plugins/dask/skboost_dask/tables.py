"""From Dask collections to parts that hold the same rows of each argument."""

import contextlib
import numbers
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from skboost.backend import Array
from skboost.estimators import Arguments, check_weights
from skboost_dask.blocks import count_rows, is_collection
from skboost_dask.coordinator import Coordinator
from skboost_dask.parts import ClusterParts
from skboost_dask.queries import join_queries, number_queries

# A thread works on whole parts, and each part costs some calls from Python at every level.
_PARTS_PER_THREAD = 2
_MIN_PART_ROWS = 2**16


class RawPart(NamedTuple):
    """Rows as the user passed them, but for checked weights and the table's codes for queries.

    `keep` marks the rows of positive weight, unless all are.
    """

    given: Arguments
    first_row: int
    n_rows: int
    keep: Array | None


def open_tables(
    coordinator: Coordinator, sets: Sequence[Arguments], needs_whole_queries: bool = False
) -> list[ClusterParts]:
    """Return each set as `RawPart` values.

    With `needs_whole_queries`, each query of the first set lies in one part.
    """
    collections = list(map(_gather_collections, sets))
    tables = coordinator.load(collections)
    n_parts = _PARTS_PER_THREAD * max(sum(coordinator.client.nthreads().values()), 1)
    for given, table in zip(sets, tables.values(), strict=True):
        _check_lengths(given, {field: offsets[-1] for field, offsets in table.offsets.items()})
        if given.qid is None:
            table.subdivide(max(-(-table.bounds[-1] // n_parts), _MIN_PART_ROWS))

    opened: list[ClusterParts] = []
    for given, fields, (name, table) in zip(sets, collections, tables.items(), strict=True):
        parts = ClusterParts(coordinator, name)
        if given.qid is not None:
            if is_whole := needs_whole_queries and not opened:
                join_queries(parts, table, given.name("qid"))
            parts = number_queries(parts, given.name("qid"), is_whole)
        blanks: dict[str, Any] = dict.fromkeys(fields)
        opened.append(parts.derive(_open, given._replace(**blanks)))
    return opened


def select_weighing(table: ClusterParts, given: Arguments) -> ClusterParts:
    """Leave out the parts whose weights are all zero."""
    weighing = table.select(_has_weight)
    if weighing is None:
        name = given.name("sample_weight")
        raise ValueError(f"{name} is all zero. At least one weight must be non-zero.")
    return weighing


@contextlib.contextmanager
def locating_errors(given: Arguments, first_row: int) -> Iterator[None]:
    """Say which table and which of its parts an error is about."""
    try:
        yield
    except ValueError as error:
        place = f"In {given.name('X')}, counting from its row {first_row}"
        raise type(error)(f"{place}: {error}") from None


def _gather_collections(given: Arguments) -> dict[str, Any]:
    if given.group is not None:
        raise TypeError(
            f"A cluster does not take the sizes in {given.name('group')}. Pass each row's query "
            f"as {given.name('qid')}."
        )
    values = {
        field: value
        for field, value in given._asdict().items()
        if field in ("X", "y") or not (value is None or field == "names")
    }
    if isinstance(given.base_margin, numbers.Real):
        del values["base_margin"]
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


def _check_lengths(given: Arguments, lengths: Mapping[str, int]) -> None:
    for field, length in lengths.items():
        if length != lengths["X"]:
            raise ValueError(
                f"Found inconsistent numbers of samples: {given.name('X')} has {lengths['X']} "
                f"rows, but {given.name(field)} has {length}. Rows are matched by position, so "
                "filter them all alike."
            )
    if lengths["X"] == 0:
        raise ValueError(f"{given.name('X')} has 0 samples, and a minimum of 1 is required.")


def _open(part: tuple[int, dict[str, Any]], constants: Arguments) -> RawPart:
    first_row, given = part[0], constants._replace(**part[1])
    n_rows, weights = count_rows(given.X), np.asarray(given.sample_weight)
    if weights.dtype.kind in "biuf" and not weights.any():
        return RawPart(given, first_row, n_rows, np.zeros(n_rows, np.bool_))
    with locating_errors(given, first_row):
        checked = check_weights(given.sample_weight, n_rows, name=given.name("sample_weight"))
    keep = None if checked is None or checked.all() else checked > 0
    return RawPart(given._replace(sample_weight=checked), first_row, n_rows, keep)


def _has_weight(part: RawPart) -> bool:
    return part.keep is None or bool(part.keep.any())
