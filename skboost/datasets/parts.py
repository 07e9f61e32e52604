"""A value for each part of a table, and sums over the parts that do not depend on the cuts."""

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from skboost.runtime.compiling.compile import Array
from skboost.runtime.numerics.grid import Weighting

Terms: TypeAlias = Callable[[Any], Iterable[tuple[Array, Array | None]]]
"""Yields, for a part and for each sum, the rows' values and their weights."""


class Parts(ABC):
    """A value for each part of a table, in the table's order. No part is empty.

    A function takes a part's value and then the given arguments. All of these can be pickled, and
    the function changes nothing, so it may run anywhere, later, and more than once.
    """

    @abstractmethod
    def derive(self, function: Callable[..., Any], *arguments: Any) -> "Parts":
        """Return a function of each value, left where the values are."""

    @abstractmethod
    def pair(self, entries: Sequence[Any]) -> "Parts":
        """Return, for each part, a tuple of its value and its own one of `entries`."""

    @abstractmethod
    def select(self, function: Callable[[Any], bool]) -> "Parts | None":
        """Return the parts of which a function holds, or None if there are no such."""

    @abstractmethod
    def collect(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        """Return a function of each value, brought here."""

    def reduce(
        self, merge: Callable[[Any, Any], Any], function: Callable[..., Any], *arguments: Any
    ) -> Any:
        """Return a function of each value, merged in any order."""
        return functools.reduce(merge, self.collect(function, *arguments))


class LocalParts(Parts):
    """Values in this process.

    Parameters
    ----------
    values : iterable
    """

    def __init__(self, values: Iterable[Any]) -> None:
        self._values = list(values)

    def derive(self, function: Callable[..., Any], *arguments: Any) -> Parts:
        return LocalParts(self.collect(function, *arguments))

    def pair(self, entries: Sequence[Any]) -> Parts:
        return LocalParts(zip(self._values, entries, strict=True))

    def select(self, function: Callable[[Any], bool]) -> Parts | None:
        values = list(filter(function, self._values))
        return LocalParts(values) if values else None

    def collect(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        return [function(value, *arguments) for value in self._values]

    def reduce(
        self, merge: Callable[[Any, Any], Any], function: Callable[..., Any], *arguments: Any
    ) -> Any:
        return functools.reduce(merge, (function(value, *arguments) for value in self._values))


class ExactSums:
    """Weighted sums over parts, with the bits of `Weighting.sum`. They may be taken again.

    A sum's grid follows its largest value, which takes a pass to find. Grids seldom change, so that
    pass also sums on the last ones, and is usually the only one.

    Parameters
    ----------
    terms : callable
        Takes a part's value, and yields for each sum the rows' values and their weights, or None.
    weighting : Weighting
        The whole table's.
    """

    def __init__(self, terms: Terms, weighting: Weighting) -> None:
        self._terms, self._weighting = terms, weighting
        self._largest: list[float] = []

    def sums(self, parts: Parts) -> list[float]:
        """Return each weighted sum."""
        weighting = self._weighting
        extremes, steps, assumed = self._measure(parts)
        self._largest = [_find_largest(each, weighting) for each in extremes]
        grids = [list(map(weighting.choose_grids, each)) for each in (assumed, self._largest)]
        if grids[0] != grids[1]:
            steps = self._measure(parts).steps
        return [
            weighting.finish_sum(steps[index], largest)
            if largest
            else highest * weighting.total - lowest_negated * weighting.total
            for index, (largest, (highest, lowest_negated)) in enumerate(
                zip(self._largest, extremes.tolist(), strict=True)
            )
        ]

    def means(self, parts: Parts) -> list[float]:
        """Return each weighted mean."""
        return [total / self._weighting.total for total in self.sums(parts)]

    def _measure(self, parts: Parts) -> "_Measurement":
        return parts.reduce(_merge, _measure, self._terms, self._weighting, self._largest)


class _Measurement(NamedTuple):
    """For each sum: the greatest value and the least, negated; steps; the size that they assume."""

    extremes: Array
    steps: Array
    largest: list[float]


def _measure(part: Any, terms: Terms, weighting: Weighting, guesses: list[float]) -> _Measurement:
    extremes, steps, assumed = [], [], []
    for index, (values, weights) in enumerate(terms(part)):
        extremes.append(np.array([values.max(initial=-np.inf), -values.min(initial=np.inf)]))
        if len(values) == weighting.n_rows:
            assumed.append(_find_largest(extremes[-1], weighting))
        else:
            assumed.append(guesses[index] if guesses else 0.0)
        steps.append(weighting.partial_sum(values, weights, assumed[-1]))
    return _Measurement(np.reshape(extremes, (-1, 2)), np.array(steps), assumed)


def _merge(first: _Measurement, second: _Measurement) -> _Measurement:
    # A part without rows must not hide what one that has them all assumed.
    largest = second.largest if np.all(first.extremes == -np.inf) else first.largest
    extremes = np.maximum(first.extremes, second.extremes)
    return _Measurement(extremes, first.steps + second.steps, largest)


def _find_largest(extremes: Array, weighting: Weighting) -> float:
    """Return the largest magnitude, or 0 if the sum is not finite."""
    largest = float(extremes.max(initial=0))
    return largest if math.isfinite(largest * weighting.total) else 0.0
