"""Objectives by name."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skboost.losses.base import Loss
from skboost.losses.classification import Logistic, Softmax
from skboost.losses.custom import Custom
from skboost.losses.log_link import Gamma, Poisson, Tweedie
from skboost.losses.ranking import NDCG, MeanAveragePrecision, Pairwise
from skboost.losses.regression import (
    AbsoluteError,
    PseudoHuber,
    Quantile,
    SquaredError,
    SquaredLogError,
)

MAX_CLASSES = 2**16

_LOSSES: dict[str, type[Loss]] = {
    "reg:squarederror": SquaredError,
    "reg:squaredlogerror": SquaredLogError,
    "reg:logistic": Logistic,
    "reg:absoluteerror": AbsoluteError,
    "reg:pseudohubererror": PseudoHuber,
    "reg:quantileerror": Quantile,
    "count:poisson": Poisson,
    "reg:gamma": Gamma,
    "reg:tweedie": Tweedie,
    "binary:logistic": Logistic,
    "multi:softprob": Softmax,
    "multi:softmax": Softmax,
    "rank:ndcg": NDCG,
    "rank:map": MeanAveragePrecision,
    "rank:pairwise": Pairwise,
}

OBJECTIVES = tuple(_LOSSES)


def make_loss(
    objective: str | Callable[..., Any],
    *,
    n_classes: int | None = None,
    n_targets: int = 1,
    quantile_alpha: ArrayLike = 0.5,
    huber_slope: float = 1.0,
    tweedie_variance_power: float = 1.5,
    max_delta_step: float | None = None,
) -> Loss:
    """Build the loss for an objective, or raise a ValueError if it does not suit the task.

    Parameters
    ----------
    objective : str or callable
        One of `OBJECTIVES`, or a function ``(y_true, y_pred) -> (gradient, hessian)``.
    n_classes : int, optional
        For a classifier, the number of classes: 2 for several labels at once.
    n_targets : int
        The number of columns of `y`.
    quantile_alpha, huber_slope, tweedie_variance_power, max_delta_step
        As on the estimator. A `max_delta_step` of None is the loss's default.

    Returns
    -------
    Loss
    """
    if not 0 < huber_slope < np.inf:
        raise ValueError(f"huber_slope must be positive and finite; got {huber_slope!r}.")
    if not 1 <= tweedie_variance_power < 2:
        raise ValueError(
            f"tweedie_variance_power must be at least 1 and below 2; got {tweedie_variance_power}."
        )
    options: dict[str, Any] = {
        "n_classes": n_classes,
        "n_targets": n_targets,
        "quantile_alpha": _check_levels(quantile_alpha),
        "huber_slope": float(huber_slope),
        "tweedie_variance_power": float(tweedie_variance_power),
        "max_delta_step": None if max_delta_step is None else float(max_delta_step),
    }
    if callable(objective):
        default = make_loss(_default_objective(n_classes), **options)
        return Custom(name="custom", function=objective, default=default, **options)
    if not isinstance(objective, str) or objective not in _LOSSES:
        raise ValueError(
            f"Unknown objective {objective!r}. Use a callable or one of: {', '.join(OBJECTIVES)}."
        )
    loss = _LOSSES[objective](name=objective, **options)
    if reason := _why_unsuitable(loss):
        raise ValueError(f"Objective {objective!r} {reason}.")
    return loss


def _default_objective(n_classes: int | None) -> str:
    if n_classes is None:
        return "reg:squarederror"
    return "multi:softprob" if n_classes > 2 else "binary:logistic"


def _check_levels(quantile_alpha: ArrayLike) -> tuple[float, ...]:
    problem = ValueError(
        "quantile_alpha must be a number strictly between 0 and 1, or an increasing list of "
        f"them; got {quantile_alpha!r}."
    )
    try:
        levels = np.atleast_1d(np.asarray(quantile_alpha, np.float64))
    except (TypeError, ValueError):
        raise problem from None
    if levels.ndim != 1 or len(levels) == 0 or not np.all(np.diff(np.r_[0, levels, 1]) > 0):
        raise problem
    return tuple(levels.tolist())


def _why_unsuitable(loss: Loss) -> str | None:
    if loss.n_classes is None:
        if isinstance(loss, Softmax):
            return "needs classes: use SKBoostClassifier"
    elif not isinstance(loss, Logistic | Softmax):
        return f"is not for classification: use {_default_objective(loss.n_classes)!r}"
    elif isinstance(loss, Logistic) and loss.n_classes > 2:
        return f"takes two classes, but y has {loss.n_classes}: use 'multi:softprob'"
    elif loss.n_classes > MAX_CLASSES:
        return (
            f"takes at most {MAX_CLASSES:,} classes, but y has {loss.n_classes:,}: if y is a "
            "quantity, use SKBoostRegressor"
        )
    if loss.n_targets > 1:
        if isinstance(loss, Softmax | Pairwise):
            return f"takes one column of y, not {loss.n_targets}"
        if loss.sorts_outputs:
            return "takes several quantiles or several columns of y, not both: fit a model for each"
    return None
