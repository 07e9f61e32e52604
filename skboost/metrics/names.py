"""From an estimator's `eval_metric` to the metrics of a fit."""

import dataclasses
import functools
import inspect
import re
import reprlib
from typing import Any

import numpy as np
from sklearn.base import clone

from skboost.losses import Loss, find_link
from skboost.metrics.base import MeanMetric, Metric
from skboost.metrics.compiled import CompiledMetric
from skboost.metrics.eval_metric import METRIC_REGISTRY, EvalMetric, RowMetric
from skboost.metrics.functions import FunctionMetric
from skboost.metrics.scorers import ScorerMetric
from skboost.runtime.packages.published import (
    PluginReference,
    is_customised,
    list_parameters,
    overrides,
)

_NAME = re.compile(r"(?P<family>.+?)(?:@(?P<number>[0-9]*\.?[0-9]+))?(?P<minus>-?)")
# Reading a signature takes a twentieth of a small fit.
_list_options = functools.lru_cache(list_parameters)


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
            metric = dataclasses.replace(metric, name=f"{metric.name}_{position}")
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
    instance = _parse(metric) if isinstance(metric, str) else None
    if instance is None:
        if (wrapped := _wrap_function(metric, loss)) is not None:
            return Metric(wrapped.name, wrapped, loss)
        instance = copy_metric(metric)
    instance.check_options()
    name = metric if isinstance(metric, str) else _name_instance(instance)
    _check_declarations(instance, name, loss)
    if isinstance(instance, CompiledMetric):
        instance.adapt(name, loss)
    # A `score` of the author's own need not be a mean of the terms.
    if isinstance(instance, RowMetric) and (
        not is_customised(instance, "score") or overrides(instance, "terms", "score")
    ):
        return MeanMetric(name, instance, loss)
    return Metric(name, instance, loss)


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


def _wrap_function(metric: Any, loss: Loss) -> FunctionMetric | ScorerMetric | None:
    if callable(metric) and not inspect.isclass(metric):
        if "estimator" in list_parameters(metric):
            return ScorerMetric(metric, None, loss)
        return FunctionMetric(metric, loss)
    if isinstance(metric, str):
        from sklearn.metrics import get_scorer, get_scorer_names  # Slow to import.

        if metric in get_scorer_names():
            return ScorerMetric(get_scorer(metric), metric, loss)
    return None


def _check_declarations(metric: EvalMetric, name: str, loss: Loss) -> None:
    if not isinstance(getattr(metric, "greater_is_better", None), bool | np.bool_):
        raise ValueError(
            f"eval_metric {name!r} states no direction. Set greater_is_better to True or False in "
            f"the class {type(metric).__name__}."
        )
    # A built-in metric takes more links than it states: `auc` can score any regressor.
    if metric.links is None or (
        isinstance(metric, CompiledMetric) and not is_customised(metric, "links")
    ):
        return
    links = [find_link(link).name for link in metric.links]
    if loss.link.name not in links:
        raise ValueError(
            f"eval_metric {name!r} does not suit objective {loss.name!r}, whose link is "
            f"{loss.link.name!r}. It takes {' or '.join(map(repr, links))}."
        )


def _parse(name: str) -> EvalMetric | None:
    parts = _NAME.fullmatch(name)
    if parts is None or parts["family"] not in METRIC_REGISTRY:
        return None
    metric = METRIC_REGISTRY.load(parts["family"])
    if number := parts["number"]:
        if not (options := list(_list_options(type(metric)))):
            return None
        metric.set_params(**{options[0]: float(number) if "." in number else int(number)})
    if parts["minus"]:
        if "without_relevant" not in _list_options(type(metric)):
            return None
        metric.set_params(without_relevant=0.0)
    return metric


def _name_instance(metric: EvalMetric) -> str:
    published = METRIC_REGISTRY.name_of(metric)
    name = metric.name or published or type(metric).__name__
    # A tree method may compute a built-in metric itself, and knows it by its name.
    if name != published and METRIC_REGISTRY.is_built_in(name.partition("@")[0]):
        raise ValueError(f"The name {name!r} belongs to a built-in metric. Choose another.")
    if not isinstance(metric, CompiledMetric):
        return name
    for option, parameter in list(_list_options(type(metric)).items())[:1]:
        if (value := getattr(metric, option)) is not None and str(value) != str(parameter.default):
            name = f"{name}@{value}"
    return name + "-" * (getattr(metric, "without_relevant", None) == 0)


def _explain_unknown(metric: Any) -> str:
    return (
        f"Unknown eval_metric {reprlib.repr(metric)}. Use an EvalMetric, a function, a "
        "scikit-learn scorer or its name, or one that is installed: "
        f"{', '.join(METRIC_REGISTRY.names())}."
    )
