"""What a schema depends on, in a form that merges across the partitions of a table."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from skboost.inputs.categories import sort_categories
from skboost.inputs.columns import Column
from skboost.inputs.messages import column_label, show
from skboost.inputs.text import holds_numbers
from skboost.model.schema import Category, Kind, Schema

_TIMES = ("datetime", "timedelta")


class ColumnSummary(NamedTuple):
    """A column's `Column.kind` and its distinct values, as far as they were collected."""

    kind: Kind
    is_empty: bool
    values: frozenset[Category]
    has_all_values: bool

    @classmethod
    def of(cls, column: Column, needs_values: bool) -> Self:
        """Summarise a column. Plain numbers are collected only on request."""
        if column.is_empty():
            return cls(column.kind, True, frozenset(), True)
        collects = needs_values or column.levels is not None
        return cls(column.kind, False, frozenset(column.distinct() if collects else ()), collects)

    @property
    def has_text(self) -> bool:
        """Whether any value is a string."""
        return any(isinstance(value, str) for value in self.values)


_NUMBERS = ColumnSummary("number", False, frozenset(), False)


@dataclass(frozen=True, kw_only=True, eq=False)
class TableSummary:
    """All that `learn_table` reads from a table to make its schema. `summarize_table` makes one.

    Attributes
    ----------
    names : tuple of str, or None
    n_features : int
    missing : float
    listed : frozenset of int
        The positions of the `categorical_features`.
    columns : dict
        A `ColumnSummary` for each position that may hold something other than plain numbers.
    """

    names: tuple[str, ...] | None
    n_features: int
    missing: float
    listed: frozenset[int]
    columns: Mapping[int, ColumnSummary]

    def merge(self, other: "TableSummary") -> "TableSummary":
        """Return the summary of both partitions together."""
        if (self.names, self.n_features) != (other.names, other.n_features):
            raise ValueError(
                f"The partitions of X have different columns: {show(self.names or self.n_features)}"
                f" and {show(other.names or other.n_features)}."
            )
        columns = {
            position: _merge_columns(
                self.columns.get(position, _NUMBERS),
                other.columns.get(position, _NUMBERS),
                column_label(self.names, position),
            )
            for position in sorted({*self.columns, *other.columns})
        }
        return replace(self, columns=columns)

    @property
    def incomplete(self) -> frozenset[int]:
        """The columns with text or categories in one partition and plain numbers in another.

        Summarise the partitions again, with these as `needs_values`.
        """
        return frozenset(
            position
            for position, column in self.columns.items()
            if not column.has_all_values and (column.kind == "category" or column.has_text)
        )

    def to_schema(self, enable_categorical: bool = True) -> Schema:
        """Decide how each column is read."""
        kinds: dict[int, Kind] = {}
        categories: dict[int, tuple[Category, ...]] = {}
        for position, column in self.columns.items():
            label, is_listed = column_label(self.names, position), position in self.listed
            if is_listed and column.kind in _TIMES:
                raise ValueError(
                    f"{label} holds times. Convert them to strings to use as categories."
                )
            kinds[position] = "category" if is_listed else _infer_kind(column, label)
            if kinds[position] == "category":
                if not (enable_categorical or is_listed):
                    raise ValueError(
                        f"{label} holds strings or categories, but enable_categorical is False. "
                        "Set it to True, or encode the column as numbers."
                    )
                categories[position] = sort_categories(column.values)
        return Schema.from_columns(
            self.n_features,
            kinds=kinds,
            categories=categories,
            names=self.names,
            missing=self.missing,
        )


def _infer_kind(column: ColumnSummary, label: str) -> Kind:
    if column.is_empty:
        return "empty"
    if column.kind == "category" or not column.has_text:
        return column.kind
    return "numeric_text" if holds_numbers(column.values, label) else "category"


def _merge_columns(first: ColumnSummary, second: ColumnSummary, label: str) -> ColumnSummary:
    if first.is_empty or second.is_empty:
        return second if first.is_empty else first
    kinds = {first.kind, second.kind}
    if len(kinds) > 1 and kinds.intersection(_TIMES):
        raise ValueError(f"{label} holds times in some partitions of X only. Convert them all.")
    return ColumnSummary(
        "category" if "category" in kinds else first.kind,
        False,
        first.values | second.values,
        first.has_all_values and second.has_all_values,
    )
