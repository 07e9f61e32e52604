"""Distributions of parameters for a randomised search."""

from typing import Any

from skboost.backend import Capability
from skboost.parameters.declaration import Parameters
from skboost.parameters.methods import declared_capabilities


def search_space(estimator: Any) -> dict[str, Any]:
    """Return ``param_distributions`` for `sklearn.model_selection.RandomizedSearchCV`.

    Parameters
    ----------
    estimator : estimator
        One of skboost's, or a `Pipeline` or other meta-estimator that holds some at any depth.

    Returns
    -------
    dict
        SciPy distributions, under the names that ``estimator.set_params`` takes. The learning rate
        is among them only where `n_estimators` is a number: "auto" chooses both.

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
    return space


def _make_distributions(booster: Parameters) -> dict[str, Any]:
    from scipy import stats  # Slow to import, and rarely needed.

    capabilities = declared_capabilities(booster.tree_method, booster.device)
    by_node = Capability.COLSAMPLE_BYNODE in capabilities
    space = {
        "max_depth": stats.randint(2, 11),
        "min_child_weight": stats.loguniform(0.05, 20),
        "reg_lambda": stats.loguniform(0.3, 30),
        "subsample": stats.uniform(0.6, 0.4),
        "colsample_bynode" if by_node else "colsample_bytree": stats.uniform(0.25, 0.75),
    }
    if not isinstance(booster.n_estimators, str):
        space["learning_rate"] = stats.loguniform(0.02, 0.3)
    return space
