"""One fit, stage by stage, from the user's arguments to a `FitState`."""

import dataclasses
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any

from skboost.backend import TreeMethod
from skboost.boosting.capabilities import require_capabilities
from skboost.boosting.display import print_members, print_noise_columns, prints_lines
from skboost.boosting.monitor import Outcome
from skboost.datasets.contract import FitData, ReadRequest
from skboost.datasets.part import Fold
from skboost.fitting.columns import encode_columns
from skboost.fitting.conflicts import refuse_conflicts
from skboost.fitting.judges import choose_judge, choose_metrics
from skboost.fitting.runs import Runner, bin_rows
from skboost.fitting.settings import make_plan, measure_weights
from skboost.fitting.start import make_start
from skboost.fitting.task import Task
from skboost.fitting.trials import Choice, choose_panel, tune
from skboost.fitting.validation_checks import check_validation_sets
from skboost.fitting.warm_start import require_same_task
from skboost.inputs.arguments import Arguments
from skboost.parameters.checks import VERBOSE
from skboost.parameters.declaration import Parameters
from skboost.parameters.methods import choose_tree_method, require_available
from skboost.storage.state import FitState
from skboost.storage.stored_parameters import refuse_absent_callables
from skboost.tuning.folds import Folds
from skboost.tuning.rules import regularise


def train(
    estimator: Parameters,
    task: Task,
    given: Arguments,
    validation: Sequence[Arguments],
    verbose: bool | int | None,
    *,
    earlier: FitState | None,
    read: Callable[[ReadRequest], AbstractContextManager[FitData]],
    make_estimator: Callable[[FitState], Any],
) -> FitState:
    """Read the rows, encode their columns, bin them once, tune, boost, and return what to store."""
    VERBOSE.check("verbose", verbose)
    refuse_absent_callables(vars(estimator))
    method = choose_tree_method(estimator.tree_method, estimator.device)
    require_available(method)
    with read(_make_request(estimator, task, method, given, validation, earlier)) as data:
        check_validation_sets(data, validation)
        if earlier is not None:
            require_same_task(estimator, earlier, data.loss)
        start = make_start(estimator, task, data, earlier)
        plan, metrics = make_plan(estimator, start), choose_metrics(estimator, start)

        folds = Folds(start.rows, data.schema.n_categories, plan.schedule.seed)
        judge = choose_judge(estimator, start, plan, folds)
        if plan.chooses_rounds:
            weight = measure_weights(start, folds.n_observations)
            plan = regularise(plan, data.loss, method.capabilities, folds.n_observations, weight)
        refuse_conflicts(plan, start)
        # The first member's needs are checked with those of the rows.
        for _, member in plan.members()[1:]:
            require_capabilities(method, None, member.params)

        holds_out = isinstance(judge, Fold) or (plan.chooses_rounds and judge is None)
        features = encode_columns(start, plan, folds, method.capabilities, holds_out=holds_out)
        plan = dataclasses.replace(plan, encoded_columns=features.encoded_columns)
        panel = choose_panel(plan, features, judge, folds, estimator.validation_fraction)

        with bin_rows(method, start, features, plan, metrics, estimator.verbosity) as runner:
            choice = tune(runner, plan, panel, judge, verbose)
            return _boost(runner, choice, estimator, data, verbose, make_estimator)


def _make_request(
    estimator: Parameters,
    task: Task,
    method: TreeMethod,
    given: Arguments,
    validation: Sequence[Arguments],
    earlier: FitState | None,
) -> ReadRequest:
    return ReadRequest(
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


def _boost(
    runner: Runner,
    choice: Choice,
    estimator: Parameters,
    data: FitData,
    verbose: bool | int | None,
    make_estimator: Callable[[FitState], Any],
) -> FitState:
    """Run the fit itself, which alone the user's callbacks and validation sets see."""
    plan, judge, _ = choice

    def make_checkpoint(outcome: Outcome) -> Any:
        state = _make_state(runner, choice, data, outcome)
        return make_estimator(dataclasses.replace(state, target_rounds=plan.schedule.n_rounds))

    if prints_lines(verbose, estimator.verbosity):
        if plan.blend and "blend" in plan.automatic:
            print_members([(weight, own.chosen()) for weight, own in plan.members()])
        print_noise_columns(_find_ignored(runner, choice), data.schema.names)
    monitor = runner.run(
        plan,
        judge,
        runner.metrics.stopping,
        verbose,
        logged=runner.start.validation or ([] if judge is None else [judge]),
        callbacks=estimator.callbacks or (),
        make_estimator=make_checkpoint,
    )
    return _make_state(runner, choice, data, monitor.outcome())


def _find_ignored(runner: Runner, choice: Choice) -> tuple[int, ...]:
    return tuple(c for c in runner.features.noise_columns if c in choice.plan.encoded_columns)


def _make_state(runner: Runner, choice: Choice, data: FitData, outcome: Outcome) -> FitState:
    start, features, plan, loss = runner.start, runner.features, choice.plan, data.loss
    scored = choice.rehearsal or outcome
    return FitState(
        forest=outcome.forest,
        objective=loss.name,
        link=loss.link.name,
        objective_options=dict(loss.options),
        sorts_outputs=loss.sorts_outputs,
        classes=data.classes,
        best_iteration=outcome.best_iteration,
        best_score=scored.best_score,
        evals_result=outcome.evals_result or scored.evals_result,
        used_base_margin=start.rows.has_base_margin,
        adds_intercept=start.adds_intercept,
        seed=plan.schedule.seed,
        chosen=plan.chosen() | {"n_estimators": outcome.forest.n_rounds},
        weight_scale=measure_weights(start),
        encoded_columns=plan.encoded_columns,
        noise_columns=_find_ignored(runner, choice),
        statistics_digest=features.digest(plan.encoded_columns),
        first_cross_fitted_round=features.first_round,
        rows_digest=start.rows_digest,
        patience=plan.patience,
        least_rounds=plan.least_rounds,
    )
