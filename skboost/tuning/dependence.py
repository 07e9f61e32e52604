"""Which rows of a table are not independent, as far as an excerpt of it shows.

A held-out row must be as new to the trees as the user's next rows will be. It is not if its copy,
its customer's other rows or its neighbours in time stay in training.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from skboost.datasets.contract import Dataset
from skboost.datasets.hashing import hash_rows, hash_targets, spread_columns
from skboost.datasets.part import Part
from skboost.runtime.compiling.compile import Array

_EXCERPT_ROWS, _EXCERPT_COLUMNS, MOST_TARGETS = 8192, 64, 16
_FEWEST_ENTITIES, _MOST_ROWS_OF_ENTITY, _FEWEST_PAIRS = 50, 100, 30
_FEWEST_ROWS_IN_TIME = 100


@dataclass(frozen=True, kw_only=True, eq=False)
class Dependence:
    """How a table's rows hang together.

    Attributes
    ----------
    key_columns : tuple of int, or None
        Columns that tell rows apart as well as all of them do, or None for all.
    known_rows : (ndarray, ndarray) or None
        For a small table, the sorted hashes of its distinct rows, and each one's rank by value.
        Folds that go by the ranks do not change when a column is scaled.
    repeats_by_chance : bool
        Whether the columns have so few values that equal rows are independent observations.
    is_aggregated : bool
        Whether such rows have been merged, with weights that count them.
    entity_column : int or None
        A column that names something, such as a customer, to which the target belongs.
    is_entity_categorical : bool
        Whether that is a column of categories, in which case some may come again.
    period : float or None
        If the rows are in time order, the length of a series: the table's, or that of one store.
    """

    key_columns: tuple[int, ...] | None = None
    known_rows: tuple[Array, Array] | None = None
    repeats_by_chance: bool = False
    is_aggregated: bool = False
    entity_column: int | None = None
    is_entity_categorical: bool = False
    period: float | None = None


class _Column(NamedTuple):
    """A column of the excerpt's distinct rows. `ranks` are positions in the sorted `values`."""

    position: int
    is_categorical: bool
    values: Array
    ranks: Array
    counts: Array

    @property
    def is_discrete(self) -> bool:
        return not np.any(np.floor(self.values) < self.values)


def find_dependence(rows: Dataset, n_categories: Array) -> Dependence:
    """Look for copies, entities and time order. Copies of a row count once, as weights do."""
    large = np.flatnonzero(n_categories >= _FEWEST_ENTITIES)[:_EXCERPT_COLUMNS].tolist()
    positions = sorted({*spread_columns(len(n_categories), _EXCERPT_COLUMNS), *large})
    X, y, x_hashes, y_hashes = rows.excerpt(_EXCERPT_ROWS, _read_part, positions)
    first = np.sort(np.unique(x_hashes + y_hashes, return_index=True)[1])
    columns = [
        _Column(position, bool(n_categories[position]), *_rank(values[first]))
        for position, values in zip(positions, X.T, strict=True)
    ]
    n_conflicts = len(first) - 1 - int(np.count_nonzero(np.diff(np.sort(x_hashes))))
    n_twins = 0.0
    if len(columns) == len(n_categories):
        n_twins = len(first) * rows.n_rows / len(y) * math.prod(map(_chance_of_tie, columns))
    by_chance = _repeats_by_chance(columns, y_hashes[first], len(y), n_conflicts, n_twins)

    has_classes = rows.loss.n_classes is not None
    scores = score_targets(y[first], has_classes)
    entity = _find_entity(columns, scores, has_classes, rows.n_rows / len(y))
    is_in_time = _is_in_time_order(columns, scores)
    most_distinct = sorted(columns, key=lambda column: -len(column.values))[:2]
    is_told_apart = len(most_distinct[0].values) == len(first)
    key_columns = known_rows = None
    if len(y) == rows.n_rows:
        hashes = (x_hashes + y_hashes)[first]
        in_order = hashes[_sort_rows(most_distinct if is_told_apart else columns, scores, hashes)]
        known_rows = np.sort(hashes), np.argsort(in_order)
    elif is_told_apart:
        key_columns = tuple(column.position for column in most_distinct)
    return Dependence(
        key_columns=key_columns,
        known_rows=known_rows,
        repeats_by_chance=by_chance,
        is_aggregated=(
            rows.weighting.counts_rows
            and rows.weighting.total > rows.n_rows
            and len(first) == len(y)
            and (n_twins >= 0.5 or 4 * n_conflicts >= len(first))
        ),
        entity_column=entity and entity.position,
        is_entity_categorical=entity is not None and entity.is_categorical,
        period=_find_period(columns, rows.n_rows) if is_in_time else None,
    )


def _read_part(part: Part, positions: Sequence[int]) -> tuple[Array, ...]:
    X = np.array(list(part.table.read_columns(positions).values()), np.float64).T
    y = part.y.reshape(part.n_rows, -1)[:, :MOST_TARGETS]
    return X, y, hash_rows(part.table), hash_targets(part)


def _rank(values: Array) -> tuple[Array, Array, Array]:
    """Return the distinct values, each row's position among them, and their counts."""
    least = values.min()
    # Most columns are codes or small counts, which need no sort.
    if -len(values) < least <= values.max() < len(values):
        whole = values.astype(np.intp)
        if (whole == values).all():
            whole -= int(least)
            counts = np.bincount(whole)
            present = np.flatnonzero(counts)
            return present + least, (np.cumsum(counts > 0) - 1)[whole], counts[present]
    return np.unique(values, return_inverse=True, return_counts=True)


