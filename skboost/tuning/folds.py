"""Which rows are held out together: the one rule for pilots, early stopping and statistics."""

import math
from functools import cached_property

import numpy as np

from skboost.boosting.sampling import Purpose
from skboost.datasets.contract import Dataset
from skboost.datasets.hashing import hash_rows, hash_targets, hash_values, spread_columns
from skboost.datasets.part import Fold, Part
from skboost.features.residuals import N_FOLDS
from skboost.inputs.messages import column_label
from skboost.model.schema import Schema
from skboost.runtime.compiling.compile import Array
from skboost.runtime.numerics.random import derive_key
from skboost.tuning.dependence import Dependence, find_dependence
from skboost.tuning.splits import Splitter
from skboost.tuning.time_axis import TimeAxis, find_time_axis, list_date_columns

# A unit's key is a hash, below the number of its class.
_HASH_BITS = 47
_HASH_MASK, _CLASS_MASK = 2**_HASH_BITS - 1, 2**16 - 1
# A class with up to this many units has them spaced evenly. More are even enough by chance.
_MOST_RANKED = 4096
_NEVER = 1.0
_POOLED_FRACTION = 0.2
_OVERLAP_ROWS, _GLANCE_COLUMNS, _MOST_OVERLAP = 512, 2, 0.25


