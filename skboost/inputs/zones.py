"""The time zone of a column: its name while a table is read, and its table of offsets in a model.

A name is one of the IANA database, or an offset such as "+05:30".
"""

import bisect
import datetime
import functools
import re
import zoneinfo
from collections.abc import Collection, Iterable

import numpy as np

from skboost.runtime.compiling.compile import Array, read_only

UTC = "+00:00"

_OFFSET = re.compile(r"([+-])(\d\d):?(\d\d)?")
_OFFSET_AFTER_CLOCK = re.compile(
    r":\d\d(?:[.,]\d+)? ?(?:[ap]m)? ?(?:z|([+-]\d\d(?::?\d\d)?))\s*$", re.I
)
# How zoneinfo, pytz and dateutil show a zone.
_NAME_IN_REPR = re.compile(r"'(?:.*zoneinfo/)?([\w/+-]+)'")
_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
# From 1900 to 2100, by weeks. Outside that, the nearest offset holds.
_TABULATED = range(-2_208_988_800, 4_102_444_800, 7 * 86_400)


def name_zone(zone: datetime.tzinfo | str | None) -> str:
    """Name the zone of a dtype or of a datetime. One without a zone is taken to be in UTC."""
    if zone is None or isinstance(zone, str):
        return UTC if zone in (None, "UTC") else zone
    if zone.utcoffset(None) is None and (name := _NAME_IN_REPR.search(repr(zone))):
        return name[1]
    return f"{_EPOCH.astimezone(zone):%z}"[:5]


def read_zones(dates: Iterable[object]) -> frozenset[str]:
    """Name the offsets with which dates were written."""
    matches = (_OFFSET_AFTER_CLOCK.search(date) for date in dates if isinstance(date, str))
    return frozenset(match[1] or UTC for match in matches if match)


def choose_zone(names: Collection[str]) -> str:
    """Return the one zone of a column's cells, or UTC if they have several.

    Text has only offsets. Two that are an hour apart are summer and winter, and winter stands in.
    """
    if len(names) > 1 and all(map(_OFFSET.fullmatch, names)):
        least, *_, greatest = sorted(names, key=lambda name: (_read_offset(name), name))
        return least if _read_offset(greatest) - _read_offset(least) <= 3600 else UTC
    return next(iter(names)) if len(names) == 1 else UTC


@functools.lru_cache
def tabulate_zone(name: str) -> tuple[Array, Array]:
    """Return `Calendar.changes` and `Calendar.offsets`."""
    if _OFFSET.fullmatch(name):
        return read_only(np.empty(0, np.int64)), read_only(np.array([_read_offset(name)], np.int64))
    try:
        zone = zoneinfo.ZoneInfo(name)
    except zoneinfo.ZoneInfoNotFoundError:
        raise ValueError(
            f"The time zone {name!r} is unknown here. Install tzdata, or convert the times to UTC."
        ) from None

    def find_offset(time: int) -> int:
        offset = (_EPOCH + datetime.timedelta(seconds=time)).astimezone(zone).utcoffset()
        return int(offset.total_seconds()) if offset else 0

    changes, offsets = [], [find_offset(_TABULATED.start)]
    for time in _TABULATED:
        if (offset := find_offset(time)) != offsets[-1]:
            week = range(time - _TABULATED.step, time + 1)
            changes.append(
                week[bisect.bisect(week, False, key=lambda t: find_offset(t) != offsets[-1])]
            )
            offsets.append(offset)
    return read_only(np.array(changes, np.int64)), read_only(np.array(offsets, np.int64))


def _read_offset(name: str) -> int:
    match = _OFFSET.fullmatch(name)
    assert match is not None
    return int(f"{match[1]}1") * (3600 * int(match[2]) + 60 * int(match[3] or 0))
