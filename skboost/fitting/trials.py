"""The stage that settles "auto" parameters, by running pilots on rows that are held out."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

from skboost.boosting.monitor import Outcome
from skboost.datasets.contract import Dataset
from skboost.datasets.part import Fold
from skboost.features.encoding import Features
from skboost.fitting.runs import Runner
from skboost.tuning.folds import Folds
from skboost.tuning.pilots import Trials, choose_plan
from skboost.tuning.plan import Plan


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
    cut = folds.cut(fraction, pools=True)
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

    trials = None
    # Rows to stop by say that the default metric suits a custom objective.
    if panel.judges and (metrics.pilots or judge is not None):
        trials = Trials(
            run=run,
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
