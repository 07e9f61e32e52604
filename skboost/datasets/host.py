"""A fit's rows in this process."""

import contextlib
from collections.abc import Callable, Iterator
from functools import partial

from skboost import boosting
from skboost.backend import DeviceArrays, Grower, TreeMethod, TreeParams
from skboost.boosting.capabilities import require_capabilities
from skboost.boosting.validation import TrainingValidation
from skboost.datasets.contract import Dataset, PreparedRows, Run
from skboost.datasets.device import watch_rows
from skboost.datasets.margins import start_from
from skboost.datasets.part import Fold, Part
from skboost.datasets.parts import LocalParts
from skboost.model.forest import Forest
from skboost.runtime.compile import Array


class HostDataset(Dataset):
    """A table of one part.

    Parameters
    ----------
    part : Part
    arrays : DeviceArrays, optional
        A tree method's, with which a validation set is scored on its device.
    """

    def __init__(self, part: Part, arrays: DeviceArrays | None = None) -> None:
        super().__init__(LocalParts([part]), part.loss)
        self._arrays = arrays

    @property
    def part(self) -> Part:
        """All the rows."""
        return self.parts.collect(lambda part: part)[0]

    @contextlib.contextmanager
    def prepare(
        self, method: TreeMethod, params: TreeParams, n_categories: Array
    ) -> Iterator[PreparedRows]:
        data = self.part.training_data(n_categories)
        require_capabilities(method, data, params)
        prepare = partial(method.prepare, data)
        with prepare(params) as grower:
            yield HostPreparedRows(self.part, prepare, params, grower)

    def watch(
        self, forest: Forest, params: TreeParams
    ) -> contextlib.AbstractContextManager[boosting.ValidationSet]:
        part = start_from(self.part, forest, params.n_threads)
        return watch_rows(
            part.table, part.targets(), forest.schema, params.n_threads, self._arrays, params.device
        )


class HostPreparedRows(PreparedRows):
    """Lends the table of the grower that `TreeMethod.prepare` gave to growers of other settings."""

    def __init__(
        self,
        part: Part,
        prepare: Callable[[TreeParams], Grower],
        params: TreeParams,
        grower: Grower,
    ) -> None:
        self._part, self._prepare = part, prepare
        self._params, self._grower = params, grower

    @contextlib.contextmanager
    def open(self, params: TreeParams, fold: Fold | None) -> Iterator[Run]:
        with self._lend(params) as grower:
            targets = self._part.targets(fold)
            margins = grower.keep_margins(targets) or boosting.HostMargins(targets, params)
            held_out = fold and TrainingValidation(margins, self._part.held_out(fold))
            yield Run(grower, margins, held_out)

    def _lend(self, params: TreeParams) -> contextlib.AbstractContextManager[Grower]:
        if params is self._params:
            return contextlib.nullcontext(self._grower)
        return self._grower.for_params(params) or self._prepare(params)
