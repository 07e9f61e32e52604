"""Sums of the targets by fold and category, which the partitions of a table take apart."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from skboost.backend import Targets, TreeParams
from skboost.boosting.sampling import assign_folds
from skboost.inputs.messages import column_label, show
from skboost.inputs.names import find_columns
from skboost.losses import Loss
from skboost.model.schema import Schema
from skboost.runtime.compile import Array
from skboost.runtime.grid import choose_grid, round_to_grid

N_FOLDS = 5
_MOST_CATEGORIES_TO_PARTITION = 64
# Each mean is a column to bin and search, in every tree.
_MOST_MEANS = 32


def choose_encoded_columns(
    target_statistics: Any, schema: Schema, loss: Loss, params: TreeParams
) -> tuple[int, ...]:
    """Find the columns that get target statistics, unless `choose_plan` finds better ones.

    Parameters
    ----------
    target_statistics : "auto", bool or list
        As on the estimator.
    schema : Schema
    loss : Loss
    params : TreeParams

    Returns
    -------
    tuple of int
        Their positions, in order.
    """
    n_categories = schema.n_categories
    if isinstance(target_statistics, bool | np.bool_):
        return tuple(np.flatnonzero(n_categories).tolist()) if target_statistics else ()
    if isinstance(target_statistics, str) and target_statistics == "auto":
        return find_large_columns(_MOST_CATEGORIES_TO_PARTITION, schema, loss, params)
    if isinstance(target_statistics, str | dict) or not isinstance(target_statistics, Iterable):
        raise ValueError(
            f"target_statistics={show(target_statistics)} is not valid. Set target_statistics to "
            "'auto', True, False, or a list of categorical columns by name or position."
        )
    listed = find_columns(target_statistics, schema.names, schema.n_features, "target_statistics")
    for column in listed:
        if schema.categories[column] is None:
            raise ValueError(
                f"{column_label(schema.names, column)} is listed in target_statistics, but it is "
                "not categorical. List it in categorical_features too."
            )
    return tuple(column for column in sorted(set(listed)) if n_categories[column])


def find_large_columns(
    most_categories: int, schema: Schema, loss: Loss, params: TreeParams
) -> tuple[int, ...]:
    """Return the columns with more categories than that, if "auto" may encode them."""
    n_classes = loss.n_classes or 0
    if (n_classes if n_classes > 2 else loss.n_targets) > _MOST_MEANS:
        return ()
    most_categories = max(most_categories, params.max_cat_to_onehot - 1)
    return tuple(np.flatnonzero(schema.n_categories > most_categories).tolist())


@dataclass(frozen=True, kw_only=True, eq=False)
class CategoryTally:
    """What to sum for target statistics.

    Attributes
    ----------
    columns : tuple of int
        As from `choose_encoded_columns`.
    n_categories : ndarray of int32, shape (n_features,)
        The schema's.
    seed : int
        It decides the folds.
    y_range : (ndarray, ndarray), each of shape (n_targets,)
        The least and the greatest targets of the whole table.
    """

    columns: tuple[int, ...]
    n_categories: Array
    seed: int
    y_range: tuple[Array, Array]

    def sum_rows(self, codes: Mapping[int, Array], targets: Targets) -> list[Array]:
        """Sum some rows. The results for the partitions of a table add up exactly, in any order.

        Parameters
        ----------
        codes : dict
            For each of `columns`, that column of the encoded rows.
        targets : Targets
            For a partition, with its ``first_row`` and the whole table's ``weighting``.

        Returns
        -------
        list of ndarray of shape (2 + n_means, n_folds, n_categories + 1)
            For each column: rows, weights, and then weighted targets. The last category is
            "missing". A weight counts as a multiple of the mean weight.
        """
        _, weights, weighting, _ = targets.rows
        shares = 1.0 if weights is None else weights / (weighting.total / weighting.n_rows)
        grid = choose_grid(1.0, weighting.n_rows)
        cells = self.locate(codes, targets.first_row)
        sums: list[list[Array]] = [[] for _ in self.columns]
        terms = (round_to_grid(term * shares, grid) for term in self._terms(targets))
        for term in itertools.chain([None], terms):
            for column, column_cells, column_sums in zip(self.columns, cells, sums, strict=True):
                n_cells = N_FOLDS * (int(self.n_categories[column]) + 1)
                column_sums.append(np.bincount(column_cells, term, n_cells).reshape(N_FOLDS, -1))
        return [np.array(column_sums, np.float64) for column_sums in sums]

    def locate(self, codes: Mapping[int, Array], first_row: int) -> list[Array]:
        """Return, for each column, each row's flat position in a table of folds by categories."""
        folds = assign_folds(self.seed, first_row, len(codes[self.columns[0]]), N_FOLDS)
        cells = []
        for column in self.columns:
            missing = int(self.n_categories[column])
            levels = np.nan_to_num(codes[column], nan=missing).astype(np.int64)
            cells.append(folds * (missing + 1) + levels)
        return cells

    def _terms(self, targets: Targets) -> Iterator[Array]:
        """Yield ones, and then what to average, scaled into [0, 1] so that one grid serves."""
        y, n_classes = targets.rows.y, targets.loss.n_classes or 0
        yield np.ones(targets.n_rows)
        if n_classes > 2:
            yield from ((y[0] == code).astype(np.float64) for code in range(n_classes))
            return
        for target, low, high in zip(y, *np.array(self.y_range, np.float64), strict=True):
            # Halved first, since the range itself may overflow.
            yield (target.astype(np.float64) / 2 - low / 2) / (high / 2 - low / 2 or 1.0)
