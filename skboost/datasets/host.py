"""A fit's rows in this process."""

import contextlib
from collections.abc import Callable, Iterator
from functools import cached_property, partial

from skboost import boosting
from skboost.backend import (
    DeviceArrays,
    Grower,
    Margins,
    Targets,
    TreeMethod,
    TreeMethodError,
    TreeParams,
)
from skboost.boosting import Schedule
from skboost.boosting.capabilities import require_capabilities
from skboost.boosting.linear_leaves import LinearMargins
from skboost.boosting.validation import TrainingValidation
from skboost.datasets.contract import Dataset, PreparedRows, Run
from skboost.datasets.device import watch_rows
from skboost.datasets.margins import go_on, start_from
from skboost.datasets.part import Fold, Part
from skboost.datasets.parts import LocalParts
from skboost.inputs import Table
from skboost.model.forest import Forest
from skboost.runtime.compiling.compile import Array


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
            yield HostPreparedRows(self.part, len(n_categories), prepare, params, grower)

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
        n_features: int,
        prepare: Callable[[TreeParams], Grower],
        params: TreeParams,
        grower: Grower,
    ) -> None:
        self._part, self._n_features, self._prepare = part, n_features, prepare
        self._params, self._grower = params, grower
        self.sets_leaf_values = grower.sets_leaf_values

    @contextlib.contextmanager
    def open(
        self, params: TreeParams, schedule: Schedule, fold: Fold | None, grown: Forest | None
    ) -> Iterator[Run]:
        with self._lend(params) as grower:
            part = self._part if grown is None else go_on(self._part, grown, params.n_threads)
            margins = self._keep_margins(grower, part.targets(fold), params, schedule)
            held_out = fold and TrainingValidation(margins, part.held_out(fold))
            yield Run(grower, margins, held_out)

    def _keep_margins(
        self, grower: Grower, targets: Targets, params: TreeParams, schedule: Schedule
    ) -> Margins:
        """Leave plain boosting to the grower if it will. All else is the core's, on the host."""
        if schedule.has_vector_leaves(targets.loss.n_outputs):
            if grower.sets_leaf_values:
                raise TreeMethodError(
                    f"{type(grower).__name__} sets its own leaf values, for one output. Set "
                    "multi_strategy='one_output_per_tree'."
                )
            return boosting.VectorMargins(targets, params)
        if schedule.linear_tree:
            assert schedule.numeric_columns is not None
            return LinearMargins(targets, params, self._values, schedule.numeric_columns)
        needs_host = schedule.dropout is not None or schedule.samples_by_gradient
        kept = (
            None if needs_host or schedule.num_parallel_tree > 1 else grower.keep_margins(targets)
        )
        return kept or boosting.HostMargins(targets, params)

    @cached_property
    def _values(self) -> Table:
        return self._part.table.gather(self._n_features)

    def _lend(self, params: TreeParams) -> contextlib.AbstractContextManager[Grower]:
        if params is self._params:
            return contextlib.nullcontext(self._grower)
        return self._grower.for_params(params) or self._prepare(params)
