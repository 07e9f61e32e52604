"""Quick runs on held-out rows, and what their losses show. Nothing here sees a row."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from skboost.runtime.compiling.compile import Array
from skboost.tuning.plan import Plan

_MOST_ROUNDS_FOR_COLUMNS = 50
_LEAST_DISTANCE = 0.125


class Trials(NamedTuple):
    """What the rules may ask of rows that the trees are not grown on.

    Attributes
    ----------
    run : callable
        Takes pairs of a plan and the number of a fold, and may run them side by side. It returns
        the losses of each: at the start and after each round.
    allows : callable
        Says whether a plan can run, with this tree method, objective and constraints.
    n_folds, n_outputs : int
    n_rows : float
        How many independent rows those losses are taken on, together.
    has_validation : bool
        Whether they are the user's validation set, on which the final fit can stop early.
    has_classes : bool
        Whether the losses are log losses of labels.
    is_root : bool
        Whether they are the square roots of a mean loss.
    stops_by_loss : bool
        Whether early stopping goes by the objective's loss, and not by a metric that may jump.
    sampled_share : float
        The share of the table's rows on which the pilots run.
    """

    run: Callable[[Sequence[tuple[Plan, int]]], list[list[float]]]
    allows: Callable[[Plan], bool]
    n_folds: int
    n_outputs: int
    n_rows: float
    has_validation: bool
    has_classes: bool
    is_root: bool
    stops_by_loss: bool
    sampled_share: float = 1.0


class Pilot(NamedTuple):
    """A plan, and the losses of a quick run of it, of shape (n_folds, 1 + n_rounds)."""

    plan: Plan
    losses: Array

    @property
    def loss(self) -> float:
        """The least mean loss of any round."""
        return _average(self.losses).min()

    def beats(self, other: "Pilot", least_gain: float = 0.0) -> bool:
        """Say whether its loss is lower, by at least that share."""
        return self.loss < other.loss - least_gain * abs(other.loss)


def run_pilots(plans: Sequence[Plan], trials: Trials) -> list[Pilot]:
    """Run some plans at a high rate, on every fold."""
    folds = range(trials.n_folds)
    curves = iter(trials.run([(_hasten(plan), fold) for plan in plans for fold in folds]))
    return [_make_pilot(plan, [next(curves) for _ in folds]) for plan in plans]


def _hasten(plan: Plan) -> Plan:
    effort = plan.effort
    return plan.replace(
        n_estimators=effort.pilot_rounds if plan.chooses_rounds else _MOST_ROUNDS_FOR_COLUMNS,
        learning_rate=effort.pilot_rate,
        patience=effort.pilot_patience,
        least_gain=0.0,
        least_share=effort.least_share,
    )


def _make_pilot(plan: Plan, curves: list[list[float]]) -> Pilot:
    """Join the folds' losses. A fold that stopped early keeps its last."""
    # A fold may have no score, as when AUC finds only one class in it.
    curves = [curve for curve in curves if math.isfinite(curve[0])] or [[0.0]]
    length = max(map(len, curves))
    return Pilot(plan, np.array([each + each[-1:] * (length - len(each)) for each in curves]))


def find_distance(pilot: Pilot, trials: Trials) -> float:
    """Return how far to go, as a sum of rates: no further than the folds can tell from luck."""
    best = int(np.argmin(_average(pilot.losses)))
    with np.errstate(all="ignore"):
        excess = pilot.losses[:, : best + 1] - pilot.losses[:, [best]]
        means = _average(excess)
        errors = np.sqrt(_average(np.square(excess - means)) / max(len(excess) - 1, 1))
    if means[0] <= errors[0]:
        return _LEAST_DISTANCE
    # One confident mistake can add any amount of log loss. So a gain of under 1, summed over all
    # the held-out rows, counts as luck.
    tolerance = np.maximum(errors / 2, trials.has_classes / trials.n_rows)
    n_rounds = int(np.argmax(means <= tolerance))
    # A pilot can stop early by chance. On a sample, it runs out of rows to learn from sooner.
    n_rounds += min(n_rounds // 4, 3)
    reach = pilot.plan.effort.reach / math.sqrt(math.sqrt(trials.sampled_share))
    distance = max(reach * pilot.plan.effort.pilot_rate * n_rounds, _LEAST_DISTANCE)
    # A few labels may be separable by chance, which would reward any confidence.
    return min(distance, trials.n_rows / 10) if trials.has_classes else distance


def _average(values: Array) -> Array:
    """Return the mean over the folds, added in their order on any CPU."""
    return functools.reduce(np.add, values) / len(values)
