"""What the loss still has to explain, summed by fold and category over the parts of a table."""

import itertools
import operator
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from skboost.datasets.contract import Dataset
from skboost.datasets.margins import compute_pairs, summarize
from skboost.datasets.part import Part
from skboost.losses import Loss
from skboost.runtime.compiling.compile import Array
from skboost.runtime.numerics.grid import choose_grid, round_to_grid

N_FOLDS = 5
_RANKED_ROWS = 4096


def count_means(loss: Loss) -> int:
    """Return how many means a category has: one for each output, but one for all quantiles."""
    return loss.n_targets if loss.refits_leaves else loss.n_outputs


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
    loss = rows.loss
    # The gradient of a robust loss is hardly more than a sign. Ranks resist outliers as well.
    if loss.row_wise and not loss.is_robust:
        summary = summarize(rows)
        largest = rows.parts.reduce(np.maximum, _find_largest, summary)
        terms = partial(_scale_pairs, summary=summary, largest=largest)
    else:
        (residuals,) = rows.excerpt(_RANKED_ROWS, _compute_residuals)
        terms = partial(_rank_residuals, ordered=np.sort(residuals.T))
    sums = rows.parts.reduce(_add_lists, _sum_part, terms, columns, n_categories)
    return dict(zip(columns, sums, strict=True))


def locate_cells(part: Part, columns: Sequence[int], n_categories: Array) -> dict[int, Array]:
    """Return, for each column, each row's flat position in a table of folds by categories."""
    assert part.statistic_folds is not None
    folds, cells = part.statistic_folds.astype(np.int64), {}
    for column, codes in part.table.read_columns(columns).items():
        missing = int(n_categories[column])
        cells[column] = folds * (missing + 1) + np.nan_to_num(codes, nan=missing).astype(np.int64)
    return cells


def _sum_part(
    part: Part,
    terms: Callable[[Part], Iterator[Array]],
    columns: Sequence[int],
    n_categories: Array,
) -> list[Array]:
    """Each term lies within [-1, 1], and a weight counts as a multiple of the mean weight."""
    assert part.weighting is not None
    n_rows, total, _ = part.weighting
    shares = 1.0 if part.weights is None else part.weights / (total / n_rows)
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


def _find_largest(part: Part, summary: Any) -> Array:
    return np.abs(_compute_finite_pairs(part, summary)).max(axis=2)


def _scale_pairs(part: Part, summary: Any, largest: Array) -> Iterator[Array]:
    for (gradient, hessian), sizes in zip(
        _compute_finite_pairs(part, summary), largest, strict=True
    ):
        yield -gradient / (sizes[0] or 1.0)
        yield hessian / (sizes[1] or 1.0)


def _compute_finite_pairs(part: Part, summary: Any) -> Array:
    """Leave it to the first round to refuse gradients that overflow."""
    return np.nan_to_num(compute_pairs(part, summary), copy=False)


def _compute_residuals(part: Part) -> tuple[Array]:
    loss, y, margins = part.loss, part.y.reshape(part.n_rows, -1), part.starting_margins().T
    if (loss.n_classes or 0) > 2 and loss.n_outputs > 1:
        y = y == np.arange(loss.n_outputs)
    with np.errstate(all="ignore"):
        return (y[:, : count_means(loss)] - loss.link.inverse(margins)[:, : count_means(loss)],)


def _rank_residuals(part: Part, ordered: Array) -> Iterator[Array]:
    for residuals, known in zip(_compute_residuals(part)[0].T, ordered, strict=True):
        ranks = known.searchsorted(residuals, "left") + known.searchsorted(residuals, "right")
        yield ranks / len(known) - 1
        yield np.ones(part.n_rows)
