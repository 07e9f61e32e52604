"""What the classifier, the regressor and the ranker share."""

import copy
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from skboost.backend import Capability, DeviceArrays
from skboost.backend.device import is_on_device
from skboost.boosting.callbacks import Callback
from skboost.datasets.contract import FitData, ReadRequest
from skboost.datasets.device import encode_device_table, find_device_arrays
from skboost.datasets.disk.source import Source, open_sets, open_source
from skboost.datasets.disk.table import encode_disk_table
from skboost.estimators.html_view import HTMLViewMixin
from skboost.estimators.interop import InteropMixin
from skboost.estimators.persistence import PersistenceMixin
from skboost.estimators.side_columns import SideColumns, is_zero, settle_offsets
from skboost.estimators.sklearn_callbacks import SklearnCallbacksMixin
from skboost.estimators.spellings import list_pairs, respell
from skboost.fitting.reading import read_on_host
from skboost.fitting.shared_work import SharedRounds
from skboost.fitting.task import Task
from skboost.fitting.training import train
from skboost.inputs import check_base_margin, encode_table
from skboost.inputs.arguments import Arguments, gather_validation
from skboost.losses import Link, Loss, find_link
from skboost.model.forest import check_iteration_range
from skboost.parameters.checks import check_parameters
from skboost.parameters.declaration import Parameters
from skboost.parameters.methods import declared_capabilities
from skboost.runtime.compiling.compile import Array
from skboost.storage.state import FitState

Rounds = tuple[int, int] | None
EvalSet = Sequence[tuple[Any, ArrayLike]] | tuple[Any, ArrayLike] | None


