"""Passes over a table on disk, cut into the same batches each time and checked to be the same."""

import contextlib
import warnings
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from skboost.datasets.disk.formats import open_format
from skboost.inputs.columns import Column
from skboost.inputs.containers import read_columns
from skboost.inputs.frames import read_series
from skboost.inputs.messages import show

BATCH_CELLS = 2**22
_QUIET_SECONDS = 2.0


class Batch(NamedTuple):
    """Some columns of consecutive rows: as their library's frame, and opened, by name."""

    frame: Any
    columns: dict[str, Column]


class Scanner:
    """Gives any batch of a table, quickly if it follows the last one and has no other columns.

    Parameters
    ----------
    X : pyarrow.dataset.Dataset or polars.LazyFrame
    label : str
        What messages call it.
    shows_bar : bool
        Whether a long pass shows its progress.
    """

    def __init__(self, X: Any, label: str, shows_bar: bool) -> None:
        self._format, self._label, self._shows_bar = open_format(X), label, shows_bar
        with self._naming_errors():
            self.names, self.n_rows = self._format.describe()
            self.index_names = self._format.list_index_columns()
        if repeated := [name for name, count in Counter(self.names).items() if count > 1]:
            raise ValueError(f"{label} has duplicate column names: {show(repeated)}.")
        self._batch_rows = max(BATCH_CELLS // max(len(self.names), 1), 1)
        self.n_batches = -(-self.n_rows // self._batch_rows)
        self._checksums: dict[str, dict[int, int]] = {}
        self._scanned: tuple[str, ...] = ()
        self._frames: Iterator[Any] = iter(())
        self._index, self._batch = -1, Batch(None, {})

    def span(self, index: int) -> slice:
        """Return the rows of a batch."""
        return slice(index * self._batch_rows, min((index + 1) * self._batch_rows, self.n_rows))

    def read(self, index: int, names: Sequence[str]) -> Batch:
        """Return a batch with at least these columns."""
        wanted, current = set(names), set(self._scanned)
        if index < self._index or not wanted <= current:
            if index == self._index:
                wanted |= current  # The next batch will be asked for both too.
            if not wanted <= self._checksums.keys():
                wanted.update(self._checksums)  # So that rows cannot move between the columns.
            self._scanned = tuple(name for name in self.names if name in wanted)
            self._index, self._frames = -1, self._cut(self._scanned)
        if index > self._index:
            # Until a batch has passed its checks, any request starts a new pass.
            n_steps, self._index = index - self._index, self.n_batches
            for _ in range(n_steps):
                frame = next(self._frames)
            self._index, self._batch = index, self._open(index, frame)
        return self._batch

    def read_frame(self, index: int, names: Sequence[str]) -> Any:
        """Return a batch as its library's frame, with just these columns."""
        return self._format.select(self.read(index, names).frame, names)

    def read_column(self, name: str) -> Any:
        """Return a whole column, as its library's series."""
        frames = [self.read_frame(index, [name]) for index in range(self.n_batches)]
        return self._format.join(frames)[name] if frames else np.empty(0)

    def _open(self, index: int, frame: Any) -> Batch:
        names = self._scanned
        opened = read_columns(read_series, (frame[name] for name in names), names, None)
        for name, column in zip(names, opened, strict=True):
            checksum = _checksum(column)
            if self._checksums.setdefault(name, {}).setdefault(index, checksum) != checksum:
                rows = self.span(index)
                raise self._changed(f"column {name!r} differs in rows {rows.start} to {rows.stop}")
        return Batch(frame, dict(zip(names, opened, strict=True)))

    def _cut(self, names: Sequence[str]) -> Iterator[Any]:
        """Yield the batches. The last waits until the table is known to end there."""
        pieces, n_held, n_read = [], 0, 0
        with self._naming_errors(), self._show_progress() as advance:
            for piece in self._format.scan(names, self._batch_rows):
                pieces.append(piece)
                n_held, n_read = n_held + len(piece), n_read + len(piece)
                advance(len(piece))
                if n_read > self.n_rows:
                    raise self._changed(f"it had {self.n_rows:,} rows, and now has more")
                while n_held > self._batch_rows:
                    held = self._format.join(pieces)
                    pieces, n_held = [held.slice(self._batch_rows)], n_held - self._batch_rows
                    yield held.slice(0, self._batch_rows)
        if n_read < self.n_rows:
            raise self._changed(f"it had {self.n_rows:,} rows, and now has {n_read:,}")
        yield self._format.join(pieces)

    @contextlib.contextmanager
    def _show_progress(self) -> Iterator[Callable[[int], object]]:
        # Without ipywidgets, tqdm warns and then draws a text bar, which serves as well.
        with warnings.catch_warnings(action="ignore"):
            from tqdm.auto import tqdm

        with tqdm(
            desc=f"Reading {self._label}",
            total=self.n_rows,
            unit="row",
            unit_scale=True,
            delay=_QUIET_SECONDS,
            leave=False,
            disable=None if self._shows_bar else True,
        ) as bar:
            yield bar.update

    @contextlib.contextmanager
    def _naming_errors(self) -> Iterator[None]:
        try:
            yield
        except MemoryError:
            raise
        except self._format.errors as error:
            raise ValueError(
                f"{self._label} cannot be read: a file may be damaged or gone, or have other "
                f"columns than the rest. {error}"
            ) from error

    def _changed(self, evidence: str) -> ValueError:
        return ValueError(
            f"{self._label} changed between two passes over it: {evidence}. Leave its files alone "
            "while it is read. If a query gives its rows in any order, sort them or write them to "
            "a file first."
        )


def _checksum(column: Column) -> int:
    values = column.values
    if column.levels is not None:
        values = np.fromiter(map(hash, column.levels), np.int64).take(values)
    return zlib.crc32(np.ascontiguousarray(values).view(np.uint8).data)
