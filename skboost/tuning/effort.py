"""How much a fit with ``n_estimators="auto"`` may spend on its pilots and on its trees."""

from typing import NamedTuple


class Effort(NamedTuple):
    """The limits of one level of effort.

    Attributes
    ----------
    held_out_rows, most_folds : int
        Folds are added until they hold so many rows, or are so many.
    pilot_rounds : int
        The most rounds of a pilot.
    n_trees : int
        For each output. The members share them, and get more only to keep their rates down.
    most_members : int
    tolerance : float
        By what share of the best loss, on a thousand held-out rows, a member must be worse to
        weigh 1 / e as much.
    highest_rate, highest_rate_in_blend : float
        A blend averages out the noise of large steps, so it can afford a higher rate.
    """

    held_out_rows: int
    most_folds: int
    pilot_rounds: int
    n_trees: int
    most_members: int
    tolerance: float
    highest_rate: float
    highest_rate_in_blend: float


NORMAL = Effort(
    held_out_rows=1500,
    most_folds=3,
    pilot_rounds=250,
    n_trees=400,
    most_members=4,
    tolerance=0.16,
    highest_rate=0.1,
    highest_rate_in_blend=0.2,
)
HIGH = Effort(
    held_out_rows=6000,
    most_folds=5,
    pilot_rounds=500,
    n_trees=1600,
    most_members=8,
    tolerance=0.14,
    highest_rate=0.1,
    highest_rate_in_blend=0.1,
)
EFFORTS = {"normal": NORMAL, "high": HIGH}
