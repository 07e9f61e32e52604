"""A fit's rows on a cluster: each piece is a `HostDataset`, and their answers are merged."""

import contextlib
import dataclasses
import functools
import itertools
import operator
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from skboost.backend import Array, Forest, Grower, Loss, Margins, TreeParams, Weighting
from skboost.boosting import CategoryTally, ValidationSet, hold_out
from skboost.estimators import Dataset, HostDataset, Start
from skboost_dask.grower import ClusterGrower, Prepared
from skboost_dask.pieces import Pieces
from skboost_dask.sums import ExactSums
from skboost_dask.validation import ClusterValidation


class ClusterDataset(Dataset):
    """The table that some pieces make when they are laid end to end."""

    def __init__(self, parts: Pieces, loss: Loss) -> None:
        """Tell each piece where it starts in the table, and the table's `Weighting`."""
        facts = parts.collect(_describe)
        lengths, has_weights, are_whole, has_base_margin = zip(*facts.values(), strict=True)
        n_rows = sum(lengths)
        weighting = Weighting.of(None, n_rows)
        if any(has_weights):
            (total,) = ExactSums(parts.name, _weights, weighting).sums(parts.team)
            weighting = Weighting.from_total(n_rows, total, all(are_whole))
        first_rows = dict(zip(facts, itertools.accumulate(lengths, initial=0), strict=False))
        self._pieces = parts.derive(_place, first_rows, weighting)
        self._loss, self._weighting, self._has_base_margin = loss, weighting, any(has_base_margin)

    @property
    def n_rows(self) -> int:
        return self._weighting.n_rows

    @property
    def has_base_margin(self) -> bool:
        return self._has_base_margin

    def split(self, fraction: float, seed: int) -> tuple[Dataset, Dataset] | None:
        counts = self._pieces.collect(_count_strata)
        n_before = dict(
            zip(counts, np.cumsum([*counts.values()], axis=0) - [*counts.values()], strict=True)
        )
        choices = self._pieces.derive(_hold_out, fraction, seed, n_before)
        if not choices.reduce(operator.or_, _holds_any):
            return None
        kept, held = (
            ClusterDataset(choices.derive(_take, side), self._loss) for side in (False, True)
        )
        return kept, held

    def total_classes(self) -> Array:
        return self._pieces.reduce(operator.add, HostDataset.total_classes)

    def estimate_intercept(self, class_weights: Array | None) -> Array:
        terms = functools.partial(_intercept_terms, class_weights=class_weights)
        means = ExactSums(self._pieces.name, terms, self._weighting).means(self._pieces.team)
        return self._loss.intercept_from(np.array(means))

    def find_target_range(self) -> tuple[Array, Array]:
        return self._pieces.reduce(_merge_ranges, HostDataset.find_target_range)

    def sum_categories(self, tally: CategoryTally) -> list[Array]:
        return self._pieces.reduce(_add_lists, HostDataset.sum_categories, tally)

    @contextlib.contextmanager
    def open(
        self, start: Start, method: Any, params: TreeParams
    ) -> Iterator[tuple[Grower, Margins]]:
        prepared, cache_bytes = (
            self._pieces.derive(_prepare, start),
            int(method.histogram_cache_bytes),
        )
        with ClusterGrower(prepared, self._loss, self._weighting, params, cache_bytes) as grower:
            yield grower, grower
        prepared.forget()

    def watch(
        self, forest: Forest, n_threads: int
    ) -> contextlib.AbstractContextManager[ValidationSet]:
        return contextlib.closing(ClusterValidation(self._pieces, self._weighting, forest))


def _describe(rows: HostDataset) -> tuple[int, bool, bool, bool]:
    are_whole = rows.weights is None or bool(np.all(rows.weights % 1 == 0))
    return rows.n_rows, rows.weights is not None, are_whole, rows.has_base_margin


def _weights(rows: HostDataset) -> Iterator[tuple[Any, None]]:
    yield rows.weights, None


def _place(
    number: int, rows: HostDataset, first_rows: Mapping[int, int], weighting: Weighting
) -> HostDataset:
    return dataclasses.replace(rows, first_row=first_rows[number], weighting=weighting)


def _count_strata(rows: HostDataset) -> Array:
    return np.bincount(rows.strata(), minlength=rows.loss.n_classes or 1)


def _hold_out(
    number: int, rows: HostDataset, fraction: float, seed: int, n_before: Mapping[int, Array]
) -> tuple[HostDataset, Array]:
    return rows, hold_out(rows.strata(), fraction, seed, n_before[number])


def _holds_any(choice: tuple[HostDataset, Array]) -> bool:
    return bool(choice[1].any())


def _take(number: int, choice: tuple[HostDataset, Array], side: bool) -> HostDataset | None:
    rows, chosen = choice[0], choice[1] == side
    return rows.take(chosen) if chosen.any() else None


def _intercept_terms(
    rows: HostDataset, class_weights: Array | None
) -> Iterator[tuple[Array, Array | None]]:
    terms = rows.loss.intercept_terms(rows.targets(class_weights).rows.y, class_weights)
    return ((term, rows.weights) for term in terms)


def _merge_ranges(first: tuple[Array, Array], second: tuple[Array, Array]) -> tuple[Array, Array]:
    return np.minimum(first[0], second[0]), np.maximum(first[1], second[1])


def _add_lists(first: list[Array], second: list[Array]) -> list[Array]:
    return list(map(operator.add, first, second))


def _prepare(number: int, rows: HostDataset, start: Start) -> Prepared:
    return rows.prepare(start, 1)
