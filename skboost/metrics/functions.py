"""Metrics given as a function, such as scikit-learn's."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from skboost.losses import Loss
from skboost.metrics.eval_metric import EvalMetric
from skboost.runtime.compiling.compile import Array
from skboost.runtime.numerics.rows import squeeze
from skboost.runtime.packages.published import list_parameters

# scikit-learn's rule is that a function whose name ends in "_score" is to be maximised. These are
# the ones that do not follow it.
_ALSO_MAXIMISED = ("matthews_corrcoef",)
# Prefixes of its functions that take scores, although their second argument is called y_pred.
_ALSO_TAKE_SCORES = ("log_loss", "d2_", "r2_", "explained_", "mean_", "median_", "root_", "max_")


class FunctionMetric(EvalMetric):
    """Calls ``function(y_true, y_pred)``, with ``sample_weight=`` if the rows have weights.

    A classifier passes class codes and probabilities; scikit-learn's functions of labels get the
    predicted codes. Lower is better, unless the function has a true attribute `greater_is_better`
    or its name ends in ``_score``.
    """

    name: str
    _takes_none_as_weights = True

    def __init__(self, function: Callable[..., Any], loss: Loss) -> None:
        inner = function
        while isinstance(inner, functools.partial):
            inner = inner.func
        self.name, self._loss = getattr(inner, "__name__", type(inner).__name__), loss
        maximised = self.name.endswith("_score") or self.name in _ALSO_MAXIMISED
        maximised = getattr(inner, "greater_is_better", maximised)
        self.greater_is_better = bool(getattr(function, "greater_is_better", maximised))
        self._function = function
        self._from_sklearn = (getattr(inner, "__module__", None) or "").startswith("sklearn.")
        self._parameters = list_parameters(function)
        self._takes_labels = (
            self._from_sklearn
            and loss.n_classes is not None
            and not self.name.startswith(_ALSO_TAKE_SCORES)
            and not {"y_pred", "y2", "labels_pred"}.isdisjoint(self._parameters)
        )

    def _present(self, predictions: Array) -> Array:
        """Return columns of predictions in the form that the function takes."""
        link = self._loss.link
        if self._takes_labels:
            labels = predictions.argmax(1)[:, None] if link.over_classes else predictions > 0.5
            return labels.astype(np.int64)
        if self._from_sklearn and link.over_classes and self._loss.n_classes == 2:
            return predictions[:, 1:]
        return predictions[:, :1] if self._from_sklearn and link.parts else predictions

    def score(self, y: Array, predictions: Array, weights: Array | None) -> Any:
        predictions = squeeze(self._present(predictions.reshape(len(y), -1)))
        if self.name in ("ndcg_score", "dcg_score") and y.ndim == 1:  # They take a row a query.
            y, predictions = y[None], predictions[None]
        keywords: dict[str, Any] = {}
        if weights is not None:
            require_weights(self.name, self._parameters)
            keywords["sample_weight"] = weights
        if self._needs_classes():
            keywords["labels"] = np.arange(self._loss.n_classes or 0)
        return self._function(y, predictions, **keywords)

    def _needs_classes(self) -> bool:
        """Say whether scikit-learn must be told the classes, which the scored rows may lack."""
        labels = self._parameters.get("labels")
        takes_scores = (
            self._from_sklearn and self._loss.link.over_classes and not self._takes_labels
        )
        return takes_scores and labels is not None and labels.default is None


def require_weights(name: str, parameters: dict[str, inspect.Parameter]) -> None:
    """Raise unless a function with these parameters takes ``sample_weight=``."""
    if not any(
        key == "sample_weight" or parameter.kind is parameter.VAR_KEYWORD
        for key, parameter in parameters.items()
    ):
        raise ValueError(
            f"The rows have weights, but eval_metric {name!r} takes none. Give it a "
            "sample_weight parameter."
        )
