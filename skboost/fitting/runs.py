"""Runs of the boosting loop on rows that were binned once: the pilots, and the fit itself."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from skboost.boosting.callbacks import Callback
from skboost.boosting.display import make_display
from skboost.boosting.loop import boost
from skboost.boosting.monitor import Monitor, Outcome, Stopping
from skboost.boosting.validation import TrainingValidation, ValidationSet
from skboost.datasets.contract import Dataset
from skboost.datasets.part import Fold
from skboost.features.encoding import Features
from skboost.fitting.members import Binned, open_members
from skboost.fitting.scoring import Metrics
from skboost.fitting.start import Start
from skboost.metrics import Metric
from skboost.tuning.plan import Plan


@dataclass(frozen=True, kw_only=True, eq=False)
class Runner:
    """Boosts from one start, on one binned table, by any plan.

    A run is a plain job. It reads the prepared rows, and has its own margins and scratch space.
    """

    start: Start
    features: Features
    metrics: Metrics
    verbosity: int
    binned: Binned

    def trace_loss(
        self, plan: Plan, validation: Dataset | Fold, metric: Metric, verbose: bool | None
    ) -> list[float]:
        """Return the validation loss before the first round and after each, and keep no trees."""
        return self.run(plan, validation, metric, verbose, keeps_trees=False).losses

    def run(
        self,
        plan: Plan,
        validation: Dataset | Fold | None,
        metric: Metric,
        verbose: bool | int | None,
        *,
        logged: Sequence[Dataset | Fold] = (),
        callbacks: Sequence[Callback] = (),
        make_estimator: Callable[[Outcome], Any] | None = None,
        keeps_trees: bool = True,
    ) -> Monitor:
        """Boost by a plan. If it has a patience, `validation` and `metric` stop it."""
        start = self.start
        with contextlib.ExitStack() as stack:
            fold = validation if isinstance(validation, Fold) else None
            members, held_out = open_members(stack, self.binned, start, self.features, plan, fold)

            def watch(rows: Dataset | Fold) -> ValidationSet:
                if isinstance(rows, Fold):
                    assert held_out is not None
                    return held_out
                # The run's own margins serve only if they are what the stored trees predict. Those
                # of target statistics are cross-fitted, and those of a blend are one member's.
                if rows is start.rows and not (plan.encoded_columns or plan.blend or fold):
                    return TrainingValidation(members[0].margins)
                return stack.enter_context(rows.watch(start.forest, plan.params))

            sets, stopping = list(map(watch, logged)), None
            if plan.patience and validation is not None:
                rows = sets[logged.index(validation)] if validation in logged else watch(validation)
                stopping = Stopping(rows, metric, plan.patience, plan.least_rounds, plan.least_gain)
            history = None if start.earlier is None else start.earlier.evals_result
            monitor = Monitor(
                start.forest, sets, self.metrics.logged, stopping, history, keeps_trees=keeps_trees
            )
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
