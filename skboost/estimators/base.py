"""What the classifier, the regressor and the ranker share."""

import copy
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.callback import with_callbacks
from sklearn.utils import Tags

from skboost.backend import Capability, DeviceArrays
from skboost.backend.device import is_on_device
from skboost.datasets.contract import FitData, ReadRequest
from skboost.datasets.device import encode_device_table, find_device_arrays
from skboost.datasets.disk.source import Source, open_sets, open_source
from skboost.datasets.disk.table import encode_disk_table
from skboost.estimators.html_view import HTMLViewMixin
from skboost.estimators.interop import InteropMixin
from skboost.estimators.output_labels import Labels, check_output_labels, settle_target_labels
from skboost.estimators.persistence import PersistenceMixin
from skboost.estimators.side_columns import SideColumns, is_zero, settle_offsets
from skboost.estimators.sklearn_callbacks import SklearnCallbacksMixin
from skboost.estimators.spellings import list_pairs, respell
from skboost.fitting.preparation import prepare
from skboost.fitting.reading import read_on_host
from skboost.fitting.search_cache import SearchCache
from skboost.fitting.setup import Setup, Task
from skboost.fitting.training import boost
from skboost.fitting.validation_checks import check_validation_sets
from skboost.fitting.warm_start import add_to_model
from skboost.inputs import check_base_margin, encode_table
from skboost.inputs.arguments import Arguments, gather_validation
from skboost.losses import Loss, find_link
from skboost.model.describe import sum_by_source
from skboost.model.forest import check_iteration_range
from skboost.parameters.checks import check_parameters
from skboost.parameters.methods import declared_capabilities
from skboost.parameters.porting.advice import refuses_foreign_arguments
from skboost.runtime.compiling.compile import Array
from skboost.runtime.numerics.rows import squeeze
from skboost.storage.state import FitState
from skboost.tuning.splits import Splitter

Rounds = tuple[int, int] | None
Completion = Callable[[FitState], FitState]
EvalSet = Sequence[tuple[Any, ArrayLike]] | tuple[Any, ArrayLike] | None


