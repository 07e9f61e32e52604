"""Prediction intervals, from conformalised quantiles of a model's errors on unseen rows.

Each fold is predicted from the others, which gives the errors. A second model learns their
quantiles from the features and the prediction. It is judged fold by fold in the same way, and its
ends are moved until they hold the stated share of those rows. Both models keep all the rows.
"""

import contextlib
import copy
import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from skboost.boosting.callbacks import LearningRateScheduler
from skboost.datasets.contract import FitData, ReadRequest
from skboost.datasets.host import HostDataset
from skboost.datasets.margins import start_from
from skboost.datasets.part import Part
from skboost.fitting.task import Task
from skboost.fitting.training import train
from skboost.inputs import Table
from skboost.inputs.arguments import Arguments
from skboost.losses import find_link, make_loss
from skboost.model.forest import Forest
from skboost.model.schema import Schema
from skboost.parameters.declaration import Parameters
from skboost.runtime.compiling.compile import Array
from skboost.runtime.threads.pool import count_threads
from skboost.storage.state import FitState
from skboost.tuning.folds import Folds

_N_FOLDS = 5
_HOW_TO_RUN = ("tree_method", "device", "n_jobs", "max_bin")


def train_with_interval(
    estimator: Parameters,
    task: Task,
    *arguments: Any,
    coverage: float,
    earlier: FitState | None,
    read: Callable[[ReadRequest], contextlib.AbstractContextManager[FitData]],
    make_estimator: Callable[[FitState], Any],
) -> FitState:
    """Do what `train` does, and add an `interval_forest` from the same reading of the rows."""
    if earlier is not None:
        raise ValueError(
            "coverage needs rows that no tree has seen, which a continued fit cannot know of. Set "
            "coverage=None, or start afresh."
        )
    with contextlib.ExitStack() as stack:
        opened: list[FitData] = []

        def keep_open(request: ReadRequest) -> contextlib.AbstractContextManager[FitData]:
            opened.append(stack.enter_context(read(request)))
            _require_support(opened[0], coverage)
            return contextlib.nullcontext(opened[0])

        state = train(
            estimator, task, *arguments, earlier=None, read=keep_open, make_estimator=make_estimator
        )
        forest = _fit_interval(estimator, task, opened[0], state, coverage)
    return dataclasses.replace(state, interval_forest=forest)


def predict_interval(state: FitState, table: Table, predictions: Array, n_jobs: Any) -> Array:
    """Return the lower and the upper end for each row."""
    assert state.interval_forest is not None
    table = _append(table, predictions)
    distances = state.interval_forest.predict_margins(
        table.X, absent_is_missing=table.absent_is_missing, n_jobs=n_jobs
    )
    ends = predictions[:, None] + np.sort(distances, axis=1)
    link = find_link(state.link)
    return ends.clip(link.lower, link.upper)


def _require_support(data: FitData, coverage: float) -> None:
    rows = data.training
    if not (isinstance(rows, HostDataset) and isinstance(rows.part.table, Table)):
        raise ValueError("coverage needs the rows in this process's memory. Set coverage=None.")
    if data.loss.n_outputs > 1:
        raise ValueError(
            f"coverage takes one output, but the model has {data.loss.n_outputs}. Fit a model for "
            "each target, or set coverage=None."
        )
    _find_level(coverage, rows.n_rows)


def _fit_interval(
    estimator: Parameters, task: Task, data: FitData, state: FitState, coverage: float
) -> Forest:
    folds = Folds(data.training, data.schema.n_categories, state.seed)
    (part,) = folds.rows.parts.collect(lambda part: part)
    # A place of 1 marks a table's only unit, which leaves nothing to hold out.
    fold_of_row = (part.places * _N_FOLDS).astype(np.intp)
    if len(np.unique(fold_of_row)) < 2:
        raise ValueError(f"coverage cannot hold out any rows with {folds.describe_units()}.")
    level = _find_level(coverage, folds.n_observations)
    part = part.replace(places=None, statistic_folds=None)

    margins = _cross_predict(_repeat(estimator, state), task, data.schema, part, fold_of_row)
    predictions = part.loss.link.inverse(margins)[:, 0]
    errors = part.replace(
        loss=make_loss(
            "reg:quantileerror", quantile_alpha=[(1 - coverage) / 2, (1 + coverage) / 2]
        ),
        table=_append(part.table, predictions),
        y=part.y.ravel() - predictions,
        base_margin=None,
    )

    schema = dataclasses.replace(data.schema, n_features=data.schema.n_features + 1, names=None)
    settings = Parameters(
        **{name: getattr(estimator, name) for name in _HOW_TO_RUN},
        target_statistics=list(state.encoded_columns),
        random_state=state.seed,
        verbosity=0,
    )
    quantiles = _fit_part(settings, task, schema, errors)
    ends = _cross_predict(_repeat(settings, quantiles), task, schema, errors, fold_of_row)
    misses = np.maximum(ends[:, 0] - errors.y, errors.y - ends[:, 1])
    shift = np.quantile(misses, level, weights=errors.weights, method="inverted_cdf")
    forest = quantiles.forest
    return forest.replace(intercept=forest.intercept + np.array([-shift, shift]), schema=schema)


def _find_level(coverage: float, n_rows: int) -> float:
    """Return the quantile of the known errors that a new one stays below with that chance."""
    level = coverage * (n_rows + 1) / n_rows
    if level > 1:
        raise ValueError(
            f"coverage={coverage} cannot be checked on n_samples={n_rows}: it takes at least "
            f"{math.ceil(round(coverage / (1 - coverage), 6))} distinct rows. Lower it."
        )
    return level


def _repeat(estimator: Parameters, state: FitState) -> Parameters:
    """Return settings that repeat a fit without its pilots, its stopping and its output."""
    settings = copy.copy(estimator)
    callbacks: Sequence[Any] = estimator.callbacks or ()
    settings.__dict__.update(
        state.chosen,
        target_statistics=list(state.encoded_columns),
        callbacks=[each for each in callbacks if isinstance(each, LearningRateScheduler)],
        early_stopping_rounds=None,
        random_state=state.seed,
        verbosity=0,
    )
    return settings


def _cross_predict(
    settings: Parameters, task: Task, schema: Schema, part: Part, fold_of_row: Array
) -> Array:
    """Return each row's margins under a model of the other folds."""
    margins = np.empty((part.n_rows, part.loss.n_outputs))
    for fold in np.unique(fold_of_row):
        kept, held = np.flatnonzero(fold_of_row != fold), np.flatnonzero(fold_of_row == fold)
        state, rows = _fit_part(settings, task, schema, part.take(kept)), part.take(held)
        margins[held] = start_from(
            rows, state.forest, count_threads(settings.n_jobs)
        ).initial_margins
        if state.adds_intercept:
            margins[held] += state.forest.intercept
    return margins


def _fit_part(settings: Parameters, task: Task, schema: Schema, part: Part) -> FitState:
    rows = HostDataset(part)
    data = FitData(schema=schema, classes=None, loss=part.loss, training=rows, validation=[])
    return train(
        settings,
        task,
        Arguments(X=None, y=None),
        [],
        None,
        earlier=None,
        read=lambda request: contextlib.nullcontext(data),
        make_estimator=lambda state: None,
    )


def _append(table: Table, column: Array) -> Table:
    return table.with_columns({table.X.shape[1]: column})
