"""A declared capability works, and a fit that needs an undeclared one is refused."""

import heapq
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from skboost.backend import LEAF, Capability, Tree, TreeMethod, TreeMethodError
from skboost.testing.cases import (
    Case,
    case_of,
    categorical_case,
    make_pairs,
    numeric_case,
    numeric_table,
    subsampled,
    with_missing,
)
from skboost.testing.failure import ConformanceError
from skboost.testing.inspection import depths_of, splits_of
from skboost.testing.trials import (
    blaming,
    grow,
    grow_next,
    make_regressor,
    prepared,
    require_learning,
    require_same,
)


def _missing_values(method: TreeMethod) -> None:
    case = with_missing(numeric_case(), [0, 1, 3])
    grow(method, case)
    grow(method, subsampled(case, 0.3))
    grow(method, case.but("an empty column", X=np.c_[case.X, np.full(len(case.X), np.nan)]))
    X = np.tile([1.0, 2.0, np.nan], 20).reshape(-1, 1)
    y = np.isnan(X[:, 0]).astype(np.float64)
    case = Case(about="1, 2 and NaN, with y = is missing", X=X, pairs=make_pairs(-y))
    require_learning("A method must be able to learn from missingness.", method, case, y)


def _categorical(method: TreeMethod) -> None:
    case = categorical_case()
    grow(method, case)
    grow(method, subsampled(case, 0.1))
    grow(method, case.using(max_cat_to_onehot=100))
    grow(method, case.using(max_cat_to_onehot=1, max_cat_threshold=2))
    grow(method, categorical_case((1, 600)).using(max_bin=32))
    if Capability.MISSING_VALUES in method.capabilities:
        grow(method, with_missing(case, [1, 2, 3]))
    case = categorical_case((12,), 240).but("y = the code is odd")
    require_learning("A method must learn from categories.", method, case, case.X[:, 1] % 2)


def _sparse(method: TreeMethod) -> None:
    case = numeric_case()
    kept = np.random.default_rng(0).random(case.X.shape) < 0.6
    cases = [case.but("many zeros", X=np.where(kept, case.X, 0.0))]
    if Capability.MISSING_VALUES in method.capabilities:
        blanked = with_missing(cases[0], [0, 1])
        cases += [blanked, blanked.but("absent_is_missing", absent_is_missing=True)]
    if Capability.CATEGORICAL in method.capabilities:
        cases.append(categorical_case())
    for case in cases:
        stored = case.but("sparse", is_sparse=True)
        dense = grow(method, case.but(absent_is_missing=False))
        rule = "A sparse table must give the tree of its dense form."
        require_same(rule, dense, grow(method, stored), stored)


def _lossguide(method: TreeMethod) -> None:
    case = numeric_case().using(grow_policy="lossguide", max_depth=6)
    grow(method, case)
    if Capability.MAX_LEAVES not in method.capabilities:
        return
    large = grow(method, case.using(max_leaves=32))
    for limited in (case.using(max_leaves=count) for count in (3, 6, 12)):
        tree = grow(method, limited)
        total = tree.nodes["gain"][splits_of(tree)].sum()
        expected = _gain_of_best_first(large, limited.params.max_leaves - 1)
        if total < expected * (1 - 1e-9):
            raise ConformanceError(
                "Under lossguide, the leaf whose split gains the most must be split next.",
                f"The splits gain {total} in all. Taking the best first from the method's own "
                f"tree of 32 leaves gains {expected}.",
                str(limited),
            )


