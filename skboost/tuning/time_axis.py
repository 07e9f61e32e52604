"""Which date column, if any, says when each row happened. The order of the rows plays no part.

The next rows will then have dates that no training row has, so held-out rows should too. A date
of birth is no such column: the next rows have the same range of them.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from skboost.datasets.contract import Dataset
from skboost.datasets.hashing import hash_rows, hash_targets, spread_columns
from skboost.datasets.part import Part
from skboost.model.schema import Schema
from skboost.runtime.compiling.compile import Array
from skboost.tuning.dependence import MOST_TARGETS, score_targets

_SAMPLED_ROWS, _HASHED_COLUMNS, _COUNTED_DATES = 8192, 16, 1024
_FEWEST_DATES, _N_BLOCKS, _FEWEST_ROWS_IN_BLOCK = 10, 64, 2
# Adults' dates of birth span more than this, and few logs of events do.
_LONGEST_LOG = 20 * 365 * 86_400

_CALENDAR = "its rows come at regular steps"
_DRIFT = "the target rises and falls along it"
_LOG = "it may be the time of each row"


class TimeAxis(NamedTuple):
    """A date column, the sorted dates of a sample of the rows, and why it was taken for time."""

    column: int
    dates: Array
    reason: str

    def place(self, part: Part) -> Part:
        """Set the place of each row that has a date to the share of the rows that are later."""
        assert part.places is not None
        dates, n_known = _read_dates(part, self.column), len(self.dates)
        n_later = n_known - np.maximum(self.dates.searchsorted(dates, "right"), 1)
        places = np.where(np.isnan(dates), part.places, n_later / n_known)
        return part.replace(places=places.astype(np.float32))


def list_date_columns(schema: Schema) -> list[int]:
    """Return the positions of the columns that hold dates or times."""
    return [column for column in schema.special_columns if schema.kinds[column] == "datetime"]


def find_time_axis(rows: Dataset, columns: Sequence[int], cautious: bool) -> TimeAxis | None:
    """Return the date column with the best evidence. If `cautious`, a short span is enough."""
    reasons = [_CALENDAR, _DRIFT, _LOG] if cautious else [_CALENDAR, _DRIFT]
    axes = [axis for column in columns if (axis := _examine(rows, column)).reason in reasons]
    return min(axes, key=lambda axis: (reasons.index(axis.reason), _span(axis.dates)), default=None)


def _examine(rows: Dataset, column: int) -> TimeAxis:
    sample = rows.parts.reduce(_merge_samples, _sample_rows, column)
    n_dated = np.count_nonzero(~np.isnan(sample[1]))
    _, dates, y = _take(sample, np.argsort(sample[1], kind="stable")[:n_dated])
    if 2 * n_dated < len(sample[1]) or len(np.unique(dates)) < _FEWEST_DATES:
        return TimeAxis(column, dates, "")
    if _is_regular(*rows.parts.reduce(_merge_counts, _count_dates, column)):
        return TimeAxis(column, dates, _CALENDAR)
    if _drifts(score_targets(y, rows.loss.n_classes is not None)):
        return TimeAxis(column, dates, _DRIFT)
    return TimeAxis(column, dates, _LOG if _span(dates) < _LONGEST_LOG else "")


def _is_regular(dates: Array, counts: Array) -> bool:
    """Say whether the dates are evenly spaced, with more even counts of rows than chance gives."""
    steps = np.diff(dates)
    # Months differ in length, and weekends or holidays may be absent.
    is_even = np.mean(np.abs(steps - np.median(steps)) <= np.median(steps) / 8) >= 0.7
    # By chance, a count's variance equals its mean, and a difference of two has twice that.
    # Only a typical one counts, since the first and the last day may be incomplete.
    changes = np.sort(np.square(np.diff(counts)))[: len(steps) * 9 // 10]
    return bool(is_even and changes.mean() < np.median(counts) / 5)


def _drifts(scores: Array) -> bool:
    """Say whether blocks of neighbouring dates differ by more than noise and a smooth curve.

    An effect of age is smooth, apart from a few jumps. Fourth differences of the blocks' sums
    remove the curve, and their upper quartile ignores the jumps.
    """
    size = scores.shape[1] // _N_BLOCKS
    if size < _FEWEST_ROWS_IN_BLOCK:
        return False
    sums = scores[:, : size * _N_BLOCKS].reshape(len(scores), _N_BLOCKS, size).sum(axis=2)
    noise = np.square(np.diff(scores)).sum() / (2 * scores.shape[1])
    squares = np.sort(np.square(np.diff(sums, 4)).sum(axis=0))
    # With noise alone, their mean is 70 * size * noise, and their upper quartile 1.3 times that.
    return bool(squares[len(squares) * 3 // 4] > 4 * 70 * size * noise)


def _span(dates: Array) -> float:
    """Return the range of sorted dates, without placeholders such as 1900-01-01 at its ends."""
    margin = len(dates) // 50
    return float(dates[-1 - margin] - dates[margin])


def _read_dates(part: Part, column: int) -> Array:
    return np.asarray(part.table.read_columns([column])[column], np.float64)


def _sample_rows(part: Part, column: int) -> Sequence[Array]:
    hashed = sorted({column, *spread_columns(part.table.X.shape[1], _HASHED_COLUMNS)})
    hashes = hash_rows(part.table, hashed) + hash_targets(part)
    y = part.y.reshape(part.n_rows, -1)[:, :MOST_TARGETS]
    return _keep_least((hashes, _read_dates(part, column), y))


def _merge_samples(first: Sequence[Array], second: Sequence[Array]) -> Sequence[Array]:
    return _keep_least([np.concatenate(pair) for pair in zip(first, second, strict=True)])


def _keep_least(sample: Sequence[Array]) -> Sequence[Array]:
    """Keep the distinct rows with the least hashes, which no order or partition changes."""
    return _take(sample, np.unique(sample[0], return_index=True)[1][:_SAMPLED_ROWS])


def _take(arrays: Sequence[Array], rows: Array) -> Sequence[Array]:
    return [array[rows] for array in arrays]


def _count_dates(part: Part, column: int) -> tuple[Array, Array]:
    """Return the latest distinct dates, and how many rows each has."""
    dates = _read_dates(part, column)
    dates, counts = np.unique(dates[np.isfinite(dates)], return_counts=True)
    return dates[-_COUNTED_DATES:], counts[-_COUNTED_DATES:]


def _merge_counts(first: tuple[Array, Array], second: tuple[Array, Array]) -> tuple[Array, Array]:
    dates, positions = np.unique(np.r_[first[0], second[0]], return_inverse=True)
    counts = np.bincount(positions, np.r_[first[1], second[1]])
    return dates[-_COUNTED_DATES:], counts[-_COUNTED_DATES:]
