"""The conformance kit: checks that a tree method, an objective or a metric keeps its contract."""

from skboost.testing.failure import ConformanceError
from skboost.testing.objective_suite import check_metric, check_objective
from skboost.testing.running import CheckResult
from skboost.testing.suite import check_tree_method, parametrize_with_tree_method_checks

__all__ = [
    "CheckResult",
    "ConformanceError",
    "check_metric",
    "check_objective",
    "check_tree_method",
    "parametrize_with_tree_method_checks",
]
