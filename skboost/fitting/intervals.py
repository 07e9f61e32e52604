"""Prediction intervals, from conformalised quantiles of a model's errors on unseen rows.

Each fold is predicted from the others, which gives the errors. A second model learns their
quantiles from the features and the prediction. It is checked fold by fold in the same way, and its
ends are moved until they hold the stated share of those rows. Both models keep all the rows.
"""

import copy
import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from skboost.boosting.callbacks import LearningRateScheduler
from skboost.datasets.contract import FitData
from skboost.datasets.host import HostDataset
from skboost.datasets.margins import start_from
from skboost.datasets.part import HELD_OUT, KEPT, Part
from skboost.fitting.held_out import NOTHING_HELD_OUT
from skboost.fitting.preparation import prepare
from skboost.fitting.setup import Setup
from skboost.fitting.training import boost
from skboost.inputs import Table
from skboost.losses import find_link, make_loss
from skboost.model.schema import Schema
from skboost.parameters.declaration import Parameters
from skboost.runtime.compiling.compile import Array
from skboost.runtime.threads.pool import count_threads
from skboost.runtime.threads.scheduler import Scheduler
from skboost.storage.state import FitState
from skboost.tuning.folds import Folds
from skboost.tuning.time_axis import list_date_columns

_N_FOLDS, _SPANS_IN_FOLD = 5, 2
_HOW_TO_RUN = ("tree_method", "device", "n_jobs", "max_bin")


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


def fit_with_intervals(setup: Setup, data: FitData, coverage: float) -> FitState:
    """Return a fit that has an `interval_forest`."""
    _require_intervals(setup, data, coverage)
    with prepare(setup, data) as prepared:
        state, scheduler = boost(prepared), prepared.runner.scheduler
    del prepared  # Frees the bins.
    if setup.settings.callbacks:
        # The folds repeat any schedule of rates, which is a function of the user's.
        scheduler = Scheduler(scheduler.n_threads)
    return _add_intervals(state, setup, data, coverage, scheduler)


def _require_intervals(setup: Setup, data: FitData, coverage: float) -> None:
    """Refuse, before any tree is grown, a fit that cannot have intervals."""
    if setup.earlier is not None:
        raise ValueError(
            "coverage needs rows that no tree has seen, which a continued fit cannot know of. Set "
            "coverage=None, or start afresh."
        )
    rows = data.training
    if not (isinstance(rows, HostDataset) and isinstance(rows.part.table, Table)):
        raise ValueError("coverage needs the rows in this process's memory. Set coverage=None.")
    if data.loss.n_outputs > 1:
        raise ValueError(
            f"coverage takes one output, but the model has {data.loss.n_outputs}. Fit a model for "
            "each target, or set coverage=None."
        )
    _find_level(coverage, rows.n_rows)


def _add_intervals(
    state: FitState, setup: Setup, data: FitData, coverage: float, scheduler: Scheduler
) -> FitState:
    folds = Folds(data.training, data.schema, state.seed, setup.splitter, cautious=True)
    errors, spans = _collect_errors(
        _repeat(setup, state), data.schema, state.forest.schema, folds, scheduler
    )
    fold_of_row = spans if setup.splitter is not None else spans // _SPANS_IN_FOLD
    n_observations = folds.n_observations * errors.n_rows // data.training.n_rows
    level = _find_level(coverage, max(n_observations, 1))
    levels = [(1 - coverage) / 2, (1 + coverage) / 2]
    errors = errors.replace(loss=make_loss("reg:quantileerror", quantile_alpha=levels))
    if folds.are_in_time or setup.splitter is not None:
        errors = errors.replace(groups=fold_of_row.astype(np.float64))
    if folds.are_in_time and (dates := list_date_columns(data.schema)):
        # Future dates would all get the width of the last few days, so the second model sees none.
        blanks = dict.fromkeys(dates, np.zeros(errors.n_rows))
        errors = errors.replace(table=errors.table.with_columns(blanks))

    schema = state.forest.schema.select(range(state.forest.n_features + 1))
    second = _set_up_quantiles(setup, state)
    quantiles, sides = _fit_part(second, schema, errors), _leave_each_out(fold_of_row, folds)
    ends = _cross_predict(_repeat(second, quantiles), schema, errors, sides, scheduler)
    misses = np.maximum(ends[:, 0] - errors.y, errors.y - ends[:, 1])
    shift = _quantile(misses, level, errors.weights)
    if folds.are_in_time:
        shift = _widen_for_spans(shift, misses, errors.weights, spans, coverage)
    intercept = quantiles.forest.intercept + np.array([-shift, shift])
    return dataclasses.replace(
        state,
        interval_forest=quantiles.forest.replace(intercept=intercept, schema=schema),
        held_out=_describe(state.held_out or "", folds),
    )


