"""From an estimator's `eval_metric` to the metrics of a fit."""

import inspect
import re
import reprlib
from typing import Any

from sklearn.base import clone

from skboost.losses import Loss
from skboost.metrics.base import Metric
from skboost.metrics.built_in import BuiltIn
from skboost.metrics.eval_metric import METRIC_REGISTRY, EvalMetric
from skboost.metrics.functions import FunctionMetric, list_parameters
from skboost.metrics.plugin import bind_plugin
from skboost.metrics.scorers import ScorerMetric
from skboost.runtime.packages.published import PluginReference

_NAME = re.compile(r"(?P<family>.+?)(?:@(?P<number>[0-9]*\.?[0-9]+))?(?P<minus>-?)")


def make_metrics(eval_metric: Any, loss: Loss) -> list[Metric]:
    """Build the metrics that an estimator's `eval_metric` asks for.

    Parameters
    ----------
    eval_metric : str, EvalMetric, callable, list of those, or None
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
            if isinstance(entry, str):
                raise ValueError(f"eval_metric lists {metric.name!r} twice.")
            object.__setattr__(metric, "name", f"{metric.name}_{position}")
        metrics[metric.name] = metric
    return list(metrics.values())


def make_metric(metric: Any, loss: Loss) -> Metric:
    """Build one metric, or raise a ValueError if it does not suit the loss's predictions.

    Parameters
    ----------
    metric : str, EvalMetric or callable
        The name of a metric or of a scikit-learn scorer, such a scorer, or a function
        ``(y_true, y_pred) -> float``.
    loss : Loss

    Returns
    -------
    Metric
    """
    if callable(metric) and not inspect.isclass(metric):
        if "estimator" in list_parameters(metric):
            return ScorerMetric(metric, None, loss)
        return FunctionMetric(metric, loss)
    if isinstance(metric, str) and _parse(metric) is None:
        from sklearn.metrics import get_scorer, get_scorer_names  # Slow to import.

        if metric in get_scorer_names():
            return ScorerMetric(get_scorer(metric), metric, loss)
    instance = copy_metric(metric)
    instance.check_options()
    name = metric if isinstance(metric, str) else _name_instance(instance)
    if isinstance(instance, BuiltIn):
        return instance._bind(name, loss)
    return bind_plugin(instance, name, loss)


def load_metric(name: str) -> EvalMetric:
    """Import one metric, and no other.

    Parameters
    ----------
    name : str
        The name of its entry point. A number after "@" sets its first option, as in "ndcg@10".

    Returns
    -------
    EvalMetric
        A new instance.

    Raises
    ------
    ValueError
        If no distribution provides the name, if several do, or if the plugin is broken.
    """
    if (metric := _parse(name)) is None:
        raise ValueError(_explain_unknown(name))
    return metric


def copy_metric(metric: Any) -> EvalMetric:
    """Return a new instance for a value of `eval_metric`, whose options can then be set."""
    if isinstance(metric, str):
        return load_metric(metric)
    if isinstance(metric, EvalMetric | PluginReference):
        return clone(EvalMetric._resolve(metric))
    if inspect.isclass(metric) and issubclass(metric, EvalMetric):
        raise ValueError(f"eval_metric holds a class. Pass an instance: {metric.__name__}().")
    if metric is None or callable(metric) or isinstance(metric, list | tuple):
        raise ValueError(f"eval_metric={metric!r} has no options. Name one metric that has.")
    raise ValueError(_explain_unknown(metric))


def _parse(name: str) -> EvalMetric | None:
    parts = _NAME.fullmatch(name)
    if parts is None or parts["family"] not in METRIC_REGISTRY:
        return None
    metric = METRIC_REGISTRY.load(parts["family"])
    options = list(list_parameters(type(metric)))
    if number := parts["number"]:
        if not options:
            return None
        metric.set_params(**{options[0]: float(number) if "." in number else int(number)})
    if parts["minus"]:
        if "without_relevant" not in options:
            return None
        metric.set_params(without_relevant=0.0)
    return metric


def _name_instance(metric: EvalMetric) -> str:
    name = metric.name or METRIC_REGISTRY.name_of(metric) or type(metric).__name__
    if not isinstance(metric, BuiltIn):
        # A tree method may compute a built-in metric itself, and knows it by its name.
        if METRIC_REGISTRY.is_built_in(name.partition("@")[0]):
            raise ValueError(f"The name {name!r} belongs to a built-in metric. Choose another.")
        return name
    for option, parameter in list(list_parameters(type(metric)).items())[:1]:
        if (value := getattr(metric, option)) is not None and str(value) != str(parameter.default):
            name = f"{name}@{value}"
    return name + "-" * (getattr(metric, "without_relevant", None) == 0)


def _explain_unknown(metric: Any) -> str:
    return (
        f"Unknown eval_metric {reprlib.repr(metric)}. Use an EvalMetric, a function, a "
        "scikit-learn scorer or its name, or one that is installed: "
        f"{', '.join(METRIC_REGISTRY.names())}."
    )
