"""The memory in which trees grow. It follows the number of nodes, never 2 ** depth."""

from typing import NamedTuple, Self

import numpy as np

from skboost.backend import Frontier, HistogramCache, TreeParams
from skboost_gpu.arguments import pack
from skboost_gpu.binning import BinnedTable, Layout
from skboost_gpu.device import Device, Sizes, count_bytes
from skboost_gpu.source import DTYPES

INITIAL_NODES = 2048
# A level of 512 parents fills any GPU, so longer batches would only take more memory.
_MAX_BATCH = 512
_MAX_BATCH_BYTES = 2**29


def batch_sizes(layout: Layout, n_words: int, n_parents: int, n_cached: int = 0) -> Sizes:
    """Return the buffers for batches of `n_parents`, with `n_cached` histograms kept between."""
    n_children = 2 * n_parents
    return {
        "histograms": ((n_children + n_cached) * layout.n_slots, "Pair"),
        "moves": (n_parents, "Move"),
        "builds": (n_children, "Build"),
        "searches": (n_children, "Search"),
        "findings": (n_children, "Finding"),
        "allowed": (n_children * layout.n_features, "u8"),
        "candidates": (n_children * layout.n_features, "Candidate"),
        "levels": (n_children * layout.n_levels, "Level"),
        "left_bins": (n_children * n_words, "u64"),
    }


def count_initial_nodes(params: TreeParams, n_rows: int) -> int:
    """Return room for a full tree within the fit's limits, if that is small."""
    # Under max_leaves, some nodes are opened ahead of their turn and in vain.
    n_leaves = min(n_rows, 2 * params.max_leaves or n_rows, 2 ** min(params.max_depth or 32, 32))
    return min(2 * n_leaves + 2, INITIAL_NODES)


class Budget(NamedTuple):
    """The most parents in a batch, and the most histograms kept between batches."""

    n_parents: int
    n_cached: int

    @classmethod
    def choose(cls, table: BinnedTable, cache_bytes: int, free_bytes: int) -> Self:
        """Take at most a quarter of the free memory: the margins are still to be allocated."""
        parent_bytes = count_bytes(batch_sizes(table.layout, table.bins.n_category_words, 1))
        n_parents = min(_MAX_BATCH_BYTES, free_bytes // 8) // parent_bytes
        histogram_bytes = table.layout.n_slots * DTYPES["Pair"].itemsize
        n_cached = min(cache_bytes, free_bytes // 8) // histogram_bytes
        return cls(max(1, min(n_parents, _MAX_BATCH)), n_cached)


class Workspace:
    """A frontier of `n_nodes`, and the buffers for its batches on the device and on the host.

    Attributes
    ----------
    segments : ndarray
        Where the rows of each searched node are.
    """

    def __init__(
        self, device: Device, table: BinnedTable, params: TreeParams, budget: Budget, n_nodes: int
    ) -> None:
        layout = table.layout
        self.n_words = table.bins.n_category_words
        self.batch_limit = max(1, min(budget.n_parents, n_nodes // 4))
        self.frontier = Frontier.allocate(params, table.bins, n_nodes)
        self.cache = HistogramCache.allocate(budget.n_cached, self.batch_limit, n_nodes)
        self.segments = np.zeros(n_nodes, DTYPES["Segment"])
        # With equal sizes the cache plans to build each left child. The device knows better.
        self.equal_sizes = np.zeros(n_nodes, np.int64)

        n_cached = self.cache.n_slots - 2 * self.batch_limit
        sizes = batch_sizes(layout, self.n_words, self.batch_limit, n_cached)
        self.buffers = device.allocate(sizes, "histograms and split search")
        self.histograms = pack("Histograms", sums=self.buffers["histograms"], size=layout.n_slots)
        self.levels = pack("Levels", levels=self.buffers["levels"], per_node=layout.n_levels)
        self.moves, self.builds, self.searches, allowed = (
            np.zeros(self.buffers[name].size, self.buffers[name].dtype)
            for name in ("moves", "builds", "searches", "allowed")
        )
        self.allowed = allowed.reshape(-1, layout.n_features)
