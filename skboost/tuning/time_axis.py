"""Which date column, if any, says when each row happened. The order of the rows plays no part.

Rows of one date are then held out together. A fold of one long span resembles a forecast, but it
hides all that the date tells of rows between the known ones, so pilots would stop far too soon for
those. Unless there is more reason to expect a forecast, a fold is therefore many short spans.
A date of birth is no time axis at all.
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
_FEWEST_DATES, _MOST_SPANS = 10, 20
_N_BLOCKS, _FEWEST_ROWS_IN_BLOCK = 64, 2
# Adults' dates of birth span more than this, and few logs of events do.
_LONGEST_LOG = 20 * 365 * 86_400

_CALENDAR = "its rows come at regular steps"
_DRIFT = "the target rises and falls along it"
_LOG = "it may be the time of each row"


class TimeAxis(NamedTuple):
    """A date column by which folds are cut.

    Attributes
    ----------
    column : int
    dates : ndarray
        Those of a sample of the rows, sorted.
    reason : str
        Why it was taken for time.
    n_spans : int
        How many separate spans a fold holds.
    """

    column: int
    dates: Array
    reason: str
    n_spans: int = 1

    def place(self, part: Part) -> Part:
        """Place the rows that have a date by the share of the rows that are later."""
        assert part.places is not None
        dates, n_known = _read_dates(part, self.column), len(self.dates)
        n_later = n_known - np.maximum(self.dates.searchsorted(dates, "right"), 1)
        places = np.where(np.isnan(dates), part.places, n_later * self.n_spans % n_known / n_known)
        return part.replace(places=places.astype(np.float32))


def list_date_columns(schema: Schema) -> list[int]:
    """Return the positions of the columns that hold dates or times."""
    return [column for column in schema.special_columns if schema.kinds[column] == "datetime"]


def find_time_axis(
    rows: Dataset, columns: Sequence[int], *, cautious: bool, is_ordered: bool
) -> TimeAxis | None:
    """Return the date column with the best evidence.

    If `cautious`, a short range of dates is enough. Then, or if the rows also come in time order,
    the next rows are taken to be later.
    """
    reasons = [_CALENDAR, _DRIFT, _LOG] if cautious else [_CALENDAR, _DRIFT]
    axes = [axis for column in columns if (axis := _examine(rows, column)).reason in reasons]
    best = min(axes, key=lambda each: (reasons.index(each.reason), _span(each.dates)), default=None)
    if best is None or cautious or is_ordered:
        return best
    return best._replace(n_spans=min(len(np.unique(best.dates)) // _FEWEST_DATES, _MOST_SPANS))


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
    """Say whether the dates are evenly spaced, each with about the same number of rows."""
    steps = np.diff(dates)
    # Months differ in length. Working days repeat their steps each week, but for holidays.
    is_even = np.mean(np.abs(steps - np.median(steps)) <= np.median(steps) / 8) >= 0.95
    is_even |= np.mean(steps[5:] == steps[:-5]) >= 0.88
    # Rows that come, or are left out, at random make a count vary by about its square root. The
    # largest changes are ignored, since the first and the last day may be incomplete.
    changes = np.sort(np.square(np.diff(counts)))[: len(steps) * 9 // 10]
    return bool(is_even and changes.mean() < np.median(counts) / 10)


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
