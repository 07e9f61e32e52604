"""Gradient-boosted trees for scikit-learn, with pluggable tree methods."""

from skboost.estimators.classifier import SKBoostClassifier
from skboost.estimators.ranker import SKBoostRanker
from skboost.estimators.regressor import SKBoostRegressor

__version__ = "0.1.0"

__all__ = ["SKBoostClassifier", "SKBoostRanker", "SKBoostRegressor"]
