"""A fit's rows in this process."""

import contextlib
from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache, partial

from skboost import boosting
from skboost.backend import (
    DeviceArrays,
    Grower,
    Targets,
    TreeMethod,
    TreeMethodError,
    TreeParams,
)
from skboost.boosting import Schedule
from skboost.boosting.capabilities import require_capabilities
from skboost.boosting.leaves import choose_leaves
from skboost.boosting.member import is_plain
from skboost.boosting.validation import TrainingValidation
from skboost.datasets.contract import Dataset, PreparedRows, Run
from skboost.datasets.device import watch_rows
from skboost.datasets.margins import go_on, start_from
from skboost.datasets.part import Fold, Part
from skboost.datasets.parts import LocalParts
from skboost.inputs import Table
from skboost.model.forest import Forest
from skboost.runtime.compiling.compile import Array

# The rows of all the folds whose targets are kept between runs.
_MOST_KEPT_ROWS = 2**17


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


def _divide(part: Part, fold: Fold | None) -> tuple[Targets, Targets | None]:
    """Return the targets to train on, and those that the fold holds out."""
    return part.targets(fold), None if fold is None else part.held_out(fold)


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
        self.parallel_run_bytes = grower.parallel_run_bytes
        # Many runs use each fold, and on a small table checking its targets costs several rounds.
        self._divide = lru_cache(_MOST_KEPT_ROWS // part.n_rows)(partial(_divide, part))

    @contextlib.contextmanager
    def open(
        self, params: TreeParams, schedule: Schedule, fold: Fold | None, grown: Forest | None
    ) -> Iterator[Run]:
        with self._lend(params) as grower:
            part = self._part if grown is None else go_on(self._part, grown, params.n_threads)
            targets, scored = self._divide(fold) if grown is None else _divide(part, fold)
            leaves = choose_leaves(targets, params, schedule, lambda: self._values)
            if leaves and leaves.has_vectors and grower.sets_leaf_values:
                raise TreeMethodError(
                    f"{type(grower).__name__} sets its own leaf values, for one output. Set "
                    "multi_strategy='one_output_per_tree'."
                )
            # A grower may keep the margins of plain boosting. All else is done on the host.
            kept = grower.keep_margins(targets) if is_plain(schedule) and not leaves else None
            margins = kept or boosting.HostMargins(targets, params, leaves)
            held_out = None if scored is None else TrainingValidation(margins, scored)
            yield Run(grower, margins, held_out, trusts_margins=kept is None)

    @cached_property
    def _values(self) -> Table:
        return self._part.table.gather(self._n_features)

    def _lend(self, params: TreeParams) -> contextlib.AbstractContextManager[Grower]:
        if params is self._params:
            return contextlib.nullcontext(self._grower)
        return self._grower.for_params(params) or self._prepare(params)
