"""How much a fit with ``n_estimators="auto"`` may spend on its pilots and on its trees."""

from typing import Literal, NamedTuple

MANY_OUTPUTS = 8
"""From here on, a tree for each output costs several times as much as one with vector leaves."""

# Below this, large steps are too noisy to compare, and small ones cost next to nothing.
_ROWS_FOR_LARGE_STEPS = 500


class Effort(NamedTuple):
    """The limits of one level of effort. A distance is a rate times a number of rounds.

    Attributes
    ----------
    kinds : {"one", "few", "many"}
        How many kinds of tree get a pilot.
    held_out_rows, most_folds : int
        Folds are added until they hold so many rows, or are so many.
    pilot_rate, pilot_rounds, pilot_patience, least_share
        When a pilot stops. See `Stopping` for the last.
    pilot_rows : int or None
        Pilots run on a sample of a table that has over twice as many.
    reach : float
        A member's distance over its pilot's. Smaller steps and more rows both raise the best
        distance, and too few rounds cost more than too many.
    n_trees, most_trees : int
        For each output. The members share `n_trees`, or up to `most_trees` to keep their rates low.
    most_trees_in_all : int or None
        For all outputs together, which bounds the memory of a model of many.
    most_members : int
    tolerance : float
        By what share of the best loss, on a thousand held-out rows, a member must be worse to
        weigh 1 / e as much.
    highest_rate, highest_rate_in_blend : float
        A blend averages out the noise of large steps, so it can afford a higher rate.
    """

    kinds: Literal["one", "few", "many"] = "few"
    held_out_rows: int = 1500
    most_folds: int = 5
    pilot_rate: float = 0.25
    pilot_rounds: int = 250
    pilot_patience: int = 15
    least_share: float = 0.0
    pilot_rows: int | None = None
    reach: float = 1.5
    n_trees: int = 400
    most_trees: int = 24_000
    most_trees_in_all: int | None = None
    most_members: int = 4
    tolerance: float = 0.16
    highest_rate: float = 0.1
    highest_rate_in_blend: float = 0.2


NORMAL = Effort()
HIGH = Effort(
    kinds="many",
    held_out_rows=6000,
    pilot_rounds=500,
    n_trees=1600,
    most_members=8,
    tolerance=0.14,
    highest_rate_in_blend=0.1,
)
EFFORTS = {"normal": NORMAL, "high": HIGH}

_QUICK = Effort(
    most_folds=3,
    pilot_rate=0.5,
    pilot_rounds=80,
    pilot_patience=6,
    least_share=0.003,
    pilot_rows=40_000,
    reach=1.9,
    n_trees=200,
    most_trees=1200,
    most_trees_in_all=12_000,
    tolerance=0.08,
    highest_rate=0.15,
    highest_rate_in_blend=0.25,
)
# A row of many outputs tells more. Shared trees learn each output slowly, but they are cheap.
_QUICK_FOR_MANY_OUTPUTS = _QUICK._replace(
    held_out_rows=1000, least_share=0.0, reach=2.2, most_trees=1600, highest_rate_in_blend=0.2
)
_BRIEF = _QUICK._replace(kinds="one", pilot_rounds=50, n_trees=60, most_trees=200, highest_rate=0.2)


def adapt_effort(effort: Effort, n_rows: int, n_outputs: int, *, is_brief: bool) -> Effort:
    """Fit the user's effort to so many distinct rows. `is_brief` lowers it by one level."""
    if effort == HIGH and not is_brief:
        return effort
    is_lowest = is_brief and effort == NORMAL
    if n_rows < _ROWS_FOR_LARGE_STEPS:
        brief = NORMAL._replace(kinds="one", pilot_rounds=60, n_trees=60, most_trees=200)
        return brief if is_lowest else NORMAL
    if is_lowest:
        return _BRIEF
    return _QUICK_FOR_MANY_OUTPUTS if n_outputs >= MANY_OUTPUTS else _QUICK
