"""Offsets and queries, which come as arguments or as columns of X that are not features.

As columns, they pass through pipelines, searches and scorers, which know only X and y.
"""

import numbers
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
from narwhals import dependencies

from skboost.datasets.disk.source import Source
from skboost.inputs.arguments import Arguments
from skboost.inputs.frames import as_frame_if_labelled, list_labels
from skboost.inputs.records import as_records, is_records, read_records

_REFER_TO_FEATURES = (
    "categorical_features",
    "target_statistics",
    "text_features",
    "monotone_constraints",
    "interaction_constraints",
)


class SideColumns(NamedTuple):
    """The names of the columns that hold the offsets and the queries, or None for each."""

    base_margin: str | None = None
    qid: str | None = None

    def take_out(self, sets: Sequence[Arguments]) -> list[Arguments]:
        """Move the columns from each set's X to its other fields. Equal objects stay equal."""
        parts = {id(each.X): self.split(each.X) for each in sets}
        return [self._assign(each, *parts[id(each.X)]) for each in sets]

    def split(self, X: Any) -> tuple[Any, Any, Any]:
        """Return the features, the offsets and the queries. An absent column gives None."""
        X, offsets = take_column(X, self.base_margin)
        X, queries = take_column(X, self.qid)
        return X, offsets, queries

    def choose_offsets(self, argument: Any, column: Any, name: str = "base_margin") -> Any:
        """Return the offsets, from one place or the other. A number overrides the column."""
        if column is None:
            return argument
        if argument is not None and not isinstance(argument, numbers.Real):
            raise ValueError(
                f"{name} was passed, but the offsets come from the column {self.base_margin!r}. "
                "Leave out one of them."
            )
        return column if argument is None else argument

    def refuse_absent_offsets(self, table: str = "X", name: str = "base_margin") -> ValueError:
        """Make the error for rows that lack the offsets on which a model builds."""
        if self.base_margin is not None:
            return ValueError(
                f"{self._describe_absent_column(table)} For no offset, pass {name}=0."
            )
        return ValueError(
            f"The model is fitted with base_margin, so it needs {name} for {table} too. For no "
            f"offset, pass {name}=0. A scorer or a search cannot pass it: put the offsets in a "
            "column of X, and name that in base_margin_column."
        )

    def check_training_table(self, X: Any, parameters: Mapping[str, Any]) -> None:
        """Refuse an absent column, and a position that depends on whether these columns count."""
        names = [] if self == SideColumns() else list_columns(X)
        if self.base_margin is not None and self.base_margin not in names:
            raise ValueError(self._describe_absent_column("X"))
        if not (positions := [names.index(name) for name in self if name in names]):
            return
        first = min(positions)
        for parameter in _REFER_TO_FEATURES:
            value = parameters[parameter]
            if parameter == "monotone_constraints" and not isinstance(value, Mapping):
                continue  # Its length tells which columns it counts.
            if any(position >= first for position in _find_positions(value)):
                raise ValueError(
                    f"{parameter} gives columns by position, which is ambiguous after the column "
                    f"{names[first]!r}, since that is not a feature. Give their names."
                )

    def _describe_absent_column(self, table: str) -> str:
        return (
            f"base_margin_column={self.base_margin!r}, but {table} has no such column. Pass a "
            'frame that has it. In a Pipeline, pass it through and set_output(transform="pandas").'
        )

    def _assign(self, given: Arguments, X: Any, offsets: Any, queries: Any) -> Arguments:
        chosen = self.choose_offsets(given.base_margin, offsets, given.name("base_margin"))
        given = given._replace(X=X, base_margin=chosen)
        if offsets is not None:
            label = f"{given.name('X')}[{self.base_margin!r}]"
            given = given._replace(names={**given.names, "base_margin": label})
        if given.qid is None and given.group is None:
            given = given._replace(qid=queries)
        return given


def settle_offsets(
    sets: Sequence[Arguments], columns: SideColumns, continues_offsets: bool
) -> list[Arguments]:
    """Check that all sets have offsets if the first, which trains, has or needs them."""
    offsets = sets[0].base_margin
    has_offsets = not (offsets is None or is_zero(offsets))
    if not (has_offsets or continues_offsets or columns.base_margin is not None):
        return [e._replace(base_margin=None) if is_zero(e.base_margin) else e for e in sets]
    for each in sets:
        if each.base_margin is None:
            raise columns.refuse_absent_offsets(each.name("X"), each.name("base_margin"))
    return list(sets)


def is_zero(base_margin: Any) -> bool:
    """Say whether `base_margin` is the number 0, which stands for no offset."""
    return isinstance(base_margin, numbers.Real) and base_margin == 0


def list_columns(X: Any) -> list[Any]:
    """Return the labels of a frame's columns. Other tables have none."""
    if isinstance(X, Source):
        return list(X.names)
    if dependencies.is_dask_dataframe(X):
        return list(X.columns)
    return list_labels(as_frame_if_labelled(X))


def take_column(X: Any, name: str | None) -> tuple[Any, Any]:
    """Return a table without a column, and the column, or None if it has no such."""
    if name is None:
        return X, None
    if is_records(X):
        # Records may have keys that are no features.
        has_key = all(name in record for record in as_records(X)[:1])
        return X, [value for (value,) in read_records(X, (name,))] if has_key else None
    if name not in list_columns(X):
        return X, None
    if isinstance(X, Source):
        return X.take_column(name)
    if dependencies.is_dask_dataframe(X):
        return X.drop(columns=name), X[name]
    X = as_frame_if_labelled(X)
    return nw.from_native(X).drop(name).to_native(), X[name]


def _find_positions(value: Any) -> Iterator[int]:
    """Yield the integers in a list of columns, a list of such lists, or the keys of a dict."""
    for item in value if _is_collection(value) else ():
        for key in item if _is_collection(item) else [item]:
            if isinstance(key, numbers.Integral) and not isinstance(key, bool | np.bool_):
                yield int(key)


def _is_collection(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)
