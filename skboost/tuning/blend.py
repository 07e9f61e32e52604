"""From pilots to the final plan: its members, their weights, their rates and the rounds."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from skboost.runtime.numerics.exp import exp_each
from skboost.tuning.pilots import Pilot, Trials, find_distance
from skboost.tuning.plan import Plan

# The patience of early stopping: as a sum of rates, and at least in rounds.
_WAIT, _LEAST_PATIENCE = 3.75, 15
_LOWEST_RATE, _COARSE_RATE = 0.02, 0.1
_MOST_ROUNDS = 3000
_LEAST_ODDS = 0.2
# To save trees a rate rises at most to this: the first member's, and another's.
# Beyond that, the distance is cut.
_STEEPEST_RATE, _STEEPEST_IN_BLEND = 0.3, 0.5
# The most trees of a table that is large enough for pilots on a sample. More gain it little.
_MOST_TREES_IF_LARGE = 600
# Vector leaves of so many outputs take about the memory of a plain tree.
_OUTPUTS_PER_TREE = 4
_LEAST_LIMIT = 100


def blend_pilots(pilots: Sequence[Pilot], trials: Trials) -> Plan:
    """Return a plan in which each good pilot goes its own distance, in the same rounds."""
    pilots = sorted(pilots, key=lambda pilot: pilot.loss)
    plan = pilots[0].plan
    most_trees = _limit_trees(plan, trials)
    # Going the whole distance gains more than another member does.
    n_affordable = int(most_trees * _STEEPEST_RATE / find_distance(pilots[0], trials))
    can_blend = n_affordable > 1 and {"blend", "learning_rate"} <= plan.automatic
    weights = _weigh(pilots[:n_affordable], trials) if can_blend else [1.0]
    distances = [find_distance(pilot, trials) for pilot in pilots[: len(weights)]]
    rate = _choose_rate(plan, weights, distances)
    if "learning_rate" in plan.automatic:
        most_rounds = most_trees // len(weights)
        rate = max(rate, _round(min(distances[0] / most_rounds, _STEEPEST_RATE)))
        distances[0] = min(distances[0], rate * most_rounds)
    distance = distances[0]
    others = [
        _describe(pilot.plan, plan)
        | {
            "weight": weight,
            "learning_rate": _round(min(rate * own / distance, _STEEPEST_IN_BLEND)),
        }
        for pilot, weight, own in zip(pilots[1:], weights[1:], distances[1:], strict=False)
    ]
    plan = plan.suggest(learning_rate=rate, blend=others or None)
    return _choose_rounds(plan, distance, trials)


def _limit_trees(plan: Plan, trials: Trials) -> int:
    """Return the most trees of an output, for all members together."""
    effort, n_outputs = plan.effort, trials.n_outputs
    most_trees = effort.most_trees
    if effort.most_trees_in_all is not None:
        cost = (
            n_outputs / _OUTPUTS_PER_TREE
            if plan.schedule.has_vector_leaves(n_outputs)
            else n_outputs
        )
        most_trees = min(most_trees, max(int(effort.most_trees_in_all / cost), _LEAST_LIMIT))
    return min(most_trees, _MOST_TREES_IF_LARGE) if trials.sampled_share < 1 else most_trees


def _choose_rate(plan: Plan, weights: Sequence[float], distances: Sequence[float]) -> float:
    """Return the first member's rate. The others' are in proportion to their distances."""
    effort, distance = plan.effort, distances[0]
    rate = max(distance * len(weights) / effort.n_trees, _LOWEST_RATE * distance / max(distances))
    if len(weights) == 1:
        rate = min(rate, effort.highest_rate)
    else:
        typical = math.fsum(weight * each for weight, each in zip(weights, distances, strict=True))
        rate = min(rate, effort.highest_rate_in_blend * distance / typical)
    if plan.patience:
        # At a low rate, a short patience can run out before a metric has moved at all.
        rate = max(rate, min(_WAIT / plan.patience, _STEEPEST_RATE))
    return _round(rate)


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
        patience=plan.patience or max(round(_WAIT / max(rate, _LOWEST_RATE)), _LEAST_PATIENCE),
        least_rounds=0 if trials.stops_by_loss else n_rounds // 2,
    )


def _round(rate: float) -> float:
    return float(f"{rate:.2g}")
