"""From an estimator's parameters to the objects that the loop and the tree method take."""

import math
import numbers
from typing import Any

import numpy as np

from skboost.backend import TreeParams
from skboost.boosting.loop import Schedule
from skboost.features.category_sums import choose_encoded_columns
from skboost.inputs import resolve_interaction_constraints, resolve_monotone_constraints
from skboost.inputs.names import resolve_categorical_features
from skboost.losses import Loss
from skboost.model.schema import Schema
from skboost.parameters.declaration import Parameters
from skboost.parameters.methods import normalize_device
from skboost.runtime.threads import count_threads
from skboost.storage.state import FitState
from skboost.tuning.plan import XGBOOST_DEFAULTS, Plan

_N_SEEDS = 2**63


def make_plan(estimator: Parameters, schema: Schema, loss: Loss, earlier: FitState | None) -> Plan:
    """Normalise the checked parameters. This draws from `random_state` if it is a generator."""
    automatic = frozenset(
        name
        for name in (*XGBOOST_DEFAULTS, "target_statistics")
        if isinstance(getattr(estimator, name), str)
    )
    values: dict[str, Any] = {
        name: default if name in automatic else getattr(estimator, name)
        for name, default in XGBOOST_DEFAULTS.items()
    }
    schedule = Schedule(
        n_rounds=int(values["n_estimators"]),
        learning_rate=float(values["learning_rate"]),
        subsample=float(estimator.subsample),
        colsample_bytree=float(estimator.colsample_bytree),
        seed=_choose_seed(estimator.random_state, earlier),
    )
    params = _make_tree_params(estimator, values, schema, loss)
    return Plan(
        params=params,
        encoded_columns=choose_encoded_columns(estimator.target_statistics, schema, loss, params),
        schedule=schedule,
        patience=int(estimator.early_stopping_rounds or 0),
        automatic=automatic,
    )


def _make_tree_params(
    estimator: Parameters, values: dict[str, Any], schema: Schema, loss: Loss
) -> TreeParams:
    step = estimator.max_delta_step
    return TreeParams(
        max_depth=int(values["max_depth"] or 0),
        max_leaves=int(estimator.max_leaves or 0),
        grow_policy="lossguide" if estimator.grow_policy == "lossguide" else "depthwise",
        min_child_weight=float(values["min_child_weight"]),
        gamma=float(estimator.gamma),
        reg_lambda=float(values["reg_lambda"]),
        reg_alpha=float(estimator.reg_alpha),
        max_delta_step=loss.default_max_delta_step if step is None else float(step),
        max_bin=int(estimator.max_bin),
        max_cat_to_onehot=int(estimator.max_cat_to_onehot),
        max_cat_threshold=int(estimator.max_cat_threshold),
        colsample_bylevel=float(estimator.colsample_bylevel),
        colsample_bynode=float(values["colsample_bynode"]),
        monotone_constraints=resolve_monotone_constraints(estimator.monotone_constraints, schema),
        interaction_constraints=resolve_interaction_constraints(
            estimator.interaction_constraints, schema
        ),
        n_threads=int(count_threads(estimator.n_jobs)),
        device=normalize_device(estimator.device),
    )


def check_warm_start(estimator: Parameters, earlier: FitState, loss: Loss) -> None:
    """Raise unless the parameters let a fit continue an earlier one."""
    forest, schema = earlier.forest, earlier.forest.schema
    listed = resolve_categorical_features(
        estimator.categorical_features, schema.names, schema.n_features
    )
    missing = float(estimator.missing)
    if isinstance(estimator.n_estimators, str):
        problem = (
            f"it has {forest.n_rounds} rounds, and n_estimators must be the total number to reach, "
            "not 'auto'"
        )
    elif estimator.n_estimators < forest.n_rounds:
        problem = (
            f"it has {forest.n_rounds} rounds, and n_estimators={estimator.n_estimators} is the "
            "total to reach"
        )
    elif (loss.link.name, loss.n_outputs) != (earlier.link, forest.n_outputs):
        problem = (
            f"it has {forest.n_outputs} output(s) for objective {earlier.objective!r}, and this "
            f"fit has {loss.n_outputs} for {loss.name!r}"
        )
    elif missing != schema.missing and not (math.isnan(missing) and math.isnan(schema.missing)):
        problem = f"it was fitted with missing={schema.missing}"
    elif not listed <= schema.codes.keys():
        problem = "it was fitted with other categorical_features"
    else:
        return
    raise ValueError(
        f"warm_start cannot continue the fitted model: {problem}. To start afresh, set "
        "warm_start=False."
    )


def _choose_seed(random_state: object, earlier: FitState | None) -> int:
    if isinstance(random_state, numbers.Integral):
        return int(random_state) % _N_SEEDS
    if earlier is not None:
        return earlier.seed
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(random_state.bytes(8), "little") % _N_SEEDS
    return 0
