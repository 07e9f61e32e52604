"""What a fit needs of its rows, so that an estimator's subclass can keep them somewhere else.

The subclass overrides ``__skboost_read__``. Everything that is decided rather than summed, from
"auto" parameters to early stopping, stays with the core.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from skboost.backend import Grower, Margins, TreeMethod, TreeParams
from skboost.boosting import CategoryTally, ValidationSet
from skboost.features.statistics import TargetStatistics
from skboost.inputs.arguments import Arguments
from skboost.losses import Loss
from skboost.model.forest import Forest
from skboost.model.schema import Schema
from skboost.runtime.compile import Array


@dataclass(frozen=True, kw_only=True, eq=False)
class Start:
    """Where a run of the boosting loop begins. It holds no rows.

    Attributes
    ----------
    forest : Forest
        The model to continue: for a fresh fit, an intercept and no trees.
    class_weights : ndarray or None
        As on `Targets`.
    statistics : object or None
        Target statistics, for `HostDataset` to read. Trees are then grown on their wide table.
    first_cross_fitted_round : int
        The round from which on the trees of `forest` were grown on these very statistics.
    """

    forest: Forest
    class_weights: Array | None = None
    statistics: TargetStatistics | None = None
    first_cross_fitted_round: int = 0


class Dataset(ABC):
    """Checked and encoded rows, none of zero weight, and their loss. See `HostDataset`."""

    @property
    @abstractmethod
    def n_rows(self) -> int:
        """The number of rows."""

    @property
    @abstractmethod
    def has_base_margin(self) -> bool:
        """Whether each row came with its starting margins."""

    @abstractmethod
    def split(self, fraction: float, seed: int) -> "tuple[Dataset, Dataset] | None":
        """Return the rows that `hold_out` leaves and those it holds, or None if it holds none."""

    @abstractmethod
    def total_classes(self) -> Array:
        """Return the exact sum of each class's rounded sample weights."""

    @abstractmethod
    def estimate_intercept(self, class_weights: Array | None) -> Array:
        """Return `Targets.estimate_intercept`."""

    @abstractmethod
    def find_target_range(self) -> tuple[Array, Array]:
        """Return `CategoryTally.y_range`."""

    @abstractmethod
    def sum_categories(self, tally: CategoryTally) -> list[Array]:
        """Return `CategoryTally.sum_rows` of all the rows."""

    @abstractmethod
    def open(
        self, start: Start, method: TreeMethod, params: TreeParams
    ) -> AbstractContextManager[tuple[Grower, Margins]]:
        """Provide what the loop needs to train on these rows. It may be asked more than once."""

    @abstractmethod
    def watch(self, forest: Forest, n_threads: int) -> AbstractContextManager[ValidationSet]:
        """Provide these rows as a validation set, with the margins of a model."""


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
