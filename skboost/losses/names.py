"""From an estimator's `objective` and the options beside it to the `Loss` of a fit."""

import dataclasses
import inspect
import reprlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from sklearn.base import clone

from skboost.losses.compiled import CompiledObjective
from skboost.losses.custom import Function
from skboost.losses.loss import Loss
from skboost.losses.objective import (
    OBJECTIVE_REGISTRY,
    Objective,
    default_objective,
    name_objective,
)
from skboost.losses.options import check_flag, check_levels, check_positive, check_power
from skboost.runtime.compiling.compile import Array
from skboost.runtime.packages.published import PluginReference

MAX_CLASSES = 2**16

# The options that XGBoost makes parameters of its estimators, with their defaults.
ESTIMATOR_OPTIONS: dict[str, Any] = {
    "quantile_alpha": 0.5,
    "huber_slope": 1.0,
    "tweedie_variance_power": 1.5,
    "ndcg_exp_gain": True,
    "lambdarank_pair_method": "topk",
    "lambdarank_num_pair_per_sample": None,
    "lambdarank_normalization": True,
    "lambdarank_score_normalization": True,
    "lambdarank_unbiased": False,
    "lambdarank_bias_norm": 1.0,
    "aft_loss_distribution": "normal",
    "aft_loss_distribution_scale": 1.0,
}
# Metrics read these, whatever the objective.
_METRIC_OPTIONS: dict[str, Callable[[str, Any], Any]] = {
    "quantile_alpha": check_levels,
    "huber_slope": check_positive,
    "tweedie_variance_power": check_power,
    "ndcg_exp_gain": check_flag,
}


def load_objective(name: str) -> Objective:
    """Import one objective, and no other, and return it with its default options.

    Parameters
    ----------
    name : str
        The name of its entry point, such as "reg:tweedie".

    Returns
    -------
    Objective
        A new instance.

    Raises
    ------
    ValueError
        If no distribution provides the name, if several do, or if the plugin is broken.
    """
    if name not in OBJECTIVE_REGISTRY:
        hint = OBJECTIVE_REGISTRY.hints.get(name, "")
        raise ValueError(f"{_explain_unknown(name)} {hint}".rstrip())
    return OBJECTIVE_REGISTRY.load(name)


def copy_objective(objective: Any) -> Objective:
    """Return a new instance for a value of `objective`, whose options can then be set."""
    if isinstance(objective, str):
        return load_objective(objective)
    if isinstance(objective, Objective | PluginReference):
        return clone(Objective._resolve(objective))
    if inspect.isclass(objective) and issubclass(objective, Objective):
        raise ValueError(f"objective is a class. Pass an instance: {objective.__name__}().")
    if objective is None or callable(objective):
        raise ValueError(f"objective={objective!r} has no options. Name an objective that has.")
    raise ValueError(_explain_unknown(objective))


def make_loss(
    objective: Any,
    *,
    n_classes: int | None = None,
    n_targets: int = 1,
    classes: Array | None = None,
    max_delta_step: float | None = None,
    **options: Any,
) -> Loss:
    """Build the loss for an objective, or raise a ValueError if it does not suit the task.

    Parameters
    ----------
    objective : str, Objective or callable
        A function takes ``(y_true, y_pred)`` and returns ``(gradient, hessian)``.
    n_classes : int, optional
        For a classifier, the number of classes: 2 for several labels at once.
    n_targets : int
        The number of columns of `y`.
    classes : ndarray, optional
        A classifier's labels, if they are not the codes themselves.
    max_delta_step : float, optional
        As on the estimator: None is the loss's default.
    **options
        The estimator's values of some `ESTIMATOR_OPTIONS`.

    Returns
    -------
    Loss
    """
    if callable(objective) and not inspect.isclass(objective):
        default = make_loss(
            default_objective(n_classes),
            n_classes=n_classes,
            n_targets=n_targets,
            classes=classes,
            **options,
        )
        return dataclasses.replace(
            default, objective=Function(objective, default.objective), name="custom"
        )
    objective = copy_objective(objective)
    name, own = name_objective(objective), objective.get_params(deep=False)
    objective.set_params(**_choose_options(name, own, options))
    objective.check_options()
    own = {key: getattr(objective, key) for key in ESTIMATOR_OPTIONS if key in own}
    if isinstance(objective, CompiledObjective):
        objective.adapt(n_classes, n_targets, max_delta_step)
    given = options | own
    loss = Loss(
        objective=objective,
        name=name,
        n_classes=n_classes,
        n_targets=n_targets,
        classes=np.arange(n_classes) if classes is None and n_classes else classes,
        options={key: np.asarray(value).tolist() for key, value in own.items()},
        **{key: check(key, given[key]) for key, check in _METRIC_OPTIONS.items() if key in given},
    )
    _check_task(loss)
    if loss.classes is not None:
        objective.check_classes(loss.classes)
    if "quantile_alpha" in own or loss.leaf_levels in ((), (0.5,)):
        return loss
    # The metric "quantile" and the regressor's `score` take their levels from this option.
    stated = {"quantile_alpha": list(loss.leaf_levels)}
    _choose_options(name, stated, {"quantile_alpha": options.get("quantile_alpha", 0.5)})
    return dataclasses.replace(
        loss, quantile_alpha=loss.leaf_levels, options={**loss.options, **stated}
    )


def _choose_options(name: str, own: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options that the estimator sets, unless the objective sets them otherwise."""
    chosen = {}
    for key, value in given.items():
        default = ESTIMATOR_OPTIONS[key]
        if _are_equal(value, default):
            continue
        if key in own:
            if not (_are_equal(own[key], default) or _are_equal(own[key], value)):
                raise ValueError(
                    f"The estimator has {key}={value!r}, but objective {name!r} has "
                    f"{own[key]!r}. Set it in one place."
                )
            chosen[key] = value
        elif key not in _METRIC_OPTIONS:
            raise ValueError(f"Objective {name!r} has no option {key}. Leave {key} out.")
    return chosen


def _are_equal(first: Any, second: Any) -> bool:
    return np.array(first, object).tolist() == np.array(second, object).tolist()


def _check_task(loss: Loss) -> None:
    reason = loss.why_unsuitable()
    if reason is None and (loss.n_classes or 0) > MAX_CLASSES:
        reason = (
            f"takes at most {MAX_CLASSES:,} classes, but y has {loss.n_classes:,}: if y is a "
            "quantity, use SKBoostRegressor"
        )
    if reason is not None:
        raise ValueError(f"Objective {loss.name!r} {reason}.")


def _explain_unknown(objective: Any) -> str:
    return (
        f"Unknown objective {reprlib.repr(objective)}. Use an Objective, a callable, or one that "
        f"is installed: {', '.join(OBJECTIVE_REGISTRY.names())}."
    )
