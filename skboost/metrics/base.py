"""What every metric declares."""

from abc import ABC, abstractmethod
from typing import Any, Protocol

from skboost.runtime.compile import Array
from skboost.runtime.rows import Rows


class Task(Protocol):
    """What a metric reads from the loss."""

    @property
    def name(self) -> str: ...
    @property
    def link(self) -> Any: ...
    @property
    def n_classes(self) -> int | None: ...
    @property
    def n_targets(self) -> int: ...
    @property
    def n_outputs(self) -> int: ...
    @property
    def default_metric(self) -> str: ...
    @property
    def quantile_alpha(self) -> tuple[float, ...]: ...
    @property
    def huber_slope(self) -> float: ...
    @property
    def tweedie_variance_power(self) -> float: ...


class Metric(ABC):
    """A score of predictions. `make_metric` builds one; it holds no data.

    Attributes
    ----------
    name : str
        Its key in ``evals_result_``.
    greater_is_better : bool
    row_wise : bool
        Whether partitions can be scored apart. Such a metric is a `MeanMetric`.
    takes_margins : bool
        Whether it must be given the margins in place of the predictions.
    """

    name: str
    greater_is_better: bool = False
    row_wise: bool = False
    takes_margins: bool = False

    @abstractmethod
    def score(self, rows: Rows, predictions: Array) -> float:
        """Score predictions of shape (n_rows, n_outputs): probabilities, for a classifier."""

    def _require(self, holds: Array, y: Array, requirement: str) -> None:
        if not holds.all():
            raise ValueError(
                f"eval_metric {self.name!r} needs y to be {requirement}, but y holds "
                f"{y[~holds][0]:g}. Choose another metric."
            )
