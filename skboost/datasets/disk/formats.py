"""What differs between an Arrow dataset and a polars lazy frame. Neither library is required."""

import contextlib
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from narwhals import dependencies

from skboost.inputs.frames import find_index_columns
from skboost.inputs.messages import show

# For each column. Without a buffer, Parquet reads a whole row group before it decodes any of it.
_BUFFER_BYTES = 2**18


class PolarsQuery:
    """A `polars.LazyFrame`, which runs again for each pass."""

    def __init__(self, query: Any) -> None:
        self._query = query
        self._polars = dependencies.get_polars()
        self.errors = (OSError, self._polars.exceptions.PolarsError)

    def describe(self) -> tuple[list[str], int]:
        """Return the columns' names and the number of rows."""
        n_rows = self._query.select(self._polars.len()).collect(engine="streaming").item()
        return self._query.collect_schema().names(), n_rows

    def list_index_columns(self) -> list[str]:
        """Return the columns that hold a frame's index. polars keeps nothing but their names."""
        return find_index_columns(self._query.collect_schema().names())

    def scan(self, names: Sequence[str], n_rows: int) -> Iterator[Any]:
        """Yield some columns of all rows, in order, in frames of about so many rows."""
        query = self.select(self._query, names)
        return query.collect_batches(chunk_size=n_rows, maintain_order=True)

    def select(self, frame: Any, names: Sequence[str]) -> Any:
        """Keep some columns: by position, since polars takes some names for patterns."""
        position_of = {name: position for position, name in enumerate(frame.collect_schema())}
        return frame.select(self._polars.nth([position_of[name] for name in names]))

    def join(self, frames: Sequence[Any]) -> Any:
        """Lay frames end to end."""
        return self._polars.concat(frames)


class ArrowFiles:
    """A `pyarrow.dataset.Dataset`."""

    def __init__(self, dataset: Any) -> None:
        self._dataset = dataset
        self._arrow = dependencies.get_pyarrow()
        self.errors = (OSError, self._arrow.ArrowException)
        self._files: list[Any] = []
        # A dataset that has a filter refuses to list its files.
        with contextlib.suppress(ValueError):
            if hasattr(dataset, "files"):
                self._files = list(dataset.get_fragments())

    def describe(self) -> tuple[list[str], int]:
        """Return the columns' names and the number of rows."""
        return self._dataset.schema.names, self._dataset.count_rows()

    def list_index_columns(self) -> list[str]:
        """Return the columns that hold a frame's index."""
        return find_index_columns(self._dataset.schema.names, self._dataset.schema)

    def scan(self, names: Sequence[str], n_rows: int) -> Iterator[Any]:
        """Yield some columns of all rows, in order, in tables of at most so many rows."""
        if self._files and _is_plain_parquet(self._dataset.format):
            for file in self._files:
                self._check_columns(file, self._files[0])
                yield from self._scan_parquet(file, names, n_rows)
        else:
            yield from self._scan_any(names, n_rows)
        self._arrow.default_memory_pool().release_unused()

    def select(self, table: Any, names: Sequence[str]) -> Any:
        """Keep some columns."""
        return table.select(list(names))

    def join(self, tables: Sequence[Any]) -> Any:
        """Lay tables end to end."""
        return self._arrow.concat_tables(tables)

    def _scan_any(self, names: Sequence[str], n_rows: int) -> Iterator[Any]:
        scanner = self._dataset.scanner(
            columns=list(names), batch_size=n_rows, batch_readahead=1, fragment_readahead=1
        )
        first = path = None
        for batch, file in scanner.scan_batches():
            if getattr(file, "path", None) != path:
                first, path = first or file, file.path
                self._check_columns(file, first)
            yield self._arrow.table(batch)

    def _scan_parquet(self, file: Any, names: Sequence[str], n_rows: int) -> Iterator[Any]:
        """Read without Arrow's scanner, which runs a gigabyte ahead of a slower reader."""
        from pyarrow import parquet

        arrow, constants = self._arrow, _read_partition(file)
        schema = arrow.schema(map(self._dataset.schema.field, names))
        stored = [name for name in names if name in file.physical_schema.names]

        def read(batch: Any, field: Any) -> Any:
            if field.name in stored:
                return batch[field.name].cast(field.type)
            return arrow.array([constants.get(field.name)], field.type).take(
                np.zeros(len(batch), int)
            )

        try:
            with file.open() as stream:
                reader = parquet.ParquetFile(
                    stream,
                    buffer_size=_BUFFER_BYTES,
                    pre_buffer=False,
                    page_checksum_verification=True,
                )
                groups = [group.id for group in file.row_groups]
                for batch in reader.iter_batches(n_rows, groups, stored) if groups else ():
                    yield arrow.table([read(batch, field) for field in schema], schema=schema)
        except self.errors as error:
            raise OSError(f"{file.path}: {error}") from error

    def _check_columns(self, file: Any, first: Any) -> None:
        """Refuse what Arrow lets pass: it goes by the first file, and makes the others fit."""
        schema, own, firsts = self._dataset.schema, file.physical_schema, first.physical_schema
        # pandas stores an index as a column only in the files where it is not a plain range.
        indexes = {name for each in (schema, own) for name in find_index_columns(each.names, each)}
        absent = set(schema.names).difference(own.names, _read_partition(file), indexes)
        is_inferred = set(schema.names).issuperset(firsts.names)
        extra = set(own.names).difference(schema.names, indexes) if is_inferred else set()
        rounded = {
            field.name
            for field in own
            if field.type == self._arrow.float64()
            and all(_is_float32(each, field.name, self._arrow) for each in (schema, firsts))
        }
        problems = {"lacks": absent, "also has": extra, "has float64 for the float32 of": rounded}
        for problem, names in problems.items():
            if names:
                raise ValueError(
                    f"The files of the dataset disagree: {file.path} {problem} the columns "
                    f"{show(sorted(names))}. Write them alike, or give the dataset a schema of "
                    "the columns that they share."
                )


def open_format(X: Any) -> PolarsQuery | ArrowFiles:
    """Wrap a table that `is_on_disk`."""
    return PolarsQuery(X) if dependencies.is_polars_lazyframe(X) else ArrowFiles(X)


def _is_plain_parquet(file_format: Any) -> bool:
    """Say whether files are Parquet without read options, which only Arrow's scanner applies."""
    if file_format.default_extname != "parquet":
        return False
    plain = sys.modules["pyarrow.dataset"].ParquetFileFormat()
    return file_format.equals(plain)


def _read_partition(file: Any) -> dict[str, Any]:
    """Return the columns that a file's path gives, such as ``year=2024``."""
    return sys.modules["pyarrow.dataset"].get_partition_keys(file.partition_expression)


def _is_float32(schema: Any, name: str, arrow: Any) -> bool:
    return name in schema.names and schema.field(name).type == arrow.float32()
