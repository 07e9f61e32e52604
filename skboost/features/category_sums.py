"""What the loss still has to explain, summed by fold and category over the parts of a table."""

import itertools
import operator
from collections.abc import Sequence

import numpy as np

from skboost.datasets.contract import Dataset
from skboost.datasets.part import Part
from skboost.features.residuals import N_FOLDS, Residuals, compute_shares, find_residuals
from skboost.runtime.compiling.compile import Array
from skboost.runtime.numerics.grid import choose_grid, round_to_grid


def sum_categories(rows: Dataset, columns: Sequence[int], n_categories: Array) -> dict[int, Array]:
    """Sum the rows' residuals at their initial margins, exactly.

    Parameters
    ----------
    rows : Dataset
        With `Part.initial_margins` and `Part.statistic_folds`.
    columns : sequence of int
    n_categories : ndarray
        The schema's.

    Returns
    -------
    dict of ndarray of shape (1 + 2 * n_means, n_folds, n_categories + 1)
        For each column: the rows, and then the weighted residuals and hessians of each mean. The
        last category is "missing".
    """
    sums = rows.parts.reduce(_add_lists, _sum_part, find_residuals(rows), columns, n_categories)
    return dict(zip(columns, sums, strict=True))


def locate_cells(part: Part, columns: Sequence[int], n_categories: Array) -> dict[int, Array]:
    """Return, for each column, each row's flat position in a table of folds by categories."""
    if not columns:
        return {}
    assert part.statistic_folds is not None
    folds, cells = part.statistic_folds.astype(np.int64), {}
    for column, codes in part.table.read_columns(columns).items():
        missing = int(n_categories[column])
        cells[column] = folds * (missing + 1) + np.nan_to_num(codes, nan=missing).astype(np.int64)
    return cells


def _sum_part(
    part: Part,
    terms: Residuals,
    columns: Sequence[int],
    n_categories: Array,
) -> list[Array]:
    """Each term lies within [-1, 1], and a weight counts as a multiple of the mean weight."""
    assert part.weighting is not None
    n_rows, shares = part.weighting.n_rows, compute_shares(part)
    grid, cells = choose_grid(1.0, n_rows), locate_cells(part, columns, n_categories)
    sums: dict[int, list[Array]] = {column: [] for column in columns}
    rounded = (round_to_grid(term * shares, grid) for term in terms(part))
    for term in itertools.chain([None], rounded):
        for column in columns:
            n_cells = N_FOLDS * (int(n_categories[column]) + 1)
            sums[column].append(np.bincount(cells[column], term, n_cells).reshape(N_FOLDS, -1))
    return [np.array(each, np.float64) for each in sums.values()]


def _add_lists(first: list[Array], second: list[Array]) -> list[Array]:
    return list(map(operator.add, first, second))
