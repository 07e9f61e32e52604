"""The rules that turn "auto" parameters into numbers. They see scores, and never a row."""

import dataclasses
import functools
import math
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np

from skboost.backend import Capability
from skboost.features.choice import CLEAR_GAIN, Rival
from skboost.losses import Loss
from skboost.runtime.compile import Array
from skboost.tuning.plan import Plan

_FIRST_DEPTH, _DEEPER, _SHALLOW = 4, (6, 9), 2
_PILOT_RATE, _PILOT_PATIENCE = 0.25, 15
_MOST_PILOT_ROUNDS, _MOST_ROUNDS_FOR_COLUMNS = 250, 50
# Patience, as a sum of rates.
_WAIT = _PILOT_PATIENCE * _PILOT_RATE
_LOWEST_RATE, _HIGHEST_RATE = 0.02, 0.1
_TYPICAL_ROUNDS, _MOST_ROUNDS = 400, 3000
# As far as XGBoost's defaults go, in smaller steps.
_UNSCORED_SCHEDULE = {"n_estimators": 300, "learning_rate": 0.1}
_FEW_ROWS = 20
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
    has_classes : bool
        Whether the losses are log losses of labels.
    stops_by_loss : bool
        Whether early stopping goes by the objective's loss, and not by a metric that may jump.
    """

    run: Callable[[Plan], list[list[float]]]
    n_rows: float
    has_validation: bool
    has_classes: bool
    stops_by_loss: bool


class _Pilot(NamedTuple):
    """A plan, and the losses of a quick run of it, of shape (n_folds, 1 + n_rounds)."""

    plan: Plan
    losses: Array

    @property
    def loss(self) -> float:
        return _average(self.losses).min()

    def beats(self, other: "_Pilot", least_gain: float = 0.0) -> bool:
        return self.loss < other.loss - least_gain * abs(other.loss)


def regularise(
    plan: Plan, loss: Loss, capabilities: Collection[Capability], n_rows: int, row_weight: float
) -> Plan:
    """Choose the "auto" values that need no pilot, for so many distinct rows of that weight."""
    if Capability.COLSAMPLE_BYNODE in capabilities:
        plan = plan.suggest(colsample_bynode=0.5)
    # Both penalties are in units of hessians. Under softmax, most of those are tiny, and a leaf of
    # a very small table could never collect one.
    least_weight = 0.01 if loss.link.over_classes else min(n_rows / _FEW_ROWS, 1.0)
    shrinkage = 1.0
    if loss.name == "reg:squarederror":
        shrinkage = min(max(0.03 * n_rows, 1.0), 6.0)
    elif loss.refits_leaves:
        # A penalty could not shrink their values, only bar splits among rows on one side of the
        # quantile. But the quantile of a few rows can be an outlier.
        shrinkage, least_weight = 0.0, least_weight * min(max(0.01 * n_rows, 1.0), 3.0)
    return plan.suggest(
        min_child_weight=row_weight * least_weight, reg_lambda=row_weight * shrinkage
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
        # The column matters in interactions, which a node sees only if it is offered both sides.
        winner = _try_depths(winner.plan.suggest(colsample_bynode=1.0), trials)
    return _choose_schedule(winner, trials)


def _fly(plan: Plan, trials: Trials) -> _Pilot:
    """Run a plan at a high rate. A fold that stops early keeps its last loss."""
    schedule = dataclasses.replace(
        plan.schedule,
        n_rounds=_MOST_PILOT_ROUNDS if plan.chooses_rounds else _MOST_ROUNDS_FOR_COLUMNS,
        learning_rate=_PILOT_RATE,
    )
    quick = dataclasses.replace(plan, schedule=schedule, patience=_PILOT_PATIENCE, least_gain=0.0)
    curves = trials.run(quick)
    # A fold may lack what its metric needs.
    curves = [curve for curve in curves if math.isfinite(curve[0])] or [[0.0]]
    length = max(map(len, curves))
    return _Pilot(plan, np.array([each + each[-1:] * (length - len(each)) for each in curves]))


def _try_depths(plan: Plan, trials: Trials) -> _Pilot:
    best = first = _fly(plan.suggest(max_depth=_FIRST_DEPTH), trials)
    if "max_depth" not in plan.automatic:
        return best
    for depth in _DEEPER:
        if not (deeper := _fly(plan.suggest(max_depth=depth), trials)).beats(best):
            break
        best = deeper
    if best is first:
        shallow = _fly(plan.suggest(max_depth=_SHALLOW), trials)
        return shallow if shallow.beats(best, CLEAR_GAIN) else best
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
    """Return how far to go: no further than the folds can tell from luck."""
    best = int(np.argmin(_average(pilot.losses)))
    with np.errstate(all="ignore"):
        excess = pilot.losses[:, : best + 1] - pilot.losses[:, [best]]
        means = _average(excess)
        errors = np.sqrt(_average(np.square(excess - means)) / max(len(excess) - 1, 1))
    if means[0] <= errors[0]:
        return _PILOT_RATE / 2
    # A confident guess can cost without bound, so among few labels one nat is no evidence.
    tolerance = np.maximum(errors / 2, trials.has_classes / trials.n_rows)
    n_rounds = int(np.argmax(means <= tolerance))
    # Smaller steps and more rows both move the best distance out. A pilot can also stop early by
    # chance, and too few rounds cost more than too many.
    distance = max(1.5 * _PILOT_RATE * (n_rounds + min(n_rounds // 4, 3)), _PILOT_RATE / 2)
    # A few labels may be separable by chance, which would reward any confidence.
    return min(distance, trials.n_rows / 10) if trials.has_classes else distance


def _average(values: Array) -> Array:
    """Return the mean over the folds, added in their order on any CPU."""
    return functools.reduce(np.add, values) / len(values)
