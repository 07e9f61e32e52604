"""Growing trees a batch of nodes at a time: the host decides, and the device touches the rows."""

import functools
from typing import Self

import numpy as np

from skboost.backend import (
    FULL,
    RELATIVE_NOISE,
    Array,
    Bins,
    FeatureChoice,
    Gradients,
    Grower,
    GrownTree,
    Margins,
    Sample,
    SplitRule,
    Targets,
    TrainingData,
    TreeParams,
    finish_tree,
    next_batch,
    plan_children,
    plan_root,
    retire_builds,
    start_tree,
)
from skboost_gpu import records
from skboost_gpu.arguments import Buffer, pack
from skboost_gpu.binning import BinnedTable, Layout, bin_table
from skboost_gpu.device import Device, Sizes, ceil_divide, count_bytes
from skboost_gpu.leaves import Router, Routes
from skboost_gpu.margins import OBJECTIVES, DeviceMargins
from skboost_gpu.source import CONSTANTS, DTYPES, WARP
from skboost_gpu.workspace import Budget, Workspace, batch_sizes, count_initial_nodes

# Blocks of a histogram launch for each multiprocessor. More even out the load; fewer flush less.
_HISTOGRAM_WAVES = 3


def _row_sizes(n_rows: int) -> Sizes:
    return {"rows": (2 * n_rows, "u32"), "total": (1, "Pair")}


