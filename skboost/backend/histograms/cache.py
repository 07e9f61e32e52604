"""Which histogram lives in which slot, and which to build from rows.

A waiting node's histogram saves time: its larger child is what remains after subtracting the
smaller. Without it both children are built from their rows, with the same result. Slots for the
batch at hand are set apart from the cache's capacity, so nothing in use is ever evicted.
"""

import numbers
from typing import NamedTuple, Self

import numpy as np
from numba import int64

from skboost.backend.growth.frontier import NO_NODE, Frontier, is_worth_opening, urgency
from skboost.backend.records import integer_record
from skboost.runtime.compiling.compile import Array, Record, inline_kernel, kernel

NO_SLOT = -1

BUILD = np.dtype(
    [
        # The node to build from its rows, and the slot to build it in; NO_SLOT for `search_rows`.
        ("node", np.int32),
        ("slot", np.int32),
        # Its sibling, or -1. The sibling's slot holds their parent: subtract the node from it.
        ("sibling", np.int32),
        ("sibling_slot", np.int32),
    ],
    align=True,
)
_COUNTS = integer_record("capacity n_free n_builds n_evictions few_rows")


def check_cache_bytes(value: object) -> int:
    """Return a method's option ``histogram_cache_bytes`` as an int, or raise a ValueError."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < 0:
        raise ValueError(f"histogram_cache_bytes must be an integer of at least 0; got {value!r}.")
    return int(value)


class HistogramCache(NamedTuple):
    """The books of a pool of histogram slots. The driver owns the histograms themselves.

    Attributes
    ----------
    builds : ndarray of dtype BUILD
        The first ``counts["n_builds"]`` are the work for the batch at hand.
    counts : record
        ``n_evictions`` counts the histograms dropped for lack of room, over all trees. The
        children of a node with under ``few_rows`` rows get no slot. A root is its own parent.
    """

    counts: Record
    builds: Array
    node_slots: Array
    slot_nodes: Array
    free_slots: Array

    @classmethod
    def allocate(cls, capacity: int, batch_limit: int, n_nodes: int) -> Self:
        """Keep up to `capacity` histograms between batches, for a frontier of `n_nodes`."""
        counts = np.zeros(1, _COUNTS)[0]
        counts["capacity"] = min(capacity, n_nodes // 2)
        n_slots = counts["capacity"] + 2 * batch_limit
        slots = [np.zeros(size, np.int32) for size in (n_nodes, n_slots, n_slots)]
        return cls(counts, np.zeros(n_slots, BUILD), *slots)

    @property
    def n_slots(self) -> int:
        """The number of histograms that the driver must have room for."""
        return len(self.slot_nodes)


@kernel
def clear_cache(cache: HistogramCache) -> None:
    """Forget all histograms and builds."""
    n_slots = len(cache.slot_nodes)
    for slot in range(n_slots):
        cache.slot_nodes[slot] = NO_NODE
        cache.free_slots[slot] = n_slots - 1 - slot
    cache.counts.n_free, cache.counts.n_builds = n_slots, 0


@inline_kernel
def find_slot(cache: HistogramCache, node: int) -> int:
    """Return the slot that holds a node's histogram once the builds are done, or -1."""
    slot = int64(cache.node_slots[node])
    return slot if cache.slot_nodes[slot] == node else NO_SLOT


@kernel
def request_histogram(cache: HistogramCache, nodes: Array, node: int) -> bool:
    """Add to the builds what a node of a frontier needs, or return False for lack of a slot."""
    counts, parent = cache.counts, nodes[node].parent
    if find_slot(cache, node) != NO_SLOT:
        return True
    if counts.n_free == 0:
        return False
    build = cache.builds[counts.n_builds]
    counts.n_builds += 1
    counts.n_free -= 1
    build.node, build.slot, build.sibling = node, cache.free_slots[counts.n_free], NO_NODE
    build.sibling_slot = find_slot(cache, int64(parent)) if node > 0 else NO_SLOT
    if build.sibling_slot != NO_SLOT:
        left = nodes[parent].left
        first, second = nodes[left], nodes[left + 1]
        smaller = (second.n_rows, second.sum_hessian) < (first.n_rows, first.sum_hessian)
        build.node, build.sibling = left + smaller, left + 1 - smaller
        cache.node_slots[build.sibling] = build.sibling_slot
        cache.slot_nodes[build.sibling_slot] = build.sibling
    cache.node_slots[build.node], cache.slot_nodes[build.slot] = build.slot, build.node
    return True


@kernel
def request_new_nodes(cache: HistogramCache, frontier: Frontier) -> None:
    """Plan the builds of the root, or of the children of `next_batch`'s nodes."""
    if frontier.counts.n_queued == 0:
        clear_cache(cache)
    counts, nodes = cache.counts, frontier.nodes
    counts.n_builds = 0
    for node in range(frontier.counts.n_queued, frontier.counts.n_nodes):
        if not nodes[node].searchable:
            continue
        if nodes[max(nodes[node].parent, 0)].n_rows < counts.few_rows:
            build = cache.builds[counts.n_builds]
            build.node, build.slot, build.sibling = node, NO_SLOT, NO_NODE
            counts.n_builds += 1
        else:
            request_histogram(cache, nodes, node)


@kernel
def retire_builds(cache: HistogramCache, frontier: Frontier) -> None:
    """After a batch's searches, free the slots that are of no more use, or that do not fit."""
    policy, nodes, splits = frontier.policy, frontier.nodes, frontier.splits.records
    for index in range(2 * cache.counts.n_builds):
        build = cache.builds[index // 2]
        node = build.sibling if index % 2 else build.node
        if node == NO_NODE or build.slot == NO_SLOT:
            continue
        is_small = nodes[node].n_rows < cache.counts.few_rows
        if is_small or not is_worth_opening(policy, frontier.rule, nodes[node], splits[node]):
            _free(cache, cache.node_slots[node])
    while len(cache.slot_nodes) - cache.counts.n_free > cache.counts.capacity:
        victim, least = NO_SLOT, np.inf
        for slot in range(len(cache.slot_nodes)):
            node = cache.slot_nodes[slot]
            if node != NO_NODE:
                rank = urgency(policy, nodes, nodes[node], splits[node])
                if rank <= least:
                    victim, least = slot, rank
        _free(cache, victim)
        cache.counts.n_evictions += 1


@inline_kernel
def _free(cache: HistogramCache, slot: int) -> None:
    cache.slot_nodes[slot] = NO_NODE
    cache.free_slots[cache.counts.n_free] = slot
    cache.counts.n_free += 1
