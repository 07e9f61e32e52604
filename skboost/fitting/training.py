"""The second half of a fit: from prepared rows to a `FitState`."""

import dataclasses
from functools import partial
from typing import Any

from skboost.boosting.display import print_members, print_noise_columns, prints_lines
from skboost.boosting.monitor import Outcome
from skboost.fitting.held_out import NOTHING_HELD_OUT
from skboost.fitting.preparation import Prepared
from skboost.fitting.settings import measure_weights
from skboost.fitting.totals import match_total
from skboost.fitting.trials import Choice, tune
from skboost.storage.state import FitState


def boost(prepared: Prepared) -> FitState:
    """Run the pilots, and then the model. Only that run has callbacks and logs its scores."""
    setup, runner, matches_total = prepared.setup, prepared.runner, prepared.matches_total
    choice = tune(prepared)
    plan, stopping, _ = choice
    if prints_lines(setup.verbose, runner.verbosity):
        if plan.blend and "blend" in plan.automatic:
            print_members([(weight, own.chosen()) for weight, own in plan.members()])
        print_noise_columns(_find_ignored(prepared, choice), prepared.data.schema.names)
    monitor = runner.run(
        plan,
        stopping,
        runner.metrics.stopping,
        setup.verbose,
        logged=runner.start.validation or ([] if stopping is None else [stopping]),
        callbacks=setup.settings.callbacks or (),
        make_estimator=partial(_make_checkpoint, prepared, choice),
    )
    state = _make_state(prepared, choice, monitor.outcome())
    if matches_total:
        return match_total(state, runner.start.rows, plan.params.n_threads)
    return state


def _find_ignored(prepared: Prepared, choice: Choice) -> tuple[int, ...]:
    noise = prepared.runner.features.noise_columns
    return tuple(column for column in noise if column in choice.plan.encoded_columns)


def _make_checkpoint(prepared: Prepared, choice: Choice, outcome: Outcome) -> Any:
    state, make_estimator = _make_state(prepared, choice, outcome), prepared.setup.make_estimator
    assert make_estimator is not None
    return make_estimator(dataclasses.replace(state, target_rounds=choice.plan.schedule.n_rounds))


def _make_state(prepared: Prepared, choice: Choice, outcome: Outcome) -> FitState:
    start, features = prepared.runner.start, prepared.runner.features
    plan, loss, scored = choice.plan, prepared.data.loss, choice.stopped_run or outcome
    held_out: str | None = prepared.held_out.description
    if held_out == NOTHING_HELD_OUT and start.earlier is not None:
        held_out = start.earlier.held_out or held_out
    chosen = plan.chosen() | {"n_estimators": outcome.forest.n_rounds}
    return FitState(
        forest=outcome.forest,
        objective=loss.name,
        link=loss.link.name,
        objective_options=dict(loss.options),
        sorts_outputs=loss.sorts_outputs,
        classes=prepared.data.classes,
        best_iteration=outcome.best_iteration,
        best_score=scored.best_score,
        evals_result=outcome.evals_result or scored.evals_result,
        used_base_margin=start.rows.has_base_margin,
        adds_intercept=start.adds_intercept,
        seed=plan.schedule.seed,
        chosen=chosen | {"match_total": True} if prepared.matches_total else chosen,
        held_out=held_out,
        weight_scale=measure_weights(start),
        encoded_columns=plan.encoded_columns,
        noise_columns=_find_ignored(prepared, choice),
        statistics_digest=features.digest(plan.encoded_columns),
        first_cross_fitted_round=features.first_round,
        rows_digest=start.rows_digest,
        patience=plan.patience,
        least_rounds=plan.least_rounds,
    )
