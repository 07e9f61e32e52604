"""The rows on which a fit makes its choices: the user's validation set, or folds of its own."""

from collections.abc import Sequence
from typing import NamedTuple

from skboost.datasets.contract import Dataset
from skboost.datasets.part import Fold
from skboost.fitting.start import Start
from skboost.tuning.folds import Folds
from skboost.tuning.plan import Plan

NOTHING_HELD_OUT = "No rows were held out."


class HeldOut(NamedTuple):
    """The rows that a fit scores and does not train on.

    Attributes
    ----------
    stopping : Dataset, Fold or None
        Those that stop it early.
    pilots : sequence of Dataset or Fold
        Each pilot runs once for each of these, and is scored on it.
    n_rows : float
        How many independent rows `pilots` hold together.
    description : str
        `held_out_`.
    """

    stopping: Dataset | Fold | None
    pilots: Sequence[Dataset | Fold]
    n_rows: float
    description: str

    @property
    def has_folds(self) -> bool:
        """Whether some of them are training rows."""
        return any(isinstance(rows, Fold) for rows in (self.stopping, *self.pilots))


def choose_stopping_rows(
    start: Start, underived: Sequence[Dataset], plan: Plan, folds: Folds, fraction: float | None
) -> Dataset | Fold | None:
    """Return the rows that may stop the fit: the last validation set of new rows, or a fold.

    `underived` holds the validation sets with only the user's columns, as `folds` has its rows.
    """
    if not (plan.patience or plan.chooses_rounds):
        return None
    for rows, own in zip(start.validation[::-1], underived[::-1], strict=True):
        if rows is not start.rows and folds.are_new(own):
            return rows
    if not plan.patience:
        return None
    if folds.splitter is not None:
        # The last split of a time series trains on the most rows.
        return folds.split()[-1]
    if fraction is None:
        raise ValueError(
            "early_stopping_rounds needs validation rows other than the training rows. Pass X_val "
            "and y_val or eval_set to fit, or set validation_fraction."
        )
    if not (cut := folds.cut(fraction)):
        raise ValueError(
            f"With {folds.describe_units()}, validation_fraction={fraction} holds out nothing for "
            "early stopping. Raise it, pass X_val and y_val, or set early_stopping_rounds=None."
        )
    return cut[0]


def choose_held_out(
    plan: Plan,
    folds: Folds,
    stopping: Dataset | Fold | None,
    fraction: float | None,
    runs_pilots: bool,
) -> HeldOut:
    """Add the rows for the pilots: those of `cv`, else a validation set, else folds."""
    pilots: Sequence[Dataset | Fold] = ()
    n_rows = 0.0
    if runs_pilots and folds.splitter is not None:
        pilots, n_rows = folds.split(), folds.n_observations * folds.splitter.share_held_out
    elif runs_pilots and plan.chooses_rounds and isinstance(stopping, Dataset):
        pilots, n_rows = [stopping], stopping.n_rows
    elif runs_pilots and fraction is not None:
        effort = plan.effort
        pilots = cut = folds.cut(fraction, enough=effort.held_out_rows)[: effort.most_folds]
        n_rows = folds.n_observations * sum(fold.stop - fold.start for fold in cut)
    uses = {"Pilots were scored on": pilots, "Early stopping watched": [stopping] * bool(stopping)}
    sentences = [f"{use} {_name(rows)}." for use, rows in uses.items() if rows]
    held_out = HeldOut(stopping, pilots, n_rows, " ".join(sentences) or NOTHING_HELD_OUT)
    if held_out.has_folds:
        return held_out._replace(description=f"{held_out.description} {folds.describe()}")
    return held_out


def _name(held_out: Sequence[Dataset | Fold | None]) -> str:
    counts = [rows.held.n_rows for rows in held_out if isinstance(rows, Fold) and rows.held]
    if not counts:
        return "the validation set"
    if len(counts) == 1:
        return f"a fold of {counts[0]:,} rows"
    return f"{len(counts)} folds of about {round(sum(counts) / len(counts)):,} rows"
