"""The candidates of a search, grouped by the work that they can share."""

import numbers
from collections import defaultdict
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

from sklearn.model_selection import ParameterGrid, ParameterSampler
from sklearn.pipeline import Pipeline

_DEFAULT_DRAWS = 10


class Family(NamedTuple):
    """Candidates that differ in the number of rounds alone.

    Attributes
    ----------
    params : dict
        What they have in common.
    grid : dict
        The values of `n_estimators`, largest first, under its full name; or nothing.
    indices : list of int
        Their positions among all candidates, in the order of the grid.
    """

    params: dict[str, Any]
    grid: dict[str, list[Any]]
    indices: list[int]


def list_candidates(param_grid: Any, n_iter: int | None, random_state: Any) -> list[dict[str, Any]]:
    """Return what `GridSearchCV` would try, or for draws what `RandomizedSearchCV` would."""
    grids = param_grid if isinstance(param_grid, list | tuple) else [param_grid]
    has_distributions = any(
        hasattr(values, "rvs")
        for grid in grids
        if isinstance(grid, Mapping)
        for values in grid.values()
    )
    if n_iter is None and not has_distributions:
        return list(ParameterGrid(param_grid))
    n_iter = _DEFAULT_DRAWS if n_iter is None else n_iter
    return list(ParameterSampler(param_grid, n_iter, random_state=random_state))


def group_candidates(estimator: Any, candidates: list[dict[str, Any]]) -> list[list[Family]]:
    """Return the families for each setting of a pipeline's earlier steps."""
    prefix = f"{estimator.steps[-1][0]}__" if isinstance(estimator, Pipeline) else ""
    rounds = f"{prefix}n_estimators"
    groups: dict[Hashable, dict[Hashable, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index, params in enumerate(candidates):
        keys = {name: _identify(value) for name, value in params.items()}
        if rounds in keys:
            keys[rounds] = None
        earlier = frozenset(item for item in keys.items() if not item[0].startswith(prefix))
        groups[earlier][frozenset(keys.items())].append(index)

    def by_bins(family: Family) -> str:
        return repr([family.params.get(prefix + name) for name in ("tree_method", "max_bin")])

    return [
        sorted((_make_family(candidates, each, rounds) for each in group.values()), key=by_bins)
        for group in groups.values()
    ]


def _make_family(candidates: list[dict[str, Any]], indices: list[int], rounds: str) -> Family:
    params = dict(candidates[indices[0]])
    if rounds not in params:
        return Family(params, {}, indices)
    del params[rounds]
    values = {index: candidates[index][rounds] for index in indices}
    indices.sort(key=lambda i: -values[i] if isinstance(values[i], numbers.Integral) else 0)
    return Family(params, {rounds: [values[index] for index in indices]}, indices)


def _identify(value: Any) -> Hashable:
    """Tell values apart without comparing them, which arrays and estimators do not allow."""
    return (type(value), value) if isinstance(value, str | numbers.Number) else id(value)
