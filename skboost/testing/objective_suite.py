"""Which checks an objective or a metric gets."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from skboost.losses import Objective
from skboost.losses.names import load_objective
from skboost.metrics import EvalMetric, load_metric
from skboost.metrics.compiled import CompiledMetric
from skboost.testing.checks import metrics, objectives
from skboost.testing.running import CheckResult, name_checks, pick_checks, run_checks
from skboost.testing.samples import draw_samples

_FOR_OBJECTIVES = name_checks(
    [
        objectives.check_declarations,
        objectives.check_gradients,
        objectives.check_hessians,
        objectives.check_extreme_margins,
        objectives.check_independent_rows,
        objectives.check_intercept,
        objectives.check_learning,
        objectives.check_sample_weights,
        objectives.check_cloning,
        objectives.check_model_file,
    ]
)
_FOR_METRICS = name_checks(
    [
        metrics.check_direction,
        metrics.check_sample_weights,
        metrics.check_row_order,
        metrics.check_independent_rows,
        metrics.check_extreme_margins,
        metrics.check_cloning,
    ]
)


def check_objective(
    objective: str | Objective,
    *,
    y: ArrayLike | None = None,
    checks: Iterable[str] | None = None,
    raise_on_failure: bool = True,
) -> list[CheckResult]:
    """Make sure that an objective's gradients, weights and extremes are right.

    Parameters
    ----------
    objective : str or Objective
        An installed objective's name, or an instance.
    y : array-like, optional
        A few hundred valid targets. By default the kit draws some that `check_targets` accepts.
    checks, raise_on_failure
        As for `check_tree_method`.

    Returns
    -------
    list of CheckResult

    Raises
    ------
    ConformanceError
        It says which rule broke, and on what input.
    """
    chosen = select_objective_checks(objective, y, checks)
    return run_checks(chosen, "An objective", raise_on_failure)


def check_metric(
    metric: str | EvalMetric,
    *,
    objective: str | Objective | None = None,
    y: ArrayLike | None = None,
    checks: Iterable[str] | None = None,
    raise_on_failure: bool = True,
) -> list[CheckResult]:
    """Make sure that a metric's direction, weights and extremes are right.

    Parameters
    ----------
    metric : str or EvalMetric
        An installed metric's name, or an instance.
    objective : str or Objective, optional
        The objective whose targets and predictions it is to score. By default, each of its `links`
        is tried, or else "identity".
    y, checks, raise_on_failure
        As for `check_objective`.

    Returns
    -------
    list of CheckResult

    Raises
    ------
    ConformanceError
        It says which rule broke, and on what input.
    """
    chosen = select_metric_checks(metric, objective, y, checks)
    return run_checks(chosen, "A metric", raise_on_failure)


def select_objective_checks(
    objective: str | Objective, y: ArrayLike | None, names: Iterable[str] | None
) -> dict[str, Callable[[], None]]:
    """Return an objective's checks by name, ready to run."""
    objectives = [_resolve_objective(objective)]
    checks = pick_checks(_FOR_OBJECTIVES, names)
    return {name: partial(_on_samples, check, objectives, y) for name, check in checks.items()}


def select_metric_checks(
    metric: str | EvalMetric,
    objective: str | Objective | None,
    y: ArrayLike | None,
    names: Iterable[str] | None,
) -> dict[str, Callable[[], None]]:
    """Return a metric's checks by name, ready to run."""
    metric = load_metric(metric) if isinstance(metric, str) else metric
    if not isinstance(metric, EvalMetric):
        raise TypeError(f"Expected a name or an instance of an EvalMetric, not {metric!r}.")
    if objective is None and isinstance(metric, CompiledMetric) and metric.links is None:
        objective = metric.typical_objective
    objectives: list[Objective] = [metrics.LinkOnly(link) for link in metric.links or ["identity"]]
    objectives = objectives if objective is None else [_resolve_objective(objective)]
    return {
        name: partial(_on_samples, partial(check, metric), objectives, y)
        for name, check in pick_checks(_FOR_METRICS, names).items()
    }


def _resolve_objective(objective: str | Objective) -> Objective:
    objective = load_objective(objective) if isinstance(objective, str) else objective
    if not isinstance(objective, Objective):
        raise TypeError(f"Expected a name or an instance of an Objective, not {objective!r}.")
    return objective


def _on_samples(
    check: Callable[..., None], objectives: list[Objective], y: ArrayLike | None
) -> None:
    for objective in objectives:
        for sample in draw_samples(objective, None if y is None else np.asarray(y)):
            check(sample)
