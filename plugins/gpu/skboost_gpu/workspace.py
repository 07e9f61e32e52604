"""The device memory in which a tree grows, and the launches that take it through a batch."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Self

import numpy as np

from skboost.backend import Array, Sample, TreeParams
from skboost.backend.toolkit import RELATIVE_NOISE
from skboost_gpu.arguments import Buffer, pack
from skboost_gpu.binning import BinnedTable, Layout
from skboost_gpu.device import Device, Launch, Sizes, ceil_divide, count_bytes
from skboost_gpu.source import CONSTANTS, DTYPES, WARP

_PURPOSE = "histograms and split search"
# A level of 512 parents fills any GPU, so longer batches would only take more memory.
_MAX_BATCH = 512
_MAX_BATCH_BYTES = 2**29
# Blocks of a histogram launch for each multiprocessor. More even out the load; fewer flush less.
_HISTOGRAM_WAVES = 3
_ROWS_PER_WARP = CONSTANTS["ROWS_PER_LANE"] * WARP


class Steps(NamedTuple):
    """One tree's gradients on the device, in whole steps of their grids.

    Attributes
    ----------
    pairs, grids : Buffer
        Those of all the round's outputs.
    output : int
    verify : callable or None
        After the next wait for the device, it raises an error if the gradients were unusable.
    """

    pairs: Buffer
    grids: Buffer
    output: int = 0
    verify: Callable[[], object] | None = None


class Room(NamedTuple):
    """The most nodes in a tree, parents in a batch, and histograms at any time."""

    n_nodes: int
    n_parents: int
    n_slots: int

    def sizes(self, layout: Layout, n_words: int, params: TreeParams) -> Sizes:
        """Return the buffers that depend on it."""
        n_children = 2 * self.n_parents
        return {
            "nodes": (self.n_nodes, "GrowingNode"),
            "left_bins": (self.n_nodes * n_words, "u64"),
            "histograms": (self.n_slots * histogram_size(layout, params), "Pair"),
            "openings": (self.n_parents, "Opening"),
            "moves": (self.n_parents, "Move"),
            "builds": (n_children, "Build"),
            "allowed": (n_children * layout.n_features, "u8"),
            "candidates": (n_children * layout.n_features, "Candidate"),
            "levels": (n_children * layout.n_levels, "Level"),
        }


ONE_SPLIT = Room(n_nodes=2, n_parents=1, n_slots=2)


def histogram_size(layout: Layout, params: TreeParams) -> int:
    """Return the pairs in a histogram. Rows are counted in a second half, only if need be."""
    return layout.n_slots * (1 + (params.min_child_samples > 1))


def row_sizes(layout: Layout) -> Sizes:
    """Return the buffers that a workspace of any room has."""
    return {
        "rows": (2 * layout.n_rows, "u32"),
        "in_tree": (layout.n_features, "u8"),
        "batch": (1, "Batch"),
    }


class Budget(NamedTuple):
    """The most parents in a batch, and the most histograms kept between batches."""

    n_parents: int
    n_cached: int

    @classmethod
    def choose(
        cls, table: BinnedTable, params: TreeParams, cache_bytes: int, free_bytes: int
    ) -> Self:
        """Give each at most an eighth of the memory that the list of rows leaves."""
        share = max(0, free_bytes - count_bytes(row_sizes(table.layout))) // 8
        parent_bytes = count_bytes(
            ONE_SPLIT.sizes(table.layout, table.bins.n_category_words, params)
        )
        n_parents = min(_MAX_BATCH_BYTES, share) // parent_bytes
        histogram_bytes = histogram_size(table.layout, params) * DTYPES["Pair"].itemsize
        return cls(max(1, min(n_parents, _MAX_BATCH)), min(cache_bytes, share) // histogram_bytes)


class Workspace:
    """Holds a growing tree. Its launches suit any tree, so they can be recorded once.

    Attributes
    ----------
    nodes, left_bins : Buffer
        The nodes with their best splits, and `n_words` for each.
    """

    def __init__(self, device: Device, table: BinnedTable, params: TreeParams, room: Room) -> None:
        self._device, self._table, self._params, layout = device, table, params, table.layout
        self.n_words = table.bins.n_category_words
        groups = params.interaction_constraints
        groups = np.zeros((0, 0), np.uint8) if groups is None else groups
        sizes = {**row_sizes(layout), **room.sizes(layout, self.n_words, params)}
        self._buffers = buffers = device.allocate(sizes, _PURPOSE)
        buffers["groups"] = device.store(groups, "u8", _PURPOSE)
        weights = params.feature_weights
        buffers["weights"] = device.store(
            np.zeros(0) if weights is None else weights, "double", _PURPOSE
        )
        self.nodes, self.left_bins = buffers["nodes"], buffers["left_bins"]
        self._in_tree = b""

        fields = ("batch", "nodes", "moves", "rows", "left_bins")
        growth = {name: buffers[name] for name in fields}
        self._growth = pack("Growth", **growth, n_words=self.n_words)
        size = histogram_size(layout, params)
        self._histograms = pack(
            "Histograms", sums=buffers["histograms"], size=size, first_count=size - layout.n_slots
        )
        self._levels = pack("Levels", levels=buffers["levels"], per_node=layout.n_levels)
        self._rule = _pack_rule(params)
        self._choice = pack(
            "FeatureChoice",
            colsample_bylevel=float(params.colsample_bylevel),
            colsample_bynode=float(params.colsample_bynode),
            groups=buffers["groups"],
            n_groups=len(groups),
            weights=buffers["weights"],
            has_weights=int(weights is not None),
        )

    def free(self) -> None:
        """Free the memory, after which nothing that was recorded may run."""
        self._device.free(*self._buffers.values())

    def start_tree(self, steps: Steps, sample: Sample, root_slot: int) -> None:
        """Queue what sets this tree apart from the last."""
        in_tree = np.ascontiguousarray(sample.features, np.uint8)
        if in_tree.tobytes() != self._in_tree:
            self._device.upload(self._buffers["in_tree"], in_tree)
            self._in_tree = in_tree.tobytes()
        arguments = steps.grids, self._table.layout.n_rows, steps.output, sample.key, root_slot
        self._device.launch("start_tree", 1, self._growth, *arguments, n_threads=WARP)

    def open_batch(self, openings: Array, first_child: int) -> None:
        """Queue the start of a batch that the host chose."""
        self._device.upload(self._buffers["openings"], openings)
        arguments = self._table.struct, self._growth, self._rule, self._buffers["openings"]
        self._device.launch("open_batch", 1, *arguments, len(openings), first_child, n_threads=WARP)

    def open_level(self) -> Launch:
        """Return the launch that starts the batch of the next level."""
        arguments = self._table.struct, self._growth, self._rule, self._buffers["openings"]
        return Launch("open_level", 1, arguments, WARP)

    def search_root(self, pairs: Buffer) -> Iterator[Launch]:
        """Yield the launches that follow `start_tree`."""
        table, growth = self._table.struct, self._growth
        yield Launch("list_root_rows", self._blocks_to_move(1), (growth, pairs))
        yield from self._build_histograms(pairs, 1)
        yield Launch("sum_root", 1, (table, growth, self._histograms, self._rule), WARP)
        yield from self._search(1)

    def search_children(self, pairs: Buffer, n_parents: int) -> Iterator[Launch]:
        """Yield the launches that follow the start of a batch, sized for `n_parents`."""
        table, growth = self._table.struct, self._growth
        yield Launch("partition_rows", self._blocks_to_move(n_parents), (table, growth))
        yield from self._build_histograms(pairs, n_parents)
        n_blocks = self._device.blocks_to_loop_over(n_parents * self._table.layout.n_slots)
        arguments = growth, self._buffers["builds"], self._histograms
        yield Launch("subtract_histograms", n_blocks, arguments)
        yield from self._search(2 * n_parents)

    def _blocks_to_move(self, n_parents: int) -> int:
        n_warps = ceil_divide(self._table.layout.n_rows, _ROWS_PER_WARP) + n_parents - 1
        return self._device.blocks_of_warps(n_warps)

    def _build_histograms(self, pairs: Buffer, n_builds: int) -> Iterator[Launch]:
        device, layout, builds = self._device, self._table.layout, self._buffers["builds"]
        yield Launch("plan_builds", 1, (self._growth, builds), WARP)
        n_blocks = device.blocks_to_loop_over(n_builds * layout.n_slots)
        yield Launch("clear_histograms", n_blocks, (self._growth, builds, self._histograms))
        groups = pack(
            "Groups",
            width=layout.group_width,
            n_groups=layout.n_groups,
            n_shared_bins=layout.n_shared_bins,
        )
        # A narrow last group takes little time, so it is not counted.
        n_full_groups = max(1, layout.n_features // layout.group_width)
        n_shares = max(1, _HISTOGRAM_WAVES * device.limits.multiprocessors // n_full_groups)
        for name in ["build_histograms"] + ["count_rows"] * (self._params.min_child_samples > 1):
            yield Launch(
                f"{name}_u{8 * layout.bin_bytes}",
                n_shares * layout.n_groups,
                (self._table.struct, self._growth, groups, builds, pairs, self._histograms),
                min(CONSTANTS["HISTOGRAM_THREADS"], device.limits.threads),
                layout.shared_bytes,
            )

    def _search(self, n_nodes: int) -> Iterator[Launch]:
        params, buffers, n_features = self._params, self._buffers, self._table.layout.n_features
        n_blocks, allowed = self._device.blocks_of_warps(n_nodes), (buffers["in_tree"], 0)
        samples = min(params.colsample_bylevel, params.colsample_bynode) < 1
        if samples or params.interaction_constraints is not None:
            flags = buffers["in_tree"], n_features, buffers["allowed"]
            yield Launch("choose_features", n_blocks, (self._growth, self._choice, *flags))
            allowed = buffers["allowed"], n_features
        sources = self._table.struct, self._growth, self._histograms
        scratch = self._levels, buffers["candidates"]
        yield Launch(
            "search_features",
            self._device.blocks_of_warps(n_nodes * n_features),
            (*sources, self._rule, *allowed, *scratch),
        )
        yield Launch("choose_splits", n_blocks, (*sources, *scratch))


def _pack_rule(params: TreeParams) -> Array:
    floats = ("reg_lambda", "reg_alpha", "min_child_weight", "gamma", "max_delta_step")
    return pack(
        "Rule",
        **{name: float(getattr(params, name)) for name in floats},
        relative_noise=RELATIVE_NOISE,
        max_cat_to_onehot=params.max_cat_to_onehot,
        max_cat_threshold=params.max_cat_threshold,
        min_child_samples=params.min_child_samples,
        extra_trees=int(params.extra_trees),
    )