class BaseBooster(InteropMixin, PersistenceMixin, SklearnCallbacksMixin, HTMLViewMixin):
    """A gradient-boosted model. A subclass says how to read `y` and how to report predictions."""

    # SKBoostSearchCV sets this, for the next fit of the estimator or of each of its clones.
    _shared_rounds: SharedRounds | None = None

    # Whoever passes one of these means it for the booster, whatever other steps take it too.
    __metadata_request__fit = dict.fromkeys(
        ["groups", "base_margin", "X_val", "y_val", "sample_weight_val", "base_margin_val"], True
    )
    __metadata_request__predict = __metadata_request__score = {"base_margin": True}  # noqa: RUF012

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        base_margin: ArrayLike | None = None,
        X_val: Any = None,
        y_val: ArrayLike | None = None,
        sample_weight_val: ArrayLike | None = None,
        base_margin_val: ArrayLike | None = None,
        eval_set: EvalSet = None,
        sample_weight_eval_set: Sequence[ArrayLike | None] | None = None,
        base_margin_eval_set: Sequence[ArrayLike | None] | None = None,
        verbose: bool | int | None = None,
        xgb_model: Any = None,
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
        groups : array-like of shape (n_rows,), optional
            A label for each row, such as its customer. The fit holds out a group's rows together,
            and so chooses what is best for new groups.
        base_margin : array-like of shape (n_rows,) or (n_rows, n_outputs), optional
            Each row's offset, to which the model adds. Validation sets and predictions then need
            theirs too.
        X_val, y_val, sample_weight_val, base_margin_val : optional
            A validation set, which a `Pipeline` can transform. It comes after those of `eval_set`.
        eval_set : (X, y) or list of them, optional
            Validation sets, scored after every round. Early stopping watches the last.
        sample_weight_eval_set, base_margin_eval_set : list, optional
            An entry for each set of `eval_set`.
        verbose : bool or int, optional
            True prints every round's scores, a number prints every so many, and False shows
            nothing. By default `verbosity` decides.
        xgb_model : estimator, xgboost.Booster or path, optional
            A fitted model, skboost's or XGBoost's, to which to add `n_estimators` rounds; 100 for
            "auto". It is left as it is.

        Returns
        -------
        self
        """
        validation = gather_validation(
            X_val=X_val,
            y_val=y_val,
            sample_weight_val=sample_weight_val,
            base_margin_val=base_margin_val,
            eval_set=list_pairs(eval_set),
            sample_weight_eval_set=sample_weight_eval_set,
            base_margin_eval_set=base_margin_eval_set,
        )
        given = Arguments(X, y, sample_weight, base_margin, groups=groups)
        return self._train(given, validation, verbose, xgb_model)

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
            With the columns of `fit`; or a dict, or a list of dicts, with them as keys. An array on
            a GPU is predicted there.
        output_margin : bool, default=False
            Return the sums of the trees, before any link function.
        base_margin : float or array-like of shape (n_rows,) or (n_rows, n_outputs), optional
            Each row's offset, which a model that was fitted with offsets needs; 0 for none. For
            another model, the margins to start from in place of the intercept.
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
        X, options = self._read_table(self._side_columns().split(X)[0])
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
        X, options = self._read_rows(X, base_margin)
        return squeeze(self.model_.shap_values(X, iteration_range=iteration_range, **options))

    def shap_interaction_values(
        self, X: Any, *, base_margin: ArrayLike | None = None, iteration_range: Rounds = None
    ) -> Array:
        """Share each row's margin among pairs of features. The parameters are those of `predict`.

        Returns
        -------
        ndarray of shape (n_rows, n_features + 1, n_features + 1)
            With several outputs, they are the second axis. Each matrix is symmetric, has the main
            effects on its diagonal, and sums along either axis to `shap_values`.
        """
        X, options = self._read_rows(X, base_margin)
        values = self.model_.shap_interaction_values(X, iteration_range=iteration_range, **options)
        return squeeze(values)

    def __skboost_read__(self, request: ReadRequest) -> AbstractContextManager[FitData]:
        """Provide a fit's rows for as long as it runs. A subclass may keep them elsewhere."""
        return nullcontext(read_on_host(request))

    def __sklearn_clone__(self) -> Self:
        clone = super().__sklearn_clone__()
        if self._shared_rounds is not None:
            clone._shared_rounds = self._shared_rounds
        return clone

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        capabilities = declared_capabilities(self.tree_method, self.device)
        tags.input_tags.allow_nan = Capability.MISSING_VALUES in capabilities
        tags.input_tags.sparse = Capability.SPARSE in capabilities
        tags.target_tags.required = True
        return tags

    def _train(
        self,
        given: Arguments,
        validation: Sequence[Arguments],
        verbose: bool | int | None,
        xgb_model: Any,
    ) -> Self:
        shared = self.__dict__.pop("_shared_rounds", None)
        check_parameters(self)
        source = None if xgb_model is None else self._read_xgb_model(xgb_model)
        earlier = source or (vars(self).get("_state") if self.warm_start else None)
        shows_bar = verbose is None and self.verbosity == 1
        given, *validation = open_sets([given, *validation], shows_bar)
        columns = SideColumns(self.base_margin_column, self._find_qid_column(given.X, earlier))
        columns.check_training_table(given.X, vars(self))
        sets = columns.take_out([given, *validation])
        sets = settle_offsets(sets, columns, earlier is not None and earlier.used_base_margin)
        training, *validation = self._settle_sets(sets)
        plain = respell(self, training.X, source)

        def complete(state: FitState) -> FitState:
            return dataclasses.replace(
                state, base_margin_column=columns.base_margin, qid_column=columns.qid
            )

        def run(settings: Parameters) -> FitState:
            return self._choose_training()(
                settings,
                self._make_task(),
                training,
                validation,
                verbose,
                earlier=earlier,
                read=self.__skboost_read__,
                make_estimator=lambda state: plain._with_state(complete(state)),
            )

        def grow(callbacks: list[Callback]) -> FitState:
            settings = copy.copy(plain)
            settings.callbacks = [*(plain.callbacks or ()), *callbacks] or None
            return complete(run(settings) if shared is None else shared.fit(settings, run))

        self._state = self._report_to_sklearn(given, grow)
        return self

    def _choose_training(self) -> Callable[..., FitState]:
        return train

    def _read_xgb_model(self, source: Any) -> FitState:
        is_ours = isinstance(source, BaseBooster)
        state = source._fitted_state() if is_ours else self._read_earlier(source)
        if (state.classes is not None) != self._make_task().has_classes:
            kind = "not a classifier" if state.classes is None else "a classifier"
            raise ValueError(f"xgb_model is {kind}, so {type(self).__name__} cannot continue it.")
        return state

    def _with_state(self, state: FitState) -> Self:
        estimator = copy.copy(self)
        estimator._state = state
        return estimator

    def _find_qid_column(self, X: Any, earlier: FitState | None) -> str | None:
        return None

    def _settle_sets(self, sets: list[Arguments]) -> list[Arguments]:
        """Complete or check the training rows, which come first, and the validation sets."""
        return sets

    def _make_task(self) -> Task:
        return Task(owner=type(self).__name__, make_loss=self._make_loss)

    def _make_loss(self, classes: Array | None, n_targets: int) -> Loss:
        raise NotImplementedError

    @property
    def _link(self) -> Link:
        return find_link(self._fitted_state().link)

    def _report(self, margins: Array) -> Array:
        """Turn margins of shape (n_rows, n_outputs) into what `predict` returns."""
        predictions = self._link.inverse(margins)
        return squeeze(np.sort(predictions, axis=1) if self._state.sorts_outputs else predictions)

    def _report_on_device(self, margins: Any, arrays: DeviceArrays) -> Any:
        state = self._state
        if state.classes is None and not state.sorts_outputs:
            if state.link != "identity":
                margins = arrays.invert_link(margins, self._link, False)
            return squeeze(margins)
        report = self._report(arrays.to_host(margins))
        return arrays.from_host(report, margins) if report.dtype.kind in "biuf" else report

    def _to_host(self, array: Any) -> Any:
        if is_on_device(array):
            return find_device_arrays(self.tree_method, self.device).to_host(array)
        return array

    def _read_table(self, X: Any) -> tuple[Any, dict[str, Any]]:
        """Return encoded rows on the host, and the options with which a `Forest` takes them."""
        table = encode_table(self._to_host(X), self.model_.schema, owner=type(self).__name__)
        return table.X, {"absent_is_missing": table.absent_is_missing, "n_jobs": self.n_jobs}

    def _read_rows(self, X: Any, base_margin: Any) -> tuple[Any, dict[str, Any]]:
        """Return what `_read_table` does, with the rows' starting margins among the options."""
        X, offsets = self._find_offsets(X, base_margin)
        X, options = self._read_table(X)
        return X, options | {"base_margin": self._start_margins(offsets, X.shape[0])}

    def _side_columns(self) -> SideColumns:
        state = self._fitted_state()
        return SideColumns(state.base_margin_column, state.qid_column)

    def _find_offsets(self, X: Any, base_margin: Any) -> tuple[Any, Any]:
        """Return the features, and the offsets or None."""
        columns = self._side_columns()
        X, column, _ = columns.split(X)
        offsets = columns.choose_offsets(base_margin, column)
        if not self._state.used_base_margin:
            return X, None if offsets is None or is_zero(offsets) else offsets
        if offsets is None:
            raise columns.refuse_absent_offsets()
        return X, offsets

    def _start_margins(self, offsets: Any, n_rows: int) -> Array | None:
        if offsets is None:
            return None
        forest = self._state.forest
        margins = check_base_margin(self._to_host(offsets), n_rows, forest.n_outputs)
        return margins + forest.intercept if self._state.adds_intercept else margins

    def _predict_margins(
        self, X: Any, base_margin: Any, iteration_range: Rounds
    ) -> tuple[Any, DeviceArrays | None]:
        """Return margins where X lives, and the hooks for them if that is a device."""
        forest = self.model_
        if is_on_device(X):
            X, offsets = self._find_offsets(X, base_margin)
            arrays = find_device_arrays(self.tree_method, self.device)
            table = encode_device_table(X, arrays, forest.schema, type(self).__name__)
            start = self._start_margins(offsets, table.n_rows)
            rounds = range(*check_iteration_range(iteration_range, forest.n_rounds))
            return arrays.predict_rounds(forest, rounds, table.X, start), arrays
        if type(X) is not np.ndarray and isinstance(X := open_source(X), Source):
            return self._predict_from_disk(X, base_margin, iteration_range), None
        X, options = self._read_rows(X, base_margin)
        return forest.predict_margins(X, iteration_range=iteration_range, **options), None

    def _predict_from_disk(self, X: Source, base_margin: Any, iteration_range: Rounds) -> Array:
        X, offsets = self._find_offsets(X, base_margin)
        table = encode_disk_table(X, self.model_.schema, type(self).__name__)
        start = self._start_margins(offsets, table.n_rows)
        return table.predict_margins(
            self.model_, start, iteration_range=iteration_range, n_jobs=self.n_jobs
        )

    def _stage_margins(self, X: Any, base_margin: Any, iteration_range: Rounds) -> Iterator[Array]:
        X, options = self._read_rows(X, base_margin)
        return self.model_.staged_margins(X, iteration_range=iteration_range, **options)


def squeeze(outputs: Any) -> Any:
    """Drop the axis of outputs if there is only one."""
    return outputs[:, 0] if outputs.shape[1] == 1 else outputs
