"""The scikit-learn estimators, and the contract for subclasses whose rows live elsewhere."""

from skboost.estimators.arguments import Arguments
from skboost.estimators.contract import Dataset, FitData, ReadRequest, Start
from skboost.estimators.datasets import HostDataset

__all__ = ["Arguments", "Dataset", "FitData", "HostDataset", "ReadRequest", "Start"]
