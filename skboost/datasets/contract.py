"""What a fit needs of its rows, so that an estimator's subclass can keep them somewhere else.

The subclass overrides ``__skboost_read__``. Its `Dataset` runs functions on the parts of a table,
bins them and follows their margins. Every rule, from the intercept to the folds, stays in the core.
"""

import copy
import itertools
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from skboost.backend import Grower, Margins, Targets, TreeMethod, TreeParams
from skboost.boosting import Schedule, ValidationSet
from skboost.datasets.part import Fold, Part
from skboost.datasets.parts import ExactSums, Parts
from skboost.inputs.arguments import Arguments
from skboost.inputs.wording import TextRequest
from skboost.losses import Loss
from skboost.model.forest import Forest
from skboost.model.schema import Schema
from skboost.runtime.compiling.compile import Array
from skboost.runtime.numerics.grid import Weighting

_RUNS_IN_EXCERPT = 32


class Run(NamedTuple):
    """What one run of the boosting loop works on.

    Attributes
    ----------
    grower : Grower
    margins : Margins
        For `Part.targets` of the run's fold.
    held_out : ValidationSet or None
        If there is a fold, it scores `margins` against `Part.held_out`.
    trusts_margins : bool
        Whether `margins` are the core's own. Compiled rounds may then bypass their methods, and
        the trees that they return are not checked again.
    """

    grower: Grower
    margins: Margins
    held_out: ValidationSet | None = None
    trusts_margins: bool = False


class PreparedRows(ABC):
    """Rows that a tree method has binned or sorted, once for all the runs of a fit.

    Attributes
    ----------
    sets_leaf_values, parallel_run_bytes
        As on its `Grower`.
    """

    sets_leaf_values: bool = False
    parallel_run_bytes: int | None = None

    @abstractmethod
    def open(
        self, params: TreeParams, schedule: Schedule, fold: Fold | None, grown: Forest | None
    ) -> AbstractContextManager[Run]:
        """Provide a run from the rows' initial margins, plus the trees of `grown`.

        The runs of a blend's members are open together. Without `parallel_run_bytes`, they
        take turns.
        """


class Dataset(ABC):
    """The table that some parts make when they are laid end to end. See `HostDataset`.

    Parameters
    ----------
    parts : Parts
        Each value is a `Part`.
    loss : Loss

    Attributes
    ----------
    parts : Parts
        Each now knows its ``first_row`` and the table's `weighting`.
    loss : Loss
    weighting : Weighting
    has_base_margin : bool
        Whether each row came with an offset.
    """

    def __init__(self, parts: Parts, loss: Loss) -> None:
        lengths, has_weights, are_whole, offsets = zip(*parts.collect(_describe), strict=True)
        weighting = Weighting.of(None, sum(lengths))
        if any(has_weights):
            (total,) = ExactSums(_weights, weighting).sums(parts)
            weighting = Weighting.from_total(weighting.n_rows, total, all(are_whole))
        first_rows = list(itertools.accumulate(lengths[:-1], initial=0))
        self.parts = parts.pair(first_rows).derive(_locate, weighting)
        self.loss, self.weighting, self.has_base_margin = loss, weighting, any(offsets)

    @abstractmethod
    def prepare(
        self, method: TreeMethod, params: TreeParams, n_categories: Array
    ) -> AbstractContextManager[PreparedRows]:
        """Bin the rows. A fit then reads their features only to `watch` or to `select` some."""

    @abstractmethod
    def watch(self, forest: Forest, params: TreeParams) -> AbstractContextManager[ValidationSet]:
        """Provide these rows as a validation set, with the margins of a model."""

    @property
    def n_rows(self) -> int:
        """The number of rows."""
        return self.weighting.n_rows

    def derive(self, function: Callable[..., Part], *arguments: Any) -> Self:
        """Return the same rows with the same weights, after a function has remade each part."""
        derived = copy.copy(self)
        derived.parts = self.parts.derive(function, *arguments)
        return derived

    def select(self, choose: Callable[..., Array], *arguments: Any) -> Self | None:
        """Return the rows that a function's mask picks from each part, or None if it picks none."""
        parts = self.parts.select(partial(_picks_any, choose, arguments))
        if parts is None:
            return None
        selected = copy.copy(self)
        Dataset.__init__(selected, parts.derive(_pick, choose, arguments), self.loss)
        return selected

    def means(self, terms: Callable[..., Iterator[Array]], *arguments: Any) -> list[float]:
        """Return the weighted mean of each array, a value for each row, that a function yields."""
        return ExactSums(partial(_weigh, terms, arguments), self.weighting).means(self.parts)

    def excerpt(
        self, most_rows: int, read: Callable[..., Sequence[Array]], *arguments: Any
    ) -> list[Array]:
        """Return the arrays that a function reads from some runs of adjacent rows, joined.

        A table of at most `most_rows` rows is read whole.
        """
        positions = np.arange(min(self.n_rows, most_rows))
        if self.n_rows > most_rows:
            run = positions * _RUNS_IN_EXCERPT // most_rows
            positions += run * (self.n_rows - most_rows) // (_RUNS_IN_EXCERPT - 1)
        pieces = filter(None, self.parts.collect(_read_rows, positions, read, arguments))
        return [np.concatenate(arrays) for arrays in zip(*pieces, strict=True)]

    def cut_fold(self, fold: Fold) -> Fold | None:
        """Return a fold with the weights of its sides, or None if one of them is empty."""
        n_rows, _, counts_rows = self.weighting
        n_kept, n_held, kept, held = ExactSums(
            partial(_weigh_sides, fold), Weighting.of(None, n_rows)
        ).sums(self.parts)
        if not (n_kept and n_held):
            return None
        return fold._replace(
            kept=Weighting(n_rows, kept, counts_rows),
            held=Weighting(int(n_held), held, counts_rows),
        )

    def total_classes(self) -> Array:
        """Return the exact sum of each class's rounded sample weights."""
        return self.parts.reduce(operator.add, _total_classes)

    def find_target_range(self) -> tuple[Array, Array]:
        """Return the least and the greatest value of each target."""
        negated, highest = self.parts.reduce(np.maximum, _find_extremes)
        return -negated, highest

    def estimate_intercept(self) -> Array:
        """Return the intercept of a loss that starts from quantiles, with `y` brought here."""
        y, weights, queries, class_weights = zip(*self.parts.collect(_list_targets), strict=True)
        return Targets(
            loss=self.loss,
            y=np.concatenate(y),
            weights=None if weights[0] is None else np.concatenate(weights),
            groups=None if queries[0] is None else np.concatenate(queries),
            class_weights=class_weights[0],
        ).estimate_intercept()


