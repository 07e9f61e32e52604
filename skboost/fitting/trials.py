"""The stage that settles "auto" parameters, by running pilots on rows that are held out."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from skboost.boosting.monitor import Outcome
from skboost.datasets.contract import Dataset
from skboost.datasets.part import Fold, Part
from skboost.features.encoding import Features
from skboost.fitting.conflicts import find_conflict
from skboost.fitting.runs import Runner
from skboost.runtime.compiling.compile import Array
from skboost.tuning.folds import Folds
from skboost.tuning.pilots import Trials
from skboost.tuning.plan import Plan
from skboost.tuning.rules import choose_plan

# Each member keeps its own margins and gradients, which on a larger table outweigh its bins.
_MOST_MARGINS_TO_BLEND = 2_000_000
_ENOUGH_HELD_OUT = {"normal": 1500, "high": 6000}
# Below this, a table needs all five folds, and they cost next to nothing.
_ROWS_FOR_THREE_FOLDS = 500
_MOST_RATIO_OF_VARIANCES = 10


class Panel(NamedTuple):
    """The rows that judge pilots, and how many independent ones those are."""

    judges: Sequence[Dataset | Fold] = ()
    n_rows: float = 0


class Choice(NamedTuple):
    """The final run's plan and judge, and the held-out run that counted its rounds, if any."""

    plan: Plan
    judge: Dataset | Fold | None
    rehearsal: Outcome | None = None


def choose_panel(
    plan: Plan,
    features: Features,
    judge: Dataset | Fold | None,
    folds: Folds,
    fraction: float | None,
) -> Panel:
    """Return the user's validation set if it is to choose the rounds, or else folds."""
    if plan.chooses_rounds and isinstance(judge, Dataset):
        return Panel([judge], judge.n_rows)
    if fraction is None or not (plan.chooses_rounds or features.rivals):
        return Panel()
    cut = folds.cut(fraction, enough=_ENOUGH_HELD_OUT[plan.effort])
    if plan.effort == "normal" and folds.n_observations >= _ROWS_FOR_THREE_FOLDS:
        cut = cut[:3]
    return Panel(cut, folds.n_observations * sum(fold.stop - fold.start for fold in cut))


def tune(
    runner: Runner,
    plan: Plan,
    panel: Panel,
    judge: Dataset | Fold | None,
    verbose: bool | int | None,
) -> Choice:
    """Settle the plan. A number of rounds leaves only the encoding of some columns to choose."""
    metrics, rivals = runner.metrics, runner.features.rivals
    if not (plan.chooses_rounds or rivals):
        return Choice(plan, judge)
    # A pilot may show a bar, but its scores are not those of the model.
    verbose = None if verbose is None and runner.verbosity == 1 else False
    metric = metrics.pilots or metrics.stopping

    def run(pilot: Plan) -> list[list[float]]:
        return [runner.run(pilot, rows, metric, verbose).losses for rows in panel.judges]

    def allows(pilot: Plan) -> bool:
        loss = runner.start.rows.loss
        if (
            pilot.schedule.has_vector_leaves(loss.n_outputs)
            and "multi_strategy" in plan.automatic
            and (runner.binned.rows.sets_leaf_values or not _has_one_scale(runner.start.rows))
        ):
            return False
        return find_conflict(pilot, runner.start) is None

    n_outputs = runner.start.forest.n_outputs
    # A cluster can score a fold under one member only, and its model must be the same.
    if isinstance(judge, Fold) or runner.start.rows.n_rows * n_outputs > _MOST_MARGINS_TO_BLEND:
        plan = dataclasses.replace(plan, automatic=plan.automatic - {"blend"})
    trials = None
    # Rows to stop by say that the default metric suits a custom objective.
    if panel.judges and (metrics.pilots or judge is not None):
        trials = Trials(
            run=run,
            allows=allows,
            n_outputs=n_outputs,
            is_root=getattr(metric, "root", False),
            n_rows=panel.n_rows,
            has_validation=isinstance(judge, Dataset),
            has_classes=metric.name in ("logloss", "mlogloss"),
            stops_by_loss=metrics.stops_by_loss,
        )
    chosen = choose_plan(plan, rivals, trials)
    if not (plan.chooses_rounds and isinstance(judge, Fold)):
        return Choice(chosen, judge)
    outcome = runner.run(chosen, judge, metrics.stopping, verbose, logged=[judge]).outcome()
    chosen = chosen.suggest(n_estimators=outcome.forest.n_rounds)
    return Choice(dataclasses.replace(chosen, patience=0, least_rounds=0), None, outcome)


def _has_one_scale(rows: Dataset) -> bool:
    """Say whether the outputs can share splits. The loss would not notice a small one's neglect."""
    loss = rows.loss
    if loss.link.name == "softmax" or (loss.refits_leaves and loss.n_targets == 1):
        return True
    if loss.name not in ("reg:squarederror", "binary:logistic"):
        return False
    variances = rows.means(_square_deviations, rows.means(_list_targets))
    return max(variances) <= _MOST_RATIO_OF_VARIANCES * min(variances)


def _list_targets(part: Part) -> Iterator[Array]:
    return iter(part.y.reshape(part.n_rows, -1).T.astype(np.float64))


def _square_deviations(part: Part, means: list[float]) -> Iterator[Array]:
    return (np.square(y - mean) for y, mean in zip(_list_targets(part), means, strict=True))
