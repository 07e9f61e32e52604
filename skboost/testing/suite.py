"""Which checks a tree method gets."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from skboost.backend import Capability, TreeMethod, load_tree_method
from skboost.testing.checks import capabilities, crashes, lifecycle, repeatability, resources, trees
from skboost.testing.running import CheckResult, name_checks, pick_checks, run_checks

_FOR_EVERY_METHOD = [
    lifecycle.check_declarations,
    trees.check_valid_trees,
    trees.check_learning,
    trees.check_leaf_map,
    trees.check_leaf_values,
    trees.check_max_depth,
    trees.check_min_child_weight,
    trees.check_gamma,
    trees.check_colsample_bytree,
    trees.check_extreme_values,
    trees.check_degenerate_tables,
    repeatability.check_determinism,
    repeatability.check_independent_rounds,
    repeatability.check_thread_counts,
    repeatability.check_row_order,
    repeatability.check_sample_weights,
    repeatability.check_concurrent_fits,
    repeatability.check_kept_margins,
    lifecycle.check_unmodified_inputs,
    lifecycle.check_cloning,
    lifecycle.check_pickling,
    resources.check_resources_freed,
    crashes.check_threads_on_binary_columns,
    crashes.check_full_histogram_cache,
    crashes.check_deep_trees,
    lifecycle.check_sklearn_regressor,
    lifecycle.check_sklearn_classifier,
]


def check_tree_method(
    method: str | TreeMethod,
    *,
    checks: Iterable[str] | None = None,
    raise_on_failure: bool = True,
) -> list[CheckResult]:
    """Make sure that a tree method keeps the contract.

    Parameters
    ----------
    method : str or TreeMethod
        An installed method's name, or an instance.
    checks : list of str, optional
        The names of the checks to run. By default, all.
    raise_on_failure : bool, default=True
        Whether to stop at the first failure and raise it, or to run all checks and return them.

    Returns
    -------
    list of CheckResult

    Raises
    ------
    ConformanceError
        It says which rule broke, and on what input.
    """
    method = resolve(method)
    chosen = {name: partial(check, method) for name, check in select_checks(method, checks).items()}
    return run_checks(chosen, "A tree method", raise_on_failure)


def parametrize_with_tree_method_checks(methods: Iterable[str | TreeMethod]) -> Any:
    """Return a pytest decorator that makes a test of each check of each method.

    The tests of a method that cannot run here are skipped, with its reason.

    Parameters
    ----------
    methods : list of str or TreeMethod
        Names of installed methods, or instances.

    Returns
    -------
    decorator
        For a test that takes ``method`` and ``check``.

    Examples
    --------
    >>> @parametrize_with_tree_method_checks(["hist"])
    ... def test_contract(method, check):
    ...     check(method)
    """
    import pytest

    if isinstance(methods, str | TreeMethod):
        raise TypeError(f"methods must be a list. Pass [{methods!r}].")
    tests = []
    for given in methods:
        method = resolve(given)
        label = given if isinstance(given, str) else "".join(repr(method).split())
        reason = method.why_unavailable()
        marks = [] if reason is None else [pytest.mark.skip(reason=reason)]
        tests += [
            pytest.param(method, check, id=f"{label}-{name}", marks=marks)
            for name, check in select_checks(method).items()
        ]
    return pytest.mark.parametrize(("method", "check"), tests)


def resolve(method: str | TreeMethod) -> TreeMethod:
    """Turn a name into an instance."""
    if isinstance(method, str):
        return load_tree_method(method)
    if not isinstance(method, TreeMethod):
        raise TypeError(f"Expected a name or an instance of a TreeMethod, not {method!r}.")
    return method


def select_checks(
    method: TreeMethod, names: Iterable[str] | None = None
) -> dict[str, Callable[[TreeMethod], None]]:
    """Return a method's checks by name: all of them, or the ones that are asked for."""
    checks = name_checks(_FOR_EVERY_METHOD)
    for capability in Capability:
        if capability in method.capabilities:
            verb, check = "supports", capabilities.check_supports
        else:
            verb, check = "refuses", capabilities.check_refuses
        checks[f"{verb}_{capability.value}"] = partial(check, capability=capability)
    return pick_checks(checks, names)