def _sort_rows(columns: Sequence[_Column], scores: Array, hashes: Array) -> Array:
    """Order rows by their last column, then by those before it, their scores and their hashes."""
    # NumPy sorts 16-bit integers much faster than wider ones, and an excerpt's ranks fit in them.
    ranks = [np.argsort(hashes).argsort(), *scores, *(column.ranks for column in columns)]
    return np.lexsort(np.array(ranks, np.uint16))


def _chance_of_tie(column: _Column) -> float:
    """Estimate how likely two rows are to agree. A whole number could always come again."""
    counts, unseen = column.counts, not column.is_discrete
    return int(counts @ (counts - unseen)) / len(column.ranks) ** 2


def _repeats_by_chance(
    columns: Sequence[_Column], y_hashes: Array, n_rows: int, n_conflicts: int, n_twins: float
) -> bool:
    """Say whether equal rows are separate observations, which must not be held out together.

    Otherwise a cell's positives would be held out while its negatives train. `n_conflicts` rows
    have another's features but not its target, and chance gives each row `n_twins` with equal ones.
    """
    n_distinct = len(y_hashes)
    if n_rows >= 10 * n_distinct and (n_distinct <= 100 or all(c.is_discrete for c in columns)):
        return True
    if not n_conflicts:
        return n_twins >= 0.1
    counts = np.unique(y_hashes, return_counts=True)[1]
    agreement = int(counts @ (counts - 1)) / n_distinct**2
    n_expected = n_conflicts * agreement / (1 - agreement)
    return n_twins * agreement >= 0.1 or n_expected > 0.05 * (n_rows - n_distinct)


def score_targets(y: Array, has_classes: bool) -> Array:
    """Return integers of shape (n_scores, n_rows) whose distances say how much targets differ."""
    if has_classes and y.shape[1] == 1:
        return (np.arange(min(y.max() + 1, MOST_TARGETS))[:, None] == y.T % MOST_TARGETS) * 1
    return np.array([np.sort(target).searchsorted(target) for target in y.T])


def _find_entity(
    columns: Sequence[_Column], scores: Array, has_classes: bool, sampling: float
) -> _Column | None:
    """Return a column whose every value has its own target, unrelated to the next value's.

    Whole numbers or categories beside a numeric target are left alone: they are more often stores
    whose levels must be learned, and an unseen one gets a middling prediction.
    """
    spread = _spread(scores)
    for column in sorted(columns, key=lambda column: not column.is_categorical):
        n_values, n_rows = len(column.values), len(column.ranks)
        if (
            n_values < _FEWEST_ENTITIES
            or n_rows - n_values < _FEWEST_PAIRS
            or (column.is_discrete and not has_classes)
            or (n_rows * sampling > _MOST_ROWS_OF_ENTITY * n_values and not column.is_categorical)
        ):
            continue
        sums = np.array([np.bincount(column.ranks, each) for each in scores])
        means = sums / column.counts
        within = (np.square(scores).sum() - (sums * means).sum()) / (n_rows - n_values)
        between = np.square(np.diff(means)).sum() / (2 * n_values)
        # A rare class is absent from most values by chance.
        has_evidence = not has_classes or spread * (n_rows - n_values) >= _FEWEST_PAIRS / 2
        if column.is_categorical:
            is_entity = within < 0.2 * spread
        else:
            is_entity = within < 0.05 * between and between > spread / 4
        if is_entity and has_evidence:
            return column
    return None


def _is_in_time_order(columns: Sequence[_Column], scores: Array) -> bool:
    """Say whether adjacent rows have similar targets, and a column lets trees find neighbours.

    A table that is sorted by its target, or by a column of a smooth function, has no such wander.
    """
    n_rows = scores.shape[1]
    if n_rows < _FEWEST_ROWS_IN_TIME or not _wanders(scores, max(0.05, 4 / math.sqrt(n_rows)), 0):
        return False
    return any(_wanders(each.ranks[None], 0.7, 0.05) for each in columns if not each.is_categorical)


def _wanders(series: Array, least_correlation: float, least_turns: float) -> bool:
    """Say whether each value is near the last, and a share of the changes reverse direction."""
    steps = np.diff(series)
    correlation = 1 - np.square(steps).sum() / (2 * steps.shape[1] * _spread(series) or 1)
    directions = np.sign(steps[steps != 0])
    n_turns = np.count_nonzero(np.diff(directions))
    n_needed = max(20 * len(series), least_turns * len(directions))
    return bool(correlation > least_correlation and n_turns >= n_needed)


def _find_period(columns: Sequence[_Column], n_rows: int) -> float:
    """Return the length of the shortest long series that some column's runs of values mark."""
    periods = [float(n_rows)]
    for column in columns:
        n_changes = np.count_nonzero(np.diff(column.ranks))
        if 0 < n_changes < len(column.values):
            periods.append(n_rows / len(column.values))
    return min(period for period in periods if period >= _FEWEST_ROWS_IN_TIME)


def _spread(scores: Array) -> float:
    """Return the sum of the variances, from sums of integers, which every CPU gets alike."""
    n_rows, totals = scores.shape[1], scores.sum(axis=1)
    return (int(np.square(scores).sum()) - int(totals @ totals) / n_rows) / n_rows
