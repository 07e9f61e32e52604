"""What the classifier, the regressor and the ranker share."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from skboost.backend import Capability, DeviceArrays
from skboost.backend.device import is_on_device
from skboost.datasets.contract import FitData, ReadRequest
from skboost.datasets.device import encode_device_table, find_device_arrays
from skboost.estimators.interop import InteropMixin
from skboost.estimators.persistence import PersistenceMixin
from skboost.fitting.reading import read_on_host
from skboost.fitting.task import Task
from skboost.fitting.training import train
from skboost.fitting.validation_checks import warn_of_absent_base_margin
from skboost.inputs import check_base_margin, encode_table
from skboost.inputs.arguments import Arguments, gather_validation
from skboost.losses import LINKS, Loss
from skboost.model.forest import Forest, check_iteration_range
from skboost.parameters.declaration import Parameters
from skboost.parameters.methods import declared_capabilities
from skboost.runtime.compile import Array
from skboost.storage.state import FitState

Rounds = tuple[int, int] | None


class BaseBooster(InteropMixin, PersistenceMixin, Parameters):
    """A gradient-boosted model. A subclass says how to read `y` and how to report predictions."""

    _state: FitState

    # These mean nothing to any other step, so there is no doubt about where to route them.
    __metadata_request__fit = dict.fromkeys(
        ["base_margin", "X_val", "y_val", "sample_weight_val", "base_margin_val"], True
    )
    __metadata_request__predict = __metadata_request__score = {"base_margin": True}  # noqa: RUF012

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        base_margin: ArrayLike | None = None,
        X_val: Any = None,
        y_val: ArrayLike | None = None,
        sample_weight_val: ArrayLike | None = None,
        base_margin_val: ArrayLike | None = None,
        eval_set: Sequence[tuple[Any, ArrayLike]] | None = None,
        sample_weight_eval_set: Sequence[ArrayLike | None] | None = None,
        base_margin_eval_set: Sequence[ArrayLike | None] | None = None,
        verbose: bool | int | None = None,
    ) -> Self:
        """Grow the trees. If this fails, the estimator stays as it was.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_rows, n_features)
            It may hold missing values, strings, categories and times.
        y : array-like of shape (n_rows,) or (n_rows, n_targets)
            The targets.
        sample_weight : array-like of shape (n_rows,), optional
            A weight of 2 equals a repeated row, and a weight of 0 an absent one.
        base_margin : array-like of shape (n_rows,) or (n_rows, n_outputs), optional
            Each row's starting margins, in place of the intercept.
        X_val, y_val, sample_weight_val, base_margin_val : optional
            A validation set, which a `Pipeline` can transform. It comes after those of `eval_set`.
        eval_set : list of (X, y), optional
            Validation sets, scored after every round. Early stopping watches the last.
        sample_weight_eval_set, base_margin_eval_set : list, optional
            An entry for each set of `eval_set`.
        verbose : bool or int, optional
            True prints every round's scores, a number prints every so many, and False shows
            nothing. By default `verbosity` decides.

        Returns
        -------
        self
        """
        validation = gather_validation(
            X_val=X_val,
            y_val=y_val,
            sample_weight_val=sample_weight_val,
            base_margin_val=base_margin_val,
            eval_set=eval_set,
            sample_weight_eval_set=sample_weight_eval_set,
            base_margin_eval_set=base_margin_eval_set,
        )
        given = Arguments(X, y, sample_weight, base_margin)
        return self._train(given, validation, verbose)

    def predict(
        self,
        X: Any,
        *,
        output_margin: bool = False,
        base_margin: ArrayLike | None = None,
        iteration_range: Rounds = None,
    ) -> Any:
        """Predict each row's target: a label, a number, or a ranker's score.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_rows, n_features)
            With the columns of `fit`. An array on a GPU is predicted there.
        output_margin : bool, default=False
            Return the sums of the trees, before any link function.
        base_margin : array-like of shape (n_rows,) or (n_rows, n_outputs), optional
            Each row's starting margins, in place of the intercept.
        iteration_range : (int, int), optional
            The first round to use and the one after the last. An end of 0 means "to the end".

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_outputs)
            On the GPU if X is there, unless the labels are not numbers.
        """
        margins, arrays = self._predict_margins(X, base_margin, iteration_range)
        if output_margin:
            return squeeze(margins)
        return self._report(margins) if arrays is None else self._report_on_device(margins, arrays)

    def staged_predict(
        self,
        X: Any,
        *,
        output_margin: bool = False,
        base_margin: ArrayLike | None = None,
        iteration_range: Rounds = None,
    ) -> Iterator[Array]:
        """Yield what `predict` gives after each round. The parameters are those of `predict`.

        Yields
        ------
        ndarray of shape (n_rows,) or (n_rows, n_outputs)
        """
        stages = self._stage_margins(X, base_margin, iteration_range)
        yield from map(squeeze if output_margin else self._report, stages)

    def apply(self, X: Any, *, iteration_range: Rounds = None) -> Array:
        """Find each row's leaf in each tree. The parameters are those of `predict`.

        Returns
        -------
        ndarray of int32, shape (n_rows, n_trees)
            Positions in the nodes of each tree of ``model_.trees``.
        """
        X, options = self._read_table(X)
        return self.model_.apply(X, iteration_range=iteration_range, **options)

    def shap_values(
        self, X: Any, *, base_margin: ArrayLike | None = None, iteration_range: Rounds = None
    ) -> Array:
        """Share each row's margin among the features, by exact path-dependent TreeSHAP.

        The parameters are those of `predict`.

        Returns
        -------
        ndarray of shape (n_rows, n_features + 1) or (n_rows, n_outputs, n_features + 1)
            The last column is the expected margin, so that each row sums to its margin.
        """
        X, options = self._read_table(X)
        base_margin = self._read_base_margin(base_margin, X.shape[0])
        return squeeze(
            self.model_.shap_values(
                X, base_margin=base_margin, iteration_range=iteration_range, **options
            )
        )

    def evals_result(self) -> dict[str, dict[str, list[float]]]:
        """Return `evals_result_`, as XGBoost spells it."""
        return self.evals_result_

    @property
    def model_(self) -> Forest:
        """The trees."""
        return self._fitted_state().forest

    @property
    def n_features_in_(self) -> int:
        """The number of columns in `fit`."""
        return self.model_.n_features

    @property
    def feature_names_in_(self) -> Array:
        """The names of the columns in `fit`. It exists only if they had names."""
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
        return state.chosen | {"target_statistics": list(state.encoded_columns)}

    @property
    def ignored_features_(self) -> list[str | int]:
        """The categorical columns that the fit left out as noise: their names, or positions."""
        state = self._fitted_state()
        names = state.forest.schema.names
        return [column if names is None else names[column] for column in state.noise_columns]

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
        score = self._fitted_state().best_score
        if score is None:
            raise AttributeError("best_score is set only by a fit with early_stopping_rounds.")
        return score

    def __skboost_read__(self, request: ReadRequest) -> AbstractContextManager[FitData]:
        """Provide a fit's rows for as long as it runs. A subclass may keep them elsewhere."""
        return nullcontext(read_on_host(request))

    def __sklearn_is_fitted__(self) -> bool:
        return "_state" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        capabilities = declared_capabilities(self.tree_method, self.device)
        tags.input_tags.allow_nan = Capability.MISSING_VALUES in capabilities
        tags.input_tags.sparse = Capability.SPARSE in capabilities
        tags.target_tags.required = True
        return tags

    def _train(
        self, given: Arguments, validation: Sequence[Arguments], verbose: bool | int | None
    ) -> Self:
        self._state = train(
            self,
            self._make_task(),
            given,
            validation,
            verbose,
            earlier=vars(self).get("_state"),
            read=self.__skboost_read__,
            make_estimator=self._with_state,
        )
        return self

    def _with_state(self, state: FitState) -> Self:
        estimator = copy.copy(self)
        estimator._state = state
        return estimator

    def _make_task(self) -> Task:
        return Task(owner=type(self).__name__, make_loss=self._make_loss)

    def _make_loss(self, classes: Array | None, n_targets: int) -> Loss:
        raise NotImplementedError

    def _report(self, margins: Array) -> Array:
        """Turn margins of shape (n_rows, n_outputs) into what `predict` returns."""
        predictions = LINKS[self._state.link].inverse(margins)
        return squeeze(np.sort(predictions, axis=1) if self._state.sorts_outputs else predictions)

    def _report_on_device(self, margins: Any, arrays: DeviceArrays) -> Any:
        state = self._state
        if state.classes is None and not state.sorts_outputs:
            if state.link != "identity":
                margins = arrays.invert_link(margins, LINKS[state.link], False)
            return squeeze(margins)
        report = self._report(arrays.to_host(margins))
        return arrays.from_host(report, margins) if report.dtype.kind in "biuf" else report

    def _fitted_state(self) -> FitState:
        try:
            return self._state
        except AttributeError:
            raise NotFittedError(
                f"This {type(self).__name__} instance is not fitted yet. Call 'fit' first."
            ) from None

    def _to_host(self, array: Any) -> Any:
        if is_on_device(array):
            return find_device_arrays(self.tree_method, self.device).to_host(array)
        return array

    def _read_table(self, X: Any) -> tuple[Any, dict[str, Any]]:
        """Return encoded rows on the host, and the options with which a `Forest` takes them."""
        table = encode_table(self._to_host(X), self.model_.schema, owner=type(self).__name__)
        return table.X, {"absent_is_missing": table.absent_is_missing, "n_jobs": self.n_jobs}

    def _read_base_margin(self, base_margin: Any, n_rows: int) -> Array | None:
        if base_margin is not None:
            return check_base_margin(self._to_host(base_margin), n_rows, self.model_.n_outputs)
        if self._state.used_base_margin:
            warn_of_absent_base_margin()
        return None

    def _predict_margins(
        self, X: Any, base_margin: Any, iteration_range: Rounds
    ) -> tuple[Any, DeviceArrays | None]:
        """Return margins where X lives, and the hooks for them if that is a device."""
        forest = self.model_
        if is_on_device(X):
            arrays = find_device_arrays(self.tree_method, self.device)
            table = encode_device_table(X, arrays, forest.schema, type(self).__name__)
            base_margin = self._read_base_margin(base_margin, table.n_rows)
            if iteration_range is not None:
                forest = forest[slice(*check_iteration_range(iteration_range, forest.n_rounds))]
            return arrays.predict_margins(forest, table.X, base_margin), arrays
        X, options = self._read_table(X)
        base_margin = self._read_base_margin(base_margin, X.shape[0])
        margins = forest.predict_margins(
            X, base_margin=base_margin, iteration_range=iteration_range, **options
        )
        return margins, None

    def _stage_margins(self, X: Any, base_margin: Any, iteration_range: Rounds) -> Iterator[Array]:
        X, options = self._read_table(X)
        base_margin = self._read_base_margin(base_margin, X.shape[0])
        return self.model_.staged_margins(
            X, base_margin=base_margin, iteration_range=iteration_range, **options
        )


def squeeze(outputs: Any) -> Any:
    """Drop the axis of outputs if there is only one."""
    return outputs[:, 0] if outputs.shape[1] == 1 else outputs
