"""The rules that turn "auto" parameters into numbers. They see scores, and never a row."""

import dataclasses
import math
from collections.abc import Callable, Collection
from dataclasses import dataclass
from types import MappingProxyType

from skboost.backend import Capability, TreeParams
from skboost.boosting.loop import Schedule
from skboost.boosting.monitor import Outcome
from skboost.losses import Loss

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


@dataclass(frozen=True, kw_only=True, eq=False)
class Plan:
    """All the settings of one run of the loop.

    Attributes
    ----------
    params : TreeParams
    schedule : Schedule
    patience : int
        As for `Monitor`.
    automatic : frozenset of str
        The estimator's parameters that are "auto". Until `choose_plan`, they have XGBoost's values.
    """

    params: TreeParams
    schedule: Schedule
    patience: int = 0
    automatic: frozenset[str] = frozenset()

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


def can_split(n_rows: int) -> bool:
    """Say whether a table has enough rows to hold some out for `choose_plan`."""
    return n_rows >= _FEWEST_ROWS_TO_SPLIT


def choose_plan(
    plan: Plan,
    loss: Loss,
    capabilities: Collection[Capability],
    n_rows: int,
    trial: Callable[[Plan], Outcome] | None,
    has_validation: bool,
) -> Plan:
    """Settle the "auto" parameters of a fit whose number of rounds is one of them.

    Parameters
    ----------
    plan : Plan
    loss : Loss
    capabilities : collection of Capability
        The tree method's. Nothing is chosen that needs another.
    n_rows : int
        The number of training rows.
    trial : callable or None
        Runs a plan with early stopping, always on the same rows. None if no rows can be spared.
    has_validation : bool
        Whether trials are scored on the user's validation set, not on held-out training rows.

    Returns
    -------
    Plan
        To run on all the training rows.
    """
    if Capability.COLSAMPLE_BYNODE in capabilities:
        plan = plan.suggest(colsample_bynode=0.5)
    if trial is None:
        return dataclasses.replace(plan.suggest(n_estimators=200, learning_rate=0.1), patience=0)
    plan = plan.suggest(n_estimators=2000, learning_rate=0.04 if n_rows < 20_000 else 0.08)
    plan = dataclasses.replace(plan, patience=plan.patience or 40)
    if has_validation:
        return plan
    n_rounds = math.ceil(1.1 * trial(plan).forest.n_rounds)
    return dataclasses.replace(plan.suggest(n_estimators=n_rounds), patience=0)
