"""The searches of a batch's new nodes, when threads share each node's features in blocks."""

from typing import NamedTuple, Self

import numpy as np

from skboost.backend.growth.features import mark_allowed_features
from skboost.backend.growth.frontier import Frontier
from skboost.backend.splits.rule import Splits, clear_split, keep_better_split
from skboost.runtime.compiling.compile import Array, kernel


class Candidates(NamedTuple):
    """What the searches of the new nodes read and write. The first new node is number 0.

    Attributes
    ----------
    allowed : ndarray of uint8, shape (2 * batch_limit, n_features)
        The features that each may split on.
    splits : Splits
        The best split of each in each block, at ``number * n_blocks + block``.
    """

    batch_limit: int
    n_blocks: int
    allowed: Array
    splits: Splits

    @classmethod
    def allocate(cls, frontier: Frontier, batch_limit: int, n_blocks: int) -> Self:
        """Make room for the children of `batch_limit` nodes."""
        allowed = np.zeros((2 * batch_limit, len(frontier.features)), np.uint8)
        splits = Splits.allocate(2 * batch_limit * n_blocks, frontier.splits.left_bins.shape[1])
        return cls(batch_limit, n_blocks, allowed, splits)


@kernel
def open_searches(candidates: Candidates, frontier: Frontier) -> None:
    """Mark the features that each new node may split on."""
    first = frontier.counts.n_queued
    for node in range(first, frontier.counts.n_nodes):
        if frontier.nodes[node].searchable:
            mark_allowed_features(frontier, node, candidates.allowed[node - first])


@kernel
def close_searches(candidates: Candidates, frontier: Frontier) -> None:
    """Give each new node the best of its blocks' splits, and clear those."""
    first, n_blocks = frontier.counts.n_queued, candidates.n_blocks
    for node in range(first, frontier.counts.n_nodes):
        for index in range((node - first) * n_blocks, (node - first + 1) * n_blocks):
            keep_better_split(frontier.splits, node, candidates.splits, index)
            clear_split(candidates.splits.records[index])
