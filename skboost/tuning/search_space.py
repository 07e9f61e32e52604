"""Distributions of parameters for a randomised search, or a draw from them by Optuna."""

from typing import Any

from skboost.backend import Capability
from skboost.parameters.declaration import Parameters
from skboost.parameters.methods import choose_tree_method


def search_space(estimator: Any, trial: Any = None) -> dict[str, Any]:
    """Return ``param_distributions`` for a randomised or halving search.

    Parameters
    ----------
    estimator : estimator
        One of skboost's, or a `Pipeline` or other meta-estimator that holds some at any depth.
    trial : optuna.Trial, optional
        If given, it suggests a value from each distribution.

    Returns
    -------
    dict
        SciPy distributions and lists, or else the trial's values, under the names that
        ``estimator.set_params`` takes. A tree method adds its own options.

    Examples
    --------
    >>> from sklearn.pipeline import Pipeline
    >>> from skboost import SKBoostRegressor, search_space
    >>> "boost__max_depth" in search_space(Pipeline([("boost", SKBoostRegressor())]))
    True
    """
    if isinstance(estimator, type) or not hasattr(estimator, "get_params"):
        raise TypeError(f"search_space takes an instance of an estimator, not {estimator!r}.")
    parts = {"": estimator} | {f"{name}__": part for name, part in estimator.get_params().items()}
    space = {
        prefix + name: distribution
        for prefix, part in parts.items()
        if isinstance(part, Parameters)
        for name, distribution in _make_distributions(part).items()
    }
    if not space:
        raise ValueError(
            f"This {type(estimator).__name__} is not an estimator of skboost and holds none."
        )
    if trial is None:
        return space
    return {name: _suggest(trial, name, distribution) for name, distribution in space.items()}


def _make_distributions(booster: Parameters) -> dict[str, Any]:
    from scipy import stats  # Slow to import, and rarely needed.

    method = choose_tree_method(booster.tree_method, booster.device)
    by_node = Capability.COLSAMPLE_BYNODE in method.capabilities
    # "auto" has no need of a high rate. It does need one in the space: a halving search replaces
    # it by numbers of rounds, for which the default rate is 0.3.
    highest_rate = 0.1 if isinstance(booster.n_estimators, str) else 0.3
    space: dict[str, Any] = {
        "learning_rate": stats.loguniform(0.02, highest_rate),
        "max_depth": stats.randint(2, 11),
        "min_child_weight": stats.loguniform(0.05, 20),
        "reg_lambda": stats.loguniform(0.3, 30),
        "subsample": stats.uniform(0.6, 0.4),
        "colsample_bynode" if by_node else "colsample_bytree": stats.uniform(0.25, 0.75),
    }
    if Capability.EXTRA_TREES in method.capabilities:
        space["extra_trees"] = [False, True]
    return space | {
        f"tree_method__{name}": values for name, values in method.search_space().items()
    }


def _suggest(trial: Any, name: str, distribution: Any) -> Any:
    if not hasattr(distribution, "rvs"):
        return trial.suggest_categorical(name, list(distribution))
    low, high = distribution.support()
    match distribution.dist.name:
        case "randint":
            return trial.suggest_int(name, int(low), int(high))
        case "uniform" | "loguniform" as kind:
            return trial.suggest_float(name, float(low), float(high), log=kind == "loguniform")
    raise ValueError(
        f"Optuna cannot draw {name} from a {distribution.dist.name} distribution. The tree method "
        "must offer a list, or SciPy's randint, uniform or loguniform."
    )
