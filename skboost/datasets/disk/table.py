"""A table on disk, encoded a batch at a time whenever its values are asked for."""

import functools
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, cast

import numpy as np

from skboost.datasets.disk.scratch import Scratch
from skboost.datasets.disk.source import Source
from skboost.inputs import Table, TableSummary, summarize_table
from skboost.inputs.columns import Column, to_floats
from skboost.inputs.encoding import encode_column, list_text
from skboost.inputs.names import check_columns
from skboost.inputs.table import stack_columns
from skboost.model.forest import Forest
from skboost.model.schema import Schema
from skboost.runtime.compiling.compile import Array, read_only


class Encoder:
    """Reads a source's columns as a schema says.

    Parameters
    ----------
    source : Source
        With the schema's columns, in its order.
    schema : Schema
    """

    def __init__(self, source: Source, schema: Schema) -> None:
        self.source, self.schema, self.scratch = source, schema, Scratch()

    def read(self, index: int, rows: Array | None, positions: Sequence[int]) -> dict[int, Array]:
        """Return some columns of some rows of a batch."""
        return {
            position: to_floats(encode_column(column, position, self.schema))
            for position, column in self.open(index, rows, positions).items()
        }

    def open(self, index: int, rows: Array | None, positions: Sequence[int]) -> dict[int, Column]:
        """Return what `read` encodes."""
        names = [self.source.names[position] for position in positions]
        columns = self.source.scanner.read(index, names).columns if names else {}
        taken = (columns[name] if rows is None else columns[name].take(rows) for name in names)
        return {
            j: each.without(self.schema.missing) for j, each in zip(positions, taken, strict=True)
        }


class BatchTable(Table):
    """Some rows of one batch. It holds only the columns that have been replaced or added."""

    def __init__(
        self, encoder: Encoder, index: int, rows: Array | None, held: Mapping[int, Array]
    ) -> None:
        self._encoder, self._index, self._rows, self._held = encoder, index, rows, held

    @property
    def X(self) -> Array:
        """The encoded rows, read anew."""
        n_features = max([self._encoder.schema.n_features - 1, *self._held]) + 1
        return stack_columns(list(self.read_columns(range(n_features)).values()))

    @property
    def n_rows(self) -> int:
        span = self._encoder.source.scanner.span(self._index)
        return span.stop - span.start if self._rows is None else int(np.count_nonzero(self._rows))

    def take(self, rows: Array) -> "BatchTable":
        """Select rows, in their order in the table."""
        span = self._encoder.source.scanner.span(self._index)
        present = np.arange(self.n_rows) if self._rows is None else np.flatnonzero(self._rows)
        mask = np.zeros(span.stop - span.start, np.bool_)
        mask[present[rows]] = True
        held = {position: values[rows] for position, values in self._held.items()}
        return BatchTable(self._encoder, self._index, mask, held)

    def read_columns(self, positions: Iterable[int]) -> dict[int, Array]:
        positions = list(positions)
        stored = [position for position in positions if position not in self._held]
        columns = {**self._held, **self._encoder.read(self._index, self._rows, stored)}
        return {position: columns[position] for position in positions}

    def read_text(self, position: int) -> Array:
        return list_text(self._encoder.open(self._index, self._rows, [position])[position])

    def keep(self, values: Array) -> Array:
        return self._encoder.scratch.join([values])

    def load(self) -> Table:
        """Return the rows as an ordinary table."""
        X, positions = self.X, () if self._held else self._encoder.schema.text_columns
        return Table(X, texts={position: self.read_text(position) for position in positions})

    @property
    def _is_dense(self) -> bool:
        return False

    def with_columns(self, columns: Mapping[int, Array]) -> "BatchTable":
        distinct = {id(values): values for values in columns.values()}
        kept = {key: self.keep(values) for key, values in distinct.items()}
        held = {position: kept[id(values)] for position, values in columns.items()}
        return BatchTable(self._encoder, self._index, self._rows, {**self._held, **held})


class DiskTable(Table):
    """Batches laid end to end, which are never in memory together."""

    def __init__(self, batches: Sequence[Table], scratch: Scratch) -> None:
        self._batches, self.scratch = cast(Sequence[BatchTable], batches), scratch

    @property
    def X(self) -> Array:
        """Refuse to read all the rows."""
        raise ValueError("These settings need all of X in memory. Read it into a frame first.")

    @property
    def n_rows(self) -> int:
        return sum(batch.n_rows for batch in self._batches)

    def batches(self) -> Iterator[tuple[slice, BatchTable]]:
        """Yield each batch, and its rows in this table."""
        start = 0
        for batch in self._batches:
            yield slice(start, start + batch.n_rows), batch
            start += batch.n_rows

    def gather(self, n_features: int) -> Table:
        """Return an ordinary table, in a temporary file if it is large."""
        X = self.scratch.allocate((self.n_rows, n_features), np.float64)
        texts: dict[int, Array] = {}
        for rows, batch in self.batches():
            table = batch.load()
            X[rows] = table.X
            for position, cells in (table.texts or {}).items():
                if position not in texts:
                    texts[position] = np.empty(self.n_rows, object)
                texts[position][rows] = cells
        return Table(read_only(X), texts=texts)

    def predict_margins(self, forest: Forest, base_margin: Array | None, **options: Any) -> Array:
        """Do what `Forest.predict_margins` does, and derive the columns that are lacking."""
        margins = np.empty((self.n_rows, forest.n_outputs))
        for rows, batch in self.batches():
            start = None if base_margin is None else base_margin[rows]
            table = batch.load()
            # The rows of a fit already hold their derived columns, some of them cross-fitted.
            if table.X.shape[1] < forest.n_features:
                table = table.derive(forest.schema)
            margins[rows] = table.predict_margins(forest, start, **options)
        return margins


def encode_disk_table(
    source: Source, schema: Schema, owner: str, keep: Array | None = None
) -> DiskTable:
    """Do what `encode_table` would, but for reading. Columns beyond the schema's are ignored."""
    encoder = Encoder(select_features(source, schema.inputs, owner), schema.inputs)
    batches = [BatchTable(encoder, index, rows, {}) for index, rows in _list_batches(source, keep)]
    return DiskTable(batches, encoder.scratch)


def select_features(source: Source, schema: Schema, owner: str) -> Source:
    """Return the columns of a model, by name; refuse a table that lacks one."""
    present = set(source.scanner.names)
    names = tuple(filter(present.__contains__, schema.names or schema.labels or ()))
    if schema.names is None and not names:
        names = source.names
    check_columns(names, len(names), schema, owner)
    return Source(source.scanner, names)


def summarize_source(
    source: Source, keep: Array | None, needs_values: Collection[int] = (), **options: Any
) -> TableSummary:
    """Do what `summarize_table` would, in one pass or two."""

    def summarize(needs_values: Collection[int]) -> TableSummary:
        summaries = (
            summarize_table(
                source.scanner.read_frame(index, source.names),
                keep=rows,
                needs_values=needs_values,
                **options,
            )
            for index, rows in _list_batches(source, keep)
        )
        return functools.reduce(TableSummary.merge, summaries)

    summary = summarize(needs_values)
    return summarize(summary.incomplete.union(needs_values)) if summary.incomplete else summary


def _list_batches(source: Source, keep: Array | None) -> Iterator[tuple[int, Array | None]]:
    """Yield each batch that has kept rows, and a mask of them unless that is all."""
    for index in range(source.scanner.n_batches):
        rows = None if keep is None else keep[source.scanner.span(index)]
        if rows is None or rows.any():
            yield index, None if rows is None or rows.all() else rows
