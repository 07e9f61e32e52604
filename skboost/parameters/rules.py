"""The kinds of value that a parameter may take."""

import math
import numbers
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

LARGEST_COUNT = 2**31 - 1


class Rule(NamedTuple):
    """The values that a parameter may take. ``first | second`` takes those of either.

    Attributes
    ----------
    kind : str
        Their type, as a docstring gives it.
    wanted : str
        Their range, as an error gives it.
    accepts : callable
        By default, any value: the code that reads it checks it, against the data or the objective.
    read : callable
        Gives an accepted value the plain type that kernels are compiled for.
    """

    kind: str
    wanted: str = ""
    accepts: Callable[[Any], bool] = lambda value: True
    read: Callable[[Any], Any] = lambda value: value

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(
            f"{self.kind} or {other.kind}" if other.kind else self.kind,
            f"{self.wanted}, or {other.wanted}",
            lambda value: self.accepts(value) or other.accepts(value),
            lambda value: (self if self.accepts(value) else other).read(value),
        )

    def check(self, name: str, value: Any) -> None:
        """Raise a `ValueError` that names the parameter and the remedy, unless the value passes."""
        if not self.accepts(value):
            raise ValueError(f"{name}={value!r} is not valid. Set {name} to {self.wanted}.")


def integer(low: int, high: int = LARGEST_COUNT) -> Rule:
    """Accept the integers from `low` to `high`."""
    wanted = f"an integer from {low:,} to {high:,}"
    return Rule("int", wanted, lambda n: _is(n, numbers.Integral) and low <= n <= high, int)


def number(wanted: str, accepts: Callable[[float], bool]) -> Rule:
    """Accept the real numbers that pass a test."""
    return Rule("float", wanted, lambda value: _is(value, numbers.Real) and accepts(value), float)


def one_of(*options: str) -> Rule:
    """Accept these strings."""
    kind = "{" + ", ".join(f'"{option}"' for option in options) + "}"
    wanted = "one of " + ", ".join(map(repr, options))
    return Rule(kind, wanted, lambda value: isinstance(value, str) and value in options, str)


def instance(kind: str, wanted: str, *types: type) -> Rule:
    """Accept the instances of these types."""
    return Rule(kind, wanted, lambda value: isinstance(value, types))


def list_of(kind: str, wanted: str, accepts: Callable[[Any], bool]) -> Rule:
    """Accept the lists and tuples whose items all pass a test."""
    return Rule(
        f"list of {kind}",
        wanted,
        lambda value: isinstance(value, list | tuple) and all(map(accepts, value)),
    )


def none(meaning: str) -> Rule:
    """Accept None."""
    return Rule("", f"None {meaning}", lambda value: value is None)


def limit(low: int) -> Rule:
    """Accept a count, or for no limit None or an integer from `low` to 0, which are read as 0."""
    rule = integer(low) | none("(like 0) for no limit")
    return rule._replace(kind="int or None", read=lambda value: max(int(value or 0), 0))


def _is(value: object, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


AUTO = one_of("auto")._replace(kind='"auto"', wanted="'auto'")
FLAG = instance("bool", "True or False", bool, np.bool_)._replace(read=bool)
NON_NEGATIVE = number("a finite number of at least 0", lambda value: 0 <= value < math.inf)
POSITIVE = number("a finite number above 0", lambda value: 0 < value < math.inf)
FRACTION = number("a number above 0 and at most 1", lambda value: 0 < value <= 1)
SHARE = number("a number between 0 and 1", lambda value: 0 < value < 1)
CHANCE = number("a number from 0 to 1", lambda value: 0 <= value <= 1)
NUMBERS = Rule(
    "float or list of float",
    "a number or a list of numbers",
    lambda value: all(_is(each, numbers.Real) for each in np.array(value, object).flat),
)
SEED = integer(-(2**63), 2**64 - 1) | instance(
    "NumPy generator",
    "a NumPy RandomState or Generator",
    np.random.RandomState,
    np.random.Generator,
)
BOOSTER = one_of("gbtree", "dart")._replace(
    wanted="'gbtree' or 'dart'. In place of 'gblinear', use ElasticNet or LogisticRegression from "
    "sklearn.linear_model"
)
MEMBERS = list_of(
    "dict",
    "a list of dicts, each with a 'weight' and the parameters in which that member differs",
    lambda member: isinstance(member, Mapping) and "weight" in member,
)
CALLBACKS = list_of(
    "callable",
    "a list of callables that take a skboost.boosting.Progress (XGBoost's callbacks do not)",
    callable,
)
COLUMNS = Rule(
    "list of str or int",
    "a list of column names or positions",
    lambda value: isinstance(value, Collection) and not isinstance(value, str | Mapping),
)
FEATURE_TYPES = Rule(
    "list of str",
    "a list with 'c' for each categorical feature and 'q' for each other",
    lambda value: np.ndim(value) == 1 and all(map(one_of(*"cqi", "int", "float").accepts, value)),
)
SPLITS = Rule(
    "splitter or iterable",
    "a splitter such as TimeSeriesSplit(), or a list of (train, test) indices",
    lambda value: (
        not isinstance(value, str | bytes | Mapping | type)
        and (hasattr(value, "split") or isinstance(value, Iterable))
    ),
)
