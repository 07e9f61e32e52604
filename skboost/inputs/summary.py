"""What a schema depends on, in a form that merges across the partitions of a table."""

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from skboost.inputs.categories import (
    Order,
    codes_for_words,
    find_new_categories,
    merge_orders,
    sort_categories,
)
from skboost.inputs.columns import Column
from skboost.inputs.dates import list_open_days, parse_dates, refuse_unreadable_dates, settle_dates
from skboost.inputs.messages import column_label, show
from skboost.inputs.text import find_amount_spelling, holds_numbers, sample_amounts
from skboost.inputs.wording import (
    NO_TEXT,
    TextRequest,
    are_names,
    are_sentences,
    find_separator,
    pick_examples,
)
from skboost.inputs.zones import choose_zone, read_zones
from skboost.model.derived.terms import LIST_SEPARATOR
from skboost.model.schema import Category, Kind, Schema
from skboost.model.spelling import Spelling, TagSpelling

_TIMES = ("datetime", "timedelta")


class ColumnSummary(NamedTuple):
    """A column's `Column.kind` and its distinct values, as far as they were collected.

    Attributes
    ----------
    has_only_dates : bool
        Whether every value is a date, be it as text.
    orders : frozenset of tuple
        The levels of each partition, if all have ordered dtypes.
    zones : frozenset of str
        As on `Column`.
    n_rows : int
        The rows that have a value, counted if the column may be text.
    singles : frozenset
        The values that only one of those holds.
    """

    kind: Kind
    is_empty: bool
    values: frozenset[Category]
    has_all_values: bool
    has_only_dates: bool = False
    orders: frozenset[Order] = frozenset()
    zones: frozenset[str] = frozenset()
    n_rows: int = 0
    singles: frozenset[Category] = frozenset()

    @classmethod
    def of(cls, column: Column, needs_values: bool, orders: frozenset[Order] = frozenset()) -> Self:
        """Summarise a column. Plain numbers are collected only on request."""
        if column.is_empty():
            return cls(column.kind, True, frozenset(), True, orders=orders)
        collects = needs_values or column.levels is not None
        values = frozenset(column.distinct() if collects else ())
        is_time = column.kind == "datetime"
        summary = cls(column.kind, False, values, collects, is_time, orders, column.zones)
        if column.kind != "number" or column.levels is None:
            return summary
        counts = column.count_levels()
        singles = values.intersection(itertools.compress(column.levels, (counts == 1).tolist()))
        return summary._replace(n_rows=int(counts.sum()), singles=singles)

    @classmethod
    def of_dates_as_text(
        cls, dates: Iterable[object], open_days: frozenset[str] = frozenset()
    ) -> Self:
        """Summarise text that spells dates. Like numbers, they are too many to collect unasked."""
        return cls(
            "number",
            False,
            open_days | {"1970-01-01"},
            False,
            has_only_dates=True,
            zones=read_zones(dates),
        )

    def condense_dates(self) -> Self:
        """Keep, of text that is all dates, only the days that settle its spelling."""
        days = list_open_days(self.values) if self.kind == "number" else None
        return self if days is None else self.of_dates_as_text(self.values, days)

    def condense_amounts(self) -> Self:
        """Keep, of text that is all formatted amounts, only a few of each form."""
        sample = sample_amounts(self.values) if self.kind == "number" else None
        return self if sample is None else self._replace(values=sample, has_all_values=False)

    @property
    def is_settled(self) -> bool:
        """Whether the values that were not collected cannot change how the column is read."""
        if self.has_all_values or self.has_only_dates:
            return True
        if self.kind == "category" or not self.has_text:
            return self.kind != "category"
        sample = sample_amounts(self.values)
        return sample is not None and find_amount_spelling(sample) is not None

    @property
    def zone(self) -> str:
        """The name of the time zone of a column of times."""
        return choose_zone(self.zones | read_zones(self.values))

    @property
    def has_text(self) -> bool:
        """Whether any value is a string."""
        return any(isinstance(value, str) for value in self.values)


_NUMBERS = ColumnSummary("number", False, frozenset(), False)


