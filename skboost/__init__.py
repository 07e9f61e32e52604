"""Gradient-boosted trees for scikit-learn, with pluggable tree methods."""

from typing import TYPE_CHECKING, Any

from skboost.estimators.classifier import SKBoostClassifier
from skboost.estimators.loading import from_lightgbm, from_xgboost, load_model, register_skl2onnx
from skboost.estimators.ranker import SKBoostRanker
from skboost.estimators.regressor import SKBoostRegressor
from skboost.estimators.survival import SKBoostSurvival
from skboost.plotting import plot_importance, plot_metric, plot_tree
from skboost.tuning.search_space import search_space

if TYPE_CHECKING:
    from skboost.estimators.search.estimator import SKBoostSearchCV

__version__ = "0.3.0"

__all__ = [
    "SKBoostClassifier",
    "SKBoostRanker",
    "SKBoostRegressor",
    "SKBoostSearchCV",
    "SKBoostSurvival",
    "from_lightgbm",
    "from_xgboost",
    "load_model",
    "plot_importance",
    "plot_metric",
    "plot_tree",
    "register_skl2onnx",
    "search_space",
]


def __getattr__(name: str) -> Any:
    # It needs sklearn.model_selection, which a script that only fits or serves need not load.
    if name == "SKBoostSearchCV":
        from skboost.estimators.search.estimator import SKBoostSearchCV

        return SKBoostSearchCV
    raise AttributeError(f"module 'skboost' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
