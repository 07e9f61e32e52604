"""The settings of one run of the loop, some of which may still be "auto"."""

import dataclasses
import math
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

from skboost.backend import TreeParams
from skboost.boosting import Schedule
from skboost.boosting.sampling import Purpose
from skboost.parameters.declaration import Parameters
from skboost.parameters.fields import list_declarations
from skboost.runtime.numerics.random import derive_key
from skboost.tuning.effort import NORMAL, Effort

_AUTOMATIC = {
    name: each.automatic for name, each in list_declarations(Parameters).items() if each.automatic
}
XGBOOST_DEFAULTS = MappingProxyType({name: each.fixed for name, each in _AUTOMATIC.items()})
"""The parameters that may be "auto", and what that means once `n_estimators` is a number."""

PENALTIES = tuple(name for name, each in _AUTOMATIC.items() if each.is_weight)
"""Those of them that are sums of weights."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Plan:
    """All the settings of one run of the loop.

    Attributes
    ----------
    params : TreeParams
    schedule : Schedule
    blend
        As on the estimator.
    effort : Effort
    encoded_columns : tuple of int
        The columns that are split by their target statistics.
    patience, least_rounds, least_gain, least_share
        As on `Stopping`. A patience of 0 means no early stopping.
    automatic : frozenset of str
        The estimator's parameters that are still to be chosen. They have XGBoost's values.
    """

    params: TreeParams
    schedule: Schedule
    blend: list[dict[str, Any]] | None = None
    effort: Effort = NORMAL
    encoded_columns: tuple[int, ...] = ()
    patience: int = 0
    least_rounds: int = 0
    least_gain: float = 0.0
    least_share: float = 0.0
    automatic: frozenset[str] = frozenset()

    @property
    def chooses_rounds(self) -> bool:
        """Whether pilots are to settle the rounds, and with them the other "auto" numbers."""
        return "n_estimators" in self.automatic

    def chosen(self) -> dict[str, Any]:
        """Return the value of each parameter that may be "auto"."""
        values = vars(self.params) | vars(self.schedule)
        values |= {"n_estimators": self.schedule.n_rounds, "blend": self.blend}
        return {name: values[name] for name in XGBOOST_DEFAULTS}

    def suggest(self, **values: Any) -> "Plan":
        """Return the plan with these values for those parameters that are "auto"."""
        return self.replace(**{name: values[name] for name in self.automatic & values.keys()})

    def replace(self, **values: Any) -> "Plan":
        """Return the plan with other values for some fields: its own, or those of its parts."""
        if "n_estimators" in values:
            values["n_rounds"] = int(values.pop("n_estimators"))
        for part in ("params", "schedule"):
            fields = getattr(self, part)
            if own := {name: values.pop(name) for name in vars(fields).keys() & values.keys()}:
                values[part] = dataclasses.replace(fields, **own)
        return dataclasses.replace(self, **values)

    def members(self) -> list[tuple[float, "Plan"]]:
        """Return each member's weight and plan. The first has this plan's own settings."""
        key, others = derive_key(self.schedule.seed, Purpose.MEMBERS.value), []
        for index, member in enumerate(self.blend or ()):
            changes = {name: value for name, value in member.items() if name != "weight"}
            own = self.replace(**changes, blend=None, seed=derive_key(key, index))
            others.append((float(member["weight"]), own))
        return [(1 - math.fsum(weight for weight, _ in others), self), *others]
