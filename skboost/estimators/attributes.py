"""The attributes of a fitted estimator. Each is a view of its one `FitState`."""

import copy
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from sklearn.exceptions import NotFittedError

from skboost.model.forest import Forest
from skboost.parameters.declaration import Parameters
from skboost.runtime.compiling.compile import Array
from skboost.storage.state import FitState


class FittedAttributes(Parameters):
    """What an estimator tells of its fit."""

    _state: FitState

    def evals_result(self) -> dict[str, dict[str, list[float]]]:
        """Return `evals_result_`, as XGBoost spells it."""
        return self.evals_result_

    @property
    def model_(self) -> Forest:
        """The trees."""
        return self._fitted_state().forest

    @property
    def n_features_in_(self) -> int:
        """The number of features in `fit`. A column of offsets or of queries is not one."""
        return self.model_.n_features

    @property
    def feature_names_in_(self) -> Array:
        """The names of those features. It exists only if they had names."""
        names = self.model_.schema.names
        if names is None:
            raise AttributeError("feature_names_in_ is not set, since X had no column names.")
        return np.array(names, object)

    @property
    def feature_importances_(self) -> Array:
        """Each column's share of the `importance_type`. All are 0 if no tree splits."""
        importances = self.model_.importances(self.importance_type)
        return importances / (importances.sum() or 1)

    @property
    def n_iter_(self) -> int:
        """The number of rounds in `model_`."""
        return self.model_.n_rounds

    @property
    def learning_rate_(self) -> float:
        """The learning rate that the fit used, unless a callback changed it."""
        return self.chosen_params_["learning_rate"]

    @property
    def chosen_params_(self) -> dict[str, Any]:
        """What the fit used for each parameter that may be "auto". Set them to repeat it."""
        state = self._fitted_state()
        if not state.chosen:
            raise AttributeError("An imported model does not record how it was fitted.")
        chosen = copy.deepcopy(state.chosen)
        chosen["target_statistics"] = name_features(state, state.encoded_columns)
        # Stopping again would hold out rows that this fit trained on, or end before least_rounds.
        was_counted = state.best_score is not None and not state.patience
        if self.early_stopping_rounds and (was_counted or state.least_rounds):
            chosen["early_stopping_rounds"] = None
        return chosen

    @property
    def held_out_(self) -> str:
        """How the fit held rows out, and why."""
        held_out = self._fitted_state().held_out
        if held_out is None:
            raise AttributeError("An imported or older model does not record how it was fitted.")
        return held_out

    @property
    def ignored_features_(self) -> list[str | int]:
        """The categorical columns that the fit left out as noise: their names, or positions."""
        state = self._fitted_state()
        return name_features(state, state.noise_columns)

    @property
    def evals_result_(self) -> dict[str, dict[str, list[float]]]:
        """For each validation set and each metric, the score of every round that was grown."""
        return self._fitted_state().evals_result

    @property
    def best_iteration_(self) -> int:
        """The last round of `model_`, from 0: the best, if the fit used early stopping."""
        return self.n_iter_ - 1

    best_iteration = best_iteration_

    @property
    def best_score(self) -> float:
        """The validation score of the best round. It exists only after early stopping."""
        state = self._fitted_state()
        if state.best_score is None:
            raise AttributeError(f"best_score is not set, since {self._why_not_stopped(state)}")
        return state.best_score

    def __sklearn_is_fitted__(self) -> bool:
        return "_state" in vars(self)

    def _fitted_state(self) -> FitState:
        try:
            return self._state
        except AttributeError:
            raise NotFittedError(
                f"This {type(self).__name__} instance is not fitted yet. Call 'fit' first."
            ) from None

    def _snapshot(self) -> Self:
        """Return a copy that keeps this fit, for a method that calls other public ones."""
        return copy.copy(self)

    def _why_not_stopped(self, state: FitState) -> str:
        if state.evals_result and (self.early_stopping_rounds or self.n_estimators == "auto"):
            return (
                "no validation set decided the rounds: the last one held training rows, which are "
                "only logged. Put other rows last in eval_set, or read evals_result_."
            )
        return "the fit did not stop early. Set early_stopping_rounds, or read evals_result_."


def name_features(state: FitState, columns: Iterable[int]) -> list[str | int]:
    """Return the names of some features, or their positions if they have none."""
    names = state.forest.schema.names
    return [column if names is None else names[column] for column in columns]
