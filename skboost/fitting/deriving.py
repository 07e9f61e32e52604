"""The stage that adds derived columns to the user's: which ones, and their values in each set."""

import dataclasses
from collections.abc import Iterator, Sequence

import numpy as np

from skboost.datasets.margins import start_from
from skboost.datasets.part import Part
from skboost.features.derived.cross_fitting import Fitted
from skboost.features.derived.text import derive_from_text
from skboost.fitting.screening import derive_from_numbers, refit_projection
from skboost.fitting.start import Start
from skboost.fitting.text_residuals import list_residuals
from skboost.inputs.constraints import resolve_monotone_constraints
from skboost.model.derived import Projection, Words
from skboost.model.forest import Forest
from skboost.model.schema import Schema
from skboost.parameters.declaration import Parameters
from skboost.runtime.threads.pool import count_threads
from skboost.tuning.folds import Folds


def derive_columns(start: Start, folds: Folds, settings: Parameters) -> Start:
    """Return the start with the derived columns in its schema and in all its rows."""
    if start.earlier is not None:
        fitted = _continue_deriving(start, folds, settings)
    else:
        fitted = list(_derive_afresh(start, folds, settings)) if settings.derived_columns else []
    if not fitted:
        return start
    schema = start.forest.schema.inputs.with_derived([each.overall for each in fitted])
    rows = start.rows.derive(_apply, schema)
    return dataclasses.replace(
        start,
        forest=start.forest.replace(schema=schema),
        rows=rows,
        validation=[
            rows if v is start.rows else v.derive(_apply, schema) for v in start.validation
        ],
        cross_fitted_rows=folds.keyed_rows.derive(_cross_fit, fitted, schema.inputs.n_features),
        stale_columns=_list_stale_columns(schema, fitted),
    )


def _list_stale_columns(schema: Schema, fitted: Sequence[Fitted]) -> tuple[int, ...]:
    """Return the words of earlier fits on other rows. They may know some of these targets."""
    return tuple(
        column
        for (derivation, columns), each in zip(schema.locate_derived(), fitted, strict=True)
        if isinstance(derivation, Words) and not each.without_folds
        for column in columns
    )


def _derive_afresh(start: Start, folds: Folds, settings: Parameters) -> Iterator[Fitted]:
    schema = start.forest.schema
    # A column that is to be monotone can have no other effect than that of its own order.
    monotone = resolve_monotone_constraints(settings.monotone_constraints, schema)
    # Neither of these could say which of its sources a combination belongs to.
    is_free = settings.interaction_constraints is None and settings.feature_weights is None
    combines = is_free and (settings.effort == "high" or settings.derived_columns == "all")
    if combines or schema.zones:
        sources = np.flatnonzero(np.ones(schema.n_features) if monotone is None else monotone == 0)
        rows = folds.own_rows.derive(start_from, start.forest)
        yield from derive_from_numbers(
            rows, schema, sources.tolist(), combines, count_threads(settings.n_jobs)
        )
    yield from _derive_from_text(folds, start.forest, with_lengths=True)


def _continue_deriving(start: Start, folds: Folds, settings: Parameters) -> list[Fitted]:
    """Keep the model's derivations. On its own rows, find again what each fold was given.

    On other rows, fit the words anew, to what the model leaves to explain.
    """
    assert start.earlier is not None
    forest, schema = start.forest, start.forest.schema
    kept = {derivation: Fitted(derivation) for derivation in schema.derived}
    if not (schema.text_columns or any(each.knows_targets for each in kept)):
        return list(kept.values())
    if start.earlier.rows_digest == start.rows_digest:
        latest = max((each.first_round for each in kept if isinstance(each, Words)), default=0)
        again = _derive_from_text(folds, forest[:latest], with_lengths=False)
        for projection in (each for each in kept if isinstance(each, Projection)):
            rows = folds.own_rows.derive(start_from, forest[:0])
            again += refit_projection(rows, schema.inputs, projection)
        if all(each.overall in kept for each in again):
            return list((kept | {each.overall: each for each in again}).values())
    return [*kept.values(), *_derive_from_text(folds, forest, with_lengths=False)]


def _derive_from_text(folds: Folds, forest: Forest, *, with_lengths: bool) -> list[Fitted]:
    if not forest.schema.text_columns:
        return []
    rows = folds.keyed_rows.derive(_start_from, forest)
    residuals = list(list_residuals(rows, forest.schema.inputs))
    return [
        fitted
        for source, separator in forest.schema.text_columns.items()
        for fitted in derive_from_text(rows, residuals, source, separator, forest.n_rounds)
        if with_lengths or fitted.overall.knows_targets
    ]


def _start_from(part: Part, forest: Forest) -> Part:
    """Do what `start_from` does, to rows that have only the user's columns."""
    wide = _apply(part, forest.schema) if forest.n_rounds else part
    return part.replace(initial_margins=start_from(wide, forest).initial_margins)


def _apply(part: Part, schema: Schema) -> Part:
    return part.replace(table=part.table.derive(schema))


def _cross_fit(part: Part, fitted: Sequence[Fitted], n_inputs: int) -> Part:
    blocks = [each.apply_to_part(part) for each in fitted]
    return part.replace(table=part.table.append(blocks, n_inputs))
