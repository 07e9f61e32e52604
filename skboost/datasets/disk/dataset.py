"""A fit's rows on disk. Only their bins, and the numbers that accompany each row, are kept."""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from typing import cast

import numpy as np

from skboost.backend import (
    Grower,
    Targets,
    TrainingBatches,
    TrainingData,
    Tree,
    TreeMethod,
    TreeMethodError,
    TreeParams,
)
from skboost.boosting import HostValidation, ValidationSet
from skboost.boosting.capabilities import require_capabilities
from skboost.datasets.contract import Dataset, PreparedRows
from skboost.datasets.disk.table import BatchTable, DiskTable
from skboost.datasets.host import HostPreparedRows
from skboost.datasets.margins import start_from
from skboost.datasets.part import Fold, Part
from skboost.datasets.parts import LocalParts
from skboost.metrics import Metric
from skboost.model.forest import Forest
from skboost.model.predict import add_round
from skboost.runtime.compiling.compile import Array, read_only


class DiskDataset(Dataset):
    """A table whose parts are its batches.

    Parameters
    ----------
    whole : Part
        With a `DiskTable`.
    """

    def __init__(self, whole: Part) -> None:
        assert isinstance(whole.table, DiskTable)
        self._scratch = whole.table.scratch
        arrays = whole.arrays_by_row()
        parts = (
            whole.replace(table=batch, **{name: each[rows] for name, each in arrays.items()})
            for rows, batch in whole.table.batches()
        )
        super().__init__(LocalParts(parts), whole.loss)

    @contextlib.contextmanager
    def prepare(
        self, method: TreeMethod, params: TreeParams, n_categories: Array
    ) -> Iterator[PreparedRows]:
        def read() -> Iterator[tuple[int, TrainingData]]:
            for part in self._list_parts():
                data = part.training_data(n_categories)
                require_capabilities(method, data, params)
                yield part.first_row, data

        batches = TrainingBatches(n_rows=self.n_rows, read=read, allocate=self._scratch.allocate)

        def prepare(params: TreeParams) -> Grower:
            if (grower := method.prepare_batches(batches, params)) is None:
                raise _refuse(method)
            return grower

        with prepare(params) as grower:
            yield HostPreparedRows(self._join(), len(n_categories), prepare, params, grower)

    def watch(
        self, forest: Forest, params: TreeParams
    ) -> contextlib.AbstractContextManager[ValidationSet]:
        whole = self.derive(start_from, forest, params.n_threads)._join()
        return contextlib.nullcontext(_Rereading(whole.table, whole.targets(), params.n_threads))

    def _list_parts(self) -> list[Part]:
        return self.parts.collect(lambda part: part)

    def _join(self) -> "_Joined":
        parts = self._list_parts()
        arrays = {
            name: read_only(self._scratch.join([getattr(part, name) for part in parts]))
            for name in parts[0].arrays_by_row()
        }
        table = DiskTable([cast(BatchTable, part.table) for part in parts], self._scratch)
        fields = {field.name: getattr(parts[0], field.name) for field in dataclasses.fields(Part)}
        fields |= arrays | {"table": table}
        return _Joined(**fields, parts=parts)


def require_batches(method: TreeMethod) -> None:
    """Refuse, before any long pass, a tree method that needs the whole table."""
    if type(method).prepare_batches is TreeMethod.prepare_batches:
        raise _refuse(method)


def _refuse(method: TreeMethod) -> TreeMethodError:
    return TreeMethodError(
        f"The tree method {type(method).__name__} cannot fit a table on disk. Set "
        "tree_method='hist' and device='cpu', or read the table into a frame first."
    )


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class _Joined(Part):
    """All the parts, with a fold's weights among the arrays that need not stay in memory."""

    table: DiskTable
    parts: Sequence[Part]
    _sides: dict[Fold, Array] = dataclasses.field(default_factory=dict)

    def split_weights(self, fold: Fold) -> tuple[Array, Array]:
        if fold not in self._sides:
            sides = self._sides[fold] = self.table.scratch.allocate((2, self.n_rows), np.float64)
            for part in self.parts:
                sides[:, part.first_row : part.first_row + part.n_rows] = part.split_weights(fold)
        kept, held = read_only(self._sides[fold])
        return kept, held


class _Rereading(HostValidation):
    """Rows that are read again for each score, with all the rounds since the last."""

    _table: DiskTable

    def __init__(self, table: DiskTable, targets: Targets, n_threads: int) -> None:
        super().__init__(table, targets, n_threads)
        self._rounds: list[Sequence[Tree]] = []

    def add_round(self, trees: Sequence[Tree]) -> None:
        self._rounds.append(trees)

    def score(self, metrics: Sequence[Metric]) -> list[float]:
        for rows, batch in self._table.batches() if self._rounds else ():
            X = batch.X
            for trees in self._rounds:
                add_round(trees, X, self.margins[rows], False, self._n_threads)
        self._rounds = []
        return super().score(metrics)
