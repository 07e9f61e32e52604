"""Categorical columns as cross-fitted target statistics.

A training row gets its category's statistics over the other folds, so that it cannot leak its own
target. A stored split holds the categories whose statistics over all rows fall to its left.
"""

import itertools
import math
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from skboost.datasets.part import Part
from skboost.features.category_sums import locate_cells
from skboost.inputs.columns import EXACT_IN_FLOAT32
from skboost.runtime.compiling.compile import Array, read_only
from skboost.runtime.numerics.grid import exact_sum

# A category's mean is pulled towards the table's as if by this many more rows.
_PRIOR_ROWS = 10.0
# In standard deviations. About one column of noise in a hundred gets past it.
_LEAST_AGREEMENT = 2.5


class Statistic(NamedTuple):
    """One statistic of one column, as ranks.

    Trees need only the order, and ranks are exact in float32. Each statistic of a column numbers
    on from the one before, so a stored threshold also says which statistic it cuts.
    """

    position: int
    source: int
    first_rank: int
    in_folds: Array
    overall: Array


class WideTable:
    """The table on which trees are grown: the user's columns, and then their statistics.

    A statistic's position does not depend on which other columns have any. So the pilots of a fit
    share one table, and a fit that is told their choice samples the same columns.

    Parameters
    ----------
    n_categories : ndarray of int32
        The schema's.
    sums : dict
        As from `sum_categories`, for the columns that get statistics.
    blank : collection of int
        The columns that no tree will split as they are. They are emptied, to cost nothing.

    Attributes
    ----------
    statistics : list of Statistic
        By position.
    sources : ndarray of int32
        For each column, the user's column that it comes from.
    n_categories : ndarray of int32
        `TrainingData.n_categories` of the wide table.
    """

    def __init__(
        self, n_categories: Array, sums: Mapping[int, Array], blank: Collection[int]
    ) -> None:
        self.original_categories, self._blank = n_categories, sorted(blank)
        self.statistics: list[Statistic] = []
        sources = list(range(len(n_categories)))
        n_each = max((len(each) // 2 + 1 for each in sums.values()), default=0)
        by_size = np.argsort(-n_categories, kind="stable")[
            : np.count_nonzero(n_categories)
        ].tolist()
        for column in by_size[: max(map(by_size.index, sums), default=-1) + 1]:
            if column in sums:
                self.statistics += _rank_statistics(sums[column], column, len(sources))
            else:
                self._blank += range(len(sources), len(sources) + n_each)
            sources += [column] * n_each
        self.sources = read_only(np.array(sources, np.int32))
        counts = np.zeros(len(sources), np.int32)
        counts[: len(n_categories)] = n_categories
        counts[self._blank] = 0
        self.n_categories = read_only(counts)

    def widen(self, part: Part) -> Part:
        """Return some training rows as rows of the wide table."""
        if not (self.statistics or self._blank):
            return part
        encoded = sorted({each.source for each in self.statistics})
        cells = locate_cells(part, encoded, self.original_categories)
        columns = dict.fromkeys(self._blank, np.zeros(part.n_rows, np.float32))
        columns |= {each.position: each.in_folds[cells[each.source]] for each in self.statistics}
        return part.replace(table=part.table.with_columns(columns))


def tells_of_the_target(sums: Array) -> bool:
    """Say whether the folds agree, more than by chance, on which categories have high targets.

    Trees fit the noise of a statistic that fails, and no smoothing stops them: they see only order.
    """
    agreement = variance = 0.0
    for residuals, hessians in zip(sums[1::2], sums[2::2], strict=True):
        prior, smoothing = _find_prior(sums[0], residuals, hessians)
        scale = smoothing / (hessians.sum(axis=0) + smoothing)
        for first, second in itertools.combinations(residuals - prior * hessians, 2):
            products = first * second * scale
            agreement += exact_sum(products)
            variance += exact_sum(products * products)
    return agreement > _LEAST_AGREEMENT * math.sqrt(variance)


def _find_prior(counts: Array, residuals: Array, hessians: Array) -> tuple[float, float]:
    """Return the table's mean, and the hessian of the rows with which it pulls."""
    total = hessians.sum() or 1.0
    return residuals.sum() / total, _PRIOR_ROWS * total / counts.sum()


def _rank_statistics(sums: Array, source: int, first_position: int) -> Iterator[Statistic]:
    first_rank = 0
    for position, values in enumerate(_compute_statistics(sums), first_position):
        distinct, ranks = np.unique(values.ravel(), return_inverse=True)
        dtype = np.float32 if first_rank + len(distinct) < EXACT_IN_FLOAT32 else np.float64
        ranks = (first_rank + 1 + ranks.reshape(values.shape)).astype(dtype)
        yield Statistic(position, source, first_rank, ranks[:-1].ravel(), ranks[-1])
        first_rank += len(distinct) + 1


def _compute_statistics(sums: Array) -> Iterator[Array]:
    """Yield tables with a column for each category: a row without each fold, then one with all."""
    totals = sums.sum(axis=1, keepdims=True)
    counts, *terms = np.concatenate([totals - sums, totals], axis=1)
    for residuals, hessians in zip(terms[::2], terms[1::2], strict=True):
        # One prior for all folds, so that a column of unique values stays constant.
        prior, smoothing = _find_prior(counts[-1], residuals[-1], hessians[-1])
        yield (residuals - prior * hessians) / (hessians + smoothing)
    # A count reveals no target. But a category that no other fold has must look like an unseen one.
    yield counts[-1] * (counts > 0)
