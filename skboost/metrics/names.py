"""Metrics by name."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from skboost.metrics import means
from skboost.metrics.base import Metric, Task
from skboost.metrics.curves import CurveMetric, precision_recall_area, roc_area
from skboost.metrics.functions import FunctionMetric
from skboost.metrics.means import MeanMetric
from skboost.metrics.ranking import NDCG, AveragePrecision, Concordance

METRICS = (
    *("rmse", "rmsle", "mae", "mape", "mphe", "quantile"),
    *("poisson-nloglik", "poisson-deviance", "gamma-nloglik", "gamma-deviance"),
    *("tweedie-nloglik", "tweedie-nloglik@power", "tweedie-deviance", "tweedie-deviance@power"),
    *("logloss", "error", "error@threshold", "mlogloss", "merror", "auc", "aucpr"),
    *("ndcg", "ndcg@k", "map", "map@k"),
)

_MULTICLASS_FORMS = {"logloss": "mlogloss", "error": "merror"}


def make_metrics(eval_metric: Any, loss: Task) -> list[Metric]:
    """Build the metrics that an estimator's `eval_metric` asks for.

    Parameters
    ----------
    eval_metric : str, callable, list of those, or None
        None stands for the loss's own.
    loss : Loss

    Returns
    -------
    list of Metric
        In the order given, with distinct names.
    """
    if eval_metric is None:
        eval_metric = loss.default_metric
    wanted = eval_metric if isinstance(eval_metric, list | tuple) else [eval_metric]
    if not wanted:
        raise ValueError("eval_metric is an empty list. Pass None for the objective's own metric.")
    metrics: dict[str, Metric] = {}
    for position, entry in enumerate(wanted):
        metric = make_metric(entry, loss)
        if metric.name in metrics:
            if not isinstance(metric, FunctionMetric):
                raise ValueError(f"eval_metric lists {metric.name!r} twice.")
            metric.name = f"{metric.name}_{position}"
        metrics[metric.name] = metric
    return list(metrics.values())


def make_metric(metric: str | Callable[..., Any], loss: Task) -> Metric:
    """Build one metric, or raise a ValueError if it does not suit the loss's predictions.

    Parameters
    ----------
    metric : str or callable
        One of `METRICS`, or a function ``(y_true, y_pred) -> float``.
    loss : Loss

    Returns
    -------
    Metric
    """
    if callable(metric):
        return FunctionMetric(metric, loss)
    found = None
    if isinstance(metric, str):
        found = _make_order_metric(metric, loss) or _make_mean_metric(metric, loss)
    if found is None:
        raise ValueError(
            f"Unknown eval_metric {metric!r}. Use a callable or one of: {', '.join(METRICS)}."
        )
    return found


def _make_order_metric(name: str, loss: Task) -> Metric | None:
    if name == "auc" and loss.name.startswith("rank:"):
        return Concordance(name, without_relevant=0.5)
    multiclass = loss.link.name == "softmax"
    if name == "auc":
        return CurveMetric(name, roc_area, multiclass, by_prevalence=multiclass)
    if name == "aucpr":
        if loss.name.startswith("rank:"):
            raise ValueError("eval_metric 'aucpr' ignores queries. For ranking, use 'map'.")
        return CurveMetric(name, precision_recall_area, multiclass)
    if match := re.fullmatch(r"(ndcg|map)(?:@([1-9][0-9]*))?(-?)", name):
        if loss.n_outputs > 1:
            raise ValueError(f"eval_metric {name!r} ranks by one output, not {loss.n_outputs}.")
        kind = NDCG if match[1] == "ndcg" else AveragePrecision
        return kind(name, int(match[2]) if match[2] else None, 0.0 if match[3] else 1.0)
    return None


def _make_mean_metric(name: str, loss: Task) -> Metric | None:
    match = re.fullmatch(r"(error|tweedie-nloglik|tweedie-deviance)@([0-9]*\.?[0-9]+)", name)
    family, number = (match[1], float(match[2])) if match else (name, None)
    threshold = 0.5 if number is None else number
    power = loss.tweedie_variance_power if number is None else number
    if family.startswith("tweedie") and not 1 <= power < 2:
        raise ValueError(f"The power in eval_metric {name!r} must be at least 1 and below 2.")
    levels = loss.quantile_alpha
    recipes: dict[str, tuple[Any, ...]] = {
        "rmse": (means.squared_error, None, True),
        "rmsle": (means.squared_log_error, "greater than -1", True),
        "mae": (means.absolute_error,),
        "mape": (means.relative_error,),
        "mphe": (partial(means.pseudo_huber, slope=loss.huber_slope),),
        "quantile": (partial(means.pinball, levels=levels),),
        "poisson-nloglik": (means.poisson_nloglik, "non-negative"),
        "poisson-deviance": (partial(means.tweedie_deviance, power=1.0), "non-negative"),
        "gamma-nloglik": (means.gamma_nloglik, "positive"),
        "gamma-deviance": (means.gamma_deviance, "positive"),
        "tweedie-nloglik": (partial(means.tweedie_nloglik, power=power), "non-negative"),
        "tweedie-deviance": (partial(means.tweedie_deviance, power=power), "non-negative"),
        "logloss": (means.log_loss, "between 0 and 1"),
        "error": (partial(means.error_rate, threshold=threshold), "between 0 and 1"),
        "mlogloss": (means.multiclass_log_loss,),
        "merror": (means.multiclass_error_rate,),
    }
    if loss.n_classes == 2:
        recipes["logloss"] = (means.binary_log_loss,)
    if family not in recipes:
        return None
    if family == "quantile" and len(levels) > 1 and loss.n_targets > 1:
        raise ValueError("With several columns of y, eval_metric 'quantile' takes one quantile.")
    _check_outputs(name, family, loss)
    return MeanMetric(name, *recipes[family])


def _check_outputs(name: str, family: str, loss: Task) -> None:
    """Refuse a metric of a single prediction for one probability a class, and the reverse."""
    multiclass = loss.link.name == "softmax"
    if multiclass == (family in _MULTICLASS_FORMS.values()):
        return
    if multiclass:
        remedy = _MULTICLASS_FORMS.get(family, "mlogloss")
    else:
        remedy = family.removeprefix("m") if loss.link.name == "logit" else loss.default_metric
    raise ValueError(f"eval_metric {name!r} does not suit objective {loss.name!r}. Use {remedy!r}.")
