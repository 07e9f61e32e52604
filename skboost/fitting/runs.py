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
from skboost.runtime.threads.scheduler import Scheduler
from skboost.tuning.plan import Plan

# Runs go side by side only while all that they add stays below this.
_MOST_PARALLEL_BYTES = 2**28
# A run has margins, pairs and a row index, and keeps the margins of a stretch of rounds.
_BYTES_PER_MARGIN, _BYTES_PER_ROW, _BYTES_PER_RUN = 32, 48, 2**23


@dataclass(frozen=True, kw_only=True, eq=False)
class Runner:
    """Boosts from one start, on one binned table, by any plan.

    A run is a plain job. It reads the prepared rows, and has its own margins and scratch space.
    With `calls_user`, it calls a function of the user's, which may not expect several threads.
    """

    start: Start
    features: Features
    metrics: Metrics
    verbosity: int
    binned: Binned
    calls_user: bool

    @property
    def scheduler(self) -> Scheduler:
        """On a small table, threads take a run each. On a large one, they share each tree."""
        n_threads, n_bytes = self.binned.params.n_threads, self.binned.rows.parallel_run_bytes
        if n_bytes is None or self.calls_user:
            return Scheduler(n_threads)
        rows = self.features.rows
        n_bytes += _BYTES_PER_RUN
        n_bytes += rows.n_rows * (_BYTES_PER_ROW + _BYTES_PER_MARGIN * rows.loss.n_outputs)
        return Scheduler(n_threads, max(_MOST_PARALLEL_BYTES // n_bytes, 1))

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
        # A callback sees every round, and a single round is too short to hand to another thread.
        most_at_once = 1 if callbacks else self.scheduler.most_at_once
        start, scheduler = self.start, Scheduler(plan.params.n_threads, most_at_once)
        with contextlib.ExitStack() as stack:
            fold = validation if isinstance(validation, Fold) else None
            n_threads = scheduler.count_threads(len(plan.members()))
            own = plan.replace(n_threads=n_threads) if plan.blend else plan
            members, held_out = open_members(stack, self.binned, start, self.features, own, fold)

            def watch(rows: Dataset | Fold) -> ValidationSet:
                if isinstance(rows, Fold):
                    assert held_out is not None
                    return held_out
                # The run's own margins serve only if they are what the stored trees predict. Those
                # of fitted columns are cross-fitted, and those of a blend are one member's.
                is_cross_fitted = plan.encoded_columns or start.cross_fitted_rows
                if rows is start.rows and not (is_cross_fitted or plan.blend or fold):
                    return TrainingValidation(members[0].margins)
                return stack.enter_context(rows.watch(start.forest, plan.params))

            sets, stopping = list(map(watch, logged)), None
            if plan.patience and validation is not None:
                rows = sets[logged.index(validation)] if validation in logged else watch(validation)
                stopping = Stopping(
                    rows,
                    metric,
                    plan.patience,
                    plan.least_rounds,
                    plan.least_gain,
                    plan.least_share,
                )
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
                scheduler=scheduler,
            )
        return monitor
