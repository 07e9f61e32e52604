"""The rules that turn "auto" parameters into numbers. They see scores, and never a row."""

import dataclasses
import math
from collections.abc import Callable, Collection
from dataclasses import dataclass
from types import MappingProxyType
from typing import NamedTuple

from skboost.backend import Capability, TreeParams
from skboost.boosting.loop import Schedule
from skboost.boosting.monitor import Outcome
from skboost.features.category_sums import find_large_columns
from skboost.losses import Loss
from skboost.model.schema import Schema

XGBOOST_DEFAULTS = MappingProxyType(
    {
        "n_estimators": 100,
        "learning_rate": 0.3,
        "max_depth": 6,
        "min_child_weight": 1.0,
        "reg_lambda": 1.0,
        "colsample_bynode": 1.0,
    }
)
"""The parameters that may be "auto", and what that means once `n_estimators` is a number."""

_FEWEST_ROWS_TO_SPLIT = 200
# It must not depend on the number of rows, or a weight would not equal a repeated row.
_SMALL_SCHEDULE = {
    "n_estimators": 200,
    "learning_rate": 0.07,
    "min_child_weight": 0.01,
}
# As far as XGBoost's defaults go, in smaller steps.
_UNSCORED_SCHEDULE = {"n_estimators": 300, "learning_rate": 0.1}

_DEPTHS = (4, 6, 9)
_FEWEST_CATEGORIES, _FEW_CATEGORIES, _MANY_CATEGORIES = 4, 16, 255
_CLEAR_GAIN = 0.005
_PILOT_RATE, _PILOT_PATIENCE, _MOST_PILOT_ROUNDS = 0.25, 15, 250
# Patience, as a sum of rates.
_WAIT = _PILOT_PATIENCE * _PILOT_RATE
# A few held-out rows can stop a pilot at once, and too few rounds cost more than too many.
_SPARE_PILOT_ROUNDS = 3
_LOWEST_RATE, _HIGHEST_RATE = 0.02, 0.1
_TYPICAL_ROUNDS, _MOST_ROUNDS = 400, 3000


@dataclass(frozen=True, kw_only=True, eq=False)
class Plan:
    """All the settings of one run of the loop.

    Attributes
    ----------
    params : TreeParams
    schedule : Schedule
    encoded_columns : tuple of int
        The columns that get target statistics.
    patience : int
        As for `Monitor`.
    automatic : frozenset of str
        The estimator's parameters that are "auto". Until `choose_plan`, they have XGBoost's values.
    held_out : Outcome or None
        The trial that chose the rounds, if the user asked for early stopping.
    """

    params: TreeParams
    schedule: Schedule
    encoded_columns: tuple[int, ...] = ()
    patience: int = 0
    automatic: frozenset[str] = frozenset()
    held_out: Outcome | None = None

    @property
    def needs_trials(self) -> bool:
        """Whether the plan must go through `choose_plan`."""
        return "n_estimators" in self.automatic

    def chosen(self) -> dict[str, float]:
        """Return the value of each parameter that may be "auto"."""
        values = vars(self.params) | vars(self.schedule) | {"n_estimators": self.schedule.n_rounds}
        return {name: values[name] for name in XGBOOST_DEFAULTS}

    def suggest(self, **values: float) -> "Plan":
        """Return the plan with these values for those parameters that are "auto"."""
        new = self.chosen() | {name: values[name] for name in self.automatic & values.keys()}
        schedule = dataclasses.replace(
            self.schedule,
            n_rounds=int(new.pop("n_estimators")),
            learning_rate=new.pop("learning_rate"),
        )
        params = dataclasses.replace(self.params, **new)  # type: ignore[arg-type]
        return dataclasses.replace(self, params=params, schedule=schedule)


class Trials(NamedTuple):
    """What `choose_plan` may ask of the rows. The functions always use the same ones.

    Attributes
    ----------
    run : callable
        Runs a plan, with early stopping by the objective's own loss on other rows.
    run_by_eval_metric : callable
        The same, by the user's metric.
    find_noise : callable
        Takes categorical columns, and returns their `TargetStatistics.noise_columns`.
    has_validation : bool
        Whether the other rows are the user's validation set, and not held-out training rows.
    """

    run: Callable[[Plan], Outcome]
    run_by_eval_metric: Callable[[Plan], Outcome]
    find_noise: Callable[[tuple[int, ...]], tuple[int, ...]]
    has_validation: bool


class _Rival(NamedTuple):
    """Columns to partition instead of encoding, if that lowers the loss by a share of itself."""

    columns: set[int]
    least_gain: float


def can_split(n_rows: int) -> bool:
    """Say whether a table has enough rows to hold some out for `choose_plan`."""
    return n_rows >= _FEWEST_ROWS_TO_SPLIT


