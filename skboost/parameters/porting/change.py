"""What becomes of one of another library's settings."""

import enum
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

Entry = TypeVar("Entry")


class Match(enum.IntEnum):
    """How well skboost's parameters stand for a setting."""

    SAME = 0
    NEAR = 1
    NONE = 2


class Change(NamedTuple):
    """The parameters that replace a setting, and a sentence on what to know or to do besides."""

    parameters: Mapping[str, Any] = {}
    note: str = ""
    match: Match = Match.SAME


Translate = Callable[[Any, Mapping[str, Any]], Change]
"""Takes a setting's value and all the settings of its call."""

UNUSED = Change(note="It has no effect here: remove it.")
LACKING = Change(note="It has no counterpart: remove it.", match=Match.NONE)


def near(note: str, **parameters: Any) -> Change:
    """Replace a setting by parameters whose meaning differs."""
    return Change(parameters, note, Match.NEAR)


def lacking(note: str) -> Change:
    """Say what to do about a setting that no parameter replaces."""
    return Change(note=note, match=Match.NONE)


def by_name(table: Mapping[str, Entry]) -> dict[str, Entry]:
    """Give each of the names in a key, which spaces divide, an entry of its own."""
    return {name: entry for names, entry in table.items() for name in names.split()}
