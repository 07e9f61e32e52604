"""Which features a node may split on: column sampling and interaction constraints."""

from typing import NamedTuple, Self

import numpy as np

from skboost.backend.contract import TreeParams
from skboost.runtime.compile import Array, inline_kernel, kernel
from skboost.runtime.random import derive_key, uniform

# Counters 0 and 1 of a node's key give its children's keys.
LEVEL_DRAW, NODE_DRAW = 2, 3


class FeatureChoice(NamedTuple):
    """The parameters that narrow a tree's features down to a node's, in a form for kernels."""

    colsample_bylevel: float
    colsample_bynode: float
    groups: Array

    @classmethod
    def from_params(cls, params: TreeParams) -> Self:
        """Pick them out of a fit's parameters."""
        groups = params.interaction_constraints
        groups = (
            np.zeros((0, 0), np.bool_) if groups is None else np.array(groups, np.bool_, order="C")
        )
        return cls(float(params.colsample_bylevel), float(params.colsample_bynode), groups)


@kernel
def choose_features(
    choice: FeatureChoice, in_tree: Array, nodes: Array, splits: Array, node: int, out: Array
) -> None:
    """Mark in `out`, an array of uint8, the features that a node of a frontier may split on.

    `in_tree` is `Sample.features`; `nodes` and `splits` are the frontier's nodes and split records.
    """
    for feature in range(len(out)):
        out[feature] = in_tree[feature]
    level_key = derive_key(derive_key(nodes[0].key, LEVEL_DRAW), nodes[node].depth)
    _keep_fraction(out, choice.colsample_bylevel, level_key)
    _keep_fraction(out, choice.colsample_bynode, derive_key(nodes[node].key, NODE_DRAW))
    if len(choice.groups) == 0 or node == 0:
        return
    # Bit 0 says "sampled", and bit 1 "in a group that holds the whole path". A feature that is in
    # no group may follow only itself.
    out[splits[nodes[node].parent].feature] |= 2
    for group in range(len(choice.groups)):
        ancestor = nodes[node].parent
        while ancestor >= 0 and choice.groups[group, splits[ancestor].feature]:
            ancestor = nodes[ancestor].parent
        if ancestor < 0:
            for feature in range(len(out)):
                out[feature] |= 2 * choice.groups[group, feature]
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
