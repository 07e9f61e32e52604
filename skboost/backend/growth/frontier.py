"""The growth policy: which nodes to split next, and when to stop.

A driver searches the root, and then asks `next_batch` for nodes to partition and searches their
children, until it gets none.

Under `max_leaves` the policy is sequential, which would leave threads, GPUs and clusters with one
small node at a time. So a batch may open nodes ahead of their turn. They join the tree only when
their turn comes, which makes the tree the same for any `limit`.
"""

from typing import NamedTuple, Self

import numpy as np
from numba import int64

from skboost.backend.binning.bins import Bins
from skboost.backend.contract import TreeParams
from skboost.backend.growth.heap import HEAP_ENTRY, pop, push
from skboost.backend.records import integer_record
from skboost.backend.splits.rule import NO_FEATURE, SplitRule, Splits, clear_split, leaf_value
from skboost.runtime.compiling.compile import Array, Record, inline_kernel, kernel
from skboost.runtime.numerics.random import derive_key

NO_NODE = -1
NO_LIMIT = 2**31 - 1

GROWING_NODE = np.dtype(
    [
        ("sum_gradient", np.float64),
        ("sum_hessian", np.float64),
        ("value", np.float64),
        # Bounds on the values in the subtree, from monotone constraints and max_delta_step.
        ("lower", np.float64),
        ("upper", np.float64),
        # How soon the node is likely to be opened.
        ("urgency", np.float64),
        # A hash of the path from the root.
        ("key", np.int64),
        ("parent", np.int32),
        # The right child follows the left.
        ("left", np.int32),
        ("depth", np.int32),
        # Where the node's rows are in the finished tree.
        ("position", np.int32),
        # The number of its sampled rows, if the driver counts them.
        ("n_rows", np.uint32),
        ("searchable", np.bool_),
        # Whether it was in a batch, so that its rows now belong to its children.
        ("partitioned", np.bool_),
        # Whether its split is part of the tree.
        ("accepted", np.bool_),
    ],
    align=True,
)
_COUNTS = integer_record("n_nodes n_queued n_leaves n_ahead n_parents is_full")


class Policy(NamedTuple):
    """The order of growth, its limits, and the shares of the features that a node may use."""

    lossguide: bool
    max_depth: int
    max_leaves: int
    colsample_bylevel: float
    colsample_bynode: float


class Frontier(NamedTuple):
    """A tree while it grows. One frontier serves all the trees of a fit, one after another.

    Attributes
    ----------
    nodes : ndarray of dtype GROWING_NODE
        The first ``counts["n_nodes"]`` are in use. Those from ``counts["n_queued"]`` on are new:
        they are the root, or the children of the batch.
    splits : Splits
        The best split of each node.
    batch : ndarray of int32
        The first ``counts["n_parents"]`` are the nodes whose rows are to be partitioned next.
    in_tree, groups : ndarray of bool
        `Sample.features`, and `TreeParams.interaction_constraints`.
    feature_weights : ndarray of float64
        Empty if there are none.
    """

    policy: Policy
    rule: SplitRule
    features: Array
    counts: Record
    nodes: Array
    splits: Splits
    batch: Array
    in_tree: Array
    groups: Array
    feature_weights: Array
    # Two heaps: the leaves in the order in which the policy splits them, and all nodes that are
    # worth opening early.
    in_turn: Array
    ahead: Array

    @classmethod
    def allocate(cls, params: TreeParams, bins: Bins, n_nodes: int) -> Self:
        """Make a frontier with room for `n_nodes` nodes."""
        policy = Policy(
            params.grow_policy == "lossguide",
            min(int(params.max_depth) or NO_LIMIT, NO_LIMIT),
            min(int(params.max_leaves) or NO_LIMIT, NO_LIMIT),
            float(params.colsample_bylevel),
            float(params.colsample_bynode),
        )
        groups, weights = params.interaction_constraints, params.feature_weights
        # Runs with other monotone constraints share these bins, so set the signs on a copy.
        features, signs = bins.features.copy(), params.monotone_constraints
        features["monotone"] = 0 if signs is None else signs
        return cls(
            policy=policy,
            rule=SplitRule.from_params(params),
            features=features,
            counts=np.zeros(1, _COUNTS)[0],
            nodes=np.zeros(n_nodes, GROWING_NODE),
            splits=Splits.allocate(n_nodes, bins.n_category_words),
            batch=np.zeros(n_nodes, np.int32),
            in_tree=np.ones(len(features), np.bool_),
            groups=np.array(np.zeros((0, 0)) if groups is None else groups, np.bool_, order="C"),
            feature_weights=np.array([] if weights is None else weights, np.float64),
            in_turn=np.zeros(n_nodes + 1, HEAP_ENTRY),
            ahead=np.zeros(n_nodes + 1, HEAP_ENTRY),
        )


