"""Gradient-boosted trees for scikit-learn, with pluggable tree methods."""

from skboost.estimators.classifier import SKBoostClassifier
from skboost.estimators.loading import from_lightgbm, from_xgboost, load_model, register_skl2onnx
from skboost.estimators.ranker import SKBoostRanker
from skboost.estimators.regressor import SKBoostRegressor
from skboost.plotting import plot_importance, plot_metric, plot_tree
from skboost.tuning.search_space import search_space

__version__ = "0.1.0"

__all__ = [
    "SKBoostClassifier",
    "SKBoostRanker",
    "SKBoostRegressor",
    "from_lightgbm",
    "from_xgboost",
    "load_model",
    "plot_importance",
    "plot_metric",
    "plot_tree",
    "register_skl2onnx",
    "search_space",
]
