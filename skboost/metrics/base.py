"""What every metric declares."""

from abc import ABC, abstractmethod

from skboost.runtime.compiling.compile import Array
from skboost.runtime.numerics.rows import Rows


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
    is_root: bool = False
    is_log_loss: bool = False

    @abstractmethod
    def score(self, rows: Rows, predictions: Array) -> float:
        """Score predictions of shape (n_rows, n_outputs): probabilities, for a classifier."""

    def _require(self, holds: Array, y: Array, requirement: str) -> None:
        if not holds.all():
            raise ValueError(
                f"eval_metric {self.name!r} needs y to be {requirement}, but y holds "
                f"{y[~holds][0]:g}. Choose another metric."
            )
