"""How much the position at which a row was shown sways whether it is clicked.

This is the estimate of Unbiased LambdaMART (Hu, Wang, Peng and Li, 2019), run to its fixed point.
"""

import numpy as np

from skboost.losses.links import average_outputs
from skboost.runtime.compiling.compile import Array
from skboost.runtime.numerics.exp import exp_each, log_each

MOST_POSITIONS = 256
"""The table of costs grows with the square of the positions that have a bias."""
COST_STEPS = 2.0**20
"""Costs are added as integers, so that threads do not change their sums."""

_N_ITERATIONS = 20


def estimate_biases(costs: Array, norm: float) -> Array:
    """Return the bias of each position for the better row of a pair, and for the worse.

    Parameters
    ----------
    costs : ndarray of shape (n_positions, n_positions)
        The loss of the pairs whose better and worse rows were shown at each two positions.
    norm : float
        The larger, the nearer the biases stay to the first position's, which is 1.
    """
    better = worse = np.ones(len(costs))
    for _ in range(_N_ITERATIONS):
        better = _relative(average_outputs(costs.T / worse[:, None]), norm)
        worse = _relative(average_outputs(costs / better[:, None]), norm)
    return np.array([better, worse])


def _relative(costs: Array, norm: float) -> Array:
    # A position without any pair tells nothing, and so is taken to have no bias.
    ratios = np.divide(costs, costs[0], np.ones(len(costs)), where=(costs > 0) & (costs[0] > 0))
    return exp_each(log_each(ratios) / (1 + norm))
