"""Which features a node may split on: column sampling and interaction constraints."""

import math

from numba import int64, uint64

from skboost.backend.growth.frontier import Frontier
from skboost.runtime.compiling.compile import Array, inline_kernel, kernel
from skboost.runtime.numerics.exp import exp
from skboost.runtime.numerics.random import derive_key, uniform

# Counters 0 and 1 of a node's key give its children's keys.
LEVEL_DRAW, NODE_DRAW = 2, 3
_MOST_BISECTIONS = 64


@kernel
def mark_allowed_features(frontier: Frontier, node: int, out: Array) -> None:
    """Mark in `out`, an array of uint8, the features that a node may split on."""
    nodes, splits, groups = frontier.nodes, frontier.splits.records, frontier.groups
    for feature in range(len(out)):
        out[uint64(feature)] = frontier.in_tree[uint64(feature)]
    level_key = derive_key(derive_key(nodes[0].key, LEVEL_DRAW), nodes[node].depth)
    policy, weights = frontier.policy, frontier.feature_weights
    _keep_fraction(out, policy.colsample_bylevel, weights, level_key)
    _keep_fraction(out, policy.colsample_bynode, weights, derive_key(nodes[node].key, NODE_DRAW))
    if len(groups) == 0 or node == 0:
        return
    # Bit 0 says "sampled", and bit 1 "in a group that holds the whole path". A feature that is in
    # no group may follow only itself.
    out[splits[nodes[node].parent].feature] |= 2
    for group in range(len(groups)):
        ancestor = nodes[node].parent
        while ancestor >= 0 and groups[group, splits[ancestor].feature]:
            ancestor = nodes[ancestor].parent
        if ancestor < 0:
            for feature in range(len(out)):
                out[feature] |= 2 * groups[group, feature]
    for feature in range(len(out)):
        out[feature] = out[feature] == 3


@inline_kernel
def _keep_fraction(chosen: Array, fraction: float, weights: Array, key: int) -> None:
    """Keep a sample of the chosen features, rounded down but at least one."""
    if fraction >= 1:
        return
    remaining = 0
    for feature in range(len(chosen)):
        remaining += chosen[uint64(feature)]
    wanted = max(1, int(fraction * remaining))
    if len(weights):
        _keep_by_weight(chosen, wanted, weights, key)
        return
    for feature in range(len(chosen)):
        if chosen[uint64(feature)]:
            # Compared as integers, since each step waits for the last one's `wanted`.
            keep = int64(uniform(key, feature) * remaining) < wanted
            chosen[uint64(feature)] = keep
            wanted -= keep
            remaining -= 1


@kernel
def _keep_by_weight(chosen: Array, wanted: int, weights: Array, key: int) -> None:
    """Keep those that arrive first, after waiting times with their weights as rates.

    That is a draw without replacement. Bisection finds the deadline with no memory for the times.
    """
    early, late, deadline = 2.0**-64, 2.0**64, 1.0
    for _ in range(_MOST_BISECTIONS):
        n_arrived = 0
        for feature in range(len(chosen)):
            if chosen[feature]:
                n_arrived += uniform(key, feature) >= exp(-deadline * weights[feature])
        if n_arrived == wanted:
            break
        early, late = (deadline, late) if n_arrived < wanted else (early, deadline)
        deadline = math.sqrt(early * late)
    for feature in range(len(chosen)):
        if chosen[feature]:
            chosen[feature] = uniform(key, feature) >= exp(-deadline * weights[feature])