def _describe(part: Part) -> tuple[int, bool, bool, bool]:
    are_whole = part.weights is None or bool(np.all(part.weights % 1 == 0))
    return part.n_rows, part.weights is not None, are_whole, part.base_margin is not None


def _weights(part: Part) -> Iterator[tuple[Any, None]]:
    yield part.weights, None


def _locate(pair: tuple[Part, int], weighting: Weighting) -> Part:
    return pair[0].replace(first_row=pair[1], weighting=weighting)


def _picks_any(choose: Callable[..., Array], arguments: tuple[Any, ...], part: Part) -> bool:
    return bool(choose(part, *arguments).any())


def _pick(part: Part, choose: Callable[..., Array], arguments: tuple[Any, ...]) -> Part:
    return part.take(np.flatnonzero(choose(part, *arguments)))


def _weigh(
    terms: Callable[..., Iterator[Array]], arguments: tuple[Any, ...], part: Part
) -> Iterator[tuple[Array, Array | None]]:
    return ((term, part.weights) for term in terms(part, *arguments))


def _read_rows(
    part: Part, positions: Array, read: Callable[..., Sequence[Array]], arguments: tuple[Any, ...]
) -> Sequence[Array] | None:
    start, stop = positions.searchsorted([part.first_row, part.first_row + part.n_rows])
    if start == stop:
        return None
    is_whole = stop - start == part.n_rows
    return read(part if is_whole else part.take(positions[start:stop] - part.first_row), *arguments)


def _weigh_sides(fold: Fold, part: Part) -> Iterator[tuple[Array, None]]:
    sides = part.split_weights(fold)
    return ((term, None) for term in (*map(np.sign, sides), *sides))


def _total_classes(part: Part) -> Array:
    assert part.weighting is not None
    weights = None if part.weights is None else part.weighting.round_weights(part.weights)
    columns = part.y.reshape(part.n_rows, -1).T.astype(np.intp)
    return np.sum([np.bincount(codes, weights, part.loss.n_classes or 0) for codes in columns], 0)


def _find_extremes(part: Part) -> Array:
    y = part.y.reshape(part.n_rows, -1)
    return np.array([-y.min(axis=0), y.max(axis=0)], np.float64)


def _list_targets(part: Part) -> tuple[Array | None, ...]:
    return part.y, part.weights, part.queries, part.class_weights


@dataclass(frozen=True, kw_only=True, eq=False)
class ReadRequest:
    """The arguments of a call to `fit`, whose parameters have been checked.

    Attributes
    ----------
    training : Arguments
    validation : sequence of Arguments
    method : TreeMethod
    schema, classes : Schema and ndarray, or None
        For a warm start, the earlier fit's. Otherwise they are to be learned from `training`.
    make_loss : callable
        Takes the classes, or None, and the number of columns of `y`.
    has_classes : bool
        Whether `y` holds labels rather than numbers.
    owner : str
        What messages call the estimator.
    missing, categorical_features, enable_categorical
        As on the estimator.
    text : TextRequest
        For `TableSummary.to_schema`.
    """

    training: Arguments
    validation: Sequence[Arguments]
    method: TreeMethod
    schema: Schema | None
    classes: Array | None
    make_loss: Callable[[Array | None, int], Loss]
    has_classes: bool
    owner: str
    missing: float
    categorical_features: Any
    enable_categorical: bool
    text: TextRequest


@dataclass(frozen=True, kw_only=True, eq=False)
class FitData:
    """The answer to a `ReadRequest`.

    Attributes
    ----------
    schema : Schema
    classes : ndarray or None
    loss : Loss
    training : Dataset
    validation : sequence of Dataset
        A set that `Arguments.is_same` as the training rows is the very object `training`.
    """

    schema: Schema
    classes: Array | None
    loss: Loss
    training: Dataset
    validation: Sequence[Dataset]
