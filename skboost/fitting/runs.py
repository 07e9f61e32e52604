"""Runs of the boosting loop on rows that were binned once: the pilots, and the fit itself."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from skboost.backend import TreeMethod
from skboost.boosting.callbacks import Callback
from skboost.boosting.display import make_display
from skboost.boosting.loop import boost
from skboost.boosting.monitor import Monitor, Outcome, Stopping
from skboost.boosting.validation import TrainingValidation, ValidationSet
from skboost.datasets.contract import Dataset
from skboost.datasets.part import Fold
from skboost.features.encoding import Features
from skboost.fitting.judges import Metrics
from skboost.fitting.members import Binned, open_members
from skboost.fitting.start import Start
from skboost.metrics import Metric
from skboost.tuning.plan import Plan


@dataclass(frozen=True, kw_only=True, eq=False)
class Runner:
    """Boosts from one start, on one binned table, by any plan. `bin_rows` makes one."""

    start: Start
    features: Features
    metrics: Metrics
    verbosity: int
    binned: Binned

    def run(
        self,
        plan: Plan,
        judge: Dataset | Fold | None,
        metric: Metric,
        verbose: bool | int | None,
        *,
        logged: Sequence[Dataset | Fold] = (),
        callbacks: Sequence[Callback] = (),
        make_estimator: Callable[[Outcome], Any] | None = None,
    ) -> Monitor:
        """Boost by a plan. If it has a patience, `judge` and `metric` stop it."""
        start = self.start
        with contextlib.ExitStack() as stack:
            fold = judge if isinstance(judge, Fold) else None
            members, held_out = open_members(stack, self.binned, start, self.features, plan, fold)

            def watch(rows: Dataset | Fold) -> ValidationSet:
                if isinstance(rows, Fold):
                    assert held_out is not None
                    return held_out
                # Cross-fitted margins are not what the stored trees predict.
                if rows is start.rows and not (plan.encoded_columns or plan.blend or fold):
                    return TrainingValidation(members[0].margins)
                return stack.enter_context(rows.watch(start.forest, plan.params))

            sets, stopping = list(map(watch, logged)), None
            if plan.patience and judge is not None:
                rows = sets[logged.index(judge)] if judge in logged else watch(judge)
                stopping = Stopping(rows, metric, plan.patience, plan.least_rounds, plan.least_gain)
            history = None if start.earlier is None else start.earlier.evals_result
            monitor = Monitor(start.forest, sets, self.metrics.logged, stopping, history)
            display = make_display(
                verbose, self.verbosity, monitor, lambda: watch(start.rows), self.metrics.shown
            )
            boost(
                members,
                monitor,
                callbacks=callbacks,
                displays=stack.enter_context(display),
                make_estimator=make_estimator,
            )
        return monitor


@contextlib.contextmanager
def bin_rows(
    method: TreeMethod,
    start: Start,
    features: Features,
    plan: Plan,
    metrics: Metrics,
    verbosity: int,
) -> Iterator[Runner]:
    """Have the tree method prepare the rows, and free them afterwards."""
    translation = features.translate(plan.encoded_columns)
    params = plan.params if translation is None else translation.adapt(plan.params)
    with features.rows.prepare(method, params, features.table.n_categories) as prepared:
        yield Runner(
            start=start,
            features=features,
            metrics=metrics,
            verbosity=verbosity,
            binned=Binned(prepared, plan.params, params),
        )
