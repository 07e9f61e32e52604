"""A table on disk as an argument of `fit`, whose other arguments may name its columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from skboost.datasets.disk.scanner import Scanner
from skboost.inputs.arguments import Arguments
from skboost.inputs.containers import check_shape
from skboost.inputs.frames import is_on_disk, is_text_series
from skboost.inputs.messages import show

_MAY_BE_NAMES = ("y", "sample_weight", "base_margin", "qid", "groups")


@dataclass(frozen=True, eq=False)
class Source:
    """Some columns of a table on disk."""

    scanner: Scanner
    names: tuple[str, ...]

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and columns."""
        return self.scanner.n_rows, len(self.names)

    def take_column(self, name: str) -> tuple["Source", Any]:
        """Return the other columns, and all the values of this one."""
        others = tuple(other for other in self.names if other != name)
        series = self.scanner.read_column(name)
        # A fit keeps its arguments, so it would otherwise hold the chunks beside their copy.
        return Source(self.scanner, others), series if is_text_series(series) else np.asarray(
            series
        )


def open_source(X: Any, label: str = "X", shows_bar: bool = False) -> Any:
    """Return a `Source` for a table on disk, and any other table as it is."""
    if not is_on_disk(X):
        return X
    scanner = Scanner(X, label, shows_bar)
    source = Source(
        scanner, tuple(name for name in scanner.names if name not in scanner.index_names)
    )
    check_shape(source, needs_rows=False)
    return source


def open_sets(sets: Sequence[Arguments], shows_bar: bool = False) -> list[Arguments]:
    """Open each X that is on disk, and take out the columns that its other fields name.

    Equal objects stay equal, which is how a fit knows its training rows among the others.
    """
    sources = {id(each.X): each.X for each in sets}
    take_column = cache(Source.take_column)
    opened = []
    for given in sets:
        if is_on_disk(given.X):
            X = sources[id(given.X)] = open_source(sources[id(given.X)], given.name("X"), shows_bar)
            for field in _MAY_BE_NAMES:
                if isinstance(name := getattr(given, field), str):
                    _require_column(X, name, given, field)
                    X, values = take_column(X, name)
                    given = given._replace(**{field: values})
            given = given._replace(X=X)
        opened.append(given)
    return opened


def open_arguments(*fields: Any) -> tuple[Any, ...]:
    """Do what `open_sets` does, for the first fields of one `Arguments`."""
    return open_sets([Arguments(*fields)])[0][: len(fields)]


def _require_column(source: Source, name: str, given: Arguments, field: str) -> None:
    if name not in source.scanner.names:
        raise ValueError(
            f"{given.name(field)} names the column {name!r}, but {given.name('X')} has only "
            f"{show(source.scanner.names)}."
        )
