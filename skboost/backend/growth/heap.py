"""A priority queue of nodes in a preallocated array.

Entries start at index 1, which makes a parent's index half its child's. Entry 0 holds their number.
"""

import numpy as np
from numba import int64

from skboost.runtime.compiling.compile import Array, Record, inline_kernel, kernel

HEAP_ENTRY = np.dtype(
    [("priority", np.float64), ("rank", np.int32), ("node", np.int32)], align=True
)


@inline_kernel
def _precedes(priority: float, rank: int, other: Record) -> bool:
    return priority > other.priority or (priority == other.priority and rank < other.rank)


@kernel
def push(heap: Array, priority: float, rank: int, node: int) -> None:
    """Add a node. The highest priority leaves first, and of equal ones the lowest rank."""
    heap[0].rank += 1
    index = int64(heap[0].rank)
    while index > 1 and _precedes(priority, rank, heap[index >> 1]):
        heap[index] = heap[index >> 1]
        index >>= 1
    heap[index].priority, heap[index].rank, heap[index].node = priority, rank, node


@kernel
def pop(heap: Array) -> int:
    """Remove the first node, ``heap[1].node``, and return it."""
    node, last = int64(heap[1].node), heap[heap[0].rank]
    heap[0].rank -= 1
    size, index = heap[0].rank, 1
    while 2 * index <= size:
        child = 2 * index
        if child < size and _precedes(heap[child + 1].priority, heap[child + 1].rank, heap[child]):
            child += 1
        if _precedes(last.priority, last.rank, heap[child]):
            break
        heap[index] = heap[child]
        index = child
    if size > 0:
        heap[index] = last
    return node