def _collect_errors(
    setup: Setup, schema: Schema, fitted: Schema, folds: Folds, scheduler: Scheduler
) -> tuple[Part, Array]:
    """Return the rows that were held out, with their predictions last and their errors as `y`.

    They have the derived columns of the model's schema, `fitted`.

    Also return the split of `cv` that held out each, or else its span: a fold is two of those.
    """
    (part,) = folds.rows.parts.collect(lambda part: part)
    assert part.places is not None
    spans = (part.places * _N_FOLDS * _SPANS_IN_FOLD).astype(np.intp)
    sides = _leave_each_out(spans // _SPANS_IN_FOLD, folds) if part.sides is None else part.sides
    # The second model needs several folds, even if `cv` has one split.
    if part.sides is not None and sides.shape[1] > 1:
        spans = (sides == HELD_OUT).argmax(axis=1)
    part = part.replace(places=None, sides=None, statistic_folds=None)
    margins = _cross_predict(setup, schema, part, sides, scheduler)
    # Some splitters never hold out a row, such as the earliest, whose error is then unknown.
    scored = np.flatnonzero((sides == HELD_OUT).any(axis=1))
    part, predictions = part.take(scored), part.loss.link.inverse(margins[scored])[:, 0]
    table = _append(_derive_without_targets(part.table, fitted), predictions)
    y = part.y.ravel() - predictions
    return part.replace(table=table, y=y, base_margin=None), spans[scored]


def _set_up_quantiles(setup: Setup, state: FitState) -> Setup:
    settings = Parameters(
        **{name: getattr(setup.settings, name) for name in _HOW_TO_RUN},
        derived_columns=False,
        target_statistics=list(state.encoded_columns),
        random_state=state.seed,
        verbosity=0,
    )
    # It is fitted six times, and only its widths, not its coverage, depend on how well.
    return Setup(settings=settings, task=setup.task, is_brief=True)


def _widen_for_spans(
    shift: float, misses: Array, weights: Array | None, spans: Array, coverage: float
) -> float:
    """Return a shift that is likely to be enough for a new span of time on its own.

    The next rows will all fall in one span, which may be harder than the average.
    """
    needed = []
    for span in np.unique(spans):
        own, own_weights = (
            misses[spans == span],
            None if weights is None else weights[spans == span],
        )
        # A span counts as harder only if it falls short by more than chance explains.
        least = max(coverage - 2.5 * math.sqrt(coverage * (1 - coverage) / len(own)), 0)
        is_harder = _quantile(own, least, own_weights) > shift
        needed.append(_quantile(own, coverage, own_weights) if is_harder else shift)
    return _quantile(np.array(needed), min(coverage * (1 + 1 / len(needed)), 1), None)


def _quantile(values: Array, level: float, weights: Array | None) -> float:
    return float(np.quantile(values, level, weights=weights, method="inverted_cdf"))


def _describe(earlier: str, folds: Folds) -> str:
    how = "They are cut in the same way." if folds.describe() in earlier else folds.describe()
    own = f"Intervals were calibrated on folds of their own. {how}"
    return own if earlier == NOTHING_HELD_OUT else f"{earlier} {own}"


def _leave_each_out(fold_of_row: Array, folds: Folds) -> Array:
    """Return the `Part.sides` in which each fold is held out in turn."""
    distinct = np.unique(fold_of_row)
    if len(distinct) < 2:
        raise ValueError(f"coverage cannot hold out enough rows with {folds.describe_units()}.")
    return np.where(fold_of_row[:, None] == distinct, np.int8(HELD_OUT), np.int8(KEPT))


def _find_level(coverage: float, n_rows: int) -> float:
    """Return the quantile of the known errors that a new one stays below with that chance."""
    level = coverage * (n_rows + 1) / n_rows
    if level > 1:
        raise ValueError(
            f"coverage={coverage} cannot be checked on n_samples={n_rows}: it takes at least "
            f"{math.ceil(round(coverage / (1 - coverage), 6))} distinct rows. Lower it."
        )
    return level


def _repeat(setup: Setup, state: FitState) -> Setup:
    """Return the setup that repeats a fit without its pilots, its stopping and its output."""
    settings = copy.copy(setup.settings)
    callbacks: Sequence[Any] = settings.callbacks or ()
    settings.__dict__.update(
        state.chosen,
        target_statistics=list(state.encoded_columns),
        callbacks=[each for each in callbacks if isinstance(each, LearningRateScheduler)],
        early_stopping_rounds=None,
        random_state=state.seed,
        verbosity=0,
    )
    return Setup(settings=settings, task=setup.task)


def _cross_predict(
    setup: Setup, schema: Schema, part: Part, sides: Array, scheduler: Scheduler
) -> Array:
    """Return each row's margins under the model of the first split that holds it out."""
    margins = np.full((part.n_rows, part.loss.n_outputs), np.nan)
    is_held = sides == HELD_OUT
    split_of_row = np.where(is_held.any(axis=1), is_held.argmax(axis=1), -1)
    splits = np.unique(split_of_row[split_of_row >= 0]).tolist()
    settings = copy.copy(setup.settings)
    settings.n_jobs = scheduler.count_threads(len(splits))
    setup = dataclasses.replace(setup, settings=settings)

    def fill(split: int) -> None:
        kept, held = np.flatnonzero(sides[:, split] == KEPT), np.flatnonzero(split_of_row == split)
        margins[held] = _predict_fold(setup, schema, part.take(kept), part.take(held))

    scheduler.map(fill, splits)
    return margins


def _predict_fold(setup: Setup, schema: Schema, kept: Part, held: Part) -> Array:
    state = _fit_part(setup, schema, kept)
    held = held.replace(table=held.table.derive(state.forest.schema))
    margins = start_from(held, state.forest, count_threads(setup.settings.n_jobs)).initial_margins
    assert margins is not None
    return margins + state.forest.intercept if state.adds_intercept else margins


def _fit_part(setup: Setup, schema: Schema, part: Part) -> FitState:
    rows = HostDataset(part)
    data = FitData(schema=schema, classes=None, loss=part.loss, training=rows, validation=[])
    with prepare(setup, data) as prepared:
        return boost(prepared)


def _derive_without_targets(table: Table, schema: Schema) -> Table:
    """Leave blank the columns that were fitted to these rows' targets, and so know their errors."""
    blocks = [
        np.zeros((table.n_rows, each.n_columns), np.float32)
        if each.knows_targets
        else each.apply(table.read_sources(each))
        for each in schema.derived
    ]
    return table.append(blocks, schema.inputs.n_features) if blocks else table


def _append(table: Table, column: Array) -> Table:
    return table.with_columns({table.X.shape[1]: column})
