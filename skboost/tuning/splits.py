"""The user's `cv`, read as a table of which rows each split trains on and which it holds out."""

import itertools
import numbers
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from skboost.backend.device import is_on_device
from skboost.datasets.disk.source import Source
from skboost.datasets.part import HELD_OUT, KEPT
from skboost.inputs import check_queries, check_weights
from skboost.inputs.arguments import Arguments
from skboost.inputs.containers import as_table
from skboost.inputs.groups import read_groups
from skboost.inputs.vectors import as_array
from skboost.runtime.compiling.compile import Array

# Every pilot runs once for each split.
_MOST_SPLITS = 100


@dataclass(frozen=True, eq=False)
class Splitter:
    """Applies `cv` to the arguments of `fit`: once, and only if the fit holds rows out.

    Attributes
    ----------
    cv : int, splitter or iterable
    given : Arguments
        With the rows of zero weight, which the positions of `cv` count too.
    has_classes : bool
    to_host : callable
        Copies an array from a GPU, and returns anything else as it is.
    """

    cv: Any
    given: Arguments
    has_classes: bool
    to_host: Callable[[Any], Any]

    @cached_property
    def sides(self) -> Array:
        """`Part.sides` for all the rows of positive weight."""
        given = self.given
        y = as_array(self.to_host(given.y), "y")
        n_rows = len(y)
        queries = check_queries(self.to_host(given.qid), self.to_host(given.group), n_rows)
        groups = (
            queries if given.groups is None else read_groups(self.to_host(given.groups), n_rows)
        )
        weights = check_weights(self.to_host(given.sample_weight), n_rows)
        weighs = np.ones(n_rows, np.bool_) if weights is None else weights > 0
        splits = list(itertools.islice(self._split(y, groups, weighs), _MOST_SPLITS + 1))
        if not splits:
            raise ValueError("cv gives no splits. If it is a generator, an earlier fit used it up.")
        if len(splits) > _MOST_SPLITS:
            raise ValueError(f"cv gives over {_MOST_SPLITS} splits, each a run of every pilot.")
        sides = np.column_stack([_read_split(split, n_rows, queries) for split in splits])[weighs]
        # A side whose rows all weigh 0 is empty, and its split can tell nothing.
        is_usable = (sides == KEPT).any(axis=0) & (sides == HELD_OUT).any(axis=0)
        if not is_usable.any():
            raise ValueError("No split of cv has both training and test rows of positive weight.")
        return sides.compress(is_usable, axis=1)

    @property
    def share_held_out(self) -> float:
        """The share of the rows that some split holds out."""
        return float((self.sides == HELD_OUT).any(axis=1).mean())

    @property
    def looks_ahead(self) -> bool:
        """Whether each split holds out only rows after those it trains on, as for a time series."""
        return all(
            np.flatnonzero(side == KEPT)[-1] < np.argmax(side == HELD_OUT) for side in self.sides.T
        )

    def _split(self, y: Array, groups: Array | None, weighs: Array) -> Any:
        X, cv = self.given.X, self.cv
        if isinstance(cv, numbers.Integral):
            return self._make_folds(y, groups, np.flatnonzero(weighs))
        if not hasattr(cv, "split"):
            return cv
        # scikit-learn's splitters only count the rows of X, so those need not be loaded.
        is_elsewhere = isinstance(X, Source) or is_on_device(X) or hasattr(X, "__dask_graph__")
        return cv.split(np.empty((len(y), 0)) if is_elsewhere else as_table(X), y, groups)

    def _make_folds(self, y: Array, groups: Array | None, rows: Array) -> list[tuple[Array, Array]]:
        """Divide only the rows of positive weight, so that the others count as absent."""
        from sklearn.model_selection import GroupKFold, check_cv  # Slow to import.

        if groups is None:
            splits = check_cv(self.cv, y[rows], classifier=self.has_classes).split(rows, y[rows])
        else:
            splits = GroupKFold(self.cv).split(rows, groups=groups[rows])
        return [(rows[train], rows[test]) for train, test in splits]


def _read_split(split: Any, n_rows: int, queries: Array | None) -> Array:
    try:
        train, test = (np.arange(n_rows)[np.asarray(rows)].ravel() for rows in split)
    except (IndexError, TypeError, ValueError) as error:
        raise ValueError(
            "Each split of cv must be a pair (train, test) of positions among the "
            f"{n_rows} rows of this fit: {error}."
        ) from None
    sides = np.zeros(n_rows, np.int8)
    sides[train], sides[test] = KEPT, HELD_OUT
    if np.count_nonzero(sides) < len(train) + len(test):
        raise ValueError("A split of cv lists a row twice. Its train and test must be disjoint.")
    if queries is not None and np.isin(queries[test], queries[train]).any():
        raise ValueError(
            "A split of cv puts rows of one query on both sides. Pass a number of folds, or a "
            "splitter of groups such as GroupKFold."
        )
    return sides
