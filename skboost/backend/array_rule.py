"""The split rule on plain arrays, for tree methods that are written in NumPy."""

import numpy as np
from numpy.typing import ArrayLike

from skboost.backend.contract import TreeParams
from skboost.backend.growth.frontier import GROWING_NODE
from skboost.backend.splits.rule import SplitRule, leaf_value
from skboost.backend.splits.search import Scan, score_cuts
from skboost.runtime.compiling.compile import Array, kernel


def leaf_values(params: TreeParams, sums: ArrayLike) -> Array:
    """Return what nodes predict, under `reg_lambda`, `reg_alpha` and `max_delta_step`.

    Parameters
    ----------
    params : TreeParams
        The fit's parameters.
    sums : array-like of shape (..., 2)
        The sum of `Gradients.pairs` over each node's rows.

    Returns
    -------
    ndarray of shape (...)
        A scalar for one node.
    """
    gradient, hessian = _columns(sums, "sums")
    values = np.empty(len(gradient))
    _fill_values(SplitRule.from_params(params), _bound(params), gradient, hessian, values)
    return values.reshape(np.shape(sums)[:-1])[()]


def split_gains(params: TreeParams, left: ArrayLike, total: ArrayLike) -> Array:
    """Score ways to split one node.

    Parameters
    ----------
    params : TreeParams
        The fit's parameters.
    left : array-like of shape (..., 2)
        For each candidate, the sum of `Gradients.pairs` over the rows that it sends left.
    total : array-like of shape (2,)
        Their sum over all the node's rows.

    Returns
    -------
    ndarray of shape (...)
        The gains. A candidate gets 0 if it gains nothing, leaves a child empty, or falls short of
        `min_child_weight` or `gamma`. So any split with a positive gain is allowed.
    """
    if np.shape(total) != (2,):
        raise ValueError(f"total must have the shape (2,), not {np.shape(total)}.")
    gradient, hessian = _columns(left, "left")
    node = np.zeros(1, GROWING_NODE)
    node["sum_gradient"], node["sum_hessian"] = np.asarray(total)
    node["lower"], node["upper"] = -_bound(params), _bound(params)
    count, scan = len(gradient), Scan.allocate(len(gradient))
    scan.gradient[:count], scan.hessian[:count] = gradient, hessian
    _fill_gains(SplitRule.from_params(params), node, scan, count)
    return scan.gains[:count].reshape(np.shape(left)[:-1])[()]


def _bound(params: TreeParams) -> float:
    return float(params.max_delta_step or np.inf)


def _columns(sums: ArrayLike, name: str) -> tuple[Array, Array]:
    sums = np.asarray(sums, np.float64)
    if sums.shape[-1:] != (2,):
        raise ValueError(f"{name} must have the shape (..., 2), not {sums.shape}.")
    return sums[..., 0].flatten(), sums[..., 1].flatten()


@kernel
def _fill_values(
    rule: SplitRule, bound: float, gradient: Array, hessian: Array, out: Array
) -> None:
    for index in range(len(out)):
        out[index] = leaf_value(rule, gradient[index], hessian[index], -bound, bound) + 0.0


@kernel
def _fill_gains(rule: SplitRule, nodes: Array, scan: Scan, count: int) -> None:
    node = nodes[0]
    node.value = leaf_value(rule, node.sum_gradient, node.sum_hessian, node.lower, node.upper)
    score_cuts(rule, node, 0, scan, count, (0.0, 0.0))