def choose_plan(
    plan: Plan,
    schema: Schema,
    loss: Loss,
    capabilities: Collection[Capability],
    n_rows: int,
    trials: Trials | None,
) -> Plan:
    """Settle the "auto" parameters of a fit whose number of rounds is one of them.

    Parameters
    ----------
    plan : Plan
    schema : Schema
    loss : Loss
    capabilities : collection of Capability
        The tree method's. Nothing is chosen that needs another.
    n_rows : int
        The number of training rows.
    trials : Trials or None
        None if nothing can be scored.

    Returns
    -------
    Plan
        To run on all the training rows.
    """
    if Capability.COLSAMPLE_BYNODE in capabilities:
        plan = plan.suggest(colsample_bynode=0.5)
    if trials is None:
        return plan.suggest(**_UNSCORED_SCHEDULE if can_split(n_rows) else _SMALL_SCHEDULE)
    plan = plan.suggest(**_regularise(loss))

    rivals: list[_Rival] = []
    if "target_statistics" in plan.automatic:
        columns, rivals = _list_encodings(plan.params, schema, loss, capabilities, n_rows, trials)
        plan = dataclasses.replace(plan, encoded_columns=columns)

    has_own_rate = "learning_rate" not in plan.automatic
    if "max_depth" in plan.automatic or rivals or not has_own_rate:
        plan, n_pilot_rounds = _run_pilots(plan, rivals, trials.run)
        # Smaller steps and more rows both move the best sum of the rates further out.
        distance = 1.5 * _PILOT_RATE * (n_pilot_rounds + _SPARE_PILOT_ROUNDS)
        rate = round(min(max(distance / _TYPICAL_ROUNDS, _LOWEST_RATE), _HIGHEST_RATE), 3)
        if plan.patience:
            # At a low rate, a short patience can run out before a metric has moved at all.
            rate = max(rate, round(min(_WAIT / plan.patience, 0.3), 3))
        plan = plan.suggest(learning_rate=rate)
        if not (trials.has_validation or has_own_rate or plan.patience):
            return plan.suggest(n_estimators=round(distance / rate))

    patience = round(_WAIT / max(plan.schedule.learning_rate, _LOWEST_RATE))
    stopping = dataclasses.replace(
        plan.suggest(n_estimators=_MOST_ROUNDS),
        patience=plan.patience or max(patience, _PILOT_PATIENCE),
    )
    if trials.has_validation:
        return stopping
    if not plan.patience:
        return plan.suggest(n_estimators=round(1.1 * trials.run(stopping).forest.n_rounds))
    outcome = trials.run_by_eval_metric(stopping)
    plan = plan.suggest(n_estimators=outcome.forest.n_rounds)
    return dataclasses.replace(plan, patience=0, held_out=outcome)


def _regularise(loss: Loss) -> dict[str, float]:
    """Both penalties are in units of hessians, whose size depends on the loss."""
    if loss.link.name == "softmax":
        # Most rows have a tiny hessian for most classes.
        return {"min_child_weight": 0.01}
    return {"reg_lambda": 6.0} if loss.name == "reg:squarederror" else {}


def _list_encodings(
    params: TreeParams,
    schema: Schema,
    loss: Loss,
    capabilities: Collection[Capability],
    n_rows: int,
    trials: Trials,
) -> tuple[tuple[int, ...], list[_Rival]]:
    """Return the safe choice of columns for target statistics, and the ways to depart from it."""

    def larger_than(n_categories: int) -> set[int]:
        return set(find_large_columns(n_categories, schema, loss, params))

    # Encoding a column of noise takes it out of the trees.
    noise = set(trials.find_noise(tuple(sorted(larger_than(_FEWEST_CATEGORIES)))))
    encoded = larger_than(_FEW_CATEGORIES) | noise
    rivals = []
    if {Capability.CATEGORICAL, Capability.MISSING_VALUES}.issubset(capabilities):
        optional = encoded - larger_than(_MANY_CATEGORIES)
        # What looks like noise may matter in an interaction, but few rows can show that by luck.
        rivals = [
            _Rival(optional - noise, _CLEAR_GAIN),
            _Rival(optional & noise, max(_CLEAR_GAIN, 2 / math.sqrt(n_rows))),
        ]
    return tuple(sorted(encoded)), [rival for rival in rivals if rival.columns]


def _run_pilots(
    plan: Plan, rivals: list[_Rival], trial: Callable[[Plan], Outcome]
) -> tuple[Plan, int]:
    """Compare variants of a plan in quick runs. Return the best, and its pilot's rounds."""
    schedule = dataclasses.replace(
        plan.schedule, n_rounds=_MOST_PILOT_ROUNDS, learning_rate=_PILOT_RATE
    )

    def pilot(variant: Plan) -> Outcome:
        return trial(dataclasses.replace(variant, schedule=schedule, patience=_PILOT_PATIENCE))

    plan = plan.suggest(max_depth=_DEPTHS[0])
    best = pilot(plan)
    for depth in _DEPTHS[1:] if "max_depth" in plan.automatic else ():
        variant = plan.suggest(max_depth=depth)
        if not (outcome := pilot(variant)).best_loss < best.best_loss:
            break
        plan, best = variant, outcome
    for rival in rivals:
        columns = tuple(sorted(set(plan.encoded_columns) - rival.columns))
        variant = dataclasses.replace(plan, encoded_columns=columns)
        outcome = pilot(variant)
        if outcome.best_loss < best.best_loss - rival.least_gain * abs(best.best_loss):
            plan, best = variant, outcome
    return plan, best.forest.n_rounds