class _Reading(NamedTuple):
    """How a column is read: its kind, with its categories or levels, or with its spelling."""

    kind: Kind
    values: Order | None = None
    spelling: Spelling | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class TableSummary:
    """All that `learn_table` reads from a table to make its schema. `summarize_table` makes one.

    Attributes
    ----------
    names, labels : tuple of str, or None
    n_features : int
    missing : float
    listed : frozenset of int
        The positions of the `categorical_features`.
    columns : dict
        A `ColumnSummary` for each position that may hold something other than plain numbers.
    """

    names: tuple[str, ...] | None
    labels: tuple[str, ...] | None
    n_features: int
    missing: float
    listed: frozenset[int]
    columns: Mapping[int, ColumnSummary]

    def merge(self, other: "TableSummary") -> "TableSummary":
        """Return the summary of both partitions together."""
        first, second = (each.names or each.labels or each.n_features for each in (self, other))
        if first != second:
            raise ValueError(
                f"The partitions of X have different columns: {show(first)} and {show(second)}."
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
        """The columns with words or categories in one partition, and numbers or dates in another.

        Summarise the partitions again, with these as `needs_values`.
        """
        return frozenset(j for j, column in self.columns.items() if not column.is_settled)

    def to_schema(self, enable_categorical: bool = True, text: TextRequest = NO_TEXT) -> Schema:
        """Decide how each column is read."""
        is_text = text.resolve(self.names, self.n_features, self.listed)
        decided = {
            j: self._decide(j, enable_categorical, is_text.get(j, None if text.is_on else False))
            for j in sorted({*self.columns, *is_text})
        }
        zones = {j: self.columns[j].zone for j, each in decided.items() if each.kind == "datetime"}
        schema = Schema.numeric(self.n_features, self.names, self.missing)
        return _with_columns(replace(schema, labels=self.labels, zones=zones), decided)

    def extend(self, earlier: Schema, enable_categorical: bool = True) -> Schema:
        """Return an earlier schema with this table's new categories after its own.

        The summary needs the values of the columns in `earlier.lookups`. If nothing is new, the
        result is `earlier` itself. A table with other columns is left for `encode_table` to refuse.
        """
        has_other_names = None not in (self.names, earlier.names) and self.names != earlier.names
        if has_other_names or self.n_features != earlier.n_features:
            return earlier
        decided = {}
        for position, kind in enumerate(earlier.kinds):
            column = self.columns.get(position, _NUMBERS)
            if column.is_empty:
                continue
            if kind == "empty":
                decided[position] = self._decide(position, enable_categorical, False)
            elif kind in ("category", "ordered"):
                if new := _find_additions(column, earlier, position):
                    lookup = earlier.lookups[position]
                    values = (*lookup.values, *new)
                    # Categories that storage left out get back the codes of the first fit.
                    is_restored = kind == "category" and lookup.dropped
                    values = sort_categories(values) if is_restored else values
                    decided[position] = _Reading(kind, values)
            elif position not in earlier.spellings:
                spelling = _find_spelling(column, kind, column_label(earlier.names, position))
                if spelling is not None:
                    decided[position] = _Reading(kind, spelling=spelling)
        return _with_columns(earlier, decided) if decided else earlier

    def _decide(self, position: int, enable_categorical: bool, as_text: bool | None) -> _Reading:
        """If `as_text` is None, the cells decide whether the column is text."""
        column, label = self.columns.get(position, _NUMBERS), column_label(self.names, position)
        if as_text or column.kind == "text":
            return _force_text(column, label, as_text)
        if position in self.listed:
            if column.kind in _TIMES:
                raise ValueError(
                    f"{label} holds times. Convert them to strings to use as categories."
                )
            return _Reading("category", sort_categories(column.values))
        may_be_text = as_text is None and enable_categorical and column.kind == "number"
        reading = _infer_reading(column, label, may_be_text)
        if reading.kind != "category":
            return reading
        if not enable_categorical:
            raise ValueError(
                f"{label} holds strings or categories, but enable_categorical is False. "
                "Set it to True, or encode the column as numbers."
            )
        if column.orders:
            return _Reading("ordered", merge_orders(column.orders, label))
        return _Reading("category", sort_categories(column.values))


def _with_columns(schema: Schema, decided: Mapping[int, _Reading]) -> Schema:
    spellings = {j: each.spelling for j, each in decided.items() if each.spelling is not None}
    return replace(schema, spellings={**schema.spellings, **spellings}).with_columns(
        {j: each.kind for j, each in decided.items()},
        {j: each.values for j, each in decided.items() if each.values is not None},
    )


def _force_text(column: ColumnSummary, label: str, as_text: bool | None) -> _Reading:
    """Read a column that holds lists, or that `text_features` names."""
    if as_text is False:
        raise ValueError(
            f"{label} holds lists, which only derived columns can read. Leave derived_columns at "
            "'auto', and the column out of categorical_features and target_statistics."
        )
    if column.has_only_dates or not (column.has_text or column.is_empty):
        raise ValueError(f"{label} is listed in text_features, but it holds numbers or times.")
    separator = (
        LIST_SEPARATOR if column.kind == "text" else find_separator(pick_examples(column.values))
    )
    return _Reading("text", spelling=TagSpelling(separator) if separator else None)


def _infer_reading(column: ColumnSummary, label: str, may_be_text: bool) -> _Reading:
    if column.is_empty:
        return _Reading("empty")
    if not column.has_only_dates and (column.kind == "category" or not column.has_text):
        return _Reading(column.kind)
    values = column.values
    if column.has_only_dates or parse_dates(values) is not None or list_open_days(values):
        return _Reading("datetime", spelling=settle_dates(values, label))
    examples = pick_examples(values) if may_be_text else []
    # Sentences are spared the slow search for dates and numbers among all of them.
    if not (is_free_text := are_sentences(examples)):
        refuse_unreadable_dates(values, label)
        if spelling := find_amount_spelling(values):
            return _Reading("number", spelling=spelling)
        if holds_numbers(values, label):
            return _Reading("numeric_text")
    if separator := find_separator(examples):
        return _Reading("text", spelling=TagSpelling(separator))
    share_new = len(column.singles) / max(column.n_rows, 1)
    return _Reading("text" if is_free_text or are_names(examples, share_new) else "category")


def _find_spelling(column: ColumnSummary, kind: Kind, label: str) -> Spelling | None:
    """Return the spelling that text settles, in a column that earlier rows gave this kind."""
    if kind == "datetime" and column.has_only_dates:
        return settle_dates(column.values, label)
    return find_amount_spelling(column.values) if kind == "number" else None


def _find_additions(column: ColumnSummary, earlier: Schema, position: int) -> Order:
    """Return the categories or levels that a column has beyond those of an earlier schema."""
    lookup, label = earlier.lookups[position], column_label(earlier.names, position)
    if column.kind not in _TIMES and not column.has_text and lookup.has_only_words:
        raise ValueError(codes_for_words(lookup, label))
    new = find_new_categories(column.values, lookup)
    if not new or position not in earlier.levels:
        return new
    order = merge_orders(column.orders, label) if column.orders else ()
    if not order or order[: len(lookup.values)] != lookup.values:
        raise ValueError(
            f"{label} has the new levels {show(list(new))}. A warm start needs an ordered dtype "
            f"that lists them after the earlier ones, {show(list(lookup.values))}. If they rank "
            "elsewhere, fit a new model."
        )
    return order[len(lookup.values) :]


def _merge_columns(first: ColumnSummary, second: ColumnSummary, label: str) -> ColumnSummary:
    is_ordered = all(column.orders or column.is_empty for column in (first, second))
    orders = first.orders | second.orders if is_ordered else frozenset()
    if first.is_empty or second.is_empty:
        return (second if first.is_empty else first)._replace(orders=orders)
    kinds = {first.kind, second.kind}
    has_only_dates = first.has_only_dates and second.has_only_dates
    if len(kinds) > 1 and kinds.intersection(_TIMES) and not has_only_dates:
        raise ValueError(f"{label} holds times in some partitions of X only. Convert them all.")
    return ColumnSummary(
        second.kind if first.kind == "number" else first.kind,
        False,
        first.values | second.values,
        first.has_all_values and second.has_all_values,
        has_only_dates,
        orders,
        first.zones | second.zones,
        first.n_rows + second.n_rows,
        (first.singles - second.values) | (second.singles - first.values),
    )
