"""Weighted scores that are the same in any order of the rows."""

from skboost.metrics.base import Metric
from skboost.metrics.means import MeanMetric
from skboost.metrics.names import METRICS, make_metric, make_metrics

__all__ = ["METRICS", "MeanMetric", "Metric", "make_metric", "make_metrics"]
