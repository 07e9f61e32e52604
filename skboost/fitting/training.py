"""One fit, from the user's arguments to a `FitState`. The estimator is only read."""

import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from skboost.backend import TreeMethod
from skboost.boosting import CategoryTally
from skboost.boosting.callbacks import Callback
from skboost.boosting.display import make_display, print_noise_columns, prints_lines
from skboost.boosting.loop import boost
from skboost.boosting.monitor import Monitor, Outcome
from skboost.boosting.validation import TrainingValidation, ValidationSet
from skboost.datasets.contract import Dataset, FitData, ReadRequest, Start
from skboost.features.statistics import TargetStatistics
from skboost.fitting.class_weights import weigh_classes, weigh_metric
from skboost.fitting.settings import check_warm_start, make_plan
from skboost.fitting.task import Task
from skboost.fitting.validation_checks import warn_if_too_light, warn_of_absent_base_margin
from skboost.inputs.arguments import Arguments
from skboost.metrics import Metric, make_metric, make_metrics
from skboost.model.forest import Forest
from skboost.parameters.checks import VERBOSE, check_parameters
from skboost.parameters.declaration import Parameters
from skboost.parameters.methods import choose_tree_method, require_available
from skboost.runtime.compile import Array
from skboost.runtime.rows import MAX_RELEVANCE
from skboost.storage.state import FitState
from skboost.storage.stored_parameters import refuse_absent_callables
from skboost.tuning.plan import Plan, Trials, can_split, choose_plan


def train(
    estimator: Parameters,
    task: Task,
    given: Arguments,
    validation: Sequence[Arguments],
    verbose: bool | int | None,
    *,
    earlier: FitState | None,
    read: Callable[[ReadRequest], contextlib.AbstractContextManager[FitData]],
    make_estimator: Callable[[FitState], Any],
) -> FitState:
    """Check the parameters, read the rows and grow the trees."""
    check_parameters(estimator)
    VERBOSE.check("verbose", verbose)
    refuse_absent_callables(vars(estimator))
    method = choose_tree_method(estimator.tree_method, estimator.device)
    require_available(method)
    earlier = earlier if estimator.warm_start else None
    request = ReadRequest(
        training=given,
        validation=validation,
        method=method,
        schema=None if earlier is None else earlier.forest.schema,
        classes=None if earlier is None else earlier.classes,
        make_loss=task.make_loss,
        has_classes=task.has_classes,
        owner=task.owner,
        missing=estimator.missing,
        categorical_features=estimator.categorical_features,
        enable_categorical=estimator.enable_categorical,
    )
    with read(request) as data:
        for each, rows in zip(validation, data.validation, strict=True):
            if data.training.has_base_margin and not rows.has_base_margin:
                warn_of_absent_base_margin(each.name("base_margin"))
        if earlier is not None and earlier.used_base_margin and not data.training.has_base_margin:
            warn_of_absent_base_margin()
        warn_if_too_light(getattr(data.training, "weights", None), estimator.min_child_weight)
        has_validation = bool(validation) and not validation[-1].repeats(given)
        return _Training(estimator, task, method, data, earlier, make_estimator).run(
            has_validation, verbose
        )


def _name_default_metric(data: FitData) -> str:
    """Return the objective's own metric, unless a ranker's relevance is beyond NDCG's range."""
    if data.loss.needs_groups:
        for rows in (data.training, *data.validation):
            low, high = rows.find_target_range()
            if low.min() < 0 or high.max() > MAX_RELEVANCE:
                return "auc"
    return data.loss.default_metric


class _Stage(NamedTuple):
    """Training rows, made ready for any number of runs of the loop."""

    rows: Dataset
    start: Start


