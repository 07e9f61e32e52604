"""The settings of one run of the loop, some of which may still be "auto"."""

import dataclasses
from dataclasses import dataclass
from types import MappingProxyType

from skboost.backend import TreeParams
from skboost.boosting.loop import Schedule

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

PENALTIES = ("min_child_weight", "reg_lambda")
"""Those of them that are sums of weights."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Plan:
    """All the settings of one run of the loop.

    Attributes
    ----------
    params : TreeParams
    schedule : Schedule
    encoded_columns : tuple of int
        The columns that are split by their target statistics.
    patience, least_rounds, least_gain
        As on `Stopping`. A patience of 0 means no early stopping.
    automatic : frozenset of str
        The estimator's parameters that are still to be chosen. They have XGBoost's values.
    """

    params: TreeParams
    schedule: Schedule
    encoded_columns: tuple[int, ...] = ()
    patience: int = 0
    least_rounds: int = 0
    least_gain: float = 0.0
    automatic: frozenset[str] = frozenset()

    @property
    def chooses_rounds(self) -> bool:
        """Whether pilots are to settle the rounds, and with them the other "auto" numbers."""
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
