"""Inputs on which every method must grow trees that keep the rules."""

import numpy as np

from skboost.backend import TreeMethod
from skboost.testing.cases import Case, make_pairs, numeric_case, numeric_table, subsampled
from skboost.testing.trials import grow, grow_next, grow_round, prepared, require_learning

_LARGEST = np.finfo(np.float64).max
_NEIGHBOURS = [
    np.array([20240101.0, 20240102.0]),
    np.array([1.0 + 2.0**-52, 1.0 + 2.0**-51]),
    np.array([1.0 + 2.0**-23, 1.0 + 2.0**-22], np.float32),
    np.array([1e-50, 2e-50]),
    np.array([np.nextafter(_LARGEST, 0), _LARGEST]),
    np.array([-np.inf, -1.0]),
    np.array([2.0, np.inf]),
    np.array([-np.inf, np.inf]),
]


def check_valid_trees(method: TreeMethod) -> None:
    """Trees are well formed, on float64 and float32 tables."""
    case = numeric_case()
    grow(method, case)
    grow(method, case.but(X=case.X.astype(np.float32)))
    grow(method, case.using(max_bin=2))


def check_learning(method: TreeMethod) -> None:
    """Boosting with the method fits a simple signal."""
    _, signal = numeric_table(400)
    require_learning("A method must learn.", method, numeric_case(400), signal)


def check_leaf_map(method: TreeMethod) -> None:
    """Unsampled rows get their leaves, and each output of a round has a map of its own."""
    case = numeric_case()
    outputs = [
        case.but("one of three outputs of a round", pairs=np.roll(case.pairs, key, axis=0), key=key)
        for key in range(3)
    ]
    with prepared(method, case) as grower:
        for fraction in (0.5, 0.05):
            grow_next(grower, subsampled(case, fraction))
        grow_round(grower, outputs)


def check_leaf_values(method: TreeMethod) -> None:
    """Values and gains follow reg_lambda, reg_alpha and max_delta_step."""
    case = numeric_case()
    grow(method, case.using(reg_lambda=0.0, min_child_weight=0.0))
    grow(method, case.using(reg_lambda=25.0))
    grow(method, case.using(reg_alpha=4.0))
    grow(method, case.using(max_delta_step=0.75))
    grow(method, case.using(reg_lambda=5.0, reg_alpha=1.0, max_delta_step=1.5))


def check_max_depth(method: TreeMethod) -> None:
    """Growth stops at max_depth."""
    for max_depth in (1, 2, 7):
        grow(method, numeric_case().using(max_depth=max_depth))


def check_min_child_weight(method: TreeMethod) -> None:
    """Growth stops at min_child_weight."""
    for weight in (0.0, 12.5, 90.0, 1e6):
        grow(method, numeric_case().using(max_depth=6, min_child_weight=weight))


def check_gamma(method: TreeMethod) -> None:
    """Growth stops at gamma."""
    for gamma in (2.0, 30.0, 1e6):
        grow(method, numeric_case().using(max_depth=6, gamma=gamma))


def check_colsample_bytree(method: TreeMethod) -> None:
    """Each tree keeps to its sampled columns."""
    case = numeric_case()
    with prepared(method, case) as grower:
        for columns in ([1, 3], [0], [5], [2, 3, 4]):
            features = np.isin(np.arange(6), columns)
            grow_next(grower, case.but(f"sampled columns {columns}", features=features))


def check_extreme_values(method: TreeMethod) -> None:
    """Adjacent, huge, tiny and infinite values are told apart."""
    y = np.tile([0.0, 1.0], 10)
    for pair in _NEIGHBOURS:
        X = np.tile(pair, 10).reshape(-1, 1)
        case = Case(about=f"the two values {pair.tolist()}", X=X, pairs=make_pairs(-y))
        require_learning("Any two distinct values must be separable.", method, case, y)


def check_degenerate_tables(method: TreeMethod) -> None:
    """There is a tree even when there is nothing to split."""
    case = numeric_case(50).using(min_child_weight=0.0, reg_lambda=0.0)
    grow(method, case.but("one row", X=case.X[:1], pairs=case.pairs[:1]))
    grow(method, case.but("one column", X=case.X[:, :1]))
    grow(method, case.but("all constant", X=np.ones_like(case.X)))
    grow(method, case.but("all gradients zero", pairs=make_pairs(np.zeros(50))))
    grow(method, subsampled(case, 0.0))
