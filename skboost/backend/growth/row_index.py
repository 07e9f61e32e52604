"""Which rows each node of a frontier holds."""

from typing import NamedTuple, Self

import numpy as np
from numba import int64, uint64

from skboost.backend.growth.partition import label_rows, partition_rows
from skboost.inputs.containers import check_row_count
from skboost.runtime.compiling.compile import Array, inline_kernel, kernel
from skboost.runtime.compiling.intrinsics import add_on_grid, float_bits

# With shards of this size, a shard's row numbers, bins of one feature and leaves fit in L2.
_SHARD_ROWS = 2**16
_MIN_SHARD_ROWS = 2**10
# Several tasks a thread, so that one delayed by other work on its core does not hold up the rest.
# That repays the cost of further shards only if they are long.
_SHARDS_PER_THREAD, _MIN_FURTHER_SHARD_ROWS = 4, 2**13


def count_shards(n_rows: int, n_threads: int) -> int:
    """Choose the number of shards of a `RowIndex`."""
    # Every node does some work for every shard, so very tall tables get longer shards, not more.
    for_cache = min(n_rows // _SHARD_ROWS, 16)
    for_threads = max(
        min(n_rows // _MIN_SHARD_ROWS, n_threads),
        min(n_rows // _MIN_FURTHER_SHARD_ROWS, _SHARDS_PER_THREAD * n_threads),
    )
    n_shards = max(1, for_cache, for_threads if n_threads > 1 else 1)
    return n_shards - n_shards % n_threads if n_shards > n_threads else n_shards


class RowIndex(NamedTuple):
    """Row numbers, grouped by node within shards of consecutive rows.

    A row never leaves its shard, so threads partition different shards without meeting, and what
    a shard reads and writes stays in cache.

    Attributes
    ----------
    order : ndarray of uint32, shape (n_rows,)
        The row numbers.
    spans : ndarray of uint32, shape (n_nodes, n_shards, 2, 2)
        Where a node's rows of a shard start and stop in `order`: first its sampled rows, then
        the others, which need a leaf but add nothing to a histogram.
    """

    order: Array
    spans: Array

    @classmethod
    def allocate(cls, n_rows: int, n_shards: int, n_nodes: int) -> Self:
        """Make room for a frontier of `n_nodes` nodes."""
        check_row_count(n_rows)
        return cls(np.empty(n_rows, np.uint32), np.zeros((n_nodes, n_shards, 2, 2), np.uint32))

    def allocate_spare(self) -> Array:
        """Return the scratch space that one thread needs to partition a shard."""
        return np.empty(len(self.order) // self.spans.shape[1] + 2, np.uint32)


@inline_kernel
def shard_rows(index: RowIndex, shard: int) -> tuple[int, int]:
    """Return a shard's first row, and the one after its last."""
    n_rows, n_shards = len(index.order), index.spans.shape[1]
    return n_rows * shard // n_shards, n_rows * (shard + 1) // n_shards


@kernel
def start_shard(index: RowIndex, shard: int, pairs: Array, spare: Array) -> tuple[float, float]:
    """Give a shard's rows to the root, and return the sums of their `Gradients.pairs`."""
    order, (start, stop) = index.order, shard_rows(index, shard)
    gradient = hessian = 0.0
    # Flat, so that the compiler knows the stride.
    n_sampled, flat = 0, pairs.flat
    for row in range(start, stop):
        gradient = add_on_grid(gradient, flat[uint64(2 * row)])
        hessian = add_on_grid(hessian, flat[uint64(2 * row + 1)])
        n_sampled += flat[uint64(2 * row + 1)] > 0
        order[uint64(row)] = row
    middle = start + n_sampled
    if middle < stop:
        n_sampled = 0
        for row in range(start, stop):
            order[uint64(start + n_sampled)] = spare[uint64(row - start - n_sampled)] = row
            n_sampled += float_bits(pairs[uint64(row), 1]) > 0
        for position in range(stop - middle):
            order[uint64(middle + position)] = spare[uint64(position)]
    spans = index.spans[0, shard]
    spans[0, 0], spans[0, 1], spans[1, 0], spans[1, 1] = start, middle, middle, stop
    return gradient, hessian


@inline_kernel
def shard_span(index: RowIndex, node: int, shard: int, unsampled: int) -> tuple[int, int]:
    """Return where a node's sampled (0) or unsampled (1) rows of a shard are in `index.order`."""
    spans = index.spans
    return int64(spans[node, shard, unsampled, 0]), int64(spans[node, shard, unsampled, 1])


@inline_kernel
def count_sampled_rows(index: RowIndex, node: int) -> int:
    """Count a node's sampled rows."""
    count = 0
    for shard in range(index.spans.shape[1]):
        start, stop = shard_span(index, node, shard, 0)
        count += stop - start
    return count


@kernel
def list_rows(index: RowIndex, node: int, start: int, stop: int, out: Array) -> int:
    """Copy a node's sampled rows from the `start`-th to the `stop`-th, and return their number."""
    count = 0
    for shard in range(index.spans.shape[1]):
        first, last = shard_span(index, node, shard, 0)
        for position in range(first + max(start, 0), min(first + stop, last)):
            out[uint64(count)] = index.order[uint64(position)]
            count += 1
        start, stop = start - (last - first), stop - (last - first)
    return count


@kernel
def split_rows(
    index: RowIndex,
    shards: tuple[int, int],
    nodes: Array,
    node: int,
    codes: Array,
    goes_left: Array,
    spare: Array,
    leaves: Array,
) -> None:
    """Partition a node's rows in a range of shards, or write their leaves if the tree is done."""
    left, spans = nodes[node].left, index.spans
    for shard in range(*shards):
        for unsampled in range(2):
            start, stop = shard_span(index, node, shard, unsampled)
            rows = index.order[start:stop]
            if nodes[node].partitioned:
                middle = start + partition_rows(rows, codes, goes_left, spare)
                spans[left, shard, unsampled, 0] = start
                spans[left, shard, unsampled, 1] = spans[left + 1, shard, unsampled, 0] = middle
                spans[left + 1, shard, unsampled, 1] = stop
            else:
                # The last splits never move their rows, because nothing searches their children.
                label_rows(rows, codes, goes_left, nodes[left].position, leaves)


@kernel
def label_leaf(
    index: RowIndex, shards: tuple[int, int], node: int, leaf: int, leaves: Array
) -> None:
    """Write one leaf for all of a node's rows in a range of shards."""
    for shard in range(*shards):
        for unsampled in range(2):
            for position in range(*shard_span(index, node, shard, unsampled)):
                leaves[index.order[uint64(position)]] = leaf
