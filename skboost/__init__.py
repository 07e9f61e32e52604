"""Gradient-boosted trees for scikit-learn, with pluggable tree methods."""

from skboost.estimators.classifier import SKBoostClassifier
from skboost.estimators.interop import from_xgboost, register_skl2onnx
from skboost.estimators.loading import load_model
from skboost.estimators.ranker import SKBoostRanker
from skboost.estimators.regressor import SKBoostRegressor
from skboost.plotting import plot_importance, plot_metric, plot_tree
from skboost.tuning.search_space import search_space

__version__ = "0.1.0"

__all__ = [
    "SKBoostClassifier",
    "SKBoostRanker",
    "SKBoostRegressor",
    "from_xgboost",
    "load_model",
    "plot_importance",
    "plot_metric",
    "plot_tree",
    "register_skl2onnx",
    "search_space",
]
