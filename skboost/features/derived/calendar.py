"""Which calendar parts a column of times can support."""

import dataclasses
from collections.abc import Iterator, Sequence

import numpy as np

from skboost.inputs.zones import tabulate_zone
from skboost.model.derived import Calendar
from skboost.model.derived.calendar import DAY
from skboost.runtime.compiling.compile import Array

# The parts of each cycle, and the days that it takes to see the cycle come round. Until then, a
# part only repeats the order of the times.
_CYCLES: dict[tuple[str, ...], float] = {
    ("hour",): 1.5,
    ("weekday",): 10,
    ("day of month",): 45,
    ("day of year", "month"): 380,
}


def list_cycles(source: int, times: Array, zone: str) -> Iterator[Calendar]:
    """Yield the parts of each cycle that some times repeat, and that vary among them."""
    changes, offsets = tabulate_zone(zone)
    for parts in _CYCLES:
        cycle = Calendar(sources=(source,), parts=parts, changes=changes, offsets=offsets)
        if count_turns(cycle, times) and np.ptp(cycle.apply(times[:, np.newaxis]), axis=0).any():
            yield cycle


def count_turns(cycle: Calendar, times: Array) -> int:
    """Return how often a cycle is seen to come round during some times."""
    return int(np.ptp(times) / (_CYCLES[cycle.parts] * DAY)) if len(times) else 0


def join_cycles(cycles: Sequence[Calendar]) -> Calendar:
    """Make one derivation of a column's cycles, which then share the table of their zone."""
    return dataclasses.replace(cycles[0], parts=tuple(p for each in cycles for p in each.parts))
