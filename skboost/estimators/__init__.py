"""For subclasses of the estimators whose rows live elsewhere: a contract, and ways to read rows."""

from skboost.datasets.contract import Dataset, FitData, ReadRequest, Start
from skboost.datasets.host import HostDataset
from skboost.inputs import (
    Table,
    TableSummary,
    check_base_margin,
    check_regression_targets,
    check_weights,
    encode_labels,
    encode_table,
    learn_labels,
    summarize_table,
)
from skboost.inputs.arguments import Arguments
from skboost.metrics import make_metrics

__all__ = [
    "Arguments",
    "Dataset",
    "FitData",
    "HostDataset",
    "ReadRequest",
    "Start",
    "Table",
    "TableSummary",
    "check_base_margin",
    "check_regression_targets",
    "check_weights",
    "encode_labels",
    "encode_table",
    "learn_labels",
    "make_metrics",
    "summarize_table",
]
