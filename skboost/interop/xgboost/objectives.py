"""XGBoost's objectives, and the `base_score` whose meaning depends on them."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from skboost.inputs.messages import show
from skboost.interop.float32 import to_float32
from skboost.interop.imported import MAX_OUTPUTS
from skboost.interop.xgboost.fields import get, get_count, get_numbers, malformed
from skboost.losses import XGBOOST_OBJECTIVES, Loss, copy_objective, find_link, make_loss
from skboost.runtime.compiling.compile import Array
from skboost.storage.state import FitState

# For an objective with options, the group in which XGBoost keeps them, and their names.
_OPTIONS = {
    "reg:pseudohubererror": ("pseudo_huber_param", "huber_slope"),
    "reg:quantileerror": ("quantile_loss_param", "quantile_alpha"),
    "reg:tweedie": ("tweedie_regression_param", "tweedie_variance_power"),
    "survival:aft": ("aft_loss_param", "aft_loss_distribution", "aft_loss_distribution_scale"),
}
# XGBoost expects its objective's group of parameters, even an empty one, and ignores the others.
_GROUPS = ("reg_loss_param", "poisson_regression_param", "lambdarank_param")
_OBJECTIVE_OF_LINK = {
    "identity": "reg:squarederror",
    "log": "reg:gamma",
    "logit": "binary:logistic",
    "softmax": "multi:softprob",
    "step": "binary:hinge",
}
_BINARY_CLASSIFICATION = ("binary:logistic", "binary:hinge")
# For these objectives, `base_score` is a margin. For the others, it is a prediction.
_SCORED_BY_MARGIN = ("multi:softprob", "multi:softmax", "binary:hinge", "binary:logitraw")
_MAX_LOGIT = 13.0


def read_loss(
    objective: dict[str, Any], parameters: dict[str, Any], is_classifier: bool | None
) -> tuple[Loss, dict[str, Any]]:
    """Return a model's loss, and the options for its estimator."""
    name = get(objective, "name", str)
    if name not in XGBOOST_OBJECTIVES:
        raise ValueError(
            f"The XGBoost model has the objective {show(name)}, which skboost lacks. It has "
            f"{', '.join(XGBOOST_OBJECTIVES)}."
        )
    n_classes = get_count(parameters, "num_class", MAX_OUTPUTS)
    n_outputs = max(n_classes, get_count(parameters, "num_target", MAX_OUTPUTS, "1"), 1)
    group, *names = _OPTIONS.get(name, ("",))
    options = {option: _read_option(get(objective, group, dict), option) for option in names}
    if name.startswith("multi:"):
        if n_classes < 2:
            raise malformed(f"{name!r} needs at least two classes")
        loss = make_loss(name, n_classes=n_classes)
    else:
        has_classes = name in _BINARY_CLASSIFICATION if is_classifier is None else is_classifier
        n_targets = 1 if name == "reg:quantileerror" else n_outputs
        loss = make_loss(name, n_classes=2 if has_classes else None, n_targets=n_targets, **options)
    if loss.n_outputs != n_outputs:
        raise malformed(f"it has {n_outputs} outputs, but its objective has {loss.n_outputs}")
    if name == "survival:aft":
        # The model becomes a regressor, which lacks these parameters. So its objective holds them.
        options = {"objective": copy_objective(name).set_params(**options)}
    return loss, options


def read_intercept(parameters: dict[str, Any], loss: Loss) -> Array:
    """Return the margins that a model's `base_score` stands for."""
    scores = to_float32(np.array(get_numbers(parameters, "base_score"))).astype(np.float64)
    if len(scores) not in (1, loss.n_outputs):
        raise malformed(f"'base_score' must have 1 or {loss.n_outputs} entries")
    scores = np.broadcast_to(scores, loss.n_outputs).copy()
    if loss.name in _SCORED_BY_MARGIN:
        return scores
    if loss.link.name == "logit" and ((scores >= 0) & (scores <= 1)).all():
        # As XGBoost does, so that labels of one class give a finite margin.
        scores = scores.clip(np.float32(1e-6), np.float32(1 - 1e-6))
    return loss.margin_of(scores)


def write_objective(state: FitState, parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Return a model's objective, or else one of XGBoost's with the same link."""
    is_shared = state.objective in XGBOOST_OBJECTIVES
    name = state.objective if is_shared else _OBJECTIVE_OF_LINK.get(state.link)
    if name is None:
        raise ValueError(
            f"The objective {show(state.objective)} has the link {state.link!r}, which XGBoost "
            "lacks. Use to_onnx."
        )
    objective: dict[str, Any] = {"name": name} | {group: {} for group in _GROUPS}
    objective["softmax_multiclass_param"] = {"num_class": str(state.forest.n_outputs)}
    if name in _OPTIONS:
        # A model of format 1 has its options only among the estimator's parameters.
        (group, *names), values = _OPTIONS[name], {**parameters, **state.objective_options}
        objective[group] = {option: str(np.asarray(values[option]).tolist()) for option in names}
    return objective


def write_intercept(state: FitState, objective: str) -> tuple[str, Array]:
    """Return the `base_score`, and what it leaves for the first round to add to each output."""
    intercept = state.forest.intercept
    link = find_link("identity" if objective in _SCORED_BY_MARGIN else state.link)
    # XGBoost's base_margin replaces its base_score.
    kept = np.zeros(len(intercept)) if state.adds_intercept else intercept
    if link.name == "logit":
        # A float32 probability near 1 keeps few digits of its margin.
        scores = to_float32(link.inverse(kept.clip(-_MAX_LOGIT, _MAX_LOGIT)[None])[0])
        kept = link.forward(scores.astype(np.float64))
    else:
        scores = to_float32(link.inverse(kept[None])[0])
    if not np.all((scores > link.lower) & (scores < link.upper)):
        raise ValueError("The model's intercept is outside the float32 of XGBoost. Rescale y.")
    return json.dumps(scores.tolist()), intercept - kept


def _read_option(group: dict[str, Any], name: str) -> Any:
    if name == "aft_loss_distribution":
        return get(group, name, str)
    # XGBoost prints the float32 nearest to 0.1 as 0.100000001.
    values = to_float32(np.array(get_numbers(group, name))).astype(str).astype(float).tolist()
    if len(values) > 1 and name != "quantile_alpha":
        raise malformed(f"{name!r} must be one number")
    return values if len(values) > 1 else values[0]
