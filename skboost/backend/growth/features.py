"""Which features a node may split on: column sampling and interaction constraints."""

from numba import uint64

from skboost.backend.growth.frontier import Frontier
from skboost.runtime.compile import Array, inline_kernel, kernel
from skboost.runtime.random import derive_key, uniform

# Counters 0 and 1 of a node's key give its children's keys.
LEVEL_DRAW, NODE_DRAW = 2, 3


@kernel
def mark_allowed_features(frontier: Frontier, node: int, out: Array) -> None:
    """Mark in `out`, an array of uint8, the features that a node may split on."""
    nodes, splits, groups = frontier.nodes, frontier.splits.records, frontier.groups
    for feature in range(len(out)):
        out[uint64(feature)] = frontier.in_tree[uint64(feature)]
    level_key = derive_key(derive_key(nodes[0].key, LEVEL_DRAW), nodes[node].depth)
    _keep_fraction(out, frontier.policy.colsample_bylevel, level_key)
    _keep_fraction(out, frontier.policy.colsample_bynode, derive_key(nodes[node].key, NODE_DRAW))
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
def _keep_fraction(chosen: Array, fraction: float, key: int) -> None:
    """Keep a uniform sample of the chosen features, rounded down but at least one."""
    if fraction >= 1:
        return
    remaining = 0
    for feature in range(len(chosen)):
        remaining += chosen[feature]
    wanted = max(1, int(fraction * remaining))
    for feature in range(len(chosen)):
        if chosen[feature]:
            keep = uniform(key, feature) * remaining < wanted
            chosen[feature] = keep
            wanted -= keep
            remaining -= 1
