"""The stage that settles "auto" parameters, by running pilots on rows that are held out."""

import dataclasses
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from skboost.boosting.monitor import Outcome
from skboost.datasets.contract import Dataset
from skboost.datasets.part import Fold, Part
from skboost.fitting.conflicts import find_conflict
from skboost.fitting.pilot_sample import sample_for_pilots
from skboost.fitting.preparation import Prepared
from skboost.metrics import Metric
from skboost.runtime.compiling.compile import Array
from skboost.tuning.pilots import Trials
from skboost.tuning.plan import Plan
from skboost.tuning.rules import choose_plan

# Each member keeps its own margins and gradients, which on a larger table outweigh its bins.
_MOST_MARGINS_TO_BLEND = 2_000_000
_MOST_RATIO_OF_VARIANCES = 10


class Choice(NamedTuple):
    """The final run's plan and the rows that stop it; or the earlier run that found its rounds."""

    plan: Plan
    stopping: Dataset | Fold | None
    stopped_run: Outcome | None = None


def tune(prepared: Prepared) -> Choice:
    """Settle the plan. With a number of rounds, only the encoding of some columns is open."""
    runner, plan, stopping = prepared.runner, prepared.plan, prepared.held_out.stopping
    start, candidates = runner.start, runner.features.candidates
    if not (plan.chooses_rounds or candidates):
        return Choice(plan, stopping)
    # A cluster cannot score a blend on a fold, and every machine must give the same model.
    n_margins = start.rows.n_rows * start.forest.n_outputs
    if isinstance(stopping, Fold) or n_margins > _MOST_MARGINS_TO_BLEND:
        plan = dataclasses.replace(plan, automatic=plan.automatic - {"blend"})
    with sample_for_pilots(prepared) as sample:
        chosen = choose_plan(plan, candidates, _make_trials(*sample))
    if not plan.chooses_rounds:
        return Choice(chosen, stopping)
    chosen = _add_earlier_rounds(chosen, prepared)
    if not isinstance(stopping, Fold):
        return Choice(chosen, stopping)
    # Stop early on the fold only to count the rounds, so that the model can train on all rows.
    metric, verbose = runner.metrics.stopping, _quieten(prepared)
    outcome = runner.run(chosen, stopping, metric, verbose, logged=[stopping]).outcome()
    chosen = chosen.suggest(n_estimators=outcome.forest.n_rounds)
    return Choice(dataclasses.replace(chosen, patience=0, least_rounds=0), None, outcome)


def _make_trials(prepared: Prepared, sampled_share: float) -> Trials | None:
    held_out, metrics = prepared.held_out, prepared.runner.metrics
    if not held_out.pilots:
        return None
    metric = metrics.pilots or metrics.stopping
    return Trials(
        run=partial(_run_pilots, prepared, metric),
        allows=partial(_allows, prepared),
        n_folds=len(held_out.pilots),
        n_outputs=prepared.data.loss.n_outputs,
        is_root=metric.is_root,
        n_rows=held_out.n_rows,
        has_validation=isinstance(held_out.stopping, Dataset),
        has_classes=metric.is_log_loss,
        stops_by_loss=metrics.stops_by_loss,
        sampled_share=sampled_share,
    )


def _run_pilots(
    prepared: Prepared, metric: Metric, runs: Sequence[tuple[Plan, int]]
) -> list[list[float]]:
    """Return a loss curve for each plan and fold. The runs share only the prepared rows."""
    runner, verbose = prepared.runner, _quieten(prepared)
    n_threads = runner.scheduler.count_threads(len(runs))

    def trace_loss(index: int) -> list[float]:
        pilot, fold = runs[index]
        pilot = _add_earlier_rounds(pilot, prepared).replace(n_threads=n_threads)
        return runner.trace_loss(pilot, prepared.held_out.pilots[fold], metric, verbose)

    deepest_first = sorted(range(len(runs)), key=lambda index: -runs[index][0].params.max_depth)
    curves = dict(zip(deepest_first, runner.scheduler.map(trace_loss, deepest_first), strict=True))
    return [curves[index] for index in range(len(runs))]


def _allows(prepared: Prepared, pilot: Plan) -> bool:
    start = prepared.runner.start
    if (
        pilot.schedule.has_vector_leaves(start.forest.n_outputs)
        and "multi_strategy" in pilot.automatic
        and (prepared.runner.binned.rows.sets_leaf_values or not _has_one_scale(start.rows))
    ):
        return False
    return find_conflict(pilot, start) is None


def _add_earlier_rounds(plan: Plan, prepared: Prepared) -> Plan:
    """The rules count new rounds, but a run's count includes those of the model it continues."""
    n_earlier = prepared.runner.start.forest.n_rounds
    return plan.replace(
        n_estimators=n_earlier + plan.schedule.n_rounds,
        least_rounds=plan.least_rounds and n_earlier + plan.least_rounds,
    )


def _quieten(prepared: Prepared) -> bool | None:
    """Return `verbose` for a run that may show a bar, but whose scores are not the model's."""
    return None if prepared.setup.verbose is None and prepared.runner.verbosity == 1 else False


def _has_one_scale(rows: Dataset) -> bool:
    """Say whether the outputs can share splits, which would ignore one of much smaller variance."""
    loss = rows.loss
    if loss.link.over_classes or (loss.refits_leaves and loss.n_targets == 1):
        return True
    if loss.hessian_scale is None:
        return False
    variances = rows.means(_square_deviations, rows.means(_list_targets))
    return max(variances) <= _MOST_RATIO_OF_VARIANCES * min(variances)


def _list_targets(part: Part) -> Iterator[Array]:
    return iter(part.y.reshape(part.n_rows, -1).T.astype(np.float64))


def _square_deviations(part: Part, means: list[float]) -> Iterator[Array]:
    return (np.square(y - mean) for y, mean in zip(_list_targets(part), means, strict=True))
