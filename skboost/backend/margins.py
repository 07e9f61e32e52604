"""What the trees are fitted to, and the object that follows their sum during a fit."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING

from skboost.losses import Loss
from skboost.metrics import Metric
from skboost.model.tree import Tree
from skboost.runtime.compile import Array

if TYPE_CHECKING:
    from skboost.backend.contract import Gradients, GrownTree


@dataclass(frozen=True, kw_only=True, eq=False)
class Targets:
    """All that is known of some rows apart from their features. Making one checks `y`.

    Attributes
    ----------
    loss : Loss
    y : ndarray of shape (n_rows,) or (n_rows, n_targets)
        Numbers; for a classifier, integer class codes.
    weights : ndarray of float64, shape (n_rows,), or None
        Sample weights.
    class_weights : ndarray of float64, shape (n_classes,), or None
        They multiply gradients and count in the intercept, but not in scores.
    groups : ndarray of int, shape (n_rows,), or None
        Each row's query, in any order.
    initial_margins : ndarray of shape (n_outputs,) or (n_rows, n_outputs), or None for zeros
        The intercept, or `base_margin`, plus the trees of an earlier fit.
    first_row : int
        The position of the first row in the whole table, for hashing.
    """

    loss: Loss
    y: Array
    weights: Array | None = None
    class_weights: Array | None = None
    groups: Array | None = None
    initial_margins: Array | None = None
    first_row: int = 0

    def estimate_intercept(self) -> Array:
        """Return the best constant margins, of shape (n_outputs,)."""
        raise NotImplementedError

    def score(self, metric: Metric, margins: Array, n_threads: int = 1) -> float:
        """Score margins of shape (n_rows, n_outputs)."""
        raise NotImplementedError


class Margins(ABC):
    """The training rows' margins, wherever they live. `HostMargins` keeps them in host memory."""

    @abstractmethod
    def compute_gradients(
        self, round_index: int, subsample: float = 1.0, key: int = 0
    ) -> "list[Gradients]":
        """Return a round's gradients, one for each output, valid until the next call.

        Parameters
        ----------
        round_index : int
            The round, for error messages.
        subsample : float
            A row is kept when ``uniform(key, row) < subsample``. The others get (0, 0).
        key : int
            A hash of the seed and the round.
        """

    @abstractmethod
    def add_tree(self, output: int, grown: "GrownTree", learning_rate: float) -> Tree:
        """Add a tree to one output's margins, and return it as the model must store it.

        Its leaves are refitted if the loss asks, and its values are multiplied by
        `learning_rate`. Each margin grows by exactly the stored value of its row's leaf.
        """

    @abstractmethod
    def score(self, metric: Metric) -> float:
        """Score the training rows."""

    @abstractmethod
    def to_host(self) -> Array:
        """Return the margins, of shape (n_rows, n_outputs), valid until the next `add_tree`."""
