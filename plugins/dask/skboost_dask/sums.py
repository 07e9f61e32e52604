"""Weighted sums over all workers' rows, with the bits of `Weighting.sum`."""

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from skboost.backend import Array, Weighting
from skboost_dask.member import Caller
from skboost_dask.pieces import Pieces, reduce_step

Terms: TypeAlias = Callable[[Any], Iterable[tuple[Array, Array | None]]]
"""Yields, for a piece and for each sum, the rows' values and their weights."""


class ExactSums:
    """Some sums over the pieces ``store[name]``, which may be taken again as the pieces change.

    A sum's grid follows its largest value, which takes a round trip to find. Grids seldom change,
    so that trip also sums on the last ones, and is usually the only one.
    """

    def __init__(self, name: str, terms: Terms, weighting: Weighting) -> None:
        self._name, self._terms, self._weighting = name, terms, weighting
        self._largest: list[float] = []

    def sums(self, caller: Caller) -> list[float]:
        """Return each weighted sum."""
        weighting, guesses = self._weighting, self._largest
        extremes, steps = self._measure(caller)
        largest = extremes.max(axis=1, initial=0).tolist()
        is_finite = [math.isfinite(each * weighting.total) for each in largest]
        self._largest = np.where(is_finite, largest, 0.0).tolist()
        grids = [list(map(weighting.choose_grids, each)) for each in (guesses, self._largest)]
        if grids[0] != grids[1]:
            _, steps = self._measure(caller)
        return [
            weighting.finish_sum(steps[index], largest[index])
            if is_finite[index]
            else highest * weighting.total - lowest_negated * weighting.total
            for index, (highest, lowest_negated) in enumerate(extremes.tolist())
        ]

    def means(self, caller: Caller) -> list[float]:
        """Return each weighted mean."""
        return [total / self._weighting.total for total in self.sums(caller)]

    def _measure(self, caller: Caller) -> tuple[Array, Array]:
        step = reduce_step(
            self._name, _merge, _measure, self._terms, self._weighting, self._largest
        )
        return caller.call(step, _merge)


def _measure(
    piece: Any, terms: Terms, weighting: Weighting, largest: list[float]
) -> tuple[Array, Array]:
    extremes, steps = [], []
    for index, (values, weights) in enumerate(terms(piece)):
        extremes.append((values.max(), -values.min()))
        if largest:
            steps.append(weighting.partial_sum(values, weights, largest[index]))
    return np.array(extremes, np.float64).reshape(-1, 2), np.array(steps)


def _merge(first: tuple[Array, Array], second: tuple[Array, Array]) -> tuple[Array, Array]:
    return np.maximum(first[0], second[0]), first[1] + second[1]


class Scores:
    """Scores some pieces, from the client. `terms` takes a piece and the keyword `metrics`."""

    def __init__(self, pieces: Pieces, terms: Callable[..., Any], weighting: Weighting) -> None:
        self._pieces, self._terms, self._weighting = pieces, terms, weighting
        self._sums: dict[tuple[Any, ...], ExactSums] = {}

    def __call__(self, metrics: Sequence[Any]) -> list[float]:
        """Return the score by each `MeanMetric`."""
        key = tuple(metrics)
        if key not in self._sums:
            terms = functools.partial(self._terms, metrics=metrics)
            self._sums[key] = ExactSums(self._pieces.name, terms, self._weighting)
        means = self._sums[key].means(self._pieces.team)
        return [metric.finish(mean) for metric, mean in zip(metrics, means, strict=True)]