class GPUGrower(Grower):
    """Grows trees on a binned table. It owns `device`, and closes it."""

    @classmethod
    def prepare(
        cls, device: Device, data: TrainingData, params: TreeParams, bins: Bins, cache_bytes: int
    ) -> Self:
        """Bin a table, unless there is no room to grow a tree on it."""
        layout = Layout.choose(bins, data.n_rows, device.limits)
        least = {**layout.sizes, **_row_sizes(data.n_rows)}
        least |= batch_sizes(layout, bins.n_category_words, 1)
        shape = f"{data.n_rows:,} x {data.n_features:,}"
        device.require(count_bytes(least), f"a table of {shape} as dense bins")
        return cls(device, bin_table(device, data, bins, layout), params, cache_bytes)

    def __init__(
        self, device: Device, table: BinnedTable, params: TreeParams, cache_bytes: int
    ) -> None:
        self.device, self._table, self._params = device, table, params
        self._cache_bytes, layout = cache_bytes, table.layout
        self._router = Router(device, self._table)
        self._host_pairs: Buffer | None = None

        rule = SplitRule.from_params(params)._asdict()
        del rule["max_delta_step"]  # It reaches the kernels as each node's bounds.
        self._rule = pack("Rule", **rule, relative_noise=RELATIVE_NOISE)
        self._groups = pack(
            "Groups",
            width=layout.group_width,
            n_groups=layout.n_groups,
            n_shared_bins=layout.n_shared_bins,
        )
        self._choice = FeatureChoice.from_params(params)
        self._features_vary = (
            min(params.colsample_bylevel, params.colsample_bynode) < 1
            or params.interaction_constraints is not None
        )

    @property
    def n_evictions(self) -> int:
        """How many histograms the present cache has dropped for lack of room."""
        return int(self._workspace.cache.counts["n_evictions"])

    def for_params(self, params: TreeParams) -> Self:
        """Return a grower that borrows the bins, and frees only its own memory."""
        device = type(self.device)(self.device.index, params.n_threads)
        return type(self)(device, self._table, params, self._cache_bytes)

    def keep_margins(self, targets: Targets) -> Margins | None:
        """Keep the margins on the device, if a kernel computes the loss's gradients."""
        if targets.loss.name not in OBJECTIVES:
            return None
        return DeviceMargins(self.device, self._router, targets, self._params.n_threads)

    def grow(self, gradients: Gradients, sample: Sample) -> GrownTree:
        """Grow one tree."""
        on_device = isinstance(gradients.pairs, Buffer)
        grids = pack("Grids", gradient=gradients.gradient_grid, hessian=gradients.hessian_grid)
        pairs = gradients.pairs if on_device else self._upload_pairs(gradients.pairs, grids)
        while not self._try_to_grow(pairs, grids, sample):
            self._enlarge_workspace()
        frontier = self._workspace.frontier
        tree, routes = finish_tree(frontier, self._table.bins), Routes.of(frontier)
        return GrownTree(tree, routes if on_device else self._router.find_leaves(routes))

    def close(self) -> None:
        """Give the device's memory back to the driver."""
        self.device.close()
        self.device.trim()

    @functools.cached_property
    def _workspace(self) -> Workspace:
        """Allocated on first use, so that a grower that only lends its bins takes no more."""
        device, n_rows = self.device, self._table.layout.n_rows
        self._rows, self._total = device.allocate(_row_sizes(n_rows), "the list of rows").values()
        self._budget = Budget.choose(self._table, self._cache_bytes, device.free_bytes())
        n_nodes = count_initial_nodes(self._params, n_rows)
        return Workspace(device, self._table, self._params, self._budget, n_nodes)

    def _try_to_grow(self, pairs: Buffer, grids: Array, sample: Sample) -> bool:
        """Fill the frontier with a tree, or return False if it is too small for that."""
        work = self._workspace
        frontier, cache = work.frontier, work.cache
        in_tree = np.array(sample.features, np.bool_)
        self.device.upload(work.buffers["allowed"], in_tree.view(np.uint8))
        self._list_root_rows(pairs)
        plan_root(cache)
        self._build_histograms(pairs, 0)
        start_tree(frontier, *self._sum_root(grids), sample.key)
        self._search(grids, in_tree, 0, 1)

        while (n_parents := next_batch(frontier, work.batch_limit)) > 0:
            parents = frontier.batch[:n_parents]
            # The GPU starts on this at once, and the host prepares the rest meanwhile.
            self._partition(parents)
            # A batch's children are the frontier's newest nodes.
            first_child = int(frontier.counts["n_nodes"]) - 2 * n_parents
            plan_children(cache, frontier.nodes, parents, work.equal_sizes)
            self._build_histograms(pairs, first_child)
            self._search(grids, in_tree, first_child, 2 * n_parents)
        return n_parents != FULL

    def _list_root_rows(self, pairs: Buffer) -> None:
        device, moves = self.device, self._workspace.buffers["moves"]
        whole_table = np.zeros(1, DTYPES["Move"])
        whole_table["n_rows"] = pairs.size
        device.upload(moves, whole_table)
        n_blocks = device.blocks_of_warps(ceil_divide(pairs.size, records.ROWS_PER_WARP))
        device.launch("list_root_rows", n_blocks, pairs, moves, self._rows)

    def _sum_root(self, grids: Array) -> tuple[float, float]:
        """Add up the root's gradients and hessians, from the bins of its first feature."""
        work, table = self._workspace, self._table
        start = int(work.cache.node_slots[0]) * table.layout.n_slots
        bins = work.buffers["histograms"].part(start, int(table.bins.features["n_bins"][0]) + 1)
        self.device.launch("sum_bins", 1, bins, bins.size, self._total, n_threads=WARP)
        gradient_steps, hessian_steps = self.device.download(self._total).item()
        gradient_grid, hessian_grid = grids.item()
        return gradient_steps * gradient_grid, hessian_steps * hessian_grid

    def _partition(self, parents: Array) -> None:
        device, work, table = self.device, self._workspace, self._table
        splits, moves = work.frontier.splits, work.moves[: len(parents)]
        n_warps = records.write_moves(
            table.bins.features,
            splits.records,
            work.segments,
            parents,
            table.layout.n_rows,
            work.n_words,
            moves,
        )
        device.upload(work.buffers["moves"], moves)
        if work.n_words > 0:
            device.upload(work.buffers["left_bins"], splits.left_bins[parents])
        arguments = work.buffers["moves"], len(moves), work.buffers["left_bins"], self._rows
        device.launch("partition_rows", device.blocks_of_warps(n_warps), table.struct, *arguments)

    def _build_histograms(self, pairs: Buffer, first_child: int) -> None:
        device, work, layout = self.device, self._workspace, self._table.layout
        n_builds = int(work.cache.counts["n_builds"])
        subtracts = records.write_builds(work.cache.builds[:n_builds], first_child, work.builds)
        device.upload(work.buffers["builds"], work.builds[:n_builds])
        builds = work.buffers["builds"], n_builds
        device.launch("locate_builds", 1, work.buffers["moves"], *builds, n_threads=WARP)
        n_blocks = device.blocks_to_loop_over(n_builds * layout.n_slots)
        device.launch("clear_histograms", n_blocks, *builds, work.histograms)
        # A narrow last group takes little time, so it is not counted.
        n_full_groups = max(1, layout.n_features // layout.group_width)
        n_shares = max(1, _HISTOGRAM_WAVES * device.limits.multiprocessors // n_full_groups)
        device.launch(
            f"build_histograms_u{8 * layout.bin_bytes}",
            n_shares * layout.n_groups,
            *(self._table.struct, self._groups, *builds, self._rows, pairs, work.histograms),
            n_threads=min(CONSTANTS["HISTOGRAM_THREADS"], device.limits.threads),
            shared_bytes=layout.shared_bytes,
        )
        if subtracts:
            device.launch("subtract_histograms", n_blocks, *builds, work.histograms)

    def _search(self, grids: Array, in_tree: Array, first_child: int, n_children: int) -> None:
        """Find the best splits of a batch's children. Fetching them is the batch's one wait."""
        device, work, table = self.device, self._workspace, self._table
        buffers, nodes, splits = work.buffers, work.frontier.nodes, work.frontier.splits
        count = records.write_searches(
            nodes, work.cache.node_slots, first_child, n_children, work.searches
        )
        searched = work.searches["child"][:count] + np.int64(first_child)
        device.upload(buffers["searches"], work.searches[:count])
        if self._features_vary:
            records.write_allowed_features(
                self._choice, in_tree, nodes, splits.records, searched, work.allowed
            )
            device.upload(buffers["allowed"], work.allowed[:count])
        device.launch(
            "search_features",
            device.blocks_of_warps(count * table.layout.n_features),
            *(table.struct, work.histograms, grids, self._rule, buffers["searches"], count),
            *(buffers["allowed"], table.layout.n_features if self._features_vary else 0),
            *(work.levels, buffers["candidates"]),
        )
        device.launch(
            "choose_splits",
            device.blocks_of_warps(count),
            *(table.struct, work.histograms, grids, buffers["searches"], count, buffers["moves"]),
            *(work.levels, buffers["candidates"]),
            *(buffers["findings"], buffers["left_bins"], work.n_words),
        )
        findings = device.download(buffers["findings"].part(0, count))
        records.read_findings(findings, searched, splits.records, work.segments)
        if work.n_words > 0:
            left_bins = device.download(buffers["left_bins"].part(0, count * work.n_words))
            splits.left_bins[searched] = left_bins.reshape(count, work.n_words)
        retire_builds(work.cache, work.frontier)

    def _upload_pairs(self, pairs: Array, grids: Array) -> Buffer:
        device, n_rows = self.device, self._table.layout.n_rows
        if np.shape(pairs) != (n_rows, 2):
            raise ValueError(f"Gradients must have the shape {(n_rows, 2)}; got {np.shape(pairs)}.")
        if self._host_pairs is None:
            self._host_pairs = device.allocate({"pairs": (n_rows, "Pair")}, "gradients")["pairs"]
        bits = np.ascontiguousarray(pairs, np.float64).reshape(-1).view(DTYPES["Pair"])
        device.upload(self._host_pairs, bits)
        n_blocks = device.blocks_to_loop_over(n_rows)
        device.launch("count_steps", n_blocks, self._host_pairs, n_rows, grids)
        return self._host_pairs

    def _enlarge_workspace(self) -> None:
        n_nodes = 4 * len(self._workspace.segments)
        self.device.free(*self._workspace.buffers.values())
        self._workspace = Workspace(self.device, self._table, self._params, self._budget, n_nodes)
