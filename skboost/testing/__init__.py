"""The conformance kit: checks that a tree method keeps the contract."""

from skboost.testing.failure import ConformanceError
from skboost.testing.suite import (
    CheckResult,
    check_tree_method,
    parametrize_with_tree_method_checks,
)

__all__ = [
    "CheckResult",
    "ConformanceError",
    "check_tree_method",
    "parametrize_with_tree_method_checks",
]
