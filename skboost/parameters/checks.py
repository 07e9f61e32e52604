"""The values that each plain parameter may take."""

import math
import numbers
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from skboost.model.describe import IMPORTANCE_TYPES

_LARGEST_COUNT = 2**31 - 1
_OF_DART = ("rate_drop", "skip_drop", "one_drop", "sample_type", "normalize_type")


class Rule(NamedTuple):
    """A test of a parameter's value, and the same in words."""

    accepts: Callable[[Any], bool]
    wanted: str

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(
            lambda value: self.accepts(value) or other.accepts(value),
            f"{self.wanted}, or {other.wanted}",
        )

    def check(self, name: str, value: Any) -> None:
        """Raise a `ValueError` that names the parameter and the remedy, unless the value passes."""
        if not self.accepts(value):
            raise ValueError(f"{name}={value!r} is not valid. Set {name} to {self.wanted}.")


def integer(low: int, high: int = _LARGEST_COUNT) -> Rule:
    """Accept the integers from `low` to `high`."""
    return Rule(
        lambda value: _is(value, numbers.Integral) and low <= value <= high,
        f"an integer from {low:,} to {high:,}",
    )


def _number(accepts: Callable[[float], bool], wanted: str) -> Rule:
    return Rule(lambda value: _is(value, numbers.Real) and accepts(value), wanted)


def _one_of(*options: str) -> Rule:
    return Rule(
        lambda value: isinstance(value, str) and value in options,
        "one of " + ", ".join(map(repr, options)),
    )


def _none(meaning: str) -> Rule:
    return Rule(lambda value: value is None, f"None {meaning}")