class BaseBooster(InteropMixin, PersistenceMixin, SklearnCallbacksMixin, HTMLViewMixin):
    """A gradient-boosted model. A subclass says how to read `y` and how to report predictions.

    Another thread may refit at any time. So each public method reads the fitted state once, and
    hands it to its helpers.
    """

    # Whoever passes one of these means it for the booster, whatever other steps take it too.
    __metadata_request__fit = dict.fromkeys(
        ["groups", "base_margin", "X_val", "y_val", "sample_weight_val", "base_margin_val"], True
    )
    __metadata_request__predict = __metadata_request__score = {"base_margin": True}  # noqa: RUF012

    @refuses_foreign_arguments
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
        search_cache: SearchCache | None = None,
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
            A fitted model, skboost's or XGBoost's, to which to add `n_estimators` rounds; with
            "auto", as many as pilots choose. It is left as it is.
        search_cache : object, optional
            Only `SKBoostSearchCV` passes this: the work of its earlier fits on these rows.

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
        return self._train(given, validation, verbose, xgb_model, search_cache)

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
        state = self._fitted_state()
        margins, arrays = self._predict_margins(state, X, base_margin, iteration_range)
        if output_margin:
            return squeeze(margins)
        if arrays is None:
            return self._report(state, margins)
        return self._report_on_device(state, margins, arrays)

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
        state = self._fitted_state()
        for margins in self._stage_margins(state, X, base_margin, iteration_range):
            yield squeeze(margins) if output_margin else self._report(state, margins)

    def apply(self, X: Any, *, iteration_range: Rounds = None) -> Array:
        """Find each row's leaf in each tree. The parameters are those of `predict`.

        Returns
        -------
        ndarray of int32, shape (n_rows, n_trees)
            Positions in the nodes of each tree of ``model_.trees``.
        """
        state = self._fitted_state()
        X, options = self._read_table(state, find_side_columns(state).split(open_source(X))[0])
        return state.forest.apply(X, iteration_range=iteration_range, **options)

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
        state = self._fitted_state()
        X, options = self._encode_rows(state, X, base_margin)
        values = state.forest.shap_values(X, iteration_range=iteration_range, **options)
        return squeeze(sum_by_source(values, state.forest.schema))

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
        state = self._fitted_state()
        X, options = self._encode_rows(state, X, base_margin)
        values = state.forest.shap_interaction_values(X, iteration_range=iteration_range, **options)
        schema = state.forest.schema
        return squeeze(sum_by_source(sum_by_source(values, schema), schema, axis=-2))

    def __skboost_read__(self, request: ReadRequest) -> AbstractContextManager[FitData]:
        """Provide a fit's rows for as long as it runs. A subclass may keep them elsewhere."""
        return nullcontext(read_on_host(request))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        capabilities = declared_capabilities(self.tree_method, self.device)
        tags.input_tags.allow_nan = Capability.MISSING_VALUES in capabilities
        tags.input_tags.sparse = Capability.SPARSE in capabilities
        tags.target_tags.required = True
        return tags

    @with_callbacks
    def _train(
        self,
        given: Arguments,
        validation: Sequence[Arguments],
        verbose: bool | int | None,
        xgb_model: Any,
        cache: SearchCache | None,
    ) -> Self:
        check_parameters(self)
        earlier = vars(self).get("_state") if self.warm_start else None
        earlier = earlier if xgb_model is None else self._read_xgb_model(xgb_model)
        given, *validation = open_sets(
            [given, *validation], verbose is None and self.verbosity == 1
        )
        columns = SideColumns(self.base_margin_column, self._find_qid_column(given.X, earlier))
        columns.check_training_table(given.X, vars(self))
        sets = columns.take_out([given, *validation])
        sets = settle_offsets(sets, columns, earlier is not None and earlier.used_base_margin)
        training, *validation = self._settle_sets(sets)
        labels = settle_target_labels([training, *validation], earlier)
        complete = partial(_complete, columns, labels)

        setup = self._set_up(given, training, complete, earlier, adds_rounds=xgb_model is not None)
        settings = setup.settings
        if report := self._begin_sklearn_task(given):
            settings.callbacks = [*(settings.callbacks or ()), report]
        setup = dataclasses.replace(setup, verbose=verbose, bins=cache.bins if cache else None)
        state = cache.find(settings) if cache else None
        if state is None:
            with self.__skboost_read__(setup.request(training, validation)) as data:
                check_validation_sets(data, validation)
                state = complete(self._fit_rows(setup, data))
            if cache is not None:
                cache.keep(settings, state)
        if report:
            report.end(state)
        self._state = state
        return self

    def _set_up(
        self,
        given: Arguments,
        training: Arguments,
        complete: Completion,
        earlier: FitState | None,
        *,
        adds_rounds: bool,
    ) -> Setup:
        plain, task, splitter = respell(self, training.X), self._make_task(), None
        if earlier is not None and adds_rounds:
            earlier, plain.n_estimators = add_to_model(earlier, self)
            plain.warm_start = True
        if self.cv is not None:
            # A splitter may read any column that the user passed, not only the features.
            rows = training._replace(X=given.X)
            splitter = Splitter(self.cv, rows, task.has_classes, self._to_host)
        return Setup(
            settings=copy.copy(plain),
            task=task,
            earlier=earlier,
            splitter=splitter,
            make_estimator=partial(plain._make_checkpoint, complete),
        )

    def _fit_rows(self, setup: Setup, data: FitData) -> FitState:
        with prepare(setup, data) as prepared:
            return boost(prepared)

    def _read_xgb_model(self, source: Any) -> FitState:
        is_ours = isinstance(source, BaseBooster)
        state = source._fitted_state() if is_ours else self._read_earlier(source)
        if (state.classes is not None) != self._make_task().has_classes:
            kind = "not a classifier" if state.classes is None else "a classifier"
            raise ValueError(f"xgb_model is {kind}, so {type(self).__name__} cannot continue it.")
        return state

    def _make_checkpoint(self, complete: Completion, state: FitState) -> Self:
        estimator = copy.copy(self)
        estimator._state = complete(state)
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

    def _report(self, state: FitState, margins: Array) -> Array:
        """Turn margins of shape (n_rows, n_outputs) into what `predict` returns."""
        predictions = find_link(state.link).inverse(margins)
        return squeeze(np.sort(predictions, axis=1) if state.sorts_outputs else predictions)

    def _report_on_device(self, state: FitState, margins: Any, arrays: DeviceArrays) -> Any:
        if state.classes is None and not state.sorts_outputs:
            if state.link != "identity":
                margins = arrays.invert_link(margins, find_link(state.link), False)
            return squeeze(margins)
        report = self._report(state, arrays.to_host(margins))
        return arrays.from_host(report, margins) if report.dtype.kind in "biuf" else report

    def _check_scored_targets(self, y: Any) -> None:
        check_output_labels(y, self._fitted_state(), "y")

    def _to_host(self, array: Any) -> Any:
        if is_on_device(array):
            return find_device_arrays(self.tree_method, self.device).to_host(array)
        return array

    def _read_table(self, state: FitState, X: Any) -> tuple[Any, dict[str, Any]]:
        """Return encoded rows on the host, and the options with which a `Forest` takes them."""
        schema, owner = state.forest.schema, type(self).__name__
        if isinstance(X, Source):
            table = encode_disk_table(X, schema, owner).gather(schema.n_features)
        else:
            table = encode_table(self._to_host(X), schema, owner=owner)
        return table.X, {"absent_is_missing": table.absent_is_missing, "n_jobs": self.n_jobs}

    def _encode_rows(self, state: FitState, X: Any, base_margin: Any) -> tuple[Any, dict[str, Any]]:
        """Return what `_read_table` does, with the rows' starting margins among the options."""
        return self._encode_opened(state, open_source(X), base_margin)

    def _encode_opened(
        self, state: FitState, X: Any, base_margin: Any
    ) -> tuple[Any, dict[str, Any]]:
        X, offsets = _find_offsets(state, X, base_margin)
        X, options = self._read_table(state, X)
        return X, options | {"base_margin": self._start_margins(state, offsets, X.shape[0])}

    def _start_margins(self, state: FitState, offsets: Any, n_rows: int) -> Array | None:
        if offsets is None:
            return None
        check_output_labels(offsets, state, "base_margin")
        margins = check_base_margin(self._to_host(offsets), n_rows, state.forest.n_outputs)
        return margins + state.forest.intercept if state.adds_intercept else margins

    def _predict_margins(
        self, state: FitState, X: Any, base_margin: Any, iteration_range: Rounds
    ) -> tuple[Any, DeviceArrays | None]:
        """Return margins where X lives, and the hooks for them if that is a device."""
        forest = state.forest
        if is_on_device(X):
            X, offsets = _find_offsets(state, X, base_margin)
            arrays = find_device_arrays(self.tree_method, self.device)
            table = encode_device_table(X, arrays, forest.schema, type(self).__name__)
            start = self._start_margins(state, offsets, table.n_rows)
            rounds = range(*check_iteration_range(iteration_range, forest.n_rounds))
            return arrays.predict_rounds(forest, rounds, table.X, start), arrays
        if type(X) is not np.ndarray and isinstance(X := open_source(X), Source):
            return self._predict_from_disk(state, X, base_margin, iteration_range), None
        X, options = self._encode_opened(state, X, base_margin)
        return forest.predict_margins(X, iteration_range=iteration_range, **options), None

    def _predict_from_disk(
        self, state: FitState, X: Source, base_margin: Any, iteration_range: Rounds
    ) -> Array:
        X, offsets = _find_offsets(state, X, base_margin)
        table = encode_disk_table(X, state.forest.schema, type(self).__name__)
        start = self._start_margins(state, offsets, table.n_rows)
        return table.predict_margins(
            state.forest, start, iteration_range=iteration_range, n_jobs=self.n_jobs
        )

    def _stage_margins(
        self, state: FitState, X: Any, base_margin: Any, iteration_range: Rounds
    ) -> Iterator[Array]:
        X, options = self._encode_rows(state, X, base_margin)
        return state.forest.staged_margins(X, iteration_range=iteration_range, **options)


def find_side_columns(state: FitState) -> SideColumns:
    """Return the columns of X that a fit did not take for features."""
    return SideColumns(state.base_margin_column, state.qid_column)


def _find_offsets(state: FitState, X: Any, base_margin: Any) -> tuple[Any, Any]:
    """Return the features, and the offsets or None."""
    has_columns = state.base_margin_column is not None or state.qid_column is not None
    if base_margin is None and not (has_columns or state.used_base_margin):
        return X, None
    columns = find_side_columns(state)
    X, column, _ = columns.split(X)
    offsets = columns.choose_offsets(base_margin, column)
    if not state.used_base_margin:
        return X, None if offsets is None or is_zero(offsets) else offsets
    if offsets is None:
        raise columns.refuse_absent_offsets()
    return X, offsets


def _complete(columns: SideColumns, labels: Labels, state: FitState) -> FitState:
    """Return the state as an estimator keeps it."""
    return dataclasses.replace(
        state, target_labels=labels, base_margin_column=columns.base_margin, qid_column=columns.qid
    )
