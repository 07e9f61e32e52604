"""From an estimator's parameters to the objects that the loop and the tree method take."""

import dataclasses
import numbers
from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np

from skboost.backend import TreeParams
from skboost.boosting.schedule import DropoutRule, Schedule
from skboost.features.choice import list_encoded_columns
from skboost.fitting.start import Start
from skboost.fitting.warm_start import continue_plan
from skboost.inputs import resolve_interaction_constraints, resolve_monotone_constraints
from skboost.inputs.constraints import resolve_feature_weights
from skboost.losses.links import LOGIT, SOFTMAX
from skboost.parameters.checks import MEMBER_RULES
from skboost.parameters.declaration import Parameters
from skboost.parameters.fields import list_declarations
from skboost.parameters.methods import normalize_device
from skboost.parameters.rules import AUTO
from skboost.runtime.threads.pool import count_threads
from skboost.storage.state import FitState
from skboost.tuning.effort import EFFORTS
from skboost.tuning.plan import PENALTIES, XGBOOST_DEFAULTS, Plan

Settings = TypeVar("Settings", Schedule, TreeParams)

_N_SEEDS = 2**63
_RARE_SHARE, _STEP_OF_RARE_CLASSES = 0.02, 8.0


def make_plan(estimator: Parameters, start: Start, seed: int) -> Plan:
    """Normalise the checked parameters."""
    schema, earlier = start.forest.schema, start.earlier
    values = {
        name: each.full_rule.read(getattr(estimator, name))
        for name, each in list_declarations(Parameters).items()
    }
    automatic = {name for name in XGBOOST_DEFAULTS if AUTO.accepts(values[name])}
    scale = measure_weights(start)
    values |= {name: XGBOOST_DEFAULTS[name] for name in automatic}
    values |= {name: values[name] * scale for name in automatic.intersection(PENALTIES)}
    values["feature_weights"] = resolve_feature_weights(estimator.feature_weights, schema)
    dropout = None
    if estimator.booster == "dart":
        dropout = DropoutRule(*(values[name] for name in DropoutRule._fields))
        # Dart reweighs earlier trees, so a pilot's best round says nothing of a longer fit.
        automatic -= {"n_estimators"} if earlier is None else set()
    schedule = _fill(
        Schedule,
        values,
        n_rounds=values["n_estimators"],
        seed=seed,
        dropout=dropout,
        numeric_columns=schema.n_categories == 0,
    )
    listed = estimator.target_statistics
    if AUTO.accepts(listed):
        automatic, listed = automatic | {"target_statistics"}, False
    plan = Plan(
        params=_make_tree_params(values, start),
        blend=list(map(_read_member, values["blend"] or ())) or None,
        effort=EFFORTS[estimator.effort],
        encoded_columns=list_encoded_columns(listed, schema),
        schedule=schedule,
        patience=values["early_stopping_rounds"] or 0,
        least_gain=values["early_stopping_min_delta"],
        automatic=frozenset(automatic),
    )
    return plan if earlier is None else continue_plan(plan, start, earlier, scale)


def _fill(cls: type[Settings], values: dict[str, Any], **others: Any) -> Settings:
    """Give each field that `others` lacks the value of the parameter of its name."""
    values = values | others
    return cls(**{field.name: values[field.name] for field in dataclasses.fields(cls)})


def _read_member(member: Mapping[str, Any]) -> dict[str, Any]:
    return {name: MEMBER_RULES[name].read(value) for name, value in member.items()}


def measure_weights(start: Start, n_observations: int | None = None) -> float:
    """Return the weight of one observation, which is the unit of the "auto" penalties.

    Without `n_observations`, whole weights count rows, and a mean near 1 is 1, as in XGBoost.
    """
    n_rows, total, counts_rows = start.rows.weighting
    if counts_rows:
        weight = 1.0 if n_observations is None else float(max(round(total / n_observations), 1))
    else:
        weight = total / (n_observations or n_rows)
        weight = 1.0 if n_observations is None and 0.5 <= weight <= 2 else weight
    return weight if start.class_weights is None else weight * min(max(start.class_weights), 1.0)


def _make_tree_params(values: dict[str, Any], start: Start) -> TreeParams:
    schema, loss = start.forest.schema, start.rows.loss
    monotone = resolve_monotone_constraints(values["monotone_constraints"], schema)
    if monotone is not None and loss.link.name == "softmax" and loss.n_outputs > 1:
        raise ValueError(
            f"monotone_constraints cannot hold for {loss.n_outputs} classes under {loss.name!r}: "
            "if every class's margin rises, no probability need rise. Fit one two-class model for "
            "each class or threshold, or a regressor on ordered classes."
        )
    return _fill(
        TreeParams,
        values,
        max_delta_step=_choose_max_delta_step(values, start),
        monotone_constraints=monotone,
        interaction_constraints=resolve_interaction_constraints(
            values["interaction_constraints"], schema
        ),
        n_threads=int(count_threads(values["n_jobs"])),
        device=normalize_device(values["device"]),
    )


def _choose_max_delta_step(values: dict[str, Any], start: Start) -> float:
    """Return the user's limit on a leaf's value, or else the one that the loss needs.

    The Newton step to a class of probability p can be 1 / p. For a rare class that overshoots, each
    correction overshoots further, and the fit diverges. A random forest takes only a single step.
    """
    if values["max_delta_step"] is not None:
        return values["max_delta_step"]
    loss = start.rows.loss
    if loss.link in (LOGIT, SOFTMAX) and values["num_parallel_tree"] == 1:
        shares = loss.predict(start.forest.intercept[None], 1)
        if np.minimum(shares, 1 - shares).min() < _RARE_SHARE:
            return loss.default_max_delta_step or _STEP_OF_RARE_CLASSES
    return loss.default_max_delta_step


def choose_seed(random_state: object, earlier: FitState | None) -> int:
    """Return a fit's seed. This draws from `random_state` if it is a generator."""
    if isinstance(random_state, numbers.Integral):
        return int(random_state) % _N_SEEDS
    if earlier is not None:
        return earlier.seed
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(random_state.bytes(8), "little") % _N_SEEDS
    return 0
