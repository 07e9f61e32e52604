"""Weighted scores that are the same in any order of the rows."""

from skboost.metrics.base import Metric

__all__ = ["Metric"]
