"""Checking an estimator's parameters against their declarations, and against each other."""

import math
from typing import Any

from skboost.parameters.declaration import Parameters
from skboost.parameters.fields import list_declarations
from skboost.parameters.rules import AUTO, FLAG, MEMBERS, SHARE, integer, none

VERBOSE = FLAG | integer(0) | none("to follow verbosity")

MEMBER_RULES = {"weight": SHARE} | {
    name: each.rule
    for name, each in list_declarations(Parameters).items()
    if each.automatic and each.automatic.per_member
}


def check_parameters(estimator: Parameters) -> None:
    """Raise a `ValueError` for the first parameter whose value is not allowed."""
    for name, each in list_declarations(estimator).items():
        value, other = getattr(estimator, name), each.only_with
        if value is each.default:
            continue
        each.full_rule.check(name, value)
        if other and value != each.default and getattr(estimator, other.name) != other.value:
            raise ValueError(f"{name} needs {other.name}={other.value!r}. Set that too.")
    if estimator.early_stopping_min_delta and not estimator.early_stopping_rounds:
        raise ValueError("early_stopping_min_delta needs early_stopping_rounds. Set that too.")
    searches = AUTO.accepts(estimator.n_estimators) and estimator.booster == "gbtree"
    repeats = estimator.warm_start or not AUTO.accepts(estimator.blend)
    if estimator.effort != "normal" and not (searches or repeats):
        raise ValueError(
            f"effort={estimator.effort!r} is spent on the search that n_estimators='auto' makes, "
            "for booster='gbtree'. Set those, or leave effort out."
        )
    if MEMBERS.accepts(estimator.blend):
        _check_members(estimator.blend)


def _check_members(members: Any) -> None:
    for member in members:
        for name, value in member.items():
            if name not in MEMBER_RULES:
                raise ValueError(
                    f"A member of blend cannot have its own {name!r}, only "
                    f"{', '.join(MEMBER_RULES)}."
                )
            MEMBER_RULES[name].check(f"a member's {name}", value)
    if math.fsum(member["weight"] for member in members) >= 1:
        raise ValueError(
            "The weights in blend must add up to less than 1. The rest goes to the member that "
            "has the estimator's own parameters."
        )