class Folds:
    """Divides a table into units, such as the copies of a row or a group, and those into folds.

    Nothing is read until it is asked for, so a fit that holds nothing out pays nothing.

    Parameters
    ----------
    rows : Dataset
    schema : Schema
    seed : int
    splitter : Splitter, optional
        The user's `cv`, whose splits are then the folds.
    cautious : bool, default=False
        Take a date column for time on weak evidence too. That suits intervals: a mistake only
        widens them, while the opposite one breaks their promise.
    """

    def __init__(
        self,
        rows: Dataset,
        schema: Schema,
        seed: int,
        splitter: Splitter | None = None,
        *,
        cautious: bool = False,
    ) -> None:
        self._rows, self._schema, self._n_categories = rows, schema, schema.n_categories
        self._key = derive_key(seed, Purpose.VALIDATION.value)
        self.splitter, self._cautious = splitter, cautious

    @cached_property
    def dependence(self) -> Dependence:
        """What the rows show of how they hang together."""
        return find_dependence(self._rows, self._n_categories)

    @cached_property
    def keyed_rows(self) -> Dataset:
        """The rows, with their `Part.statistic_folds` and with `Part.places` that ignore dates."""
        return self._rows.derive(_place, self.dependence, self._key, self._least_keys)

    @cached_property
    def rows(self) -> Dataset:
        """The rows, with all that a `Fold` reads."""
        return self.assign(self.keyed_rows)

    @cached_property
    def own_rows(self) -> Dataset:
        """The rows, with the `Part.places` that they would have without `cv`."""
        return self._place_in_time(self.keyed_rows)

    def assign(self, rows: Dataset) -> Dataset:
        """Complete rows that derive from `keyed_rows` with what `cv` or the dates decide."""
        if self.splitter is not None:
            return rows.derive(_take_sides, self.splitter.sides)
        return self._place_in_time(rows)

    @cached_property
    def n_observations(self) -> int:
        """About how many rows there are, if copies count once."""
        if self._splits_counts:
            return int(self._rows.weighting.total)
        if not self._has_row_units:
            return self._rows.n_rows
        keys = self._least_keys
        _, starts, counts = np.unique(keys >> _HASH_BITS, return_index=True, return_counts=True)
        coverage = ((keys[starts + counts - 1] & _HASH_MASK) + 1) / 2**_HASH_BITS
        estimates = np.where(counts > _MOST_RANKED, counts / coverage, counts)
        return min(round(math.fsum(estimates)), self._rows.n_rows)

    @property
    def are_in_time(self) -> bool:
        """Whether each fold is a span of time."""
        if self.splitter is not None:
            return self.splitter.looks_ahead
        return not self._given_units and bool(self._time_axis or self.dependence.period)

    def cut(self, fraction: float, *, enough: int = 0) -> list[Fold]:
        """Return a fold of that share of the units, or none if a side would be empty.

        A small table gets as many larger folds as it takes to hold out `enough` rows.
        """
        n_folds = 1
        if enough and self.n_observations * fraction < enough:
            fraction = max(fraction, _POOLED_FRACTION)
            n_wanted = math.ceil(enough / (self.n_observations * fraction))
            n_folds = min(n_wanted, int(1 / fraction))
        splits_counts = self._splits_counts and self._time_axis is None
        folds = (Fold(i * fraction, (i + 1) * fraction, splits_counts) for i in range(n_folds))
        cut = list(filter(None, map(self.rows.cut_fold, folds)))
        if not cut and enough and fraction < 0.5:
            # A few large groups may all miss a narrow fold.
            return self.cut(min(2 * fraction, 0.5), enough=enough)
        return cut

    def split(self) -> list[Fold]:
        """Return a fold for each split of `cv`."""
        assert self.splitter is not None
        folds = (Fold(split=index) for index in range(self.splitter.sides.shape[1]))
        return list(filter(None, map(self.rows.cut_fold, folds)))

    def are_new(self, other: Dataset) -> bool:
        """Say whether another table's rows are not, in large part, these very rows."""
        # A few columns are usually enough to show that they are new.
        if self._differs(other, tuple(spread_columns(len(self._n_categories), _GLANCE_COLUMNS))):
            return True
        if not self.dependence.repeats_by_chance:
            return self._differs(other, self.dependence.key_columns)
        own, others = (rows.parts.collect(_sum_hashes) for rows in (self._rows, other))
        return (sum(own) - sum(others)) % 2**64 != 0

    def describe_units(self) -> str:
        """Say, for a message, how many units there are to hold out."""
        noun = self._given_units
        n_units = len(self._least_keys) if noun else self._rows.n_rows
        return f"{n_units} {noun}" if noun else f"n_samples={n_units}"

    def describe(self) -> str:
        """Say which rows a fold holds, and why. It names columns, and none of their values."""
        if self.splitter is not None:
            return "The folds follow cv."
        dependence = self.dependence
        if self._given_units is not None:
            return f"A fold holds whole {self._given_units}, since fit was given them."
        if (axis := self._time_axis) is not None:
            label = self._label(axis.column)
            if axis.n_spans > 1:
                return f"A fold is many short spans of time in {label}, since {axis.reason}."
            return f"A fold is a span of time in {label}, latest first, since {axis.reason}."
        if dependence.period is not None:
            return (
                "A fold is a span of rows, latest first, since the rows seem to be in time order: "
                "neighbours have similar columns and targets."
            )
        if dependence.entity_column is not None:
            return (
                f"A fold holds whole entities of {self._label(dependence.entity_column)}, since "
                "rows with the same value have nearly the same target."
            )
        copies = "Copies of a row stay together."
        if dependence.repeats_by_chance or dependence.is_aggregated:
            copies = "Equal rows count separately, since the columns have few values."
        return f"The folds are random, since the rows show no time order and no entities. {copies}"

    def _label(self, column: int) -> str:
        return column_label(self._schema.names, column).replace("Column", "column", 1)

    @cached_property
    def _given_units(self) -> str | None:
        return self._rows.parts.collect(_name_units)[0]

    @cached_property
    def _time_axis(self) -> TimeAxis | None:
        dates = list_date_columns(self._schema)
        if self._given_units or not dates:
            return None
        is_ordered = self.dependence.period is not None
        return find_time_axis(self._rows, dates, cautious=self._cautious, is_ordered=is_ordered)

    def _place_in_time(self, rows: Dataset) -> Dataset:
        return rows if self._time_axis is None else rows.derive(self._time_axis.place)

    def _differs(self, other: Dataset, columns: tuple[int, ...] | None) -> bool:
        (hashes,) = other.excerpt(_OVERLAP_ROWS, _hash_content, columns)
        is_known = self._rows.parts.reduce(np.logical_or, _contains, hashes, columns)
        return bool(is_known.mean() <= _MOST_OVERLAP)

    @cached_property
    def _has_row_units(self) -> bool:
        return self._rows.parts.reduce(min, _has_row_units, self.dependence)

    @property
    def _splits_counts(self) -> bool:
        return self.dependence.is_aggregated and self._has_row_units

    @cached_property
    def _least_keys(self) -> Array:
        return self._rows.parts.reduce(_merge_keys, _find_least_keys, self.dependence, self._key)