class _Training:
    """A fit whose rows have been read. It reaches them through `Dataset` alone."""

    def __init__(
        self,
        estimator: Parameters,
        task: Task,
        method: TreeMethod,
        data: FitData,
        earlier: FitState | None,
        make_estimator: Callable[[FitState], Any],
    ) -> None:
        self._task, self._wrap = task, make_estimator
        self._estimator, self._method, self._earlier = estimator, method, earlier
        self._schema, self._classes, self._loss = data.schema, data.classes, data.loss
        if self._earlier is not None:
            check_warm_start(estimator, self._earlier, self._loss)
        self._plan = make_plan(estimator, self._schema, self._loss, self._earlier)
        self._n_threads, self._seed = self._plan.params.n_threads, self._plan.schedule.seed
        self._default_metric = _name_default_metric(data)
        wanted = self._default_metric if estimator.eval_metric is None else estimator.eval_metric
        self._metrics = make_metrics(wanted, self._loss)

        self._rows, self._validation = data.training, list(data.validation)
        if self._plan.patience and not (data.validation or self._plan.needs_trials):
            self._rows, *self._validation = self._split_for_early_stopping()

    def run(self, has_validation: bool, verbose: bool | int | None) -> FitState:
        """Grow the trees."""
        plan = self._choose_plan(has_validation, verbose) if self._plan.needs_trials else self._plan
        stage = self._prepare(self._rows, plan.encoded_columns)
        if stage.start.statistics is not None and prints_lines(verbose, self._estimator.verbosity):
            print_noise_columns(stage.start.statistics.noise_columns, self._schema.names)
        callbacks = self._estimator.callbacks or ()
        outcome = self._boost(stage, plan, self._validation, self._metrics, callbacks, verbose)
        return self._make_state(stage, plan, outcome)

    def _choose_plan(self, has_validation: bool, verbose: bool | int | None) -> Plan:
        parts = (self._rows, self._validation[-1]) if has_validation else self._split_for_trials()
        trials = None if parts is None else self._make_trials(*parts, verbose)
        capabilities = self._method.capabilities
        return choose_plan(
            self._plan, self._schema, self._loss, capabilities, self._rows.n_rows, trials
        )

    def _make_trials(self, rows: Dataset, held_out: Dataset, verbose: bool | int | None) -> Trials:
        prepare = functools.lru_cache(1)(functools.partial(self._prepare, rows))
        # A trial may show a bar, but its scores are not those of the model.
        verbose = None if verbose is None and self._estimator.verbosity == 1 else False

        def run(plan: Plan) -> Outcome:
            stage = prepare(plan.encoded_columns)
            metric = make_metric(self._default_metric, self._loss)
            metric = weigh_metric(metric, stage.start.class_weights)
            return self._boost(stage, plan, [held_out], [metric], (), verbose)

        def run_by_eval_metric(plan: Plan) -> Outcome:
            if self._estimator.eval_metric is None:
                return run(plan)
            stage = prepare(plan.encoded_columns)
            return self._boost(stage, plan, [held_out], self._metrics, (), verbose)

        def find_noise(columns: tuple[int, ...]) -> tuple[int, ...]:
            statistics = prepare(columns).start.statistics
            return () if statistics is None else statistics.noise_columns

        # A metric that moves in steps is a poor guide, but these objectives have no loss to score.
        has_loss = not (self._loss.needs_groups or callable(self._estimator.objective))
        return Trials(
            run=run if has_loss else run_by_eval_metric,
            run_by_eval_metric=run_by_eval_metric,
            find_noise=find_noise,
            has_validation=rows is self._rows,
        )

    def _split_for_trials(self) -> tuple[Dataset, Dataset] | None:
        estimator = self._estimator
        # Nothing says that the default metric suits the margins of a custom objective.
        has_metric = estimator.eval_metric is not None or not callable(estimator.objective)
        if self._plan.patience:
            return self._split_for_early_stopping()
        if has_metric and can_split(self._rows.n_rows):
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
        return self._rows.split(fraction, self._seed)

    def _prepare(self, rows: Dataset, encoded_columns: tuple[int, ...]) -> _Stage:
        class_weights, statistics = (
            weigh_classes(
                self._task.class_weight,
                self._estimator.scale_pos_weight,
                self._classes,
                self._loss,
                rows,
            ),
            None,
        )
        forest = self._make_forest(rows, class_weights)
        if encoded_columns:
            tally = CategoryTally(
                columns=encoded_columns,
                n_categories=self._schema.n_categories,
                seed=self._seed,
                y_range=rows.find_target_range(),
            )
            statistics = TargetStatistics(tally, rows.sum_categories(tally))
        start = Start(
            forest=forest,
            class_weights=class_weights,
            statistics=statistics,
            first_cross_fitted_round=self._first_cross_fitted_round(statistics),
        )
        return _Stage(rows, start)

    def _make_forest(self, rows: Dataset, class_weights: Array | None) -> Forest:
        if self._earlier is not None:
            return self._earlier.forest
        if (score := self._estimator.base_score) is None:
            return Forest([], rows.estimate_intercept(class_weights), self._schema)
        return Forest([], self._loss.margin_of(score), self._schema)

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
        forest, statistics = stage.start.forest, stage.start.statistics
        params = plan.params if statistics is None else statistics.adapt(plan.params)
        with contextlib.ExitStack() as stack:
            grower, margins = stack.enter_context(
                stage.rows.open(stage.start, self._method, params)
            )

            def watch(rows: Dataset) -> ValidationSet:
                # Cross-fitted margins are not what the stored trees predict.
                if rows is stage.rows and statistics is None:
                    return TrainingValidation(margins)
                return stack.enter_context(rows.watch(forest, self._n_threads))

            history = None if self._earlier is None else self._earlier.evals_result
            monitor = Monitor(forest, list(map(watch, validation)), metrics, plan.patience, history)
            shown = make_metric(self._default_metric, self._loss)
            display = make_display(
                verbose, self._estimator.verbosity, monitor, lambda: watch(stage.rows), shown
            )
            return boost(
                grower,
                margins,
                monitor,
                plan.schedule,
                statistics=statistics,
                callbacks=[*callbacks, *stack.enter_context(display)],
                make_estimator=functools.partial(self._make_estimator, stage, plan),
            )

    def _make_state(self, stage: _Stage, plan: Plan, outcome: Outcome) -> FitState:
        statistics = stage.start.statistics
        scored = plan.held_out if plan.held_out and not self._validation else outcome
        return FitState(
            forest=outcome.forest,
            objective=self._loss.name,
            link=self._loss.link.name,
            sorts_outputs=self._loss.sorts_outputs,
            classes=self._classes,
            best_iteration=outcome.best_iteration,
            best_score=scored.best_score,
            evals_result=scored.evals_result,
            used_base_margin=self._rows.has_base_margin,
            seed=self._seed,
            chosen=plan.chosen() | {"n_estimators": outcome.forest.n_rounds},
            encoded_columns=plan.encoded_columns,
            noise_columns=() if statistics is None else statistics.noise_columns,
            statistics_digest=None if statistics is None else statistics.digest,
            first_cross_fitted_round=stage.start.first_cross_fitted_round,
        )

    def _make_estimator(self, stage: _Stage, plan: Plan, outcome: Outcome) -> Any:
        return self._wrap(self._make_state(stage, plan, outcome))
