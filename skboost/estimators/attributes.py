"""The attributes of a fitted estimator. Each is a view of its one `FitState`."""

import copy
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from sklearn.exceptions import NotFittedError

from skboost.inputs.messages import column_label
from skboost.inputs.names import find_columns
from skboost.model import describe
from skboost.model.derived import Words
from skboost.model.forest import Forest
from skboost.parameters import rules
from skboost.parameters.declaration import Parameters
from skboost.runtime.compiling.compile import Array
from skboost.storage.state import FitState


class FittedAttributes(Parameters):
    """What an estimator tells of its fit."""

    _state: FitState

    def evals_result(self) -> dict[str, dict[str, list[float]]]:
        """Return `evals_result_`, as XGBoost spells it."""
        return self.evals_result_

    def telling_words(self, column: str | int, n_words: int | None = 20) -> dict[str, Any]:
        """Return the words or tags of a column that say most about the target.

        Parameters
        ----------
        column : str or int
            The name or the position of a column that was read as text or tags.
        n_words : int or None, default=20
            The most to return, or None for all that the model knows.

        Returns
        -------
        dict
            Each word's effect, the most telling first. An effect is from -1 to 1, and positive if
            the word raises the prediction. With several outputs it is a list, with one for each.
        """
        schema = self.model_.schema
        inputs = schema.inputs
        (source,) = find_columns([column], inputs.names, inputs.n_features, "telling_words")
        (rules.integer(0) | rules.none("for all")).check("n_words", n_words)
        if source not in schema.text_columns:
            raise ValueError(
                f"{column_label(schema.names, source)} was not read as text. List it in "
                "text_features, and fit again."
            )
        for each in schema.derived:
            if isinstance(each, Words) and each.sources == (source,):
                return each.list_effects(n_words)
        return {}

    @property
    def model_(self) -> Forest:
        """The trees."""
        return self._fitted_state().forest

    @property
    def n_features_in_(self) -> int:
        """The number of features in `fit`. A column of offsets or of queries is not one."""
        return self.model_.schema.inputs.n_features

    @property
    def feature_names_in_(self) -> Array:
        """The names of those features. It exists only if they had names."""
        names = self.model_.schema.inputs.names
        if names is None:
            raise AttributeError("feature_names_in_ is not set, since X had no column names.")
        return np.array(names, object)

    @property
    def feature_importances_(self) -> Array:
        """Each column's share of the `importance_type`. All are 0 if no tree splits."""
        forest = self.model_
        importances = describe.sum_by_source(
            forest.importances(self.importance_type), forest.schema
        )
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
        if any(len(each.sources) > 1 for each in state.forest.schema.derived):
            chosen["derived_columns"] = "all"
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
        """The columns of categories or text that the fit left out as noise: names or positions."""
        state = self._fitted_state()
        schema = state.forest.schema
        text = set(schema.text_columns).difference(*(each.sources for each in schema.derived))
        return name_features(state, sorted(text.union(state.noise_columns)))

    @property
    def derived_columns_(self) -> list[str]:
        """The names of the columns that the trees get besides the user's."""
        schema = self.model_.schema
        return describe.name_features(schema)[schema.inputs.n_features :]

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