def _gain_of_best_first(tree: Tree, n_splits: int) -> float:
    nodes, total = tree.nodes, 0.0
    queue = [(-nodes["gain"][0], 0)] if len(nodes) > 1 else []
    for _ in range(min(n_splits, len(nodes) // 2)):
        node = nodes[heapq.heappop(queue)[1]]
        total += node["gain"]
        for child in (node["left"], node["right"]):
            if nodes["feature"][child] != LEAF:
                heapq.heappush(queue, (-nodes["gain"][child], child))
    return total


def _unlimited_depth(method: TreeMethod) -> None:
    case = numeric_case(150).using(max_depth=0)
    rule = "max_depth=0 must mean no limit, and so equal a limit that is never reached."
    require_same(rule, grow(method, case), grow(method, case.using(max_depth=1000)), case)


def _max_leaves(method: TreeMethod) -> None:
    case = numeric_case().using(max_depth=6)
    large = grow(method, case.using(max_leaves=64))
    depths = np.sort(depths_of(large)[splits_of(large)])
    for max_leaves in (1, 2, 5, 8):
        limited = case.using(max_leaves=max_leaves)
        depth = depths_of(grow(method, limited)).max()
        if depth > depths[: max_leaves - 1].max(initial=-1) + 1:
            rule = "Under depthwise growth, a level must be finished before the next begins."
            raise ConformanceError(rule, f"The tree has the depth {depth}.", str(limited))


def _monotone_constraints(method: TreeMethod) -> None:
    case = numeric_case().using(max_depth=6)
    cases = [case, case.using(max_delta_step=1.0, reg_alpha=0.5)]
    if Capability.MISSING_VALUES in method.capabilities:
        cases.append(with_missing(case, [0, 1]))
    for case in cases:
        for directions in ([0, 1, 0, 0, 0, 0], [1, -1, 0, 1, 0, 0], [-1, 0, 0, 0, 1, 0]):
            grow(method, case.using(monotone_constraints=np.array(directions, np.int8)))
    case = numeric_case().using(monotone_constraints=np.array([1, -1, 0, 0, 0, 0], np.int8))
    y = case.X[:, 0] - case.X[:, 1]
    require_learning("A method must learn what its constraints allow.", method, case, y)


def _interaction_constraints(method: TreeMethod) -> None:
    for groups in ([[0, 4], [1, 2], [3, 5]], [[0, 1], [1, 2, 3], [3, 4]]):
        members = np.array([np.isin(np.arange(6), group) for group in groups])
        grow(method, numeric_case().using(max_depth=6, interaction_constraints=members))


def _colsample_bylevel(method: TreeMethod) -> None:
    for case, tree in _grow_with_one_column_each(method, "colsample_bylevel"):
        splits = splits_of(tree)
        depths, features = depths_of(tree)[splits], tree.nodes["feature"][splits]
        for depth in np.unique(depths):
            if len(used := np.unique(features[depths == depth])) > 1:
                rule = "The nodes of a level must share that level's sample of columns."
                raise ConformanceError(rule, f"Depth {depth} splits on {used}.", str(case))


def _colsample_bynode(method: TreeMethod) -> None:
    _grow_with_one_column_each(method, "colsample_bynode")


def _grow_with_one_column_each(method: TreeMethod, parameter: str) -> list[tuple[Case, Tree]]:
    X = np.random.default_rng(0).normal(size=(400, 8))
    case = case_of("eight columns, of which 0 matters most", X, 3 * X[:, 0] + X.sum(axis=1))
    cases = [case.using(max_depth=3, **{parameter: 1 / 8}).but(key=key) for key in range(12)]
    with prepared(method, cases[0]) as grower:
        trees = [grow_next(grower, case) for case in cases]
    roots = [int(tree.nodes["feature"][0]) for tree in trees]
    if len(set(roots) - {LEAF}) < 3:
        rule = f"{parameter} must draw its columns anew from each Sample.key."
        raise ConformanceError(rule, f"Twelve keys give roots on the columns {roots}.", str(case))
    return list(zip(cases, trees, strict=True))


def _min_child_samples(method: TreeMethod) -> None:
    for least in (2, 25, 1000):
        grow(method, subsampled(numeric_case(), 0.7).using(min_child_samples=least))
    x = np.repeat([0.0, 1.0], [7, 93])
    case = Case(about="7 rows unlike the other 93", X=x[:, None], pairs=make_pairs(x - 0.5))
    if len(grow(method, case.using(min_child_samples=7)).nodes) == 1:
        rule = "A child may have exactly min_child_samples rows."
        raise ConformanceError(rule, "The root was not split.", str(case))
    grow(method, case.using(min_child_samples=8))


def _extra_trees(method: TreeMethod) -> None:
    x = np.arange(100.0)
    case = Case(about="a step in the middle", X=x[:, None], pairs=make_pairs((x >= 50) - 0.5))
    case = case.using(max_depth=1, extra_trees=True)
    with prepared(method, case) as grower:
        trees = [grow_next(grower, case.but(key=key)) for key in range(40)]
    thresholds = [float(tree.nodes["threshold"][0]) for tree in trees]
    if not min(thresholds) < 25 < 75 < max(thresholds) or len(set(thresholds)) < 10:
        rule = "extra_trees must draw each cut from the node's whole range, by Sample.key."
        raise ConformanceError(rule, f"Forty keys give the thresholds {thresholds}.", str(case))
    grow(method, subsampled(numeric_case(), 0.7).using(extra_trees=True))


def _feature_weights(method: TreeMethod) -> None:
    X, weights = np.random.default_rng(0).normal(size=(400, 8)), np.full(8, 1e-12)
    weights[[2, 5]] = 1.0, 0.1
    samplers = {Capability.COLSAMPLE_BYLEVEL, Capability.COLSAMPLE_BYNODE}
    for capability in samplers & method.capabilities:
        case = case_of("eight columns that matter alike", X, X.sum(axis=1))
        case = case.using(max_depth=1, feature_weights=weights, **{capability.value: 1 / 8})
        with prepared(method, case) as grower:
            trees = [grow_next(grower, case.but(key=key)) for key in range(100)]
        roots = [int(tree.nodes["feature"][0]) for tree in trees]
        if not (set(roots) == {2, 5} and roots.count(2) >= 75):
            rule = f"{capability.value} must draw its columns in proportion to feature_weights."
            raise ConformanceError(rule, f"A hundred keys give the roots {roots}.", str(case))


def _cuda(method: TreeMethod) -> None:
    case = numeric_case().using(device="cuda")
    rule = "device='cuda' and device='cuda:0' must give the same tree."
    require_same(rule, grow(method, case), grow(method, case.using(device="cuda:0")), case)


# For each capability: its check, and the estimator's parameters that ask for it.
_CAPABILITIES: dict[Capability, tuple[Callable[[TreeMethod], None], dict[str, Any]]] = {
    Capability.MISSING_VALUES: (_missing_values, {}),
    Capability.CATEGORICAL: (_categorical, {"categorical_features": [4]}),
    Capability.SPARSE: (_sparse, {}),
    Capability.LOSSGUIDE: (_lossguide, {"grow_policy": "lossguide"}),
    Capability.UNLIMITED_DEPTH: (_unlimited_depth, {"max_depth": 0}),
    Capability.MAX_LEAVES: (_max_leaves, {"max_leaves": 4}),
    Capability.MONOTONE_CONSTRAINTS: (
        _monotone_constraints,
        {"monotone_constraints": [1, 0, 0, 0, 0, 0]},
    ),
    Capability.INTERACTION_CONSTRAINTS: (
        _interaction_constraints,
        {"interaction_constraints": [[0, 1], [2, 3]]},
    ),
    Capability.COLSAMPLE_BYLEVEL: (_colsample_bylevel, {"colsample_bylevel": 0.5}),
    Capability.COLSAMPLE_BYNODE: (_colsample_bynode, {"colsample_bynode": 0.5}),
    Capability.CUDA: (_cuda, {"device": "cuda"}),
    Capability.MIN_CHILD_SAMPLES: (_min_child_samples, {"min_child_samples": 5}),
    Capability.EXTRA_TREES: (_extra_trees, {"extra_trees": True}),
    Capability.FEATURE_WEIGHTS: (
        _feature_weights,
        {"feature_weights": [1, 2, 3, 1, 2, 3], "colsample_bynode": 0.5},
    ),
}


def check_supports(method: TreeMethod, capability: Capability) -> None:
    """The method does what a declared capability promises, and an estimator can ask for it."""
    check, parameters = _CAPABILITIES[capability]
    check(method)
    if (
        capability is Capability.FEATURE_WEIGHTS
        and Capability.COLSAMPLE_BYNODE not in method.capabilities
    ):
        return
    with blaming(_describe_fit(capability)):
        make_regressor(method, **parameters).fit(*_table_that_needs(capability))


def check_refuses(method: TreeMethod, capability: Capability) -> None:
    """A fit that needs an undeclared capability stops with an error that names it."""
    rule = "A fit that needs an undeclared capability must be refused, by that capability's name."
    try:
        make_regressor(method, **_CAPABILITIES[capability][1]).fit(*_table_that_needs(capability))
    except Exception as error:
        if not (isinstance(error, TreeMethodError) and capability.value in str(error)):
            finding = f"It raised {type(error).__name__}: {error}"
            raise ConformanceError(rule, finding, _describe_fit(capability)) from error
    else:
        raise ConformanceError(rule, "The fit ran.", _describe_fit(capability))


def _table_that_needs(capability: Capability) -> tuple[Any, Any]:
    X, y = numeric_table(100)
    if capability is Capability.MISSING_VALUES:
        X[::10, 0] = np.nan
    return sparse.csr_array(X) if capability is Capability.SPARSE else X, y


def _describe_fit(capability: Capability) -> str:
    parameters = _CAPABILITIES[capability][1]
    return (
        f"SKBoostRegressor with {parameters}, on a table of 100 x 6 that needs {capability.value}"
    )
