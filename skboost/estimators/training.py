"""One fit, from the user's arguments to a `FitState`. The estimator is only read."""

import copy
import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from skboost import boosting
from skboost.backend import Margins, Targets, TrainingData
from skboost.estimators.arguments import Arguments
from skboost.estimators.checks import VERBOSE, check_parameters
from skboost.estimators.datasets import Dataset, Reader
from skboost.estimators.device import DeviceTable, DeviceValidation
from skboost.estimators.methods import choose_tree_method, require_available
from skboost.estimators.settings import check_warm_start, make_schedule, make_tree_params
from skboost.estimators.state import FitState
from skboost.estimators.stored_parameters import refuse_absent_callables
from skboost.metrics import make_metric, make_metrics
from skboost.model.forest import Forest

if TYPE_CHECKING:
    from skboost.estimators.base import BaseBooster


class Training:
    """A fit. Making one checks the parameters and reads the data; `run` grows the trees."""

    def __init__(
        self, estimator: "BaseBooster", given: Arguments, validation: Sequence[Arguments]
    ) -> None:
        check_parameters(estimator)
        refuse_absent_callables(vars(estimator))
        self._estimator = estimator
        self._method = choose_tree_method(estimator.tree_method, estimator.device)
        require_available(self._method)
        self._earlier = getattr(estimator, "_state", None) if estimator.warm_start else None

        reader = Reader(estimator, self._method, given, self._earlier)
        self._schema, self._classes, self._loss = reader.schema, reader.classes, reader.loss
        if self._earlier is not None:
            check_warm_start(estimator, self._earlier, self._loss)
        self._params = make_tree_params(estimator, self._schema, self._loss)
        self._metrics = make_metrics(estimator.eval_metric, self._loss)
        self._schedule = make_schedule(estimator, self._earlier)

        self._rows = reader.training
        self._validation = [
            self._rows if each.is_same(given) else reader.read_validation(each)
            for each in validation
        ]
        if estimator.early_stopping_rounds and not validation:
            self._rows, *self._validation = self._split(self._rows)

    def run(self, verbose: bool | int | None) -> FitState:
        """Grow the trees."""
        VERBOSE.check("verbose", verbose)
        estimator, rows, loss, params = self._estimator, self._rows, self._loss, self._params
        data = TrainingData(
            X=rows.table.X,
            n_categories=self._schema.n_categories,
            weights=rows.weights,
            absent_is_missing=rows.table.absent_is_missing,
        )
        boosting.require_capabilities(self._method, data, params)
        targets = rows.targets(loss, estimator._weigh_classes(self._classes, rows.y, rows.weights))
        start = self._make_start(targets)
        targets = self._add_margins(targets, rows, start)
        shown = make_metric(loss.default_metric, loss)

        with self._method.prepare(data, params) as grower:
            margins = grower.keep_margins(targets) or boosting.HostMargins(targets, params)
            monitor = boosting.Monitor(
                start,
                [self._watch(each, start, margins) for each in self._validation],
                self._metrics,
                patience=int(estimator.early_stopping_rounds or 0),
                history=None if self._earlier is None else self._earlier.evals_result,
            )
            with boosting.make_display(verbose, estimator.verbosity, margins, shown) as display:
                outcome = boosting.boost(
                    grower,
                    margins,
                    monitor,
                    self._schedule,
                    callbacks=[*(estimator.callbacks or ()), *display],
                    make_estimator=self._make_estimator,
                )
        return self._make_state(outcome)

    def _split(self, rows: Dataset) -> tuple[Dataset, Dataset]:
        """Hold out whole queries, or the same share of each class, or else any rows."""
        fraction = self._estimator.validation_fraction
        if fraction is None:
            raise ValueError(
                "early_stopping_rounds needs validation rows. Pass X_val and y_val or eval_set to "
                "fit, or set validation_fraction."
            )
        units, strata = None, np.zeros(len(rows.y), np.int32)
        if rows.queries is not None:
            queries, units = np.unique(rows.queries, return_inverse=True)
            strata = strata[: len(queries)]
        elif self._classes is not None and rows.y.ndim == 1:
            strata = rows.y
        held = boosting.hold_out(strata, fraction, self._schedule.seed)
        if not held.any():
            raise ValueError(
                f"With n_samples={len(rows.y)}, validation_fraction={fraction} holds out nothing "
                "for early stopping. Raise it, pass X_val and y_val, or set "
                "early_stopping_rounds=None."
            )
        held = held if units is None else held[units]
        return rows.take(~held), rows.take(held)

    def _make_start(self, targets: Targets) -> Forest:
        if self._earlier is not None:
            return self._earlier.forest
        score = self._estimator.base_score
        intercept = targets.estimate_intercept() if score is None else self._loss.margin_of(score)
        return Forest([], intercept, self._schema)

    def _add_margins(self, targets: Targets, rows: Dataset, start: Forest) -> Targets:
        margins = rows.margins(start, self._params.n_threads)
        return dataclasses.replace(
            targets, initial_margins=margins, weighting=targets.rows.weighting
        )

    def _watch(self, rows: Dataset, start: Forest, margins: Margins) -> boosting.ValidationSet:
        if rows is self._rows:
            return boosting.TrainingValidation(margins)
        targets = self._add_margins(rows.targets(self._loss), rows, start)
        if isinstance(rows.table, DeviceTable):
            return DeviceValidation(rows.table, targets, self._schema)
        return boosting.HostValidation(rows.table, targets, self._params.n_threads)

    def _make_state(self, outcome: boosting.Outcome) -> FitState:
        return FitState(
            forest=outcome.forest,
            objective=self._loss.name,
            link=self._loss.link.name,
            sorts_outputs=self._loss.sorts_outputs,
            classes=self._classes,
            best_iteration=outcome.best_iteration,
            best_score=outcome.best_score,
            evals_result=outcome.evals_result,
            used_base_margin=self._rows.base_margin is not None,
            seed=self._schedule.seed,
        )

    def _make_estimator(self, outcome: boosting.Outcome) -> "BaseBooster":
        estimator = copy.copy(self._estimator)
        estimator._state = self._make_state(outcome)
        return estimator
