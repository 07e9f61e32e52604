"""Columns that a model computes from the user's: what it stores of each kind, and the arithmetic.

`skboost.features.derived` decides which to compute.
"""

from collections.abc import Sequence
from typing import Any

from skboost.model.derived.arithmetic import Pair, Projection
from skboost.model.derived.base import Derivation
from skboost.model.derived.calendar import Calendar
from skboost.model.derived.words import Length, Words
from skboost.model.plain import expect

__all__ = [
    "Calendar",
    "Derivation",
    "Length",
    "Pair",
    "Projection",
    "Words",
    "name_all_columns",
    "read_derivation",
]

_KINDS: dict[str, type[Derivation]] = {
    each.kind: each for each in (Calendar, Length, Pair, Projection, Words)
}


def read_derivation(data: Any) -> Derivation:
    """Check and rebuild what `Derivation.to_dict` returned; raise ValueError if it is malformed."""
    kind = expect(expect(data, dict, "A derivation").get("kind"), str, "A derivation's kind")
    if kind not in _KINDS:
        raise ValueError(f"{kind!r} is no derivation. If a newer skboost wrote it, upgrade.")
    return _KINDS[kind].from_dict(data)


def name_all_columns(names: Sequence[str], derived: Sequence[Derivation]) -> tuple[str, ...]:
    """Return the user's names, and then distinct ones for the derived columns."""
    taken = dict.fromkeys(names)
    for name in (name for each in derived for name in each.name_columns(names)):
        numbered = (f"{name} ({number})" for number in range(2, len(taken) + 2))
        taken[next(n for n in numbered if n not in taken) if name in taken else name] = None
    return tuple(taken)
