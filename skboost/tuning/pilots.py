"""The rules that turn "auto" parameters into numbers. They see scores, and never a row."""

import dataclasses
import math
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np

from skboost.backend import Capability
from skboost.features.choice import CLEAR_GAIN, Rival
from skboost.losses import Loss
from skboost.tuning.plan import Plan

_DEPTHS = (4, 6, 9)
_PILOT_RATE, _PILOT_PATIENCE = 0.25, 15
_MOST_PILOT_ROUNDS, _MOST_ROUNDS_FOR_COLUMNS = 250, 50
# Patience, as a sum of rates.
_WAIT = _PILOT_PATIENCE * _PILOT_RATE
_LOWEST_RATE, _HIGHEST_RATE = 0.02, 0.1
_TYPICAL_ROUNDS, _MOST_ROUNDS = 400, 3000
# As far as XGBoost's defaults go, in smaller steps.
_UNSCORED_SCHEDULE = {"n_estimators": 300, "learning_rate": 0.1}
# Below this many rows, the penalties shrink with the table, or no leaf could meet them.
_FEW_ROWS = 200
_LARGE_GAIN = 10 * CLEAR_GAIN


class Trials(NamedTuple):
    """What the rules may ask of rows that the trees are not grown on.

    Attributes
    ----------
    run : callable
        Runs a plan once for each fold. It returns their losses: at the start and after each round.
    n_rows : float
        How many independent rows those losses are taken on, together.
    has_validation : bool
        Whether they are the user's validation set, on which the final fit can stop early.
    stops_by_loss : bool
        Whether early stopping goes by the objective's loss, and not by a metric that may jump.
    """

    run: Callable[[Plan], list[list[float]]]
    n_rows: float
    has_validation: bool
    stops_by_loss: bool


class _Pilot(NamedTuple):
    """A plan, and how far a quick run of it got."""

    plan: Plan
    first_loss: float
    loss: float
    n_rounds: int

    def beats(self, other: "_Pilot", least_gain: float = 0.0) -> bool:
        return self.loss < other.loss - least_gain * abs(other.loss)


def regularise(
    plan: Plan, loss: Loss, capabilities: Collection[Capability], n_rows: int, row_weight: float
) -> Plan:
    """Choose the "auto" values that need no pilot, for so many distinct rows of that weight."""
    if Capability.COLSAMPLE_BYNODE in capabilities:
        plan = plan.suggest(colsample_bynode=0.5)
    size = min(n_rows / _FEW_ROWS, 1.0)
    # Both penalties are in units of hessians. Under softmax, most of those are tiny.
    return plan.suggest(
        min_child_weight=row_weight * (0.01 if loss.link.name == "softmax" else size),
        reg_lambda=row_weight * (max(6 * size, 1.0) if loss.name == "reg:squarederror" else 1.0),
    )


def choose_plan(plan: Plan, rivals: Sequence[Rival], trials: Trials | None) -> Plan:
    """Settle the rest of the "auto" parameters.

    Parameters
    ----------
    plan : Plan
    rivals : sequence of Rival
        The ways to depart from ``plan.encoded_columns``.
    trials : Trials or None
        None if nothing can be scored.

    Returns
    -------
    Plan
        To run on all the training rows. If it has a patience, its rounds are only a limit.
    """
    if trials is None:
        # Its means alone are no reason to drop a column.
        plan = _partition(plan, *(rival.columns for rival in rivals if rival.is_noise))
        return plan.suggest(**_UNSCORED_SCHEDULE) if plan.chooses_rounds else plan
    if not plan.chooses_rounds:
        return _try_rivals(_fly(plan, trials), rivals, trials).plan if rivals else plan
    best = _try_depths(plan, trials)
    winner = _try_rivals(best, rivals, trials)
    if winner.beats(best, _LARGE_GAIN):
        winner = _try_depths(winner.plan, trials)
    return _choose_schedule(winner, trials)


def _fly(plan: Plan, trials: Trials) -> _Pilot:
    """Run a plan at a high rate, and find the round at which the folds together do best."""
    schedule = dataclasses.replace(
        plan.schedule,
        n_rounds=_MOST_PILOT_ROUNDS if plan.chooses_rounds else _MOST_ROUNDS_FOR_COLUMNS,
        learning_rate=_PILOT_RATE,
    )
    quick = dataclasses.replace(plan, schedule=schedule, patience=_PILOT_PATIENCE, least_gain=0.0)
    curves = trials.run(quick)
    # A fold may lack what its metric needs.
    curves = [curve for curve in curves if math.isfinite(curve[0])] or [[math.inf]]
    losses = [
        sum(curve[min(index, len(curve) - 1)] for curve in curves)
        for index in range(max(map(len, curves)))
    ]
    return _Pilot(plan, losses[0], min(losses), int(np.argmin(losses)))


def _try_depths(plan: Plan, trials: Trials) -> _Pilot:
    best = _fly(plan.suggest(max_depth=_DEPTHS[0]), trials)
    for depth in _DEPTHS[1:] if "max_depth" in plan.automatic else ():
        if not (deeper := _fly(plan.suggest(max_depth=depth), trials)).beats(best):
            break
        best = deeper
    return best


def _try_rivals(best: _Pilot, rivals: Sequence[Rival], trials: Trials) -> _Pilot:
    for rival in rivals:
        pilot = _fly(_partition(best.plan, rival.columns), trials)
        if pilot.beats(best, rival.least_gain):
            best = pilot
    return best


def _partition(plan: Plan, *groups: frozenset[int]) -> Plan:
    columns = tuple(sorted(set(plan.encoded_columns).difference(*groups)))
    return dataclasses.replace(plan, encoded_columns=columns)


def _choose_schedule(pilot: _Pilot, trials: Trials) -> Plan:
    """Spread the best pilot's distance, its sum of rates, over more rounds."""
    plan, distance = pilot.plan, _find_distance(pilot, trials)
    rate = round(min(max(distance / _TYPICAL_ROUNDS, _LOWEST_RATE), _HIGHEST_RATE), 3)
    if plan.patience:
        # At a low rate, a short patience can run out before a metric has moved at all.
        rate = max(rate, round(min(_WAIT / plan.patience, 0.3), 3))
    plan = plan.suggest(learning_rate=rate)
    rate = max(plan.schedule.learning_rate, distance / _MOST_ROUNDS)
    # Part of the distance was a bonus for small steps.
    n_rounds = max(round(distance / rate * (1.0 if rate <= _HIGHEST_RATE else 0.75)), 1)
    if not (trials.has_validation or plan.patience):
        return plan.suggest(n_estimators=n_rounds)
    return dataclasses.replace(
        plan.suggest(n_estimators=_MOST_ROUNDS),
        patience=plan.patience or max(round(_WAIT / max(rate, _LOWEST_RATE)), _PILOT_PATIENCE),
        least_rounds=0 if trials.stops_by_loss else n_rounds // 2,
    )


def _find_distance(pilot: _Pilot, trials: Trials) -> float:
    # The best of many rounds gains about this much on pure noise.
    if pilot.first_loss - pilot.loss < abs(pilot.first_loss) / trials.n_rows:
        return _PILOT_RATE / 2
    # Smaller steps and more rows both move the best distance out. A pilot can also stop early by
    # chance, and too few rounds cost more than too many.
    return 1.5 * _PILOT_RATE * (pilot.n_rounds + min(pilot.n_rounds // 4, 3))
