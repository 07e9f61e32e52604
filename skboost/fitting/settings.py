"""From an estimator's parameters to the objects that the loop and the tree method take."""

import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np

from skboost.backend import TreeParams
from skboost.boosting.schedule import DropoutRule, Schedule
from skboost.features.choice import list_encoded_columns
from skboost.fitting.start import Start
from skboost.fitting.warm_start import continue_plan
from skboost.inputs import resolve_interaction_constraints, resolve_monotone_constraints
from skboost.inputs.constraints import resolve_feature_weights
from skboost.losses import Loss
from skboost.model.schema import Schema
from skboost.parameters.declaration import Parameters
from skboost.parameters.methods import normalize_device
from skboost.runtime.compiling.compile import Array
from skboost.runtime.threads.pool import count_threads
from skboost.storage.state import FitState
from skboost.tuning.plan import PENALTIES, XGBOOST_DEFAULTS, Plan

_N_SEEDS = 2**63


def make_plan(estimator: Parameters, start: Start) -> Plan:
    """Normalise the checked parameters. This draws from `random_state` if it is a generator."""
    schema, loss, earlier = start.forest.schema, start.rows.loss, start.earlier
    automatic = {name for name in XGBOOST_DEFAULTS if _is_auto(getattr(estimator, name))}
    dropout = None
    if estimator.booster == "dart":
        dropout = DropoutRule(*(getattr(estimator, name) for name in DropoutRule._fields))
        # Its trees change weight as it goes, so a pilot's best round says nothing of a longer fit.
        automatic -= {"n_estimators"} if earlier is None else set()
    scale = measure_weights(start)
    defaults = dict(XGBOOST_DEFAULTS) | {name: XGBOOST_DEFAULTS[name] * scale for name in PENALTIES}
    values: dict[str, Any] = {
        name: default if _is_auto(getattr(estimator, name)) else getattr(estimator, name)
        for name, default in defaults.items()
    }
    schedule = Schedule(
        n_rounds=int(values["n_estimators"]),
        learning_rate=float(values["learning_rate"]),
        subsample=float(estimator.subsample),
        sampling_method=estimator.sampling_method,
        colsample_bytree=float(estimator.colsample_bytree),
        feature_weights=resolve_feature_weights(estimator.feature_weights, schema),
        num_parallel_tree=int(estimator.num_parallel_tree),
        multi_strategy=values["multi_strategy"],
        linear_tree=bool(values["linear_tree"]),
        seed=_choose_seed(estimator.random_state, earlier),
        dropout=dropout,
        numeric_columns=schema.n_categories == 0,
    )
    listed = estimator.target_statistics
    if _is_auto(listed):
        automatic, listed = automatic | {"target_statistics"}, False
    plan = Plan(
        params=_make_tree_params(estimator, values, schema, loss, schedule.feature_weights),
        blend=list(map(_read_member, values["blend"] or ())) or None,
        effort=estimator.effort,
        encoded_columns=list_encoded_columns(listed, schema),
        schedule=schedule,
        patience=int(estimator.early_stopping_rounds or 0),
        least_gain=float(getattr(estimator, "early_stopping_min_delta", 0)),
        automatic=frozenset(automatic),
    )
    return plan if earlier is None else continue_plan(plan, start, earlier, scale)


def _is_auto(value: object) -> bool:
    return isinstance(value, str) and value == "auto"


def _read_member(member: Mapping[str, Any]) -> dict[str, Any]:
    """Give each value the plain type that kernels are compiled for."""
    return {name: type(XGBOOST_DEFAULTS.get(name, 0.0))(value) for name, value in member.items()}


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


def _make_tree_params(
    estimator: Parameters,
    values: dict[str, Any],
    schema: Schema,
    loss: Loss,
    feature_weights: Array | None,
) -> TreeParams:
    step = estimator.max_delta_step
    monotone = resolve_monotone_constraints(estimator.monotone_constraints, schema)
    if monotone is not None and loss.link.name == "softmax" and loss.n_outputs > 1:
        raise ValueError(
            f"monotone_constraints cannot hold for {loss.n_outputs} classes under {loss.name!r}: "
            "if every class's margin rises, no probability need rise. Fit one two-class model for "
            "each class or threshold, or a regressor on ordered classes."
        )
    return TreeParams(
        max_depth=int(values["max_depth"] or 0),
        max_leaves=int(estimator.max_leaves or 0),
        grow_policy="lossguide" if estimator.grow_policy == "lossguide" else "depthwise",
        min_child_weight=float(values["min_child_weight"]),
        min_child_samples=int(estimator.min_child_samples),
        gamma=float(estimator.gamma),
        reg_lambda=float(values["reg_lambda"]),
        reg_alpha=float(estimator.reg_alpha),
        max_delta_step=loss.default_max_delta_step if step is None else float(step),
        max_bin=int(estimator.max_bin),
        max_cat_to_onehot=int(estimator.max_cat_to_onehot),
        max_cat_threshold=int(estimator.max_cat_threshold),
        colsample_bylevel=float(estimator.colsample_bylevel),
        colsample_bynode=float(values["colsample_bynode"]),
        extra_trees=bool(values["extra_trees"]),
        feature_weights=feature_weights,
        monotone_constraints=monotone,
        interaction_constraints=resolve_interaction_constraints(
            estimator.interaction_constraints, schema
        ),
        n_threads=int(count_threads(estimator.n_jobs)),
        device=normalize_device(estimator.device),
    )


def _choose_seed(random_state: object, earlier: FitState | None) -> int:
    if isinstance(random_state, numbers.Integral):
        return int(random_state) % _N_SEEDS
    if earlier is not None:
        return earlier.seed
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(random_state.bytes(8), "little") % _N_SEEDS
    return 0
