"""User data to arrays: tables, labels, weights, and parameters that refer to columns."""

from skboost.inputs.constraints import (
    resolve_interaction_constraints,
    resolve_monotone_constraints,
)
from skboost.inputs.frames import column_names
from skboost.inputs.labels import check_class_count, check_queries, encode_labels, learn_labels
from skboost.inputs.summary import TableSummary
from skboost.inputs.table import Table, encode_table, extend_table, learn_table, summarize_table
from skboost.inputs.vectors import check_base_margin, check_regression_targets, check_weights
from skboost.model.schema import Schema

__all__ = [
    "Schema",
    "Table",
    "TableSummary",
    "check_base_margin",
    "check_class_count",
    "check_queries",
    "check_regression_targets",
    "check_weights",
    "column_names",
    "encode_labels",
    "encode_table",
    "extend_table",
    "learn_labels",
    "learn_table",
    "resolve_interaction_constraints",
    "resolve_monotone_constraints",
    "summarize_table",
]
