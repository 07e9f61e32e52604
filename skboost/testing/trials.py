"""Running a tree method on cases. Every tree that comes back is audited."""

import contextlib
import copy
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from skboost.backend import Array, Grower, Tree, TreeMethod
from skboost.estimators.classifier import SKBoostClassifier
from skboost.estimators.regressor import SKBoostRegressor
from skboost.testing.cases import Case, make_pairs
from skboost.testing.failure import ConformanceError
from skboost.testing.inspection import describe_difference, predict
from skboost.testing.rules import audit

_KEEP_INPUTS = "A tree method must not write to its arguments."
_SMALL: dict[str, Any] = {
    "n_estimators": 3,
    "learning_rate": 0.5,
    "max_depth": 3,
    "verbosity": 0,
    # Otherwise a method would never see a column of many categories.
    "target_statistics": False,
}


@contextlib.contextmanager
def blaming(input: object) -> Iterator[None]:
    """Report any exception as a broken rule, with the input that caused it."""
    try:
        yield
    except ConformanceError:
        raise
    except Exception as error:
        is_write = "read-only" in str(error) or "readonly" in str(error)
        rule = _KEEP_INPUTS if is_write else "A tree method must not raise on valid input."
        raise ConformanceError(rule, f"{type(error).__name__}: {error}", str(input)) from error


@contextlib.contextmanager
def _guarding(case: Case, *arguments: object) -> Iterator[None]:
    """Notice writes that get past the read-only flag, as compiled code's do."""
    before = [copy.deepcopy(_arrays_of(argument)) for argument in arguments]
    yield
    for argument, earlier in zip(arguments, before, strict=True):
        for name, array in _arrays_of(argument).items():
            if not np.array_equal(array, earlier[name], equal_nan=True):
                finding = f"{type(argument).__name__}.{name} changed."
                raise ConformanceError(_KEEP_INPUTS, finding, str(case))


def _arrays_of(argument: object) -> dict[str, Array]:
    arrays: dict[str, Array] = {}
    for name, value in vars(argument).items():
        if sparse.issparse(value):
            arrays |= {f"{name}.{part}": getattr(value, part) for part in ("data", "indices")}
        elif isinstance(value, np.ndarray):
            arrays[name] = value
    return arrays


@contextlib.contextmanager
def prepared(method: TreeMethod, case: Case) -> Iterator[Grower]:
    """Prepare a case's table and parameters, as the core does."""
    data, params = case.make_data(), case.params
    with blaming(case), _guarding(case, data, params):
        grower = method.prepare(data, params)
        if not isinstance(grower, Grower):
            finding = f"It returned a {type(grower).__name__}."
            raise ConformanceError("prepare must return a Grower.", finding, str(case))
        try:
            yield grower
        finally:
            grower.close()


def grow_round(grower: Grower, cases: Sequence[Case]) -> list[Tree]:
    """Grow a tree for each case as the outputs of one round."""
    gradients, samples = zip(*(case.make_arguments() for case in cases), strict=True)
    with blaming(cases[0]), _guarding(cases[0], *gradients, *samples):
        results = grower.grow_round(list(gradients), list(samples))
    if not isinstance(results, list | tuple) or len(results) != len(cases):
        rule = "grow_round must return a list with a GrownTree for each output."
        raise ConformanceError(rule, f"It was given {len(cases)} outputs.", str(cases[0]))
    for case, grown in zip(cases, results, strict=True):
        audit(case, grown, sets_leaf_values=grower.sets_leaf_values)
    return [grown.tree for grown in results]


def grow_next(grower: Grower, case: Case) -> Tree:
    """Grow one more tree, on the table and parameters that the grower was prepared with."""
    return grow_round(grower, [case])[0]


def grow(method: TreeMethod, case: Case) -> Tree:
    """Grow the first tree of a fit."""
    with prepared(method, case) as grower:
        return grow_next(grower, case)


def require_same(rule: str, first: Tree, second: Tree, input: object) -> None:
    """Raise unless two trees have the same bits."""
    if difference := describe_difference(first, second):
        raise ConformanceError(rule, f"Of the two trees, {difference}.", str(input))


def require_learning(rule: str, method: TreeMethod, case: Case, y: Array) -> None:
    """Raise unless boosting soon removes most of the squared error.

    The bar is low enough for a method that draws its splits at random.
    """
    residuals, most_rounds = y - y.mean(), 60
    with prepared(method, case) as grower:
        for key in range(most_rounds):
            tree = grow_next(grower, case.but(pairs=make_pairs(-residuals), key=key))
            residuals = residuals - predict(tree, case.X) / 2
            if residuals.var() < y.var() / 4:
                return
    finding = (
        f"After {most_rounds} rounds at a learning rate of 0.5, {residuals.var() / y.var():.0%} of "
        "the squared error is left. At most 25% may be."
    )
    raise ConformanceError(rule, finding, str(case))


def make_regressor(method: TreeMethod, **parameters: Any) -> SKBoostRegressor:
    """Return a small, quiet model."""
    return SKBoostRegressor(tree_method=method, **_SMALL | parameters)


def make_classifier(method: TreeMethod, **parameters: Any) -> SKBoostClassifier:
    """Return a small, quiet model."""
    return SKBoostClassifier(tree_method=method, **_SMALL | parameters)
