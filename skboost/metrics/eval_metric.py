"""The classes that a metric's author inherits from."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from skboost.runtime.compiling.compile import Array
from skboost.runtime.packages.entry_points import Registry
from skboost.runtime.packages.published import Published


class EvalMetric(Published, ABC):
    """A score of predictions, published in the entry-point group ``skboost.metrics``.

    Options are keyword arguments that ``__init__`` stores unchanged, as in a scikit-learn
    estimator. In `eval_metric`, "name@3" sets the first of them to 3.

    Attributes
    ----------
    greater_is_better : bool
        Which way early stopping goes. Every metric must state it.
    name : str or None
        Its key in ``evals_result_``: by default its published name, or else its class's.
    links : tuple or None
        The links of the objectives whose predictions it can score, as those state them. None for
        any.
    takes_margins : bool
        Whether it gets the margins in place of the predictions.
    """

    greater_is_better: bool
    name: str | None = None
    links: ClassVar[tuple[str | tuple[str, ...], ...] | None] = None
    takes_margins: ClassVar[bool] = False

    _takes_none_as_weights: ClassVar[bool] = False

    @abstractmethod
    def score(self, y: Array, predictions: Array, weights: Array) -> float:
        """Score some rows. A ranker calls this for each query of two rows or more, and averages.

        Parameters
        ----------
        y : ndarray of shape (n_rows,) or (n_rows, n_targets)
            A classifier's holds positions in ``classes_``.
        predictions : ndarray of shape (n_rows,) or (n_rows, n_columns)
            A classifier's are probabilities: with the link "logit", of the second class alone.
        weights : ndarray of shape (n_rows,)
            Positive. Ones, if the rows have no weights.
        """

    def check_options(self) -> None:
        """Raise a ValueError that names an option with an unusable value."""


class RowMetric(EvalMetric):
    """A metric that is the weighted mean of a term for each row.

    skboost then applies the weights, the score has the same bits in any order of the rows, and a
    cluster can compute it.
    """

    @abstractmethod
    def terms(self, y: Array, predictions: Array) -> Array:
        """Return a number for each of any block of rows. The arguments are those of `score`."""

    def finish(self, mean: float) -> float:
        """Turn the mean of the terms into the score, as by a square root."""
        return mean

    def score(self, y: Array, predictions: Array, weights: Array) -> float:
        return self.finish(float(np.average(self.terms(y, predictions), weights=weights)))


METRIC_REGISTRY: Registry[EvalMetric] = Registry(
    group="skboost.metrics", base=EvalMetric, noun="metric", parameter="eval_metric"
)
EvalMetric._registry = METRIC_REGISTRY
