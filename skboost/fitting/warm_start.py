"""Continuing an earlier fit: what it hands on, and when it cannot be continued."""

import dataclasses
import math
from typing import Any

from skboost.fitting.start import Start
from skboost.inputs.messages import column_label
from skboost.inputs.names import find_columns, resolve_categorical_features
from skboost.losses import Loss
from skboost.model.constraints import find_broken_monotone, obeys_interactions
from skboost.parameters.declaration import Parameters
from skboost.storage.state import FitState
from skboost.tuning.plan import PENALTIES, XGBOOST_DEFAULTS, Plan


def add_to_model(source: FitState, settings: Parameters) -> tuple[FitState, Any]:
    """Return the fit to continue and the total of its rounds, for an `xgb_model`."""
    n_new = settings.n_estimators
    if isinstance(n_new, str) and settings.booster != "dart":
        # Without its settings and its rows, the model is only a starting point for new pilots.
        return dataclasses.replace(source, chosen={}, rows_digest=None), n_new
    n_new = XGBOOST_DEFAULTS["n_estimators"] if isinstance(n_new, str) else n_new
    return source, source.forest.n_rounds + n_new


def require_same_task(estimator: Parameters, earlier: FitState, loss: Loss) -> None:
    """Raise unless the parameters read the rows and the margins as the earlier fit did."""
    forest, schema = earlier.forest, earlier.forest.schema.inputs
    listed = resolve_categorical_features(
        estimator.categorical_features, schema.names, schema.n_features
    )
    missing = float(estimator.missing)
    if (loss.link.name, loss.n_outputs) != (earlier.link, forest.n_outputs):
        raise _refuse(
            f"it has {forest.n_outputs} output(s) for objective {earlier.objective!r}, and this "
            f"fit has {loss.n_outputs} for {loss.name!r}"
        )
    if missing != schema.missing and not (math.isnan(missing) and math.isnan(schema.missing)):
        raise _refuse(f"it was fitted with missing={schema.missing}")
    if not all(schema.kinds[column] in ("category", "code", "ordered") for column in listed):
        raise _refuse("it was fitted with other categorical_features")
    forced = () if estimator.text_features is None else estimator.text_features
    text = find_columns(forced, schema.names, schema.n_features, "text_features")
    if not schema.text_columns.keys() >= set(text):
        raise _refuse("it was fitted with other text_features")
    if not estimator.derived_columns and (forest.schema.derived or schema.text_columns):
        raise _refuse("it was fitted with derived_columns='auto'")


def continue_plan(plan: Plan, start: Start, earlier: FitState, weight_scale: float) -> Plan:
    """Return the plan with what the earlier fit chose in place of "auto"."""
    _require_rounds(plan, start, earlier)
    _require_constraints(plan, start)
    if not earlier.chosen:
        return plan

    def rescale(values: dict[str, Any]) -> dict[str, Any]:
        names = values.keys() & PENALTIES if weight_scale != earlier.weight_scale else ()
        return values | {name: values[name] / earlier.weight_scale * weight_scale for name in names}

    chosen: dict[str, Any] = rescale(earlier.chosen) | {"n_estimators": earlier.target_rounds}
    chosen["blend"] = list(map(rescale, chosen.get("blend") or ())) or None
    if plan.schedule.dropout is not None:
        chosen["blend"] = None
    if plan.chooses_rounds:
        plan = dataclasses.replace(
            plan, patience=earlier.patience, least_rounds=earlier.least_rounds
        )
    if "target_statistics" in plan.automatic:
        plan = dataclasses.replace(plan, encoded_columns=earlier.encoded_columns)
    plan = plan.suggest(**chosen)
    return dataclasses.replace(plan, automatic=frozenset())


def _require_rounds(plan: Plan, start: Start, earlier: FitState) -> None:
    n_rounds, wanted = earlier.forest.n_rounds, plan.schedule.n_rounds
    has_same_rows = earlier.rows_digest == start.rows_digest
    if plan.chooses_rounds:
        # An unfinished fit knows how many rounds it was going for. For trees that come without
        # their settings, pilots choose how many to add, which they cannot do for dart.
        is_resumed = earlier.target_rounds and has_same_rows
        if not (is_resumed or (not earlier.chosen and plan.schedule.dropout is None)):
            raise _refuse(
                f"it has {n_rounds} rounds, and n_estimators must be the total number to reach, "
                "not 'auto'"
            )
    elif wanted < n_rounds:
        raise _refuse(f"it has {n_rounds} rounds, and n_estimators={wanted} is the total to reach")
    elif wanted == n_rounds and not has_same_rows:
        raise _refuse(
            f"it already has all of n_estimators={wanted} rounds, so it would learn nothing from "
            "these rows. Raise n_estimators, which is the total to reach"
        )


def _require_constraints(plan: Plan, start: Start) -> None:
    forest, params = start.forest, plan.params
    if params.monotone_constraints is not None:
        column = find_broken_monotone(forest, params.monotone_constraints)
        sources = (source for each in forest.schema.derived for source in each.sources)
        column = next((j for j in sources if params.monotone_constraints[j]), column)
        if column is not None:
            label = column_label(forest.schema.names, column).removeprefix("Column ")
            raise _refuse(f"its trees do not keep monotone_constraints in column {label}")
    groups = params.interaction_constraints
    combines = any(len(each.sources) > 1 for each in forest.schema.derived)
    if groups is not None and (combines or not obeys_interactions(forest, groups)):
        raise _refuse("its trees do not keep interaction_constraints")


def _refuse(problem: str) -> ValueError:
    return ValueError(
        f"warm_start cannot continue the fitted model: {problem}. To start afresh, set "
        "warm_start=False."
    )
