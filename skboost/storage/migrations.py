"""The format's number, and the steps that bring an older file or pickle up to it."""

import reprlib
from typing import Any

from skboost.model.plain import expect, expect_keys

FORMAT_VERSION = 3


def migrate_state(state: Any, version: Any) -> Any:
    """Return a stored state in today's format. What is malformed stays so, or raises ValueError."""
    check_version(version)
    # Format 3 only added keys to format 2, and each has a default.
    return _place_trees(state) if version == 1 else state


def check_version(version: Any) -> None:
    """Refuse a format that this release cannot read."""
    if expect(version, int, "format_version") > FORMAT_VERSION:
        raise ValueError(
            f"The model was saved in format {reprlib.repr(version)}, which is newer than this "
            f"skboost's format {FORMAT_VERSION}. Upgrade skboost."
        )
    if version < 1:
        raise ValueError(f"There is no format {reprlib.repr(version)}.")


def _place_trees(state: Any) -> Any:
    """In format 1, trees took turns among the outputs, and had no weights."""
    forest = expect(state, dict, "state").get("forest")
    expect_keys(forest, "forest", ("schema", "intercept", "trees"))
    n_outputs = len(expect(forest["intercept"], list, "intercept")) or 1
    if len(expect(forest["trees"], list, "trees")) % n_outputs:
        raise ValueError(f"The trees do not make whole rounds of {n_outputs} outputs.")
    trees = [
        expect(tree, dict, f"Tree {index}")
        | {"round": index // n_outputs, "output": index % n_outputs, "weight": 1.0}
        for index, tree in enumerate(forest["trees"])
    ]
    return state | {"forest": forest | {"trees": trees}}
