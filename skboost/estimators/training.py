"""One fit, from the user's arguments to a `FitState`. The estimator is only read."""

import contextlib
import copy
import dataclasses
import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from skboost import boosting
from skboost.backend import Margins, Targets, TrainingData
from skboost.boosting import Outcome, Plan, TargetStatistics
from skboost.boosting.callbacks import Callback
from skboost.estimators.arguments import Arguments
from skboost.estimators.checks import VERBOSE, check_parameters
from skboost.estimators.class_weights import weigh_metric
from skboost.estimators.datasets import Dataset, Reader
from skboost.estimators.device import DeviceTable, DeviceValidation
from skboost.estimators.methods import choose_tree_method, require_available
from skboost.estimators.settings import check_warm_start, make_plan
from skboost.estimators.state import FitState
from skboost.estimators.stored_parameters import refuse_absent_callables
from skboost.metrics import Metric, make_metric, make_metrics
from skboost.model.forest import Forest
from skboost.runtime.compile import Array

if TYPE_CHECKING:
    from skboost.estimators.base import BaseBooster


class _Stage(NamedTuple):
    """Training rows, made ready for any number of runs of the loop."""

    rows: Dataset
    start: Forest
    statistics: TargetStatistics | None
    data: TrainingData
    targets: Targets


class Training:
    """A fit. Making one checks the parameters and reads the data; `run` grows the trees."""

    def __init__(
        self, estimator: "BaseBooster", given: Arguments, validation: Sequence[Arguments]
    ) -> None:
        check_parameters(estimator)
        refuse_absent_callables(vars(estimator))
        self._estimator = estimator
        self._method = choose_tree_method(estimator.tree_method, estimator.device)
        require_available(self._method)
        self._earlier = getattr(estimator, "_state", None) if estimator.warm_start else None

        reader = Reader(estimator, self._method, given, self._earlier)
        self._schema, self._classes, self._loss = reader.schema, reader.classes, reader.loss
        if self._earlier is not None:
            check_warm_start(estimator, self._earlier, self._loss)
        self._plan = make_plan(estimator, self._schema, self._loss, self._earlier)
        self._n_threads, self._seed = self._plan.params.n_threads, self._plan.schedule.seed
        self._metrics = make_metrics(estimator.eval_metric, self._loss)
        self._encoded_columns = boosting.choose_encoded_columns(
            estimator.target_statistics, self._schema, self._loss, self._plan.params
        )

        self._rows = reader.training
        self._validation = [
            self._rows if each.is_same(given) else reader.read_validation(each)
            for each in validation
        ]
        if self._plan.patience and not (validation or self._plan.needs_trials):
            self._rows, *self._validation = self._split_for_early_stopping()

    def run(self, verbose: bool | int | None) -> FitState:
        """Grow the trees."""
        VERBOSE.check("verbose", verbose)
        plan = self._choose_plan(verbose) if self._plan.needs_trials else self._plan
        stage = self._prepare(self._rows)
        callbacks = self._estimator.callbacks or ()
        outcome = self._boost(stage, plan, self._validation, self._metrics, callbacks, verbose)
        return self._make_state(stage, plan, outcome)

    def _choose_plan(self, verbose: bool | int | None) -> Plan:
        has_validation = bool(self._validation) and self._validation[-1] is not self._rows
        parts = (self._rows, self._validation[-1]) if has_validation else self._split_for_trials()
        trial = None
        if parts is not None:
            stage, metric = self._prepare(parts[0]), self._metrics[-1]
            if self._estimator.eval_metric is None:
                metric = weigh_metric(metric, stage.targets.class_weights)
            trial = functools.partial(
                self._boost,
                stage,
                validation=parts[1:],
                metrics=[metric],
                callbacks=(),
                # A trial may show a bar, but its scores are not those of the model.
                verbose=None if verbose is None and self._estimator.verbosity == 1 else False,
            )
        capabilities, n_rows = self._method.capabilities, self._rows.n_rows
        return boosting.choose_plan(
            self._plan, self._loss, capabilities, n_rows, trial, has_validation
        )

    def _split_for_trials(self) -> tuple[Dataset, Dataset] | None:
        estimator = self._estimator
        # Nothing says that the default metric suits the margins of a custom objective.
        has_metric = estimator.eval_metric is not None or not callable(estimator.objective)
        if self._plan.patience:
            return self._split_for_early_stopping()
        if has_metric and boosting.can_split(self._rows.n_rows):
            return self._split()
        return None

    def _split_for_early_stopping(self) -> tuple[Dataset, Dataset]:
        fraction = self._estimator.validation_fraction
        if fraction is None:
            raise ValueError(
                "early_stopping_rounds needs validation rows. Pass X_val and y_val or eval_set to "
                "fit, or set validation_fraction."
            )
        if (parts := self._split()) is None:
            raise ValueError(
                f"With n_samples={self._rows.n_rows}, validation_fraction={fraction} holds out "
                "nothing for early stopping. Raise it, pass X_val and y_val, or set "
                "early_stopping_rounds=None."
            )
        return parts

    def _split(self) -> tuple[Dataset, Dataset] | None:
        fraction = self._estimator.validation_fraction
        if fraction is None:
            return None
        return self._rows.split(fraction, self._seed, by_class=self._classes is not None)

    def _prepare(self, rows: Dataset) -> _Stage:
        class_weights = self._estimator._weigh_classes(self._classes, rows.y, rows.weights)
        targets = rows.targets(self._loss, class_weights)
        start, statistics, wide = self._make_start(targets), None, rows
        if self._encoded_columns:
            statistics = rows.tally(self._encoded_columns, self._schema, self._seed, targets)
            wide = rows._replace(table=statistics.encode_table(rows.table))
        first = self._first_cross_fitted_round(statistics)
        if statistics is None or first == start.n_rounds:
            margins = rows.margins(start, self._n_threads)
        else:
            if first:
                wide = wide._replace(base_margin=rows.margins(start[:first], self._n_threads))
            margins = wide.margins(statistics.replay(start[first:]), self._n_threads)
        data = TrainingData(
            X=wide.table.X,
            n_categories=(statistics or self._schema).n_categories,
            weights=rows.weights,
            absent_is_missing=wide.table.absent_is_missing,
        )
        return _Stage(rows, start, statistics, data, _with_margins(targets, margins))

    def _make_start(self, targets: Targets) -> Forest:
        if self._earlier is not None:
            return self._earlier.forest
        score = self._estimator.base_score
        intercept = targets.estimate_intercept() if score is None else self._loss.margin_of(score)
        return Forest([], intercept, self._schema)

    def _first_cross_fitted_round(self, statistics: TargetStatistics | None) -> int:
        """Return the round from which on the trees are grown on these very statistics."""
        earlier = self._earlier
        if earlier is None or statistics is None:
            return 0
        if earlier.statistics_digest == statistics.digest:
            return earlier.first_cross_fitted_round
        return earlier.forest.n_rounds

    def _boost(
        self,
        stage: _Stage,
        plan: Plan,
        validation: Sequence[Dataset],
        metrics: Sequence[Metric],
        callbacks: Sequence[Callback],
        verbose: bool | int | None,
    ) -> Outcome:
        params = plan.params if stage.statistics is None else stage.statistics.adapt(plan.params)
        boosting.require_capabilities(self._method, stage.data, params)
        with contextlib.ExitStack() as stack:
            grower = stack.enter_context(self._method.prepare(stage.data, params))
            targets = stage.targets
            margins = grower.keep_margins(targets) or boosting.HostMargins(targets, params)
            watch = functools.partial(self._watch, stage, margins)
            history = None if self._earlier is None else self._earlier.evals_result
            monitor = boosting.Monitor(
                stage.start, list(map(watch, validation)), metrics, plan.patience, history
            )
            shown = make_metric(self._loss.default_metric, self._loss)
            display = boosting.make_display(
                verbose, self._estimator.verbosity, lambda: watch(stage.rows), shown
            )
            return boosting.boost(
                grower,
                margins,
                monitor,
                plan.schedule,
                statistics=stage.statistics,
                callbacks=[*callbacks, *stack.enter_context(display)],
                make_estimator=functools.partial(self._make_estimator, stage, plan),
            )

    def _watch(self, stage: _Stage, margins: Margins, rows: Dataset) -> boosting.ValidationSet:
        # Cross-fitted margins are not what the stored trees predict.
        if rows is stage.rows and stage.statistics is None:
            return boosting.TrainingValidation(margins)
        targets = rows.targets(self._loss)
        targets = _with_margins(targets, rows.margins(stage.start, self._n_threads))
        if isinstance(rows.table, DeviceTable):
            return DeviceValidation(rows.table, targets, self._schema)
        return boosting.HostValidation(rows.table, targets, self._n_threads)

    def _make_state(self, stage: _Stage, plan: Plan, outcome: Outcome) -> FitState:
        return FitState(
            forest=outcome.forest,
            objective=self._loss.name,
            link=self._loss.link.name,
            sorts_outputs=self._loss.sorts_outputs,
            classes=self._classes,
            best_iteration=outcome.best_iteration,
            best_score=outcome.best_score,
            evals_result=outcome.evals_result,
            used_base_margin=self._rows.base_margin is not None,
            seed=self._seed,
            chosen=plan.chosen() | {"n_estimators": outcome.forest.n_rounds},
            encoded_columns=self._encoded_columns,
            statistics_digest=None if stage.statistics is None else stage.statistics.digest,
            first_cross_fitted_round=self._first_cross_fitted_round(stage.statistics),
        )

    def _make_estimator(self, stage: _Stage, plan: Plan, outcome: Outcome) -> "BaseBooster":
        estimator = copy.copy(self._estimator)
        estimator._state = self._make_state(stage, plan, outcome)
        return estimator


def _with_margins(targets: Targets, margins: Array) -> Targets:
    return dataclasses.replace(targets, initial_margins=margins, weighting=targets.rows.weighting)
