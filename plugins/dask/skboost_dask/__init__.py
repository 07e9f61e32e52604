"""Train skboost on a Dask cluster, and get the single-machine model bit for bit."""

from skboost_dask.blocks import DataLostError
from skboost_dask.estimators import DaskSKBoostClassifier, DaskSKBoostRanker, DaskSKBoostRegressor

__all__ = ["DaskSKBoostClassifier", "DaskSKBoostRanker", "DaskSKBoostRegressor", "DataLostError"]
