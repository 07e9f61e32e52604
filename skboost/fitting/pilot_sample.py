"""The sample of a large table on which its pilots run."""

import contextlib
import dataclasses
from collections.abc import Iterator

import numpy as np

from skboost.boosting.sampling import Purpose
from skboost.datasets.contract import Dataset
from skboost.datasets.hashing import hash_values
from skboost.datasets.part import Fold, Part
from skboost.fitting.preparation import Prepared
from skboost.runtime.compiling.compile import Array
from skboost.runtime.numerics.random import derive_key

_LEAST_SHARE, _MOST_SHARE = 0.1, 0.5
# The sample keeps about so many rows outside the commonest class.
_ROWS_OF_RARE_CLASSES = 4000
_N_LOTS = 2**20


@contextlib.contextmanager
def sample_for_pilots(prepared: Prepared) -> Iterator[tuple[Prepared, float]]:
    """Provide what the pilots run on, and its share of the rows. A small table stays whole.

    The sample keeps the whole table's folds and target statistics, and stays where its rows are.
    """
    runner, held_out, plan = prepared.runner, prepared.held_out, prepared.plan
    whole = runner.features.rows
    share = _choose_share(whole, plan.effort.pilot_rows) if held_out.pilots else 1.0
    key = derive_key(plan.schedule.seed, Purpose.VALIDATION.value)
    if share > _MOST_SHARE or (rows := whole.select(_draw, share, key)) is None:
        yield prepared, 1.0
        return
    pilots = [rows.cut_fold(each) if isinstance(each, Fold) else each for each in held_out.pilots]
    if not all(pilots):  # A small fold has missed the sample.
        yield prepared, 1.0
        return
    n_rows = held_out.n_rows * (share if isinstance(pilots[0], Fold) else 1)
    held_out = held_out._replace(pilots=list(filter(None, pilots)), n_rows=n_rows)
    n_categories = runner.features.table.n_categories
    with rows.prepare(prepared.setup.method, runner.binned.params, n_categories) as binned:
        runner = dataclasses.replace(
            runner,
            features=dataclasses.replace(runner.features, rows=rows),
            binned=runner.binned._replace(rows=binned),
        )
        yield dataclasses.replace(prepared, runner=runner, held_out=held_out), share


def _choose_share(rows: Dataset, n_wanted: int | None) -> float:
    if n_wanted is None or n_wanted > _MOST_SHARE * rows.n_rows:
        return 1.0
    share = max(n_wanted / rows.n_rows, _LEAST_SHARE)
    if rows.loss.n_classes is not None:
        totals = rows.total_classes()
        n_rare = rows.n_rows * (1 - totals.max() / totals.sum())
        share = max(share, _ROWS_OF_RARE_CLASSES / max(n_rare, 1))
    return float(share)


def _draw(part: Part, share: float, key: int) -> Array:
    """Say which rows are in the sample. A query is in it whole, or not at all."""
    units = part.first_row + np.arange(part.n_rows) if part.queries is None else part.queries
    lots = hash_values(hash_values(key, units + 0.5), np.ones(part.n_rows)) % _N_LOTS
    return lots < share * _N_LOTS