def _has_row_units(part: Part, dependence: Dependence) -> bool:
    return _name_units(part) is None and dependence.entity_column is None


def _name_units(part: Part) -> str | None:
    return "groups" if part.groups is not None else "queries" if part.queries is not None else None


def _hash_content(part: Part, columns: tuple[int, ...] | None) -> tuple[Array]:
    return (hash_rows(part.table, columns) + hash_targets(part),)


def _sum_hashes(part: Part) -> int:
    return int(_hash_content(part, None)[0].sum())


def _contains(part: Part, hashes: Array, columns: tuple[int, ...] | None) -> Array:
    return np.isin(hashes, _hash_content(part, columns)[0])


def _make_keys(part: Part, dependence: Dependence, key: int) -> Array:
    """Return the key of each row's unit."""
    if (labels := part.queries if part.groups is None else part.groups) is not None:
        return hash_values(hash_values(key, labels) ^ key, np.ones(part.n_rows)) & _HASH_MASK
    if dependence.repeats_by_chance:
        content = part.first_row + np.arange(part.n_rows)
    else:
        (content,) = _hash_content(part, dependence.key_columns)
        if dependence.known_rows is not None:
            hashes, ranks = dependence.known_rows
            content = ranks[hashes.searchsorted(content)]
    keys = hash_values(content ^ key, np.ones(part.n_rows)) & _HASH_MASK
    if (column := dependence.entity_column) is not None:
        entities = hash_values(key, part.table.read_columns([column])[column] + 0.5)
        # Categories may come again or be new, so the trees must meet both cases.
        is_whole = (entities % 3 == 0) | (not dependence.is_entity_categorical)
        return np.where(is_whole & (entities != 0), entities & _HASH_MASK, keys)
    if part.loss.n_classes is not None and part.y.ndim == 1:
        keys |= (part.y.astype(np.int64) & _CLASS_MASK) << _HASH_BITS
    return keys


def _find_least_keys(part: Part, dependence: Dependence, key: int) -> Array:
    return _merge_keys(_make_keys(part, dependence, key))


def _merge_keys(*keys: Array) -> Array:
    """Return each class's least distinct keys: all of them, or one more than can be ranked."""
    ordered = np.sort(np.concatenate(keys))
    distinct = ordered[np.r_[True, ordered[1:] != ordered[:-1]]]
    classes, reach = distinct >> _HASH_BITS, _MOST_RANKED + 1
    return np.r_[distinct[:reach], distinct[reach:][classes[reach:] != classes[:-reach]]]


def _place(part: Part, dependence: Dependence, key: int, least_keys: Array) -> Part:
    keys = _make_keys(part, dependence, key)
    if dependence.period is not None and _name_units(part) is None:
        assert part.weighting is not None
        # Counted from the end, so that the first fold holds the latest rows.
        n_later = part.weighting.n_rows - part.first_row - np.arange(1, part.n_rows + 1)
        places = n_later / dependence.period % 1
    elif dependence.is_aggregated and _has_row_units(part, dependence):
        places = (keys & _HASH_MASK) / 2**_HASH_BITS
    else:
        places = _space_evenly(keys, least_keys)
    folds = (keys & _HASH_MASK) % N_FOLDS
    return part.replace(places=places.astype(np.float32), statistic_folds=folds.astype(np.int8))


def _take_sides(part: Part, sides: Array) -> Part:
    return part.replace(sides=sides[part.first_row : part.first_row + part.n_rows])


def _space_evenly(keys: Array, least_keys: Array) -> Array:
    """Spread each class's units over [0, 1). A class's only unit is never held out."""
    classes = keys >> _HASH_BITS
    counts = np.bincount(least_keys >> _HASH_BITS)
    places = (keys & _HASH_MASK) / 2**_HASH_BITS
    few = np.flatnonzero(counts[classes] <= _MOST_RANKED)
    classes = classes[few]
    ranks = least_keys.searchsorted(keys[few]) - (np.cumsum(counts) - counts)[classes]
    # Shifts by the golden ratio keep many small classes from sharing the same folds.
    shifts = (0.5 + 0.618 * classes) % 1
    places[few] = np.where(counts[classes] > 1, (ranks + shifts) / counts[classes], _NEVER)
    return places
