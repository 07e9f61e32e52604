"""Growing a round's trees from the root member, so that no histogram visits the client.

All of a round's trees grow in step, and each batch of nodes takes one round trip: a level, unless
`max_leaves` or the size of the cache asks for less.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numba import int64

from skboost.backend import (
    FULL,
    NO_NODE,
    Array,
    FeatureChoice,
    Frontier,
    HistogramCache,
    HistogramLayout,
    Loss,
    Sample,
    Scan,
    Tree,
    Weighting,
    choose_features,
    finish_tree,
    kernel,
    next_batch,
    plan_children,
    plan_root,
    read_only,
    retire_builds,
    search_block,
    start_tree,
)
from skboost.boosting import choose_gradient_grids
from skboost_dask.member import Member, Step
from skboost_dask.packing import Sums
from skboost_dask.shard import GradientRequest, Shard
from skboost_dask.share import Batch, NodeUpdate, Roots, Setup, Share, keep_builds
from skboost_dask.sums import ExactSums

# Beyond this, a message takes longer to send than a round trip does.
_BATCH_BYTES = 2**23
_INITIAL_NODES = 1024


class Round(NamedTuple):
    """The arguments of `Margins.compute_gradients`."""

    number: int
    subsample: float
    key: int


def on_share(name: str, method: Any, *arguments: Any) -> Step:
    """Return the step that calls a method of the `Share` called `name`."""
    return functools.partial(_call_method, name, method, arguments)


def _call_method(name: str, method: Any, arguments: tuple[Any, ...], member: Member) -> Any:
    return method(member.store[name], *arguments)


class _Search:
    """One output's frontier, and its histograms over all the rows."""

    def __init__(self, setup: Setup, n_nodes: int, cache_bytes: int) -> None:
        params, bins, layout, n_outputs = self._setup = setup
        n_histograms = cache_bytes // (8 * layout.size * n_outputs)
        self._batch_limit = max(1, min(_BATCH_BYTES // (8 * layout.size), n_histograms // 4))
        capacity = n_histograms - 2 * (self._batch_limit - 1)
        self.cache = HistogramCache.allocate(capacity, self._batch_limit, n_nodes)
        self.frontier = Frontier.allocate(params, bins, n_nodes)
        self._histograms = layout.allocate(self.cache.n_slots)
        self._choice = FeatureChoice.from_params(params)
        self._scratch = (
            np.zeros(len(bins.features), np.uint8),
            Scan.allocate(int(bins.features["n_bins"].max())),
        )

    @property
    def builds(self) -> Array:
        """The histograms that the next `advance` needs."""
        return self.cache.builds[: self.cache.counts["n_builds"]]

    def advance(self, sums: Array, sample: Sample) -> int:
        """Search the sums of `builds`, plan the next ones, and return what `next_batch` did."""
        frontier, cache, features = self.frontier, self.cache, read_only(sample.features)
        keep_builds(self._histograms, self.builds, sums)
        layout, choice = self._setup.layout, self._choice
        _search(frontier, self.builds, self._histograms, layout, choice, features, self._scratch)
        retire_builds(cache, frontier)
        n_parents = next_batch(frontier, self._batch_limit)
        if n_parents > 0:
            # The lighter child's sums take fewer bits. Positive floats sort as their bits do.
            sizes = frontier.nodes["sum_hessian"].copy().view(np.int64)
            plan_children(cache, frontier.nodes, frontier.batch[:n_parents], sizes)
        return n_parents


class Driver:
    """Grows trees on all members' shares."""

    def __init__(
        self, names: tuple[str, str], setup: Setup, loss: Loss, weighting: Weighting, n_bytes: int
    ) -> None:
        shards, self._share = names
        self._setup, self._loss, self._weighting, self._cache_bytes = (
            setup,
            loss,
            weighting,
            n_bytes,
        )
        self._scales = ExactSums(shards, Shard.scale_terms, weighting)
        self._summary: list[float] | None = None
        self._grids = [1.0] * (2 * loss.n_outputs)
        self._searches: list[_Search] = []

    def grow_round(self, member: Member, round_: Round, samples: Sequence[Sample]) -> list[Tree]:
        """Compute a round's gradients and grow its trees."""
        if self._summary is None or self._loss.summarizes_each_round:
            self._summary = self._loss.summary_from(self._scales.means(member))
        request = GradientRequest(self._grids, self._summary, round_.subsample, round_.key)
        if not self._searches:
            self._allocate(member, _INITIAL_NODES)
        while not self._grow(member, self._sum_roots(member, request, round_.number), samples):
            self._allocate(member, 4 * len(self._searches[0].frontier.nodes))
        for output, search in enumerate(self._searches):
            nodes = NodeUpdate.of(search.frontier, np.arange(search.frontier.counts["n_nodes"]))
            member.defer(on_share(self._share, Share.finish_tree, output, nodes))
        return [finish_tree(search.frontier, self._setup.bins) for search in self._searches]

    def _allocate(self, member: Member, n_nodes: int) -> None:
        outputs = range(self._setup.n_outputs)
        self._searches = [_Search(self._setup, n_nodes, self._cache_bytes) for _ in outputs]
        member.defer(
            on_share(self._share, Share.allocate, n_nodes, self._searches[0].cache.n_slots)
        )

    def _sum_roots(self, member: Member, request: GradientRequest, round_index: int) -> Roots:
        """Grids seldom change, so the trip that finds them tries the last round's."""
        for search in self._searches:
            plan_root(search.cache)
        while True:
            request = request._replace(grids=self._grids)
            step = on_share(self._share, Share.start_round, request, self._searches[0].builds)
            roots: Roots = member.call(step, Roots.merge)
            self._grids = choose_gradient_grids(roots.largest, self._weighting.total, round_index)
            if self._grids == request.grids:
                return roots

    def _grow(self, member: Member, roots: Roots, samples: Sequence[Sample]) -> bool:
        """Complete the frontiers, or return False if one has no room."""
        for search, totals, sample in zip(
            self._searches, roots.totals.tolist(), samples, strict=True
        ):
            start_tree(search.frontier, totals[0], totals[1], sample.key)
        sums, growing = roots.histograms.values, list(range(len(samples)))
        while True:
            batches = []
            for output in growing:
                search = self._searches[output]
                own, sums = np.split(sums, [len(search.builds)])
                n_parents = search.advance(own, samples[output])
                if n_parents == FULL:
                    return False
                if n_parents > 0:
                    parents = NodeUpdate.of(search.frontier, search.frontier.batch[:n_parents])
                    batches.append(Batch(output, parents, search.builds))
            if not batches:
                return True
            sums = member.call(on_share(self._share, Share.build, batches), Sums.merge).values
            growing = [batch.output for batch in batches]


@kernel
def _search(
    frontier: Frontier,
    builds: Array,
    histograms: Array,
    layout: HistogramLayout,
    choice: FeatureChoice,
    in_tree: Array,
    scratch: tuple[Array, Scan],
) -> None:
    (chosen, scan), nodes, splits = scratch, frontier.nodes, frontier.splits
    for search in range(2 * len(builds)):
        build = builds[search >> 1]
        node, slot = (build.sibling, build.sibling_slot) if search & 1 else (build.node, build.slot)
        if node != NO_NODE and nodes[node].searchable:
            choose_features(choice, in_tree, nodes, splits.records, int64(node), chosen)
            search_block(
                frontier.rule,
                nodes[node],
                frontier.features,
                chosen,
                layout,
                (0, len(layout.n_codes)),
                histograms[slot],
                scan,
                splits,
                int64(node),
            )
