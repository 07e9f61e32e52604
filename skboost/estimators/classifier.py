"""The classifier."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from skboost.datasets.disk.source import open_arguments
from skboost.estimators.base import BaseBooster, Rounds
from skboost.estimators.docstrings import lists_shared_sections
from skboost.fitting.setup import Task
from skboost.inputs.frames import as_plain_frame
from skboost.inputs.vectors import as_array
from skboost.losses import Loss, Objective, find_link, make_loss
from skboost.losses.objective import default_objective
from skboost.parameters.fields import declares_parameters
from skboost.parameters.rules import Rule
from skboost.runtime.compiling.compile import Array
from skboost.storage.state import FitState


@lists_shared_sections
@declares_parameters
class SKBoostClassifier(ClassifierMixin, BaseBooster):
    """Gradient-boosted trees for binary, multiclass and multilabel classification.

    Labels may be numbers, strings or booleans. A `y` of several 0/1 columns is multilabel.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels. For multilabel targets, the positions of the columns of `y`.
    {attributes}

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skboost import SKBoostClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> SKBoostClassifier(n_estimators=10).fit(X, y).predict(X[[0, 50, 100]])
    array([0, 1, 2])
    """

    __module__ = "skboost"
    _kind = "classifier"

    objective: Annotated[
        str | Objective | Callable[..., Any] | None,
        Rule("str, Objective or callable"),
        'By default "binary:logistic" for two classes and "multi:softprob" for more. Or another '
        "name, a plugin's name, an `Objective`, or a function ``(y_true, margins) -> (gradient, "
        "hessian)``.",
    ] = None
    class_weight: Annotated[
        Mapping[Any, float] | str | None,
        Rule('dict or "balanced"'),
        'A weight for each label. `"balanced"` gives every class the same total.',
    ] = None

    __metadata_request__predict_proba = {"base_margin": True}  # noqa: RUF012
    __metadata_request__decision_function = {"base_margin": True}  # noqa: RUF012

    @property
    def classes_(self) -> Array:
        """The labels, in the order of the columns of `predict_proba`."""
        return _list_classes(self._fitted_state())

    @property
    def n_classes_(self) -> int:
        """The length of `classes_`."""
        return len(self.classes_)

    def predict_proba(
        self, X: Any, *, base_margin: ArrayLike | None = None, iteration_range: Rounds = None
    ) -> Any:
        """Predict the probability of each class. The parameters are those of `predict`.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            Columns follow `classes_`. It is on the GPU if X is there.
        """
        state = self._fitted_state()
        margins, arrays = self._predict_margins(state, X, base_margin, iteration_range)
        if arrays is None:
            return _to_probabilities(state, margins)
        if len(_list_classes(state)) == 1:
            return arrays.from_host(np.ones((margins.shape[0], 1)), margins)
        link = find_link(state.link)
        return arrays.invert_link(margins, link, margins.shape[1] == 1 and not link.over_classes)

    def decision_function(
        self, X: Any, *, base_margin: ArrayLike | None = None, iteration_range: Rounds = None
    ) -> Any:
        """Compute the margins, or log-odds. The parameters are those of `predict`.

        Returns
        -------
        ndarray of shape (n_rows,) for two classes, or else (n_rows, n_classes)
            With two classes, a positive value means ``classes_[1]``.
        """
        state = self._fitted_state()
        margins, _ = self._predict_margins(state, X, base_margin, iteration_range)
        return find_link(state.link).find_decisions(margins)

    def staged_predict_proba(
        self, X: Any, *, base_margin: ArrayLike | None = None, iteration_range: Rounds = None
    ) -> Iterator[Array]:
        """Yield what `predict_proba` gives after each round.

        Yields
        ------
        ndarray of shape (n_rows, n_classes)
        """
        state = self._fitted_state()
        for margins in self._stage_margins(state, X, base_margin, iteration_range):
            yield _to_probabilities(state, margins)

    def staged_decision_function(
        self, X: Any, *, base_margin: ArrayLike | None = None, iteration_range: Rounds = None
    ) -> Iterator[Array]:
        """Yield what `decision_function` gives after each round.

        Yields
        ------
        ndarray of shape (n_rows,) for two classes, or else (n_rows, n_classes)
        """
        state = self._fitted_state()
        stages = self._stage_margins(state, X, base_margin, iteration_range)
        yield from map(find_link(state.link).find_decisions, stages)

    def score(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        base_margin: ArrayLike | None = None,
    ) -> float:
        """Return the accuracy. The parameters are those of `fit`.

        Returns
        -------
        float
            The weighted share of the rows whose labels are all right.
        """
        from sklearn.metrics import accuracy_score  # Slow to import, and rarely needed.

        X, y, sample_weight, base_margin = open_arguments(X, y, sample_weight, base_margin)
        fitted = self._snapshot()
        fitted._check_scored_targets(y)
        y, predictions = as_plain_frame(y), fitted.predict(X, base_margin=base_margin)
        y, predictions, sample_weight = map(self._to_host, (y, predictions, sample_weight))
        if (labels := as_array(y, "y")).dtype == object and predictions.dtype != object:
            y = labels.tolist()  # scikit-learn does not take objects for numbers.
        return float(accuracy_score(y, predictions, sample_weight=sample_weight))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _make_task(self) -> Task:
        return dataclasses.replace(
            super()._make_task(), has_classes=True, class_weight=self.class_weight
        )

    def _make_loss(self, classes: Array | None, n_targets: int) -> Loss:
        assert classes is not None
        return make_loss(
            default_objective(len(classes)) if self.objective is None else self.objective,
            n_classes=len(classes),
            n_targets=n_targets,
            classes=classes,
            max_delta_step=self.max_delta_step,
        )

    def _report(self, state: FitState, margins: Array) -> Array:
        assert state.classes is not None
        # Clipping serves a model that has seen a single class.
        return state.classes.take(find_link(state.link).classify(margins), mode="clip")


def _list_classes(state: FitState) -> Array:
    assert state.classes is not None
    n_outputs = state.forest.n_outputs
    is_multilabel = n_outputs > 1 and not find_link(state.link).over_classes
    return np.arange(n_outputs) if is_multilabel else state.classes


def _to_probabilities(state: FitState, margins: Array) -> Array:
    if len(_list_classes(state)) == 1:
        return np.ones((len(margins), 1))
    return find_link(state.link).find_probabilities(margins)
