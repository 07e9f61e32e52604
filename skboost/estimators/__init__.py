"""For subclasses of the estimators whose rows live elsewhere: a contract, and ways to read rows."""

from skboost.datasets.contract import Dataset, FitData, PreparedRows, ReadRequest, Run
from skboost.datasets.host import HostDataset
from skboost.datasets.margins import start_from
from skboost.datasets.part import Fold, Part
from skboost.datasets.parts import ExactSums, LocalParts, Parts
from skboost.inputs import (
    Table,
    TableSummary,
    check_base_margin,
    check_class_count,
    check_queries,
    check_regression_targets,
    check_weights,
    encode_labels,
    encode_table,
    learn_labels,
    summarize_table,
)
from skboost.inputs.arguments import Arguments
from skboost.inputs.groups import check_groups
from skboost.metrics import make_metrics

__all__ = [
    "Arguments",
    "Dataset",
    "ExactSums",
    "FitData",
    "Fold",
    "HostDataset",
    "LocalParts",
    "Part",
    "Parts",
    "PreparedRows",
    "ReadRequest",
    "Run",
    "Table",
    "TableSummary",
    "check_base_margin",
    "check_class_count",
    "check_groups",
    "check_queries",
    "check_regression_targets",
    "check_weights",
    "encode_labels",
    "encode_table",
    "learn_labels",
    "make_metrics",
    "start_from",
    "summarize_table",
]