def _is(value: object, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


_AUTO = Rule(lambda value: isinstance(value, str) and value == "auto", "'auto'")
_FLAG = Rule(lambda value: isinstance(value, bool | np.bool_), "True or False")
_NON_NEGATIVE = _number(lambda value: 0 <= value < math.inf, "a finite number of at least 0")
_FRACTION = _number(lambda value: 0 < value <= 1, "a number above 0 and at most 1")
_SHARE = _number(lambda value: 0 < value < 1, "a number between 0 and 1")
_CHANCE = _number(lambda value: 0 <= value <= 1, "a number from 0 to 1")
_MEMBERS = Rule(
    lambda value: (
        isinstance(value, list | tuple)
        and all(isinstance(each, Mapping) and "weight" in each for each in value)
    ),
    "a list of dicts, each with a 'weight' and the parameters in which that member differs",
)
_GENERATOR = Rule(
    lambda value: isinstance(value, np.random.RandomState | np.random.Generator),
    "a NumPy RandomState or Generator",
)
_NUMBERS = Rule(
    lambda value: all(_is(each, numbers.Real) for each in np.array(value, object).flat),
    "a number or a list of numbers",
)
_FEATURE_TYPES = Rule(
    lambda value: np.ndim(value) == 1 and all(map(_one_of(*"cqi", "int", "float").accepts, value)),
    "a list with 'c' for each categorical feature and 'q' for each other",
)
_CALLABLES = Rule(
    lambda value: isinstance(value, list | tuple) and all(map(callable, value)),
    "a list of callables that take a skboost.boosting.Progress (XGBoost's callbacks do not)",
)
_SPLITS = Rule(
    lambda value: (
        not isinstance(value, str | bytes | Mapping | type)
        and (hasattr(value, "split") or isinstance(value, Iterable))
    ),
    "a splitter such as TimeSeriesSplit(), or a list of (train, test) indices",
)

VERBOSE = _FLAG | integer(0) | _none("to follow verbosity")

# Parameters that need the data or the objective are checked by the code that reads them.
_RULES = {
    "n_estimators": integer(0) | _AUTO,
    "learning_rate": _NON_NEGATIVE | _AUTO,
    "booster": Rule(
        _one_of("gbtree", "dart").accepts,
        "'gbtree' or 'dart'. In place of 'gblinear', use ElasticNet or LogisticRegression from "
        "sklearn.linear_model",
    ),
    "effort": _one_of("normal", "high"),
    "multi_strategy": _one_of("one_output_per_tree", "multi_output_tree", "auto"),
    "linear_tree": _FLAG | _AUTO,
    "extra_trees": _FLAG | _AUTO,
    "num_parallel_tree": integer(1),
    "blend": _MEMBERS | _AUTO | _none("for one member"),
    "rate_drop": _CHANCE,
    "skip_drop": _CHANCE,
    "one_drop": _FLAG | integer(0, 1),
    "sample_type": _one_of("uniform", "weighted"),
    "normalize_type": _one_of("tree", "forest"),
    "base_score": _NUMBERS | _none("for the best constant"),
    "base_margin_column": Rule(lambda value: isinstance(value, str), "the name of a column")
    | _none("if X holds no offsets"),
    "warm_start": _FLAG,
    "random_state": integer(-(2**63), 2**64 - 1) | _GENERATOR | _none("for the seed 0"),
    "max_depth": integer(0) | _AUTO | _none("(like 0) for no limit"),
    "max_leaves": integer(0) | _none("(like 0) for no limit"),
    "grow_policy": _one_of("depthwise", "lossguide"),
    "min_child_weight": _NON_NEGATIVE | _AUTO,
    "min_child_samples": integer(0),
    "gamma": _NON_NEGATIVE,
    "reg_lambda": _NON_NEGATIVE | _AUTO,
    "reg_alpha": _NON_NEGATIVE,
    "max_delta_step": _NON_NEGATIVE | _none("for the objective's default"),
    "max_bin": integer(2, 65_536),
    "subsample": _FRACTION,
    "sampling_method": _one_of("uniform", "gradient_based"),
    "colsample_bytree": _FRACTION,
    "colsample_bylevel": _FRACTION,
    "colsample_bynode": _FRACTION | _AUTO,
    "missing": _number(lambda value: True, "the number that stands for a missing value, or NaN"),
    "feature_types": _FEATURE_TYPES | _none("to go by the dtypes"),
    "enable_categorical": _FLAG,
    "max_cat_to_onehot": integer(1),
    "max_cat_threshold": integer(1),
    "scale_pos_weight": _NON_NEGATIVE,
    "huber_slope": _number(lambda value: 0 < value < math.inf, "a finite number above 0"),
    "tweedie_variance_power": _number(lambda value: 1 <= value < 2, "a number from 1 to below 2"),
    "coverage": _SHARE | _none("for no intervals"),
    "early_stopping_rounds": integer(0) | _none("(like 0) to grow every round"),
    "early_stopping_min_delta": _NON_NEGATIVE,
    "validation_fraction": _SHARE | _none("to hold out no rows"),
    "cv": integer(2) | _SPLITS | _none("to let the fit choose"),
    "callbacks": _CALLABLES | _none("for no callbacks"),
    "n_jobs": integer(-_LARGEST_COUNT) | _none("for all cores"),
    "verbosity": integer(-1, 3),
    "importance_type": _one_of(*IMPORTANCE_TYPES),
}
_MEMBER_RULES = {
    "weight": _SHARE,
    "learning_rate": _NON_NEGATIVE,
    "max_depth": integer(0),
    "min_child_weight": _NON_NEGATIVE,
    "reg_lambda": _NON_NEGATIVE,
    "colsample_bynode": _FRACTION,
    "multi_strategy": _one_of("one_output_per_tree", "multi_output_tree"),
    "linear_tree": _FLAG,
    "extra_trees": _FLAG,
}


def check_parameters(estimator: Any) -> None:
    """Raise a `ValueError` for the first parameter whose value is not allowed."""
    for name, rule in _RULES.items():
        if hasattr(estimator, name):
            rule.check(name, getattr(estimator, name))
    if estimator.early_stopping_min_delta and not estimator.early_stopping_rounds:
        raise ValueError("early_stopping_min_delta needs early_stopping_rounds. Set that too.")
    if estimator.booster != "dart":
        for name in _OF_DART:
            if getattr(estimator, name) != getattr(type(estimator), name):
                raise ValueError(f"{name} needs booster='dart'. Set that too.")
    searches = _AUTO.accepts(estimator.n_estimators) and estimator.booster == "gbtree"
    repeats = estimator.warm_start or not _AUTO.accepts(estimator.blend)
    if estimator.effort != "normal" and not (searches or repeats):
        raise ValueError(
            f"effort={estimator.effort!r} is spent on the search that n_estimators='auto' makes, "
            "for booster='gbtree'. Set those, or leave effort out."
        )
    if _MEMBERS.accepts(estimator.blend):
        _check_members(estimator.blend)


def _check_members(members: Sequence[Mapping[str, Any]]) -> None:
    for member in members:
        for name, value in member.items():
            if name not in _MEMBER_RULES:
                raise ValueError(
                    f"A member of blend cannot have its own {name!r}, only "
                    f"{', '.join(_MEMBER_RULES)}."
                )
            _MEMBER_RULES[name].check(f"a member's {name}", value)
    if math.fsum(member["weight"] for member in members) >= 1:
        raise ValueError(
            "The weights in blend must add up to less than 1. The rest goes to the member that "
            "has the estimator's own parameters."
        )
