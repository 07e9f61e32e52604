"""From pilots to the final plan: its members, their weights, their rates and the rounds."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from skboost.runtime.numerics.exp import exp_each
from skboost.tuning.pilots import PILOT_PATIENCE, PILOT_RATE, Pilot, Trials, find_distance
from skboost.tuning.plan import Plan

# Patience, as a sum of rates.
_WAIT = PILOT_PATIENCE * PILOT_RATE
_LOWEST_RATE, _COARSE_RATE = 0.02, 0.1
_MOST_ROUNDS = 3000
_LEAST_ODDS = 0.2


def blend_pilots(pilots: Sequence[Pilot], trials: Trials) -> Plan:
    """Return a plan in which each good pilot goes its own distance, in the same rounds."""
    pilots = sorted(pilots, key=lambda pilot: pilot.loss)
    plan = pilots[0].plan
    weights = _weigh(pilots, trials) if {"blend", "learning_rate"} <= plan.automatic else [1.0]
    distances = [find_distance(pilot, trials) for pilot in pilots[: len(weights)]]
    distance = distances[0]
    rate = max(
        distance * len(weights) / plan.effort.n_trees, _LOWEST_RATE * distance / max(distances)
    )
    if len(weights) == 1:
        rate = min(rate, plan.effort.highest_rate)
    else:
        typical = math.fsum(weight * each for weight, each in zip(weights, distances, strict=True))
        rate = min(rate, plan.effort.highest_rate_in_blend * distance / typical)
    if plan.patience:
        # At a low rate, a short patience can run out before a metric has moved at all.
        rate = max(rate, min(_WAIT / plan.patience, 0.3))
    rate = _round(rate)
    others = [
        _describe(pilot.plan, plan)
        | {"weight": weight, "learning_rate": _round(rate * own / distance)}
        for pilot, weight, own in zip(pilots[1:], weights[1:], distances[1:], strict=False)
    ]
    plan = plan.suggest(learning_rate=rate, blend=others or None)
    return _choose_rounds(plan, distance, trials)


def _weigh(pilots: Sequence[Pilot], trials: Trials) -> list[float]:
    """Weigh the best of these sorted pilots: the more evenly, the less their rows can tell."""
    effort, best = pilots[0].plan.effort, pilots[0].loss
    if not 0 < abs(best) < math.inf:
        return [1.0]
    excess = np.array([pilot.loss - best for pilot in pilots[: effort.most_members]]) / abs(best)
    tolerance = effort.tolerance * math.sqrt(1000 / trials.n_rows) / (1 + trials.is_root)
    odds = [each for each in exp_each(-excess / tolerance).tolist() if each >= _LEAST_ODDS]
    return [round(each / math.fsum(odds), 2) for each in odds]


def _describe(member: Plan, leader: Plan) -> dict[str, Any]:
    shared = leader.chosen()
    return {name: value for name, value in member.chosen().items() if value != shared[name]}


def _choose_rounds(plan: Plan, distance: float, trials: Trials) -> Plan:
    rate = max(plan.schedule.learning_rate, distance / _MOST_ROUNDS)
    # `find_distance` goes further than the pilot because it expects a low rate. Undo part of that.
    is_coarse = rate > _COARSE_RATE and (plan.patience or "learning_rate" not in plan.automatic)
    n_rounds = max(round(distance / rate * (0.75 if is_coarse else 1.0)), 1)
    if not (trials.has_validation or plan.patience):
        return plan.suggest(n_estimators=n_rounds)
    return plan.suggest(n_estimators=_MOST_ROUNDS).replace(
        patience=plan.patience or max(round(_WAIT / max(rate, _LOWEST_RATE)), PILOT_PATIENCE),
        least_rounds=0 if trials.stops_by_loss else n_rounds // 2,
    )


def _round(rate: float) -> float:
    return float(f"{rate:.2g}")
