"""scikit-learn's scorers as metrics. They ask a stand-in, which answers from the margins."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from skboost.losses import Loss
from skboost.metrics.eval_metric import EvalMetric
from skboost.metrics.functions import require_weights
from skboost.runtime.compiling.compile import Array
from skboost.runtime.packages.published import list_parameters


class ScorerMetric(EvalMetric):
    """Calls ``scorer(estimator, X, y)``, with a classifier's own labels. Higher is better."""

    name: str
    greater_is_better = takes_margins = _takes_none_as_weights = True

    def __init__(self, scorer: Callable[..., Any], name: str | None, loss: Loss) -> None:
        made = re.match(r"make_scorer\((\w+)", repr(scorer))
        if name is None and made:
            name = "neg_" * ("greater_is_better=False" in repr(scorer)) + made[1]
        self.name = name or str(getattr(scorer, "__name__", type(scorer).__name__))
        self._scorer, self._loss = scorer, loss

    def score(self, y: Array, predictions: Array, weights: Array | None) -> Any:
        loss, rows = self._loss, _Rows(predictions.reshape(len(y), -1))
        keywords = {}
        if weights is not None:
            require_weights(self.name, list_parameters(self._scorer))
            keywords["sample_weight"] = weights
        if loss.classes is None:
            return self._scorer(_Regressor(loss), rows, y, **keywords)
        return self._scorer(_Classifier(loss), rows, loss.classes[y], **keywords)


class _Rows:
    """Stands for X, which is binned by now and may be on another machine."""

    def __init__(self, margins: Array) -> None:
        self.margins = margins

    def __getitem__(self, key: Any) -> Any:
        raise ValueError(
            "A scorer in eval_metric cannot read X. It can only pass it to predict, predict_proba "
            "or decision_function."
        )


class _Regressor(RegressorMixin, BaseEstimator):
    def __init__(self, loss: Loss) -> None:
        self.loss = loss

    def predict(self, X: _Rows) -> Array:
        predictions = self.loss.predict(X.margins)
        return (
            predictions[:, 0] if self.loss.link.parts or self.loss.n_outputs == 1 else predictions
        )


class _Classifier(ClassifierMixin, BaseEstimator):
    def __init__(self, loss: Loss) -> None:
        self.loss = loss

    @property
    def classes_(self) -> Any:
        return self.loss.classes if self.loss.n_targets == 1 else np.arange(self.loss.n_targets)

    def predict(self, X: _Rows) -> Array:
        assert self.loss.classes is not None
        return self.loss.classes.take(self.loss.link.classify(X.margins), mode="clip")

    def predict_proba(self, X: _Rows) -> Array:
        return self.loss.link.find_probabilities(X.margins)

    def decision_function(self, X: _Rows) -> Array:
        return self.loss.link.find_decisions(X.margins)