@kernel
def start_tree(frontier: Frontier, sum_gradient: float, sum_hessian: float, key: int) -> None:
    """Forget the last tree, and add a root with the sums of all rows and `Sample.key`."""
    counts, root = frontier.counts, frontier.nodes[0]
    counts.n_nodes, counts.n_queued, counts.n_leaves, counts.n_ahead = 1, 0, 1, 0
    counts.n_parents = counts.is_full = frontier.in_turn[0].rank = frontier.ahead[0].rank = 0
    bound = frontier.rule.max_delta_step if frontier.rule.max_delta_step > 0 else np.inf
    _fill_node(frontier.rule, root, sum_gradient, sum_hessian, -bound, bound)
    root.key, root.parent, root.depth, root.position = key, NO_NODE, 0, 0
    root.searchable = True
    clear_split(frontier.splits.records[0])


@kernel
def next_batch(frontier: Frontier, limit: int) -> None:
    """Take the splits of the new nodes, and open a batch of up to `limit` nodes.

    The batch is empty when the tree is complete, and void if ``counts["is_full"]``.
    """
    policy, counts, nodes = frontier.policy, frontier.counts, frontier.nodes
    counts.n_parents = 0
    _queue_searched_nodes(frontier)
    due = _accept_splits(frontier)
    if due == NO_NODE:
        _place_spare_nodes(nodes, counts.n_nodes)
        return
    if not _has_room(frontier):
        return
    if policy.max_leaves < NO_LIMIT:
        # Towards the end, a node opened early is ever more likely to be opened in vain.
        limit = min(limit, max(1, (policy.max_leaves - counts.n_leaves - counts.n_ahead) // 2))
    counts.n_queued = counts.n_nodes
    while counts.n_parents < limit and frontier.ahead[0].rank > 0:
        is_due = counts.n_parents == 0 and policy.max_leaves < NO_LIMIT
        node = due if is_due else pop(frontier.ahead)
        if nodes[node].left == NO_NODE:
            if not _open(frontier, node):
                return
            _add_to_batch(frontier, node)


@inline_kernel
def split_leaf(frontier: Frontier, node: int, is_last: bool) -> None:
    """Add a leaf's split to the tree at once, for a method with a growth policy of its own.

    The leaf joins the batch unless this `is_last`, so that nothing will search its children.
    """
    nodes = frontier.nodes
    if _open(frontier, node):
        nodes[node].accepted = True
        for child in range(nodes[node].left, nodes[node].left + 2):
            nodes[child].position = child
        frontier.counts.n_leaves += 1
        if not is_last:
            _add_to_batch(frontier, node)


@inline_kernel
def _add_to_batch(frontier: Frontier, node: int) -> None:
    frontier.nodes[node].partitioned = True
    frontier.batch[frontier.counts.n_parents] = node
    frontier.counts.n_parents += 1


@inline_kernel
def is_worth_opening(policy: Policy, rule: SplitRule, node: Record, split: Record) -> bool:
    """Say whether a searched node has a split, with a child that might be split in turn."""
    heavier = max(split.left_hessian, node.sum_hessian - split.left_hessian)
    return split.feature != NO_FEATURE and _can_split(policy, rule, node.depth + 1, heavier)


@inline_kernel
def urgency(policy: Policy, nodes: Array, node: Record, split: Record) -> float:
    """Rank a searched node by how soon it should be opened."""
    if policy.max_leaves == NO_LIMIT:
        # Any order gives the same tree, and depth first keeps the fewest histograms waiting.
        return float(node.depth)
    if not policy.lossguide:
        return -float(node.depth)
    # A node's turn cannot come before that of its least promising ancestor.
    return split.gain if node.parent == NO_NODE else min(split.gain, nodes[node.parent].urgency)


@inline_kernel
def _can_split(policy: Policy, rule: SplitRule, depth: int, sum_hessian: float) -> bool:
    return depth < policy.max_depth and sum_hessian >= 2 * rule.min_child_weight


@inline_kernel
def _queue_searched_nodes(frontier: Frontier) -> None:
    policy, nodes, splits = frontier.policy, frontier.nodes, frontier.splits.records
    if frontier.counts.n_queued == 0 and splits[0].feature != NO_FEATURE:
        push(frontier.in_turn, 0.0, 0, 0)
    for node in range(frontier.counts.n_queued, frontier.counts.n_nodes):
        if is_worth_opening(policy, frontier.rule, nodes[node], splits[node]):
            nodes[node].urgency = urgency(policy, nodes, nodes[node], splits[node])
            push(frontier.ahead, nodes[node].urgency, node, node)


@inline_kernel
def _accept_splits(frontier: Frontier) -> int:
    """Add splits to the tree in the policy's order, up to one that is not open yet: return that."""
    policy, counts = frontier.policy, frontier.counts
    nodes, splits = frontier.nodes, frontier.splits.records
    while frontier.in_turn[0].rank > 0 and counts.n_leaves < policy.max_leaves:
        node = int64(frontier.in_turn[1].node)
        if nodes[node].left == NO_NODE:
            # Children that will stay leaves need no partition and no search.
            is_last = counts.n_leaves + 1 == policy.max_leaves
            if is_worth_opening(policy, frontier.rule, nodes[node], splits[node]) and not is_last:
                return node
            if not _open(frontier, node):
                return node
        pop(frontier.in_turn)
        nodes[node].accepted = True
        for side in range(2):
            child, position = nodes[node].left + side, 2 * counts.n_leaves - 1 + side
            nodes[child].position = position
            if splits[child].feature != NO_FEATURE:
                priority = splits[child].gain if policy.lossguide else 0.0
                push(frontier.in_turn, priority, position, child)
        counts.n_leaves += 1
        counts.n_ahead -= 1
    return NO_NODE


@inline_kernel
def _has_room(frontier: Frontier) -> bool:
    """Say whether two more nodes fit, and mark the frontier as full if they do not."""
    frontier.counts.is_full = frontier.counts.n_nodes + 2 > len(frontier.nodes)
    return not frontier.counts.is_full


@kernel
def _open(frontier: Frontier, node: int) -> bool:
    """Give a node its two children, or return False if there is no room for them."""
    rule, counts = frontier.rule, frontier.counts
    if not _has_room(frontier):
        return False
    parent, split = frontier.nodes[node], frontier.splits.records[node]
    parent.left = counts.n_nodes
    counts.n_nodes += 2
    counts.n_ahead += 1
    gradients = (split.left_gradient, parent.sum_gradient - split.left_gradient)
    hessians = (split.left_hessian, parent.sum_hessian - split.left_hessian)
    for side in range(2):
        child = frontier.nodes[parent.left + side]
        _fill_node(rule, child, gradients[side], hessians[side], parent.lower, parent.upper)
        child.key, child.parent, child.depth = derive_key(parent.key, side), node, parent.depth + 1
        child.searchable = _can_split(frontier.policy, rule, child.depth, child.sum_hessian)
        clear_split(frontier.splits.records[parent.left + side])

    left, right = frontier.nodes[parent.left], frontier.nodes[parent.left + 1]
    monotone = frontier.features[split.feature].monotone
    if monotone > 0:
        left.upper = right.lower = (left.value + right.value) / 2
    elif monotone < 0:
        left.lower = right.upper = (left.value + right.value) / 2
    return True


@inline_kernel
def _fill_node(
    rule: SplitRule, node: Record, gradient: float, hessian: float, lower: float, upper: float
) -> None:
    node.sum_gradient, node.sum_hessian, node.lower, node.upper = gradient, hessian, lower, upper
    node.value = leaf_value(rule, gradient, hessian, lower, upper)
    node.left = node.position = NO_NODE
    node.partitioned = node.accepted = False


@inline_kernel
def _place_spare_nodes(nodes: Array, n_nodes: int) -> None:
    """Give each node that was opened in vain the position of the leaf that it lies under."""
    for node in range(1, n_nodes):
        if nodes[node].position == NO_NODE:
            nodes[node].position = nodes[nodes[node].parent].position


@kernel
def list_holders(frontier: Frontier, out: Array) -> int:
    """List the nodes that hold the rows of a complete frontier, and return their number."""
    nodes, count = frontier.nodes, 0
    for node in range(frontier.counts.n_nodes):
        has_arrived = node == 0 or nodes[nodes[node].parent].partitioned
        out[count] = node
        count += has_arrived and not nodes[node].partitioned
    return count
